"""Exact and near copies between all the sets of a split."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.spatial import distance

from oodleak_core.checks.evidence.pixel_copies import pixel_copies
from oodleak_core.checks.evidence.repeats import Repeats
from oodleak_core.checks.thresholds import (
    CLASS_MATES,
    COPY_BUDGET,
    FEWEST_LOOSE,
    LOOSE,
    NEAR,
    NEAR_IN_A_TABLE,
    RING,
    SURELY_NEAR,
)
from oodleak_core.scoring.detectors import Fitted
from oodleak_core.scoring.neighbours import RESOLUTION, Neighbours, search, search_table
from oodleak_core.sets.arrays import SKETCH_WIDTH, lengths, sketch, spread_sample
from oodleak_core.sets.labels import UNLABELLED
from oodleak_core.sets.row_set import RowSet
from oodleak_core.sets.split import Role, Split

SKETCH_SLACK = 1.5  # over five standard deviations of a sketched distance
FEWEST_STRANGERS = 200  # rows, to show that a namesake is nearer than chance
NO_PAIRS = np.empty((2, 0), int)
ORDER: tuple[Role, ...] = ("fit", "id_test", "id_val", "ood_test", "ood_val")  # each is searched for in those before it


@dataclass(frozen=True, eq=False)
class Copies:
    """Pairs of a row of one set and its copy `within` another, with the exact pairs first."""

    role: Role
    within: Role
    pairs: np.ndarray  # two lines: the rows, and their originals
    n_exact: int  # rows
    set_size: int
    are_rescaled: bool = False  # the same direction at another length, which is no copy
    chance: float = 0  # the share of a table's rows that repeat one another anyway

    @property
    def rows(self) -> np.ndarray:
        return np.unique(self.pairs[0])

    @property
    def share(self) -> float:
        return len(self.rows) / self.set_size

    @property
    def is_beyond_chance(self) -> bool:
        return self.share > self.chance


@dataclass(frozen=True)
class Yardstick:
    """How far ID test rows lie from the fit set."""

    ring: float = 0  # the usual distance to the last of RING neighbours
    by_chance: float = 0  # a stranger seldom comes within this share of it
    class_mate: float = 0  # the usual distance to the second neighbour. The first may be a copy

    @classmethod
    def of(cls, id_to_fit: Neighbours) -> "Yardstick":
        """In d dimensions a stranger falls within a share r of the ring with probability about RING·r^d."""
        ranks = np.arange(id_to_fit.distances.shape[1]) + 1
        ranks = ranks[len(ranks) // 4 :]  # the nearest few may be copies
        outer = id_to_fit.distances[:, ranks - 1]
        outer = outer[outer[:, 0] > 0]
        if not len(outer):
            return cls()
        inverse_dimension = np.median(np.log(outer[:, -1:] / outer).sum(1)) / np.log(ranks[-1] / ranks).sum()
        by_chance = (COPY_BUDGET / RING) ** inverse_dimension
        return cls(float(np.median(outer[:, -1])), float(by_chance), float(np.median(id_to_fit.distances[:, 1])))

    def reach(self, lists: Neighbours, share: float) -> np.ndarray:
        """For each list, the distance under which a neighbour is a copy."""
        rings = np.minimum(lists.distances[:, -1:], self.ring)
        # Where classes have few rows, the ring lies in another class, and class mates would pass for copies.
        return np.minimum(
            min(share, self.by_chance) * rings, max(CLASS_MATES * self.class_mate, SURELY_NEAR * self.ring)
        )


def find_copies(split: Split, fitted: Fitted, repeats: Repeats) -> list[Copies]:
    n_id, is_table = len(split.id_test), split.treat_as == "table"
    to_fit = {"id_test": fitted.neighbours[:n_id, :RING], "ood_test": fitted.neighbours[n_id:, :RING]}
    yardstick, found = Yardstick.of(to_fit["id_test"]), []
    chance = repeats.repeated_share("fit") if is_table else 0
    for within, role in combinations([role for role in ORDER if role in split.sets], 2):
        rows, originals = split.sets[role], split.sets[within]
        if within == "fit" and role in to_fit:
            lists = to_fit[role]
        elif is_table:
            lists = search_table(rows.features, originals.features, RING)
        else:
            lists = _search_if_close(rows.features, originals.features, LOOSE * yardstick.ring)
        near, rescaled = _near_pairs(lists, yardstick, rows.features, originals.features, is_table)
        if is_table:
            near = near[:, _agree_in_every_column(rows.features[near[0]], originals.features, near[1])]
        near = np.hstack([near, _namesakes(rows, originals)])
        if rows.pixel_hashes is not None and originals.pixel_hashes is not None:
            near = np.hstack([near, pixel_copies(rows.pixel_hashes, originals.pixel_hashes)])
        exact, near, rescaled = (
            pairs[:, ~repeats.placeholders[role][pairs[0]] & ~repeats.placeholders[within][pairs[1]]]
            for pairs in (_equal_pairs(repeats.values[role], repeats.values[within]), near, rescaled)
        )
        pairs = pd.DataFrame(np.hstack([exact, near]).T).drop_duplicates().to_numpy().T
        if pairs.size:
            found.append(Copies(role, within, pairs, len(np.unique(exact[0])), len(rows), chance=2 * chance))
        if (rescaled := rescaled[:, ~np.isin(rescaled[0], pairs[0])]).size:
            found.append(Copies(role, within, rescaled, 0, len(rows), are_rescaled=True))
    return found


def _equal_pairs(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each row of either side with the first equal row of the other."""

    def first_equal(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
        _, rows, firsts = np.intersect1d(keys, among, return_indices=True)
        members = np.flatnonzero(np.isin(keys, keys[rows]))
        return np.array([members, firsts[keys[rows].searchsorted(keys[members])]])

    return np.hstack([first_equal(values, others), first_equal(others, values)[::-1]])


def _near_pairs(
    lists: Neighbours, yardstick: Yardstick, rows: np.ndarray, originals: np.ndarray, is_table: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The near copies, and the pairs that would be but for their lengths."""
    distances = lists.distances if is_table else lists.distances.clip(RESOLUTION)
    reach = yardstick.reach(lists, NEAR_IN_A_TABLE if is_table else LOOSE)
    if not is_table and (distances < reach).any(1).sum() < FEWEST_LOOSE:
        reach = yardstick.reach(lists, NEAR)
    at, place = np.nonzero(distances < reach)
    pairs = np.array([at, lists.rows[at, place]])
    if is_table or not pairs.size:
        return pairs, pairs[:, :0]
    stretch = np.abs(np.log(lengths(rows)[pairs[0]] / lengths(originals)[pairs[1]]))
    # Rows that are parallel, and not of one length, were rescaled. Re-encoding moves the direction too.
    is_rescaled = stretch > np.clip(2 * distances[at, place], 10 * RESOLUTION, None)
    return pairs[:, ~is_rescaled], pairs[:, is_rescaled]


def _agree_in_every_column(rows: np.ndarray, originals: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """A code such as −999 inflates its column's spread, and so brings strangers close. Ranks are not fooled."""
    agree = np.ones(len(rows), bool)
    for column in range(rows.shape[1] if len(rows) else 0):
        values = np.unique(spread_sample(originals[:, column]))
        steps = values.searchsorted(rows[:, column]) - values.searchsorted(originals[partners, column])
        agree &= np.abs(steps) <= 1 + NEAR_IN_A_TABLE * len(values)
    return agree


def _namesakes(rows: RowSet, originals: RowSet) -> np.ndarray:
    """The pairs that share an id, if their features bear that out. Two sets may also both count from 0."""
    if rows.ids is None or originals.ids is None:
        return NO_PAIRS
    firsts = np.flatnonzero(~pd.Index(originals.ids).duplicated() & (originals.ids != UNLABELLED))
    places = pd.Index(originals.ids[firsts]).get_indexer(rows.ids)
    pairs = np.array([np.flatnonzero(places >= 0), firsts[places[places >= 0]]])
    if not pairs.size or len(originals) < FEWEST_STRANGERS:
        return NO_PAIRS
    tried, strangers = spread_sample(pairs.T, 100).T, spread_sample(originals.features, 500)
    queries = rows.features[tried[0]]
    gaps = np.linalg.norm(queries - originals.features[tried[1]], axis=1)
    nearer = (distance.cdist(queries, strangers) < 0.999 * gaps[:, None]).mean(1)
    return pairs if np.mean(nearer <= 1 / len(strangers)) >= 0.75 else NO_PAIRS


def _search_if_close(queries: np.ndarray, rows: np.ndarray, reach: float) -> Neighbours:
    """Search only for the queries that a random projection puts about `reach` or less from some row."""
    if rows.shape[1] <= 2 * SKETCH_WIDTH:
        return search(queries, rows, RING)
    shape = (len(queries), min(RING, len(rows)))
    lists = Neighbours(np.zeros(shape, int), np.full(shape, 2.0))  # as far apart as directions can be
    if (close := search(sketch(queries), sketch(rows), 1).distances[:, 0] < SKETCH_SLACK * reach).any():
        found = search(queries[close], rows, RING)
        lists.rows[close], lists.distances[close] = found.rows, found.distances
    return lists
