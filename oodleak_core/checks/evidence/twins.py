"""Which OOD classes the features cannot tell from a labelled ID class."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from oodleak_core.checks.evidence.resemblance import Resemblance
from oodleak_core.checks.thresholds import SIMILAR_COSINE, TWIN_AUROC, TWIN_AUROC_LOW, TWIN_COSINE
from oodleak_core.scoring.class_distances import class_means
from oodleak_core.scoring.metrics import auroc_interval
from oodleak_core.sets.arrays import MIN_ROWS, spread_sample
from oodleak_core.sets.split import Role

CLASS_SAMPLE = 400  # rows of each class that a comparison reads
Classes = dict[str, np.ndarray]


@dataclass(frozen=True)
class Pair:
    ood_class: str
    fit_class: str
    cosine: float  # of the class means, whitened
    auroc: float
    twins: bool


def nearest_pairs(
    resemblance: Resemblance, role: Role, id_classes: Classes, ood_classes: Classes, budget: float
) -> list[Pair]:
    """Compare each OOD class with the class of the set `role` whose mean points most nearly the same way."""
    id_classes, ood_classes = (
        {name: rows for name, rows in classes.items() if len(rows) >= MIN_ROWS} for classes in (id_classes, ood_classes)
    )
    if not id_classes or not ood_classes:
        return []
    whole, id_rows, ood_rows = resemblance.whole, resemblance.space[role], resemblance.space["ood_test"]
    means = class_means(id_rows, list(id_classes.values())) - whole.mean
    readers = whole.solve(means)
    readers /= np.sqrt(np.vecdot(readers, means).clip(1e-12))[:, None]
    nearest = ((class_means(ood_rows, list(ood_classes.values())) - whole.mean) @ readers.T).argmax(1)
    z, names, pairs = -special.ndtri(budget / len(ood_classes)), list(id_classes), []
    for (name, rows), at in zip(ood_classes.items(), nearest, strict=True):
        known = whole.whiten(id_rows[spread_sample(id_classes[names[at]], CLASS_SAMPLE)])
        pairs.append(
            Pair(name, names[at], *_compare(resemblance.white_ood[spread_sample(rows, CLASS_SAMPLE)], known, z))
        )
    return sorted((pair for pair in pairs if pair.cosine >= SIMILAR_COSINE), key=lambda pair: -pair.cosine)


def _compare(ood: np.ndarray, fit: np.ndarray, z: float) -> tuple[float, float, bool]:
    """The cosine, the AUROC and the decision for two whitened classes, each row left out of its own mean."""
    ood_own, fit_own = (np.einsum("ij,ij->i", rows, rows.sum(0) - rows) / (len(rows) - 1) for rows in (ood, fit))
    ood_cross, fit_cross = ood @ fit.mean(0), fit @ ood.mean(0)
    ood_length, fit_length, overlap = ood_own.mean(), fit_own.mean(), ood_cross.mean()
    if min(ood_length, fit_length) <= 0:
        return 0.0, 0.5, False
    cosine = min(overlap / np.sqrt(ood_length * fit_length), 1)

    # Memorised fit rows lie further out along their class's direction, so the reader ignores that direction.
    along = overlap / fit_length
    area, low, _ = auroc_interval(fit_cross - along * fit_own, ood_own - along * ood_cross)
    # There must be rows enough to bound the gap between the means below the class's own distance from the centre.
    ood_gap, fit_gap = ood_own - ood_cross, fit_own - fit_cross
    error = np.sqrt(2 * (ood_gap.var() / len(ood) + fit_gap.var() / len(fit)))
    bounded = ood_gap.mean() + fit_gap.mean() + z * error < fit_length
    return (
        float(cosine),
        area,
        bool(cosine >= TWIN_COSINE and area < TWIN_AUROC and low < TWIN_AUROC_LOW and bounded),
    )
