"""A set's rows by class or, where it has no labels, by cluster."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans

from oodleak_core.checks.evidence.space import Space
from oodleak_core.checks.thresholds import FIT_CLUSTERS, OOD_CLUSTERS
from oodleak_core.sets.arrays import MIN_ROWS, spread_sample
from oodleak_core.sets.split import Role, Split

CLUSTERED_ROWS = 3000  # place the centres. Every row is then given to one
CLUSTER_PASSES = 10
FEWEST_CLUSTER_ROWS = 20
CLASSIFIED_SHARE = 0.5  # of a set must lie in classes of MIN_ROWS or more, or its labels are of no use


@dataclass(frozen=True, eq=False)
class Parts:
    role: Role
    rows: list[np.ndarray]
    names: list[str] | None = None  # None for clusters


def parts_of(split: Split, space: Space, role: Role, rows: np.ndarray, seed: int) -> Parts:
    """Divide these rows of a set. One label for all of them, such as `normal` or `oos`, is no division."""
    classes = {name: members for name, members in classes_among(split, role, rows).items() if len(members) >= MIN_ROWS}
    is_whole_class = split.one_dataset and role != "fit"
    if sum(map(len, classes.values())) > CLASSIFIED_SHARE * len(rows) and (len(classes) > 1 or is_whole_class):
        return Parts(role, list(classes.values()), list(classes))
    rows_each, most = FIT_CLUSTERS if role == "fit" else OOD_CLUSTERS
    count = min(len(rows) // rows_each, most)
    if role != "fit" and (n_classes := len(split.classes("fit"))) > 1:
        # As many as the classes that it is likely to have. More would cut across classes, by background or by style.
        count = min(round(n_classes * len(rows) / len(split.id_test)), len(rows) // FEWEST_CLUSTER_ROWS, most)
    found = clusters(space[role], rows, count, seed)
    return Parts(role, [members for members in found if len(members) >= MIN_ROWS])


def classes_among(split: Split, role: Role, rows: np.ndarray) -> dict[str, np.ndarray]:
    is_among = np.zeros(len(split.sets[role]), bool)
    is_among[rows] = True
    return {name: members[is_among[members]] for name, members in split.classes(role).items()}


def clusters(features: np.ndarray, rows: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """Divide some `rows` into at most `count` clusters."""
    if count < 2:
        return [rows]
    with warnings.catch_warnings(action="ignore"):  # rows that are all alike make fewer clusters, which is fine
        means = KMeans(count, max_iter=CLUSTER_PASSES, random_state=seed).fit(
            features[spread_sample(rows, CLUSTERED_ROWS)]
        )
    found = means.predict(features)[rows]
    return [rows[found == cluster] for cluster in np.unique(found)]
