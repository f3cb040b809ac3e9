"""Tables as people save them: any common separator, a title above the header, empty rows."""

import csv
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow

from oodleak_core.sets.errors import InputError, listing

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".jsonl")
SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 50


def column_key(name: object) -> str:
    """Spell a column or set name one way: `ID Test` and `id-test` are `id_test`."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def read_table(path: Path, key: str, text_columns: Collection[str] = ()) -> pd.DataFrame:
    """Read the table whose header names `key`, with column names spelled by `column_key`.

    `text_columns` are kept as typed, so that a class called `NA` or `007` survives. The index
    counts rows as a spreadsheet does, for error messages.
    """
    try:
        if path.suffix.lower() == ".parquet":
            table = pd.read_parquet(path)
            table.index = pd.RangeIndex(1, len(table) + 1)
        elif path.suffix.lower() == ".jsonl":
            table = pd.read_json(path, lines=True, dtype=False, convert_dates=False, precise_float=True)
            table.index += 1
        else:
            table = _read_delimited(path, key, text_columns)
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from None
    except InputError:
        raise
    except (ValueError, OSError, csv.Error, pyarrow.ArrowException) as error:
        raise InputError(f"{path.name} cannot be read as a table: {error}") from None

    table.columns = pd.Index([column_key(name) for name in table.columns])
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()]
        raise InputError(f"{path.name} has more than one column called {listing(repeated)}.")
    if key not in table:
        raise InputError(f"{path.name} has no '{key}' column. It has: {listing(table.columns)}.")
    return table.dropna(how="all")


def _read_delimited(path: Path, key: str, text_columns: Collection[str]) -> pd.DataFrame:
    skipped, separator, header = _find_header(path, key)
    named = [column_key(cell) for cell in header]
    if repeated := {name for name in (key, *text_columns) if named.count(name) > 1}:
        raise InputError(f"{path.name} has more than one column called {listing(sorted(repeated))}.")
    as_text: dict[str, Literal["str"]] = {cell: "str" for cell in header if column_key(cell) in (key, *text_columns)}
    table = pd.read_csv(
        path,
        sep=separator,
        skiprows=skipped,
        encoding="utf-8-sig",
        dtype=as_text,
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )
    # pandas makes an index of the first cells when rows are longer than the header, as R writes them.
    if table.iloc[:, -1].isna().all() and not isinstance(table.index, pd.RangeIndex):
        raise InputError(f"The rows of {path.name} end in a separator that its header lacks. Remove it.")
    table.index = pd.RangeIndex(skipped + 2, skipped + 2 + len(table))
    return table


def _find_header(path: Path, key: str) -> tuple[int, str, list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        for number, line in enumerate(islice(file, HEADER_WITHIN_LINES)):
            for separator in SEPARATORS:
                if separator not in line or key not in column_key(line):
                    continue
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if key in map(column_key, cells) and sum(bool(cell.strip()) for cell in cells) > 1:
                    return number, separator, cells
    raise InputError(
        f"{path.name} has no header with a '{key}' column in its first {HEADER_WITHIN_LINES} lines. "
        "Columns must be separated by commas, semicolons, tabs or bars."
    )
