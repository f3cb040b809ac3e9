"""How the fit-set check divides rows: OOD rows into groups to test, fit and ID test rows into strata."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from oodleak_core.checks.thresholds import CLASS_BUDGET, CLUSTER_BUDGET, CLUSTER_ROWS, FEWEST_CLUSTERS, MOST_CLUSTERS
from oodleak_core.sets.arrays import lengths, sketch
from oodleak_core.sets.labels import class_keys
from oodleak_core.sets.split import FEWEST_CLASS_ROWS, Split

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
    fit_labels, id_labels = split.sets["fit"].labels, split.sets["id_test"].labels
    if fit_labels is not None and id_labels is not None:
        id_codes, names = pd.factorize(class_keys(id_labels[id_rows]))
        fit_codes = pd.Index(names).get_indexer(class_keys(fit_labels[fit_rows]))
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
