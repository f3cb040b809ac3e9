"""Feature arrays: checked once at the door, then read in blocks so that the heap stays small."""

import math
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import xxhash

from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import track

MIN_ROWS = 5  # one for each of the reader's folds
MAX_ROWS = 20_000_000
MAX_FEATURES = 16_384  # a covariance matrix of this width takes 2 GB
BLOCK_VALUES = 2**23
WIDEST_RATIO = 1e10  # of the largest value to a typical one. Counts of bytes or money stay below it
SKETCH_WIDTH = 128
HEAP_BYTES = 2**30  # a larger copy goes to an unnamed temporary file


def blocks(rows: np.ndarray, task: str = "") -> Iterator[slice]:
    """Cut `rows` into slices of a bounded number of values, with progress if `task` names it."""
    step = max(1, BLOCK_VALUES // rows.shape[1])
    slices = [slice(start, start + step) for start in range(0, len(rows), step)]
    return track(slices, task) if task else iter(slices)


def allocate(n_rows: int, width: int) -> np.ndarray:
    if n_rows * width * 4 <= HEAP_BYTES:
        return np.empty((n_rows, width), np.float32)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, np.float32, "w+", shape=(n_rows, width)))


def float_rows(rows: np.ndarray, keep: np.ndarray | None = None, scale: float = 1) -> np.ndarray:
    """Return `rows[keep] * scale` as contiguous float32, without a copy where none is needed."""
    chosen = np.arange(len(rows)) if keep is None else np.flatnonzero(keep)
    if len(chosen) == len(rows) and scale == 1 and rows.dtype == np.float32 and rows.flags.c_contiguous:
        return np.asarray(rows)
    copy = allocate(len(chosen), rows.shape[1])
    for block in blocks(copy):
        copy[block] = rows[chosen[block]] if scale == 1 else rows[chosen[block]] * np.float64(scale)
    return copy


def take_rows(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]`, with a large matrix of features kept off the heap."""
    if values.dtype != np.float32 or values.ndim != 2 or not values.shape[1]:
        return values[rows]
    copy = allocate(len(rows), values.shape[1])
    for block in blocks(copy):
        copy[block] = values[rows[block]]
    return copy


def as_array(values: Any) -> np.ndarray:
    """Take an array, a frame, a list or a tensor on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    if isinstance(values, list | tuple) and any(isinstance(value, str) for value in values):
        return np.array(values, dtype=object)  # numpy would pad every string to the longest
    array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def check_features(sets: dict[str, Any], rescale: bool = True, fewest: int = MIN_ROWS) -> dict[str, np.ndarray]:
    """Return the named sets as finite float32 matrices of one width, or say what is wrong."""
    arrays = {name: _matrix(name, values, fewest) for name, values in sets.items()}
    widths = {name: array.shape[1] for name, array in arrays.items()}
    if len(set(widths.values())) > 1:
        counts = ", ".join(f"{name} has {width}" for name, width in widths.items())
        raise InputError(f"The sets need the same features, one row an example: {counts}.")
    largest = max(_largest(name, array) for name, array in arrays.items())
    _check_spread(arrays, largest)
    # Squares must fit in float32. A power of two changes no digit, and no detector depends on scale.
    scale = 1 if not rescale or largest == 0 or 1e-3 < largest < 1e6 else 2.0 ** -math.frexp(largest)[1]
    return {name: float_rows(array, scale=scale) for name, array in arrays.items()}


def spread_sample(rows: np.ndarray, most: int = 1000) -> np.ndarray:
    """At most `most` rows, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def lengths(rows: np.ndarray) -> np.ndarray:
    """Row norms, safe to divide by: a row of zeros gets 1."""
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return np.where(norms > 0, norms, 1)


def sketch(rows: np.ndarray) -> np.ndarray:
    """A fixed random projection, which roughly keeps distances."""
    return rows @ np.random.default_rng(0).standard_normal((rows.shape[1], SKETCH_WIDTH), np.float32)


def row_hashes(rows: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row: equal hashes mean exact copies."""
    return np.fromiter(map(xxhash.xxh3_64_intdigest, rows), np.uint64, len(rows))


def _matrix(name: str, values: Any, fewest: int) -> np.ndarray:
    try:
        array = as_array(values)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{name} must hold numbers only, in rows of one length: {error}") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    if array.ndim > 2 and set(array.shape[2:]) == {1}:  # a pooled feature map
        array = array.reshape(array.shape[:2])
    if array.ndim != 2 or array.shape[1] == 0:
        raise InputError(f"{name} must be 2-D, one row an example, but its shape is {array.shape}.")
    if len(array) < fewest:
        raise InputError(f"{name} has {len(array)} rows, and an audit needs at least {MIN_ROWS}.")
    if len(array) > MAX_ROWS or array.shape[1] > MAX_FEATURES:
        raise InputError(
            f"{name} has shape {array.shape}; the limits are {MAX_ROWS:,} rows and {MAX_FEATURES:,} features."
        )
    return array


def _check_spread(arrays: dict[str, np.ndarray], largest: float) -> None:
    """Beside one enormous value, every other rounds to nothing in the detectors' sums."""
    sizes = np.concatenate([np.abs(spread_sample(array, 100).astype(float)).max(1) for array in arrays.values()])
    typical = float(np.median(sizes[sizes > 0])) if sizes.any() else largest
    if largest <= WIDEST_RATIO * typical:
        return
    for name, array in arrays.items():
        for block in blocks(array):
            for row, column in np.argwhere(np.abs(array[block].astype(float)) == largest)[:1]:
                raise InputError(
                    f"{name} has a value of size {largest:.3g} at row {block.start + row}, feature {column} (counting "
                    f"from 0), where a typical row's largest is {typical:.3g}. Correct or remove that row."
                )


def _largest(name: str, array: np.ndarray) -> float:
    largest = 0.0
    for block in blocks(array, "Checking features"):
        part = array[block].astype(np.float32) if array.dtype == np.float16 else array[block]
        low, high = float(part.min()), float(part.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            row, column = np.argwhere(~np.isfinite(part))[0]
            raise InputError(
                f"{name} has a missing or infinite value at row {block.start + row}, feature {column} "
                "(counting from 0). Remove that row or embed it again."
            )
        largest = max(largest, -low, high)
    return largest
