"""Groups of rows that are one piece of evidence: repeats, views of one picture, or the user's own groups."""

import numpy as np
import pandas as pd

from oodleak_core.checks.evidence.parts import clusters
from oodleak_core.checks.evidence.repeats import Repeats, joined
from oodleak_core.checks.evidence.space import Space
from oodleak_core.checks.thresholds import FEWEST_TO_CLEAR, GROUP_CHANCE, GROUP_GAP, GROUP_RING, GROUPED_SHARE
from oodleak_core.scoring.neighbours import search
from oodleak_core.sets.arrays import spread_sample
from oodleak_core.sets.labels import UNLABELLED
from oodleak_core.sets.split import Role, Split

PROBES = 200  # rows of a set that say whether it has views at all
SEARCHED_AT_ONCE = 10_000  # a larger set is searched cluster by cluster


def find_groups(split: Split, space: Space, repeats: Repeats) -> dict[Role, np.ndarray]:
    """By set, a number that the rows of one group share."""
    strangers = search(spread_sample(space["id_test"], PROBES), space["fit"], GROUP_RING).distances
    usual_ring = float(np.median(strangers[:, -1]))
    closeness = float(np.quantile(strangers[:, 0] / strangers[:, -1].clip(1e-9, usual_ring + 1e-9), GROUP_CHANCE))
    groups = {}
    for role, rows in split.sets.items():
        others = np.concatenate([space["id_test"], space["ood_test"]]) if role == "fit" else space["fit"]
        links = [_sharing(repeats.values[role]), _views(space[role], others, closeness, usual_ring)]
        if rows.groups is not None:
            links.append(_sharing(rows.groups)[:, rows.groups != UNLABELLED])
        groups[role] = joined(len(rows), np.hstack(links))
    return groups


def _sharing(keys: np.ndarray) -> np.ndarray:
    """Link each row to the first that has its key."""
    codes = pd.factorize(keys)[0]
    return np.array([np.arange(len(keys)), np.unique(codes, return_index=True)[1][codes]])


def _views(rows: np.ndarray, others: np.ndarray, closeness: float, usual_ring: float) -> np.ndarray:
    """Link the rows that are far closer together than fresh ID rows come to the fit set, if the set has many."""

    def links(queries: np.ndarray, among: np.ndarray) -> np.ndarray:
        found = search(rows[queries], rows if len(among) == len(rows) else rows[among], GROUP_RING + 1)
        reach = closeness * np.minimum(found.distances[:, -1], usual_ring)
        # A model that memorised its fit rows draws them together too, but some test rows come as close.
        reach = np.minimum(reach, GROUP_GAP * search(rows[queries], others, 1).distances[:, 0])
        at, place = np.nonzero(found.distances < reach[:, None])
        pairs = np.array([queries[at], among[found.rows[at, place]]])
        return pairs[:, pairs[0] != pairs[1]]

    every_row = np.arange(len(rows))
    probes = spread_sample(every_row, PROBES)
    if len(np.unique(links(probes, every_row)[0])) < GROUPED_SHARE * len(probes):
        return np.empty((2, 0), int)
    found = np.hstack([links(part, part) for part in clusters(rows, every_row, len(rows) // SEARCHED_AT_ONCE, seed=0)])
    groups = joined(len(rows), found)
    largest = min(GROUP_RING, len(rows) / FEWEST_TO_CLEAR)  # a longer chain of links is a tight class
    return found[:, np.bincount(groups)[groups[found[0]]] <= largest]
