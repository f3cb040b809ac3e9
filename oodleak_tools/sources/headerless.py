"""Tables of texts without a header, whose columns are known by their number."""

import csv
import io
from pathlib import Path
from typing import Any

import pandas as pd

from oodleak_core.readers.naming import column_key
from oodleak_core.readers.text import read_text
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing
from oodleak_tools.sources.layout import Reading

# In a TSV file a quotation mark is part of the text.
DIALECTS: dict[str, dict[str, Any]] = {".tsv": {"delimiter": "\t", "quoting": csv.QUOTE_NONE}, ".csv": {}}
HEADER_WITHIN_ROWS = 50


def read_headerless(file: Path, reading: Reading) -> pd.DataFrame | None:
    """The file with columns "1", "2", …, or None if `read_table` should look for its header.

    A class or a language recurs down its column, and a column's name does not.
    """
    table = _cells(file)
    if table.empty:
        return None
    if reading.text_column.isdecimal():
        return table
    # In a lone column of texts, spaces and semicolons are no separators.
    if table.shape[1] == 1 and column_key(table.iat[0, 0]) == reading.text_column:
        return table.iloc[1:].rename(columns={"1": reading.text_column})
    first_row_recurs = table.iloc[1:].eq(table.iloc[0]).any(axis=None)
    # A header may stand below a title, or recur where files were joined. One cell called `text` may be a class.
    named = table.head(HEADER_WITHIN_ROWS).map(column_key).isin([reading.text_column, reading.label_column])
    return table if first_row_recurs and named.sum(axis=1).max() < 2 else None


def _cells(file: Path) -> pd.DataFrame:
    """Every row that is not empty, by its number. Empty if the file is not plain CSV or TSV."""
    if file.suffix.lower() not in DIALECTS:
        return pd.DataFrame()
    try:
        lines = list(csv.reader(io.StringIO(read_text(file), newline=""), **DIALECTS[file.suffix.lower()]))
    except csv.Error:
        return pd.DataFrame()
    table = pd.DataFrame(lines, index=pd.RangeIndex(1, len(lines) + 1)).replace("", None).dropna(how="all")
    return table.rename(columns=lambda number: str(number + 1))


def find_columns(tables: dict[str, pd.DataFrame], reading: Reading) -> tuple[str, str | None]:
    """The text's and the label's column: the user's, or else the one that varies by far the most and the other."""
    whole = pd.concat(tables.values())
    distinct = whole.nunique()
    varied = [column for column in whole.columns if distinct[column] > 1]
    texts = [reading.text_column] if reading.text_column.isdecimal() else []
    texts = texts or [column for column in varied if 2 * distinct[column] > distinct.max()]
    labels = [reading.label_column] if reading.label_column.isdecimal() else []
    labels = labels or [column for column in varied if column not in texts]
    if len(texts) != 1 or len(labels) > 1 or not {*texts, *labels} <= set(whole.columns):
        cells = listing(f"{column} ({str(cell)[:30]})" for column, cell in whole.iloc[0].items())
        raise InputError(
            f"{next(iter(tables))} has no header. Which of its columns are the text and the label? They are {cells}. "
            "Say so by number, with --text-column N --label-column N, or leave it out with --ignore."
        )
    return texts[0], next(iter(labels), None)
