"""The products behind a neighbour search, in the fastest precision that the hardware has.

For a query q and a row x the closeness is q·x − |x|²/2, which is highest for the nearest row.
"""

import platform
from collections.abc import Iterator
from typing import Any

import numpy as np

from oodleak_core.scoring.device import HOST, Device, device_for, is_large

QUERIES_AT_ONCE = 1024


class FloatProducts:
    """float32, on the host or on a GPU."""

    def __init__(self, queries: np.ndarray, device: Device) -> None:
        self.device = device
        self.queries = device.put(queries)

    def closeness(self, rows: np.ndarray) -> Iterator[tuple[slice, Any]]:
        moved = self.device.put(rows)
        halves = self.device.put(np.einsum("ij,ij->i", rows, rows) / 2)
        for chunk in _chunks(len(self.queries)):
            products = self.queries[chunk] @ moved.T
            products -= halves
            yield chunk, products


class Int8Products:
    """8-bit integers through oneDNN: good enough for a shortlist, which is then rescored."""

    device = HOST
    ROW_LEVELS = 63  # 7 bits: with 8, AVX2's 16-bit sums of pairs saturate

    def __init__(self, queries: np.ndarray) -> None:
        import torch

        self.scale = float(np.abs(queries).max()) / 127 or 1.0
        self.queries = torch.from_numpy(queries).div(self.scale).round_().add_(128).to(torch.uint8)

    def closeness(self, rows: np.ndarray) -> Iterator[tuple[slice, Any]]:
        import torch

        values = torch.from_numpy(rows)
        scales = torch.maximum(values.amax(1), -values.amin(1)).clamp_(min=1e-20) / self.ROW_LEVELS
        values.div_(scales[:, None]).round_()
        halves = (values.norm(dim=1) * scales) ** 2 / 2
        packed = torch.ops.onednn.qlinear_prepack(values.to(torch.int8), [QUERIES_AT_ONCE, rows.shape[1]])
        weights = (packed, scales, torch.zeros(len(rows), dtype=torch.long), -halves)
        plain_output: tuple[Any, ...] = (1.0, 0, torch.float32, "none", [], "")
        for chunk in _chunks(len(self.queries)):
            queries = (self.queries[chunk], self.scale, 128)
            yield chunk, torch.ops.onednn.qlinear_pointwise(*queries, *weights, *plain_output).numpy()


def products_for(queries: np.ndarray, n_rows: int, exact: bool) -> FloatProducts | Int8Products:
    work = queries.size * n_rows
    device = device_for(work)
    if device is HOST and not exact and is_large(work) and _has_int8():
        return Int8Products(queries)
    return FloatProducts(queries, device)


def _has_int8() -> bool:
    import torch

    return platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + QUERIES_AT_ONCE) for start in range(0, count, QUERIES_AT_ONCE)]
