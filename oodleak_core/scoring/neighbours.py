"""Nearest neighbours of L2-normalised rows. One search feeds kNN and the duplicate check.

Sun et al., "Out-of-distribution detection with deep nearest neighbors", ICML 2022.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from sklearn.neighbors import NearestNeighbors

from oodleak_core.scoring.products import FloatProducts, Int8Products, products_for
from oodleak_core.sets.arrays import lengths, spread_sample
from oodleak_core.support.progress import track

RESOLUTION = 2e-3  # in float32, equal rows can seem this far apart, and rows this far apart equal
ROWS_AT_ONCE = 4096
QUERY_VALUES = 2**25  # of normalised queries held at once
SPARE = 22  # extra places on a rounded shortlist
DOUBT = 2.5  # rounding errors, in standard deviations, that a neighbour must clear the cut-off by


@dataclass(frozen=True, eq=False)
class Subset:
    """`rows[members]`, without the copy."""

    rows: np.ndarray
    members: np.ndarray

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, where: np.ndarray | slice) -> np.ndarray:
        return self.rows[self.members[where]]


Rows = np.ndarray | Subset


@dataclass(frozen=True, eq=False)
class Neighbours:
    """One list a query, nearest first. An infinite distance marks an empty place."""

    rows: np.ndarray
    distances: np.ndarray

    def __getitem__(self, where: np.ndarray | slice | tuple[slice, slice]) -> "Neighbours":
        return Neighbours(self.rows[where], self.distances[where])

    def sorted(self) -> "Neighbours":
        order = np.argsort(self.distances)
        return Neighbours(np.take_along_axis(self.rows, order, 1), np.take_along_axis(self.distances, order, 1))

    def completed(self, queries: np.ndarray, rows: Rows, k: int, exact: bool = False) -> "Neighbours":
        """Cut the lists to `k` places, searching again for those that are shorter."""
        lists = Neighbours(self.rows[:, :k].copy(), self.distances[:, :k].copy())
        if (short := np.isinf(lists.distances[:, -1])).any():
            again = search(queries[short], rows, k, exact)
            lists.rows[short], lists.distances[short] = again.rows, again.distances
        return lists


def search(queries: np.ndarray, rows: Rows, k: int, exact: bool = False) -> Neighbours:
    """The `k` nearest of `rows` to each query. `exact` forbids the rounded shortlist."""
    k = min(k, len(rows))
    centre = _unit(rows[spread_sample(np.arange(len(rows)), 256)])[0].mean(0)  # products of small numbers round less
    step = max(1, QUERY_VALUES // queries.shape[1])
    parts = [_search(queries[at : at + step], rows, centre, k, exact) for at in range(0, len(queries), step)]
    return Neighbours(np.vstack([part.rows for part in parts]), np.vstack([part.distances for part in parts]))


def search_table(queries: np.ndarray, rows: np.ndarray, k: int) -> Neighbours:
    """By Euclidean distance, since the length of a table's row matters."""
    index = NearestNeighbors(n_neighbors=min(k, len(rows))).fit(rows.astype(np.float64))
    distances, found = index.kneighbors(queries.astype(np.float64))
    return Neighbours(found, distances)


def _search(queries: np.ndarray, rows: Rows, centre: np.ndarray, k: int, exact: bool) -> Neighbours:
    centred = _unit(queries)[0]
    centred -= centre
    products = products_for(centred, len(rows), exact)
    rounded = isinstance(products, Int8Products)
    places = min(k + SPARE * rounded, len(rows))
    found, closeness, inverse_norms, halves = _shortlist(products, rows, centre, places)
    trusted = True
    if rounded:
        estimate = closeness
        closeness = _dots(centred, rows, found) * inverse_norms[found] - (centred @ centre)[:, None] - halves[found]
        errors = closeness - estimate
        trusted = closeness >= (estimate.min(1) + errors.mean(1) + DOUBT * errors.std(1))[:, None]
    squares = np.einsum("ij,ij->i", centred, centred)[:, None] - 2 * closeness
    lists = Neighbours(found, np.where(trusted, np.sqrt(squares.clip(0)), np.inf))
    return lists.sorted().completed(queries, rows, k, exact=True)


def _shortlist(
    products: FloatProducts | Int8Products, rows: Rows, centre: np.ndarray, places: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Keep each query's closest rows. Also returns each row's 1/|row| and |unit row − centre|²/2."""
    device = products.device
    found = np.zeros((len(products.queries), places), np.int64)
    best = np.zeros(found.shape, np.float32)
    inverse_norms, halves = np.empty((2, len(rows)), np.float32)
    # Every block draws on the whole set, so that the first sets a high bar even when rows are in class order.
    n_blocks = -(-len(rows) // max(ROWS_AT_ONCE, 2 * places))
    for block in track(range(n_blocks), "Finding neighbours"):
        members = slice(block, None, n_blocks)
        centred, inverse_norms[members] = _unit(rows[members])
        centred -= centre
        halves[members] = np.einsum("ij,ij->i", centred, centred) / 2
        for chunk, closeness in products.closeness(centred):
            if block == 0:
                values = device.get(closeness)
                columns = np.argpartition(values, -places)[:, -places:]
                found[chunk], best[chunk] = columns * n_blocks, np.take_along_axis(values, columns, 1)
                continue
            hits = np.flatnonzero(device.get(closeness > device.put(best[chunk].min(1, keepdims=True))))
            values = device.get(closeness.reshape(-1)[device.put(hits)])
            query, column = np.divmod(hits, len(centred))
            found[chunk], best[chunk] = _merge(found[chunk], best[chunk], query, column * n_blocks + block, values)
    return found, best, inverse_norms, halves


def _merge(
    found: np.ndarray, best: np.ndarray, query: np.ndarray, row: np.ndarray, value: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Let the (query, row, value) hits, in query order, push out the worst of each list."""
    counts = np.bincount(query, minlength=len(found))
    extra = (len(found), counts.max())
    place = found.shape[1] + np.arange(len(query)) - (np.cumsum(counts) - counts)[query]
    found = np.hstack([found, np.zeros(extra, found.dtype)])
    best = np.hstack([best, np.full(extra, -np.inf, best.dtype)])
    found[query, place], best[query, place] = row, value
    kept = np.argpartition(best, extra[1])[:, extra[1] :]
    return np.take_along_axis(found, kept, 1), np.take_along_axis(best, kept, 1)


def _dots(queries: np.ndarray, rows: Rows, found: np.ndarray) -> np.ndarray:
    dots = np.empty(found.shape, np.float32)

    def rescore(share: np.ndarray) -> None:
        for query in share:
            np.vecdot(rows[found[query]], queries[query], out=dots[query])

    threads = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(rescore, np.array_split(np.arange(len(queries)), threads)))
    return dots


def _unit(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    inverse = 1 / lengths(rows)
    return rows * inverse[:, None], inverse
