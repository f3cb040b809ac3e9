"""Which rows are the same row, and which of those are blanks or placeholders."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from oodleak_core.checks.thresholds import (
    FEWEST_FEATURES,
    MOST_PLACEHOLDERS,
    MOST_UNPROVEN,
    ROUNDING,
)
from oodleak_core.scoring.detectors import Fitted
from oodleak_core.scoring.neighbours import RESOLUTION
from oodleak_core.sets.arrays import BLOCK_VALUES, lengths, row_hashes
from oodleak_core.sets.labels import UNLABELLED
from oodleak_core.sets.split import SET_NAMES, TESTS, Role, Split


@dataclass(frozen=True, eq=False)
class Repeats:
    """By set: a number that equal rows share, and a mask of the placeholder rows."""

    values: dict[Role, np.ndarray]
    placeholders: dict[Role, np.ndarray]

    def distinct(self, name: Role) -> np.ndarray:
        """A mask of the first of each real row. A repeated row is one piece of evidence, not several."""
        first = np.zeros(len(self.values[name]), bool)
        first[np.unique(self.values[name], return_index=True)[1]] = True
        return first & ~self.placeholders[name]


def find_repeats(split: Split, fitted: Fitted) -> Repeats:
    values = _number_values(split, fitted)
    counts = np.bincount(np.concatenate(list(values.values())))
    frames = []
    for name, keys in values.items():
        rows = np.flatnonzero(counts[keys] > 1)
        labels = UNLABELLED if (known := split.sets[name].labels) is None else known[rows]
        blank = np.array([not split.sets[name].features[row].any() for row in rows], bool)
        frames.append(pd.DataFrame({"value": keys[rows], "set": name, "label": labels, "blank": blank}))
    repeated = pd.concat(frames)
    found = _placeholder_values(repeated) if len(repeated) else np.empty(0, int)
    return Repeats(values, {name: np.isin(keys, found) for name, keys in values.items()})


def _number_values(split: Split, fitted: Fitted) -> dict[Role, np.ndarray]:
    """Number the distinct rows. A test row that differs from a fit row by rounding alone is the same row."""
    hashes = [fitted.hashes if name == "fit" else row_hashes(rows.features) for name, rows in split.sets.items()]
    distinct, codes = np.unique(np.concatenate(hashes), return_inverse=True)
    values = dict(zip(split.sets, np.split(codes, np.cumsum(list(map(len, hashes)))[:-1]), strict=True))
    n_id, links = len(split.id_test), [np.empty((2, 0), int)]
    for name, near in zip(TESTS, (fitted.neighbours[:n_id], fitted.neighbours[n_id:]), strict=True):
        tests, places = np.nonzero((near.distances < RESOLUTION) & (split.fit.shape[1] >= FEWEST_FEATURES))
        pairs = np.array([tests, near.rows[tests, places]])
        pairs = pairs[:, values[name][pairs[0]] != values["fit"][pairs[1]]]
        for tests, fits in np.array_split(pairs, 1 + pairs.size * split.fit.shape[1] // BLOCK_VALUES, axis=1):
            rows = split.sets[name].features[tests]
            same = np.linalg.norm(rows - split.fit[fits], axis=1) < ROUNDING * lengths(rows)
            links.append(np.array([values[name][tests[same]], values["fit"][fits[same]]]))
    ends = np.hstack(links)
    graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(distinct), len(distinct)))
    joined = sparse.csgraph.connected_components(graph, directed=False)[1]
    return {name: joined[keys] for name, keys in values.items()}


def _placeholder_values(repeated: pd.DataFrame) -> np.ndarray:
    """Values that are blank, or that repeat across classes. One copy in each set is just a copy."""
    by_set = repeated.groupby(["value", "set"]).agg(rows=("label", "size"), classes=("label", "nunique"))
    rows_in = by_set["rows"].unstack(fill_value=0).reindex(columns=list(SET_NAMES), fill_value=0)
    in_ood = (rows_in["ood_test"] > 0) & (rows_in.max(axis=1) > 1) & (rows_in.sum(axis=1) > 2)
    in_both = in_ood & (rows_in["id_test"] > 0)  # being ID and OOD is being in two classes
    labelled_apart = (by_set["classes"].groupby("value").max() > 1) & (rows_in.sum(axis=1) > 2)
    unproven = in_ood & ~in_both & ~labelled_apart
    found = repeated.groupby("value")["blank"].any()
    found |= labelled_apart & ((rows_in["ood_test"] == 0) | ((labelled_apart & in_ood).sum() <= MOST_PLACEHOLDERS))
    found |= (in_both & (in_both.sum() <= MOST_PLACEHOLDERS)) | (unproven & (unproven.sum() <= MOST_UNPROVEN))
    return rows_in.index[found].to_numpy()
