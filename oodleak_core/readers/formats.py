"""The arrays and tables in one file, by the names that the file gives them."""

import math
import pickle
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from oodleak_core.readers import tables
from oodleak_core.readers.columns import is_text
from oodleak_core.readers.label_names import class_names
from oodleak_core.readers.naming import column_key, fields_of, words_of
from oodleak_core.readers.text import parse_json, read_text
from oodleak_core.sets import arrays
from oodleak_core.support import errors
from oodleak_core.support.errors import InputError, check_size, reading, saved_twice
from oodleak_core.support.wording import listing

Saved = dict[str, np.ndarray | tables.Table]
Named = Iterator[tuple[str, Any]]
PICKLES = (".pkl", ".pickle", ".p", ".joblib")


def read_file(path: Path) -> Saved:
    """A file's only array or table has an empty name."""
    suffix = path.suffix.lower()
    if suffix in PICKLES:
        raise InputError(
            f"{path.name} is a pickle, which is not safe to open. If you trust it, convert it in Python: "
            f"np.save({path.stem!r}, pd.read_pickle({path.name!r})), or np.savez with ** for a dict."
        )
    if suffix not in READERS:
        raise InputError(f"{path.name} is not a kind of file that oodleak reads: {listing(READERS, 30)}.")
    found: Saved = {}
    with reading(path):
        for name, values in READERS[suffix](path):
            if column_key(name) in found:
                raise InputError(f"{path.name} has more than one array called {column_key(name)}.")
            if isinstance(values, np.ndarray) and values.dtype.names:
                values = pd.DataFrame({field: list(arrays.as_array(values[field])) for field in values.dtype.names})
            if isinstance(values, pd.DataFrame):
                values = tables.as_table(values, path.name, is_text)
            found[column_key(name)] = values if isinstance(values, tables.Table) else arrays.as_array(values)
    if not found:
        raise InputError(f"{path.name} is empty: it holds no array and no table.")
    return {"": found.popitem()[1]} if list(found) in (["arr_0"], ["sheet1"]) else found


def _table(path: Path) -> Named:
    for name, table in tables.read_sheets(path, is_text).items():
        for column, names in class_names(path).items():
            numbers = table.frame[column]
            table.frame[column] = numbers.map(dict(enumerate(names))).astype(object).fillna(numbers)
        yield name, table


def _json(path: Path) -> Named:
    def flattened(name: str, saved: Any) -> Named:
        if (frame := tables.json_frame(saved)) is not None:
            yield name, frame
        elif isinstance(saved, dict):
            for key, value in saved.items():
                yield from flattened(f"{name} {key}", value)
        else:
            yield name, saved

    return flattened("", parse_json(read_text(path), path.name))


def _npy(path: Path) -> Named:
    with path.open("rb") as stream:
        _header(path.name, stream, path.stat().st_size)
    yield "", np.load(path, mmap_mode="r", allow_pickle=False)


def _npz(path: Path) -> Named:
    with tables.open_zip(path) as archive:
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            with archive.open(member) as stream:
                shape, fortran, dtype = _header(f"{name} in {path.name}", stream, member.file_size)
                if member.file_size > arrays.HEAP_BYTES:
                    with tempfile.TemporaryFile() as file:
                        shutil.copyfileobj(stream, file)
                        yield name, np.memmap(file, dtype, "r", shape=shape, order="F" if fortran else "C")
                else:
                    stream.seek(0)
                    yield name, np.lib.format.read_array(stream, allow_pickle=False)


def _header(source: str, stream: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    if stream.read(1) == b"\x80":
        raise InputError(f"{source} is a pickled object, which is not safe to open. Save it with np.save.")
    stream.seek(0)
    formats = np.lib.format
    is_old = formats.read_magic(stream) == (1, 0)
    shape, fortran, dtype = (formats.read_array_header_1_0 if is_old else formats.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise InputError(
            f"{source} is a pickled array, which is not safe to open. "
            "Save it as numbers or strings, for example np.asarray(labels, dtype=str)."
        )
    if stream.tell() + math.prod(shape) * max(dtype.itemsize, 1) > size:
        raise InputError(f"{source} is cut short. Copy or save it again.")
    if stream.tell() + math.prod(shape) * dtype.itemsize < size:
        raise saved_twice(source)
    return shape, fortran, dtype


def _hdf5(path: Path) -> Named:
    import h5py

    with h5py.File(path) as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        elsewhere = InputError(f"{path.name} keeps data in other files, which are not opened. Save it as one file.")
        if any(isinstance(link, h5py.ExternalLink) for link in links.values()):
            raise elsewhere
        datasets = {name: file[name] for name in links if isinstance(file[name], h5py.Dataset)}
        check_size(path, sum(dataset.nbytes for dataset in datasets.values()))
        for name, dataset in datasets.items():
            if dataset.is_virtual or dataset.external:
                raise elsewhere
            values = np.asarray(dataset.asstr()[()] if h5py.check_string_dtype(dataset.dtype) else dataset[()])
            yield name, values.T if "MATLAB_class" in dataset.attrs else values  # MATLAB stores columns first


def _matlab(path: Path) -> Named:
    from scipy.io import matlab

    if matlab.matfile_version(path)[0] == 2:  # -v7.3
        return _hdf5(path)
    worker = [sys.executable, "-P", str(Path(__file__).with_name("matlab_worker.py"))]
    done = subprocess.run([*worker, str(path), str(errors.MAX_FILE_BYTES)], capture_output=True)
    if done.returncode:
        raise ValueError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "scipy crashed on it")
    size, saved = pickle.loads(done.stdout)  # the worker's own pickle of what scipy read
    check_size(path, size)
    return _nested(path, "", {name: values for name, values in saved.items() if not name.startswith("__")})


def _torch(path: Path) -> Named:
    with path.open("rb") as stream:
        if stream.read(1) not in (b"", b"P", b"\x80"):  # a zip, or a pickle as torch wrote before 1.6
            raise InputError(f"{path.name} is not a file that torch.save wrote. If it is text, name it .csv or .txt.")
    if is_zip := zipfile.is_zipfile(path):
        tables.open_zip(path).close()
    import torch

    try:
        with path.open("rb") as stream:
            saved = torch.load(stream, "cpu", weights_only=True)
            if not is_zip and stream.read(1):
                raise saved_twice(path.name)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path.name} is damaged, or holds pickled objects, which are not safe to open. "
            "Save tensors only, or a dict of them."
        ) from None
    return _nested(path, "", saved)


def _safetensors(path: Path) -> Named:
    from safetensors.torch import load_file  # numpy has no bfloat16

    check_size(path, path.stat().st_size)
    return _nested(path, "", load_file(path))


def _nested(path: Path, name: str, saved: Any) -> Named:
    """The arrays in dicts, in tuples such as (x, y), and in lists of rows or batches of any of those."""
    if isinstance(saved, Mapping):
        for key, value in saved.items():
            yield from _nested(path, f"{name} {key}", value)
    elif hasattr(saved, "numel"):
        check_size(path, saved.numel() * saved.element_size())  # an expanded tensor is larger than its file
        yield name, saved.to_dense()
    elif not isinstance(saved, list | tuple) or not saved or np.isscalar(saved[0]):
        yield name, saved
    elif [getattr(item, "ndim", 1) for item in saved] == [2, 1] and not np.isscalar(saved[1]):
        yield from _nested(path, name, {"features": saved[0], "labels": saved[1]})
    elif isinstance(saved, tuple) and not name:
        yield from _nested(path, name, {f"arr_{place}": item for place, item in enumerate(saved)})
    elif isinstance(saved[0], Mapping):
        if any(item.keys() != saved[0].keys() for item in saved):
            raise InputError(f"{path.name} holds a list of dicts whose keys differ. Give them all the same keys.")
        joined = _joined(path, [[item[key] for key in saved[0]] for item in saved])
        yield from _nested(path, name, dict(zip(saved[0], joined, strict=True)))
    elif isinstance(saved[0], list | tuple) and hasattr(saved[0][0], "numel"):
        joined = _joined(path, saved)
        keys = ["features", "labels"] if len(joined) == 2 else [f"arr_{place}" for place in range(len(joined))]
        yield from _nested(path, name, dict(zip(keys, joined, strict=True)))
    else:
        fields = set(fields_of(words_of(name or path.stem)))
        is_one_a_row = bool(fields) and not fields & {"features", "logits"}  # then a flat tensor is a batch
        yield name, _joined(path, [[item] for item in saved], is_one_a_row)[0]


def _joined(path: Path, steps: Sequence[Sequence[Any]], are_batches: bool = False) -> list[np.ndarray]:
    """Join what a loop collected. A step that holds a matrix is a batch, and any other is one row."""
    check_size(path, sum(getattr(part, "nbytes", 0) for step in steps for part in step))
    fields = [[arrays.as_array(part) for part in parts] for parts in zip(*steps, strict=True)]
    if are_batches or any(parts[0].ndim > 1 for parts in fields):
        return [np.concatenate([np.atleast_1d(part) for part in parts]) for parts in fields]
    return [np.stack(parts) for parts in fields]


READERS = {
    **{".npz": _npz, ".npy": _npy, ".pt": _torch, ".pth": _torch, ".safetensors": _safetensors},
    **{".h5": _hdf5, ".hdf5": _hdf5, ".mat": _matlab},
    **dict.fromkeys(tables.SUFFIXES, _table),
    ".json": _json,
}
