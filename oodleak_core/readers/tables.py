"""Tables as people save them: any common separator, a title above the header or no header, empty rows."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow
import pyarrow.parquet

from oodleak_core.support.errors import InputError, check_size
from oodleak_core.support.wording import listing

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".jsonl")
SEPARATORS = "\t;|,"  # the comma comes last, since it may be a decimal mark
HEADER_WITHIN_LINES = 50
NUMBER = re.compile(r"\s*[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?\s*", re.IGNORECASE)
IsText = Callable[[str], bool]


def column_key(name: object) -> str:
    """Spell a column or set name one way: `ID Test` and `id-test` are `id_test`."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def read_table(path: Path, is_text: IsText) -> pd.DataFrame:
    """Read a table, with column names spelled by `column_key`. Without a header they are 0, 1, 2, …

    A column whose name `is_text` marks the header line, and is kept as typed, so that a class called
    `NA` or `007` survives. The index counts rows as a spreadsheet does, for error messages.
    """
    check_size(path, path.stat().st_size)
    try:
        if path.suffix.lower() == ".parquet":
            table = _read_parquet(path)
        elif path.suffix.lower() == ".jsonl":
            table = pd.read_json(path, lines=True, dtype=False, convert_dates=False, precise_float=True)
            table.index += 1
        else:
            table = _read_delimited(path, is_text)
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from None
    except InputError:
        raise
    except (ValueError, OSError, csv.Error, pyarrow.ArrowException) as error:
        raise InputError(f"{path.name} cannot be read as a table: {str(error).strip()}") from None
    table.columns = pd.Index(_keys(path, list(table.columns)))
    return table.dropna(how="all")


def _keys(path: Path, names: list[str]) -> list[str]:
    keys = [column_key(name) for name in names]
    if repeated := [key for key, count in Counter(keys).items() if count > 1 and key]:
        raise InputError(f"{path.name} has more than one column called {listing(repeated)}.")
    return keys


def _read_parquet(path: Path) -> pd.DataFrame:
    layout = pyarrow.parquet.read_metadata(path)
    groups = [layout.row_group(at) for at in range(layout.num_row_groups)]
    values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    check_size(path, max(4 * values, sum(group.total_byte_size for group in groups)))
    table = pd.read_parquet(path)
    if not isinstance(table.index, pd.RangeIndex):
        table = table.reset_index(allow_duplicates=True).pipe(lambda both: both.loc[:, ~both.columns.duplicated()])
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def _read_delimited(path: Path, is_text: IsText) -> pd.DataFrame:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(islice(file, HEADER_WITHIN_LINES))
    skipped, separator, header = _find_header(path, lines, is_text) or _guess_layout(path, lines)
    _keys(path, header or [])
    as_text: dict[str, Literal["str"]] = {cell: "str" for cell in header or () if is_text(column_key(cell))}
    table = pd.read_csv(
        path,
        sep=r"\s+" if separator == " " else separator,
        header=0 if header else None,
        skiprows=skipped,
        encoding="utf-8-sig",
        dtype=as_text or None,
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )
    # pandas makes an index of the first cells when rows are longer than the header, as R writes them.
    if not isinstance(table.index, pd.RangeIndex):
        if table.iloc[:, -1].isna().all():
            raise InputError(f"The rows of {path.name} end in a separator that its header lacks. Remove it.")
        table = table.reset_index(names="row_name")
    first = skipped + 1 + bool(header)
    return table.set_axis(pd.RangeIndex(first, first + len(table)))


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _find_header(path: Path, lines: list[str], is_text: IsText) -> tuple[int, str, list[str]] | None:
    """The first line of several cells that names a text column, and that no fuller line follows directly."""
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            cells = _cells(line, separator) if separator in line else []
            if _filled(cells) > 1 and any(is_text(column_key(cell)) for cell in cells) and not _are_data(cells):
                below = [_filled(_cells(other, separator)) for other in lines[number + 1 : number + 4]]
                if not below or min(filter(None, below), default=0) <= len(cells) + 1:
                    return number, separator, cells
    return None


def _guess_layout(path: Path, lines: list[str]) -> tuple[int, str, list[str] | None]:
    """Take the separator that gives most lines the same number of cells, and start at the first such line."""
    if not any(line.strip() for line in lines):
        raise InputError(f"{path.name} is empty.")
    for separator in (*SEPARATORS, " ", "\x1f"):  # the last is in no file, which then has one column
        rows = [_cells(line, separator) for line in lines]
        widths = Counter(len(cells) for cells in rows if _filled(cells))
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        data = [cells for cells in rows if len(cells) == width and _filled(cells)]
        if separator == " " and not all(map(NUMBER.fullmatch, data[-1])):
            continue
        if (width > 1 and 2 * count > widths.total()) or separator == "\x1f":
            break
    # A title fills few cells. A header may leave its first one empty, above pandas' index.
    start = next(
        at
        for at, cells in enumerate(rows)
        if 2 * _filled(cells) > width or 0 < _filled(cells[1:]) == width - 1 or cells == data[-1]
    )
    if width == 1:  # a lone word is a header only above numbers, or if it is the usual one
        named = column_key(rows[start][0]) in ("label", "labels", "class", "target", "id", "path", "name")
        is_header = named or (not _are_data(rows[start]) and _are_data(data[-1])) or "[" in data[-1][0]
        return start, separator, rows[start] if is_header and "[" not in rows[start][0] else None
    return start, separator, None if _are_data(rows[start]) else rows[start]


def _are_data(cells: list[str]) -> bool:
    """Mostly numbers, and not the 0, 1, 2, … that pandas writes as a header."""
    numbers = [cell.strip() for cell in cells if NUMBER.fullmatch(cell)]
    counting = len(numbers) > 1 and any(numbers == [str(at + start) for at in range(len(numbers))] for start in (0, 1))
    return 2 * len(numbers) >= _filled(cells) and not counting
