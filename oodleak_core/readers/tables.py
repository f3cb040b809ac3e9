"""Tables as people save them: any common separator, a title above the header or no header, empty rows."""

import io
import mmap
import re
import zipfile
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.ipc
import pyarrow.parquet

from oodleak_core.readers.headers import HEADER_WITHIN_LINES, NUMBER, SEPARATORS, IsText, find_header, guess_layout
from oodleak_core.readers.naming import column_key, role_of, words_of
from oodleak_core.readers.text import check_distinct, parse_json, read_text
from oodleak_core.support.errors import InputError, check_size, reading, saved_twice

TEXT, ARROW, EXCEL = (".csv", ".tsv", ".txt", ".gz"), (".feather", ".arrow"), (".xlsx", ".xls")
SUFFIXES = (*TEXT, ".parquet", *ARROW, *EXCEL, ".jsonl", ".json")
THOUSANDS = re.compile(r"\s*[-+−]?[1-9]\d{0,2}\.\d{3}\s*")
ZIP_HEADER_BYTES = 30


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame  # its index counts rows as a spreadsheet does, for error messages
    rows: np.ndarray  # each row's place below the header, from 0
    empty_rows: int = 0
    title_rows: int = 0


def read_table(path: Path, is_text: IsText) -> pd.DataFrame:
    """Read a table, with column names spelled by `column_key`. Without a header they are 0, 1, 2, …

    A column whose name `is_text` marks the header line, and is kept as typed, so that a class called
    `NA` or `007` survives. The index counts rows as a spreadsheet does, for error messages.
    """
    sheets = read_sheets(path, is_text)
    if len(sheets) != 1:
        raise InputError(f"{path.name} must hold one table, and it has {len(sheets)} sheets that are not empty.")
    return next(iter(sheets.values())).frame


def read_sheets(path: Path, is_text: IsText) -> dict[str, Table]:
    """A workbook's tables by sheet, or any other file's one table under an empty name."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with reading(path):
        if suffix in EXCEL:
            return _workbook(path, is_text)
        if suffix == ".parquet":
            frame = _parquet(path)
        elif suffix in ARROW:
            frame = _arrow(path)
        elif suffix == ".jsonl":
            frame = pd.DataFrame([parse_json(line, path.name) for line in read_text(path).split("\n") if line.strip()])
        elif suffix != ".json":
            return {"": _delimited(path.name, read_text(path), is_text)}
        elif (records := json_frame(parse_json(read_text(path), path.name))) is not None:
            frame = records
        else:
            raise InputError(f"{path.name} is JSON, but not a table.")
        return {"": as_table(frame, path.name, is_text)}


def as_table(frame: pd.DataFrame, name: str, is_text: IsText) -> Table:
    """A frame with its index among its columns. An index is the rows' ids, unless its name says more."""
    keys = _keys(name, frame.columns)
    index = {}
    if not isinstance(frame.index, pd.RangeIndex):
        for level, level_name in enumerate(map(column_key, frame.index.names)):
            key = level_name if is_text(level_name) else f"level_{level}"
            if key not in keys:
                index[key] = frame.index.get_level_values(level)
    numbers = pd.RangeIndex(1, len(frame) + 1)
    whole = frame.set_axis(keys, axis=1).set_axis(numbers)
    filled = whole.dropna(how="all")
    if index:
        filled = pd.concat([pd.DataFrame(index, numbers).loc[filled.index], filled], axis=1)
    return Table(filled, filled.index.to_numpy() - 1, len(whole) - len(filled))


def json_frame(saved: Any) -> pd.DataFrame | None:
    """JSON in one of the layouts that pandas writes, or a dict of columns. None if it is no table."""
    if isinstance(saved, list):
        return pd.DataFrame(saved) if saved and all(isinstance(row, dict) for row in saved) else None
    if not isinstance(saved, dict):
        return None
    if {"columns", "data"} <= set(saved) <= {"columns", "data", "index"}:
        return pd.DataFrame(saved["data"], saved.get("index"), saved["columns"])
    if any(role_of(words_of(key)) in ("fit", "id_test") and not key.endswith("id") for key in saved):
        return None  # its keys name sets
    lengths = {len(column) if isinstance(column, list | dict) else 0 for column in saved.values()}
    return pd.DataFrame(saved) if len(lengths) == 1 and lengths != {0} else None


def open_zip(path: Path) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(path)
    check_size(path, sum(member.file_size for member in archive.infolist()))
    check_distinct(path.name, "member", archive.namelist())
    if min((member.header_offset for member in archive.infolist()), default=0) >= ZIP_HEADER_BYTES:
        raise saved_twice(path.name)  # zipfile reads only the last of several archives
    return archive


def open_arrow(source: pyarrow.MemoryMappedFile) -> Any:
    """Feather is Arrow's file format. Hugging Face saves its stream format."""
    is_file = source.read_at(6, 0) == b"ARROW1"
    return pyarrow.ipc.open_file(source) if is_file else pyarrow.ipc.open_stream(source)


def check_one_table(path: Path, mark: bytes = b"PAR1") -> None:
    """Parquet and Feather begin and end with a mark, so two in a row are where a second file was appended."""
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.find(mark + mark) >= 0:
            raise saved_twice(path.name)


def _keys(name: str, columns: Any) -> list[str]:
    keys = [column_key(column) or f"unnamed:_{place}" for place, column in enumerate(columns)]
    check_distinct(name, "column", keys)
    return keys


def _parquet(path: Path) -> pd.DataFrame:
    layout = pyarrow.parquet.read_metadata(path)
    check_one_table(path)
    groups = [layout.row_group(at) for at in range(layout.num_row_groups)]
    values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    check_size(path, max(4 * values, sum(group.total_byte_size for group in groups)))
    return pd.read_parquet(path)


def _arrow(path: Path) -> pd.DataFrame:
    source = pyarrow.memory_map(str(path))
    reader, size, batches = open_arrow(source), 0, []
    check_one_table(path, b"ARROW1")
    is_file = isinstance(reader, pyarrow.ipc.RecordBatchFileReader)
    for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
        batch.validate(full=True)  # pyarrow trusts the offsets in a file, and would crash on damaged ones
        size += batch.nbytes
        check_size(path, size)
        batches.append(batch)
    if not is_file and source.tell() < source.size():
        raise saved_twice(path.name)
    return pyarrow.Table.from_batches(batches, reader.schema).to_pandas()


def _workbook(path: Path, is_text: IsText) -> dict[str, Table]:
    if zipfile.is_zipfile(path):
        open_zip(path).close()
    sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    for sheet in sheets.values():
        _check_points(path.name, sheet, is_text)
    texts = {str(name): sheet.to_csv(sep="\t", header=False, index=False) for name, sheet in sheets.items()}
    return {name: _delimited(path.name, text, is_text) for name, text in texts.items() if text.strip()}


def _check_points(name: str, sheet: pd.DataFrame, is_text: IsText) -> None:
    """Excel leaves 1.920 as text when it was typed or pasted by another country's rules."""
    for _, column in sheet.items():
        texts = {row: cell for row, cell in enumerate(column, 1) if isinstance(cell, str)}
        pointed = {row: cell for row, cell in texts.items() if "." in cell and NUMBER.fullmatch(cell)}
        if not pointed or not all(map(THOUSANDS.fullmatch, pointed.values())):
            continue
        if not any(is_text(column_key(cell)) for cell in islice(texts.values(), HEADER_WITHIN_LINES)):
            row, cell = next(iter(pointed.items()))
            raise InputError(
                f"Row {row} of {name} has '{cell}' as text, and its point may mark thousands or decimals. "
                "Store that column's cells as numbers."
            )


def _delimited(name: str, text: str, is_text: IsText) -> Table:
    data = text.encode()
    first_lines = list(islice(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), HEADER_WITHIN_LINES))
    skipped, separator, header = find_header(first_lines, is_text) or guess_layout(name, first_lines)
    _keys(name, header or [])
    frame = pd.read_csv(
        io.BytesIO(data),
        sep=r"\s+" if separator == " " else separator,
        header=0 if header else None,
        skiprows=skipped,
        dtype={cell: str for cell in header or () if is_text(column_key(cell))} or None,
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )
    # pandas makes an index of the first cells when rows are longer than the header, as R writes them.
    if not isinstance(frame.index, pd.RangeIndex) and frame.iloc[:, -1].isna().all():
        raise InputError(f"The rows of {name} end in a separator that its header lacks. Remove it.")
    table = as_table(frame, name, is_text)
    frame = table.frame.set_axis(table.frame.index + skipped + bool(header))
    titles = sum(bool(line.strip(f" \r\n{SEPARATORS}")) for line in first_lines[:skipped])
    return replace(table, frame=frame, rows=np.arange(len(frame)), title_rows=titles)
