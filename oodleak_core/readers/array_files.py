"""Files of named arrays: .npz, .npy, .pt and .safetensors."""

import math
import pickle
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from oodleak_core.readers.tables import column_key
from oodleak_core.sets import arrays
from oodleak_core.support.errors import InputError, check_size

Named = Iterator[tuple[str, np.ndarray]]


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Every array in the file, as it was saved. The one array of an .npy has an empty name."""
    found: dict[str, np.ndarray] = {}
    try:
        for name, values in READERS[path.suffix.lower()](path):
            if found.setdefault(column_key(name), values) is not values:
                raise InputError(f"{path.name} has more than one array called {column_key(name)}.")
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, OSError, RuntimeError, TypeError) as error:
        cause = str(error).partition(". ")[0].rstrip(".") or "it ends too soon"
        raise InputError(f"{path.name} is not a readable {path.suffix} file, and may be cut short: {cause}.") from None
    return found


def _npy(path: Path) -> Named:
    with path.open("rb") as stream:
        _header(path.name, stream, path.stat().st_size)
    yield "", np.load(path, mmap_mode="r", allow_pickle=False)


def _npz(path: Path) -> Named:
    with _archive(path) as archive:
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


def _archive(path: Path) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(path)
    check_size(path, sum(member.file_size for member in archive.infolist()))
    return archive


def _header(origin: str, stream: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    formats = np.lib.format
    old = formats.read_magic(stream) == (1, 0)
    shape, fortran, dtype = (formats.read_array_header_1_0 if old else formats.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise InputError(
            f"{origin} is a pickled array, which is not safe to open. "
            "Save it as numbers or strings, for example np.asarray(labels, dtype=str)."
        )
    if stream.tell() + math.prod(shape) * dtype.itemsize > size:
        raise InputError(f"{origin} is cut short. Copy or save it again.")
    return shape, fortran, dtype


def _torch(path: Path) -> Named:
    if zipfile.is_zipfile(path):
        _archive(path).close()
    import torch

    try:
        saved = torch.load(path, "cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path.name} is damaged, or holds pickled objects, which are not safe to open. "
            "Save tensors only, or a dict of them."
        ) from None
    return _flattened(path, "", saved)


def _flattened(path: Path, name: str, saved: Any) -> Named:
    import torch

    if isinstance(saved, Mapping):
        for key, value in saved.items():
            yield from _flattened(path, f"{name} {key}", value)
    elif isinstance(saved, torch.Tensor):
        check_size(path, saved.numel() * saved.element_size())  # an expanded tensor is larger than its file
        yield name, arrays.as_array(saved.to_dense())
    elif isinstance(saved, list | tuple) and saved and all(isinstance(item, torch.Tensor) for item in saved):
        if [item.ndim for item in saved] == [2, 1]:
            yield from _flattened(path, name, dict(zip(("features", "labels"), saved, strict=True)))
        elif name or isinstance(saved, list):  # rows or batches, as a loop collects them
            yield from _flattened(path, name, (torch.cat if saved[0].ndim > 1 else torch.stack)(saved))
        else:
            raise InputError(f"{path.name} holds a tuple of unnamed tensors. Save a dict that names each one.")
    elif isinstance(saved, list | tuple) and all(isinstance(item, str | int | float) for item in saved):
        yield name, np.array(saved)


def _safetensors(path: Path) -> Named:
    from safetensors import SafetensorError
    from safetensors.torch import load_file  # numpy has no bfloat16

    check_size(path, path.stat().st_size)
    try:
        return _flattened(path, "", load_file(path))
    except SafetensorError as error:
        raise ValueError(error) from None


READERS = {".npz": _npz, ".npy": _npy, ".pt": _torch, ".pth": _torch, ".safetensors": _safetensors}
