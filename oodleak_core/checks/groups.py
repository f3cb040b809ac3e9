"""How the fit-set check divides rows: OOD rows into groups to test, fit and ID test rows into strata."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from oodleak_core.sets.arrays import lengths, sketch
from oodleak_core.sets.labels import class_key
from oodleak_core.sets.split import FEWEST_CLASS_ROWS, Split

CLASS_BUDGET = 0.5  # of the check's error budget, shared by the OOD classes
CLUSTER_BUDGET = 0.1  # shared by the clusters that stand in for classes when there are no labels
CLUSTER_ROWS, FEWEST_CLUSTERS, MOST_CLUSTERS = 30, 8, 24
CLUSTER_PASSES = 10


@dataclass(frozen=True, eq=False)
class Group:
    kind: Literal["all", "class", "cluster"]
    name: str
    rows: np.ndarray  # of the OOD test set
    alpha: float


def ood_groups(split: Split, usable: np.ndarray, centred: np.ndarray, seed: int, budget: float) -> list[Group]:
    """All usable OOD rows first, then each class, so that one leaked class among many is found."""
    rows = np.flatnonzero(usable)
    parts = {name: members[usable[members]] for name, members in split.classes("ood_test").items()}
    kind: Literal["class", "cluster"] = "class" if len(parts) > 1 else "cluster"
    if kind == "cluster":
        parts = {f"cluster {at + 1}": rows[members] for at, members in enumerate(_clusters(centred[rows], seed))}
    parts = {name: members for name, members in parts.items() if len(members) >= FEWEST_CLASS_ROWS}
    shared = budget * (CLASS_BUDGET if kind == "class" else CLUSTER_BUDGET) if parts else 0
    everything = Group("all", "all OOD rows", rows, budget - shared)
    return [everything, *(Group(kind, name, members, shared / len(parts)) for name, members in parts.items())]


def strata(split: Split, fit_rows: np.ndarray, id_rows: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the classes of the given rows from 0, so that class proportions can be allowed for.

    A fit class that the ID test set lacks has no baseline. Its rows are dealt among the other
    classes, where they count as excess if they look like OOD rows.
    """
    if "fit" in split.labels and "id_test" in split.labels:
        fit_labels, id_labels = (
            pd.Categorical(split.labels[name][rows]).map(class_key, na_action=None)
            for name, rows in (("fit", fit_rows), ("id_test", id_rows))
        )
        id_codes, names = pd.factorize(np.asarray(id_labels))
        fit_codes = pd.Index(names).get_indexer(fit_labels)
        if (matched := fit_codes >= 0).any():
            fit_codes[~matched] = np.random.default_rng(seed).choice(fit_codes[matched], (~matched).sum())
            return fit_codes, id_codes
    return np.zeros(len(fit_rows), int), np.zeros(len(id_rows), int)


def _clusters(rows: np.ndarray, seed: int) -> list[np.ndarray]:
    count = min(len(rows) // CLUSTER_ROWS, MOST_CLUSTERS)
    if count < FEWEST_CLUSTERS:
        return []
    from sklearn.cluster import KMeans  # here, so that small audits do not pay for the import

    directions = sketch(rows)
    directions /= lengths(directions)[:, None]
    found = KMeans(count, max_iter=CLUSTER_PASSES, random_state=seed).fit_predict(directions)
    return [np.flatnonzero(found == cluster) for cluster in range(count)]
