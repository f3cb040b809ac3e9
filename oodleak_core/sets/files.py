"""A split in one file: an .npz of named arrays, or a table with a `split` column."""

import math
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from oodleak_core.sets import arrays, tables
from oodleak_core.sets.errors import InputError, listing
from oodleak_core.sets.split import SET_NAMES, Split, make_split

MAX_FILE_BYTES = 16 * 2**30  # unpacked; larger sets go to audit() as memory maps
LABEL_COLUMNS = ("label", "labels", "class", "class_name", "target")  # the first one present is used
NOT_FEATURES = re.compile(r"unnamed:_\d+|(.+_)?(id|idx|index|name|path)|(file|image|row)(name|path)?|text|url|")


def read_split(path: str | Path) -> Split:
    return make_split(read_parts(Path(path)))


def read_parts(path: Path) -> dict[str, Any]:
    """Every array in the file as it was saved, under the names that an .npz uses."""
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    if path.suffix.lower() == ".npz":
        return _read_npz(path)
    if path.suffix.lower() not in tables.SUFFIXES:
        raise InputError(f"{path.name} is not an .npz or a table ({listing(tables.SUFFIXES)}). Save it as one.")
    _check_size(path, path.stat().st_size)
    return _read_table(path)


def parts_of(split: Split) -> dict[str, Any]:
    parts = {**split.sets, **{f"{name}_labels": labels for name, labels in split.labels.items()}}
    return parts | ({"trained_on": np.array(split.trained_on)} if split.trained_on else {})


def write_without(parts: Mapping[str, Any], removed: np.ndarray, file: IO[bytes]) -> None:
    """Write `parts` as an .npz, less the removed rows of `fit` and of every `fit_…` array beside it."""
    n_fit = len(parts["fit"])
    kept = {
        name: np.delete(values, removed, 0) if name.split("_")[0] == "fit" and values.shape[:1] == (n_fit,) else values
        for name, values in parts.items()
    }
    np.savez(file, **kept)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path.name} holds {size / 2**30:.0f} GB, and the limit for one file is {MAX_FILE_BYTES // 2**30} GB. "
            "Pass memory-mapped arrays to oodleak_core.audit() instead."
        )


def _read_npz(path: Path) -> dict[str, Any]:
    parts = {}
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
            for member in archive.infolist():
                name = tables.column_key(member.filename.removesuffix(".npy"))
                if name in parts:
                    raise InputError(f"{path.name} has more than one array called {name}.")
                with archive.open(member) as stream:
                    parts[name] = _read_array(path, name, stream, member.file_size)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, OSError) as error:
        raise InputError(f"{path.name} is not a readable .npz file: {error}") from None
    return parts


def _read_array(path: Path, name: str, stream: IO[bytes], size: int) -> np.ndarray:
    formats = np.lib.format
    read_header = (
        formats.read_array_header_1_0 if formats.read_magic(stream) == (1, 0) else formats.read_array_header_2_0
    )
    shape, fortran, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{name} in {path.name} is a pickled array, which is not safe to open. "
            f"Save it as numbers or strings, for example np.asarray({name}, dtype=str)."
        )
    if math.prod(shape) * dtype.itemsize > size:
        raise ValueError(f"{name} is cut short")
    if size > arrays.HEAP_BYTES:
        with tempfile.TemporaryFile() as file:
            shutil.copyfileobj(stream, file)
            return np.memmap(file, dtype, "r", shape=shape, order="F" if fortran else "C")
    stream.seek(0)
    return formats.read_array(stream, allow_pickle=False)


def _read_table(path: Path) -> dict[str, Any]:
    table = tables.read_table(path, "split", LABEL_COLUMNS)
    if table.empty:
        raise InputError(f"{path.name} has a header but no rows.")
    names = table["split"].fillna("").map(tables.column_key)
    if len(strangers := names[~names.isin(SET_NAMES)]):
        raise InputError(
            f"Row {strangers.index[0]} of {path.name} has the split '{strangers.iloc[0]}'. "
            f"It must be one of: {listing(SET_NAMES)}."
        )
    table = table.dropna(axis="columns", how="all")
    columns = [name for name in table if name not in ("split", *LABEL_COLUMNS) and not NOT_FEATURES.fullmatch(name)]
    features = [
        _numbers(path, table[name]) for name in columns if not (_is_row_number(table[name]) or _is_words(table[name]))
    ]
    if not features:
        raise InputError(f"{path.name} has no feature columns. It has: {listing(table.columns)}.")
    parts = {"": np.column_stack(features)}
    if label := next((name for name in LABEL_COLUMNS if name in table), None):
        parts["_labels"] = table[label].astype("string").fillna("").to_numpy(dtype=str)
    return {name + end: array[names == name] for name in names.unique() for end, array in parts.items()}


def _is_row_number(column: pd.Series) -> bool:
    """A running count says which set a row is in, so it must not pass for a feature."""
    return column.dtype.kind in "iuf" and len(column) > 2 and bool((np.diff(column) == 1).all())


def _is_words(column: pd.Series) -> bool:
    """A column of remarks: every cell begins with a letter."""
    cells = column.dropna()
    return isinstance(cells.iloc[0], str) and bool(cells.astype("string").str.strip().str[0].str.isalpha().all())


def _numbers(path: Path, column: pd.Series) -> np.ndarray:
    if isinstance(column.iloc[0], list | np.ndarray):
        try:
            return np.stack(column.tolist()).astype(float)
        except ValueError:
            raise InputError(f"The '{column.name}' lists in {path.name} must be numbers, all of one length.") from None
    numbers = column
    if column.dtype.kind not in "fiub":
        words = column.astype("string").str.strip().str.replace("\u2212", "-")
        # 1,234 may mean a thousand; a column is read with decimal commas only if some value cannot.
        unclear = words[words.str.contains(",")].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all()
        if not unclear and not words.str.contains(".", regex=False).any():
            words = words.str.replace(",", ".")
        numbers = pd.to_numeric(words, errors="coerce")
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    if len(bad := column[~np.isfinite(values)]):
        found = "nothing" if pd.isna(bad.iloc[0]) else f"'{str(bad.iloc[0])[:40]}'"
        raise InputError(
            f"Row {bad.index[0]} of {path.name} has {found} in column '{column.name}', where a plain finite number "
            "is needed. Correct the value, or remove the column if it is not a feature."
        )
    return values
