"""Intent data as parallel files: in each part's folder, `seq.in` has a text a line and `label` its class."""

from pathlib import Path

import pandas as pd

from oodleak_core.support.errors import InputError
from oodleak_tools.sources.layout import read_lines

TEXTS = "seq.in"
COLUMNS = {TEXTS: "text", "label": "label", "label_original": "label_original", "seq.out": "seq.out"}


def with_files_beside(file: Path) -> list[Path]:
    """`seq.in` and the files that go with it. Any other file stands alone."""
    return [each for name in COLUMNS if (each := file.with_name(name)).is_file()] if file.name == TEXTS else [file]


def read_line_files(texts: Path, folder: Path) -> pd.DataFrame:
    """The files beside `texts` as one table, indexed by line number."""
    lines = {file.name: read_lines(file) for file in with_files_beside(texts)}
    filled = max((at for column in lines.values() for at, line in enumerate(column, 1) if line.strip()), default=0)
    for file, column in lines.items():
        if len(column) < filled:
            raise InputError(f"{folder / file} has {len(column):,} lines, and a file beside it has {filled:,}.")
    table = pd.DataFrame({COLUMNS[file]: column[:filled] for file, column in lines.items()})
    return table.set_axis(pd.RangeIndex(1, filled + 1)).replace("", None).dropna(how="all")
