"""Which rows are the same row, and which of those are blanks or placeholders."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from oodleak_core.checks.thresholds import FEWEST_IDENTICAL, MOST_PLACEHOLDERS, MOST_UNPROVEN, ROUNDING
from oodleak_core.scoring.detectors import Fitted
from oodleak_core.scoring.neighbours import RESOLUTION
from oodleak_core.sets.arrays import BLOCK_VALUES, lengths, row_hashes
from oodleak_core.sets.labels import UNLABELLED
from oodleak_core.sets.split import SET_NAMES, TESTS, Role, Split

PROBED_FEATURES = 16  # a row whose first few features differ is not flat


@dataclass(frozen=True, eq=False)
class Repeats:
    """By set: a number that equal rows share, and a mask of the blank and placeholder rows."""

    values: dict[Role, np.ndarray]
    placeholders: dict[Role, np.ndarray]

    def repeated_share(self, role: Role) -> float:
        """The share of a set's real rows that equal another. It is the chance that a fresh row equals one of them."""
        real = pd.Series(self.values[role][~self.placeholders[role]])
        return float(real.duplicated(keep=False).mean()) if len(real) else 0.0


def find_repeats(split: Split, fitted: Fitted) -> Repeats:
    values = _number_values(split, fitted)
    counts = np.bincount(np.concatenate(list(values.values())))
    frames = []
    for role, keys in values.items():
        rows, labels = np.flatnonzero(counts[keys] > 1), split.sets[role].labels
        frames.append(
            pd.DataFrame({"value": keys[rows], "set": role, "label": UNLABELLED if labels is None else labels[rows]})
        )
    repeated = pd.concat(frames)
    found = _placeholder_values(repeated) if len(repeated) else np.empty(0, int)
    placeholders = {role: np.isin(keys, found) for role, keys in values.items()}
    if split.treat_as != "table":
        for role, rows_of_set in split.sets.items():
            placeholders[role][_flat_rows(rows_of_set.features)] = True
    return Repeats(values, placeholders)


def joined(count: int, links: np.ndarray) -> np.ndarray:
    """Number `count` things so that those which the two lines of `links` join, however indirectly, share a number."""
    graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), (count, count))
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def _flat_rows(features: np.ndarray) -> np.ndarray:
    """Rows with one value throughout, such as zeros in place of an example that could not be read."""
    rows = np.flatnonzero(np.ptp(features[:, :PROBED_FEATURES], axis=1) == 0)
    return rows[[np.ptp(features[row]) == 0 for row in rows]] if len(rows) else rows


def _number_values(split: Split, fitted: Fitted) -> dict[Role, np.ndarray]:
    """Number the distinct rows. A test embedding that differs from a fit row by rounding alone is the same row."""
    hashes = [fitted.hashes if role == "fit" else row_hashes(rows.features) for role, rows in split.sets.items()]
    distinct, codes = np.unique(np.concatenate(hashes), return_inverse=True)
    values = dict(zip(split.sets, np.split(codes, np.cumsum(list(map(len, hashes)))[:-1]), strict=True))
    if split.treat_as == "table":
        return values
    n_id, links = len(split.id_test), [np.empty((2, 0), int)]
    for role, near in zip(TESTS, (fitted.neighbours[:n_id], fitted.neighbours[n_id:]), strict=True):
        tests, places = np.nonzero(near.distances < RESOLUTION)
        pairs = np.array([tests, near.rows[tests, places]])
        pairs = pairs[:, values[role][pairs[0]] != values["fit"][pairs[1]]]
        for tests, fits in np.array_split(pairs, 1 + pairs.size * split.fit.shape[1] // BLOCK_VALUES, axis=1):
            rows = split.sets[role].features[tests]
            same = np.linalg.norm(rows - split.fit[fits], axis=1) < ROUNDING * lengths(rows)
            links.append(np.array([values[role][tests[same]], values["fit"][fits[same]]]))
    numbers = joined(len(distinct), np.hstack(links))
    return {role: numbers[keys] for role, keys in values.items()}


def _placeholder_values(repeated: pd.DataFrame) -> np.ndarray:
    """The values that stand for no example, as an empty text's embedding does.

    Such a value is repeated, and there are few such values. Many are a set that was reused, and so are copies.
    """
    by_set = repeated.groupby(["value", "set"]).agg(rows=("label", "size"), classes=("label", "nunique"))
    rows_in = by_set["rows"].unstack(fill_value=0).reindex(columns=list(SET_NAMES), fill_value=0)
    is_common = rows_in.sum(axis=1) > 2
    repeats_in_a_set = rows_in.max(axis=1) > 1  # one row in each set is just a copy
    in_ood = (rows_in["ood_test"] > 0) & is_common & repeats_in_a_set
    in_both_tests = in_ood & (rows_in["id_test"] > 0)  # being ID and OOD is being in two classes
    has_several_labels = (by_set["classes"].groupby("value").max() > 1) & is_common
    is_frequent = rows_in.max(axis=1) >= FEWEST_IDENTICAL

    def if_few(mask: pd.Series, most: int) -> pd.Series:
        return mask & (mask.sum() <= most)

    found = has_several_labels & (rows_in["ood_test"] == 0)
    found |= if_few(has_several_labels & (rows_in["ood_test"] > 0), MOST_PLACEHOLDERS)
    found |= if_few(in_both_tests, MOST_PLACEHOLDERS)
    found |= if_few(in_ood & ~in_both_tests & ~has_several_labels, MOST_UNPROVEN)
    found |= if_few(is_frequent & ~in_ood, MOST_UNPROVEN)
    return rows_in.index[found].to_numpy()
