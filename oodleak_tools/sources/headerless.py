"""Tables of texts without a header, whose columns are known by their number."""

import csv
import io
from pathlib import Path

import pandas as pd

from oodleak_core.readers.tables import column_key
from oodleak_core.readers.text import read_text
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing
from oodleak_tools.sources.layout import Reading

# In a TSV file a quotation mark is part of the text.
DIALECTS = {".tsv": ("\t", csv.QUOTE_NONE), ".csv": (",", csv.QUOTE_MINIMAL)}
HEADER_WITHIN_ROWS = 50


def read_headerless(file: Path, reading: Reading) -> pd.DataFrame | None:
    """The file with columns "1", "2", …, or None if its first row may be a header.

    A class or a language recurs down its column, and a column's name does not.
    """
    if file.suffix.lower() not in DIALECTS:
        return None
    separator, quoting = DIALECTS[file.suffix.lower()]
    lines = csv.reader(io.StringIO(read_text(file), newline=""), delimiter=separator, quoting=quoting)  # type: ignore[arg-type]
    try:
        table = pd.DataFrame(list(lines)).replace("", None)
    except csv.Error:
        return None
    table = table.set_axis(pd.RangeIndex(1, len(table) + 1)).dropna(how="all")
    table.columns = pd.Index([str(number) for number in range(1, table.shape[1] + 1)])
    if table.empty or reading.text_column.isdecimal():
        return None if table.empty else table
    first_row_recurs = table.iloc[1:].eq(table.iloc[0]).any(axis=None)
    # A header may stand below a title, or recur where files were joined. One cell called `text` may be a class.
    named = table.head(HEADER_WITHIN_ROWS).map(column_key).isin([reading.text_column, reading.label_column])
    return table if first_row_recurs and named.sum(axis=1).max() < 2 else None


def find_columns(tables: dict[str, pd.DataFrame], reading: Reading) -> tuple[str, str | None]:
    """The text's and the label's column: the user's, or else the only ones that can be. Constant ones cannot."""
    whole = pd.concat(tables.values())
    varied = [column for column in whole.columns if whole[column].nunique() > 1]
    texts = [reading.text_column] if reading.text_column.isdecimal() else []
    texts = texts or [column for column in varied if 2 * whole[column].nunique() > len(whole)]
    labels = [reading.label_column] if reading.label_column.isdecimal() else []
    labels = labels or [column for column in varied if column not in texts]
    if len(texts) != 1 or len(labels) > 1 or not {*texts, *labels} <= set(whole.columns):
        cells = listing(f"{column} ({str(cell)[:30]})" for column, cell in whole.iloc[0].items())
        raise InputError(
            f"{next(iter(tables))} has no header. Which of its columns are the text and the label? They are {cells}. "
            "Say so by number, with --text-column N --label-column N, or leave it out with --ignore."
        )
    return texts[0], next(iter(labels), None)
