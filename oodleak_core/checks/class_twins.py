"""Class twins: an OOD class that shares a fit class's name, or cannot be told from it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from oodleak_core.checks.evidence.resemblance import Resemblance
from oodleak_core.checks.finding import Finding, Note
from oodleak_core.checks.registry import Case, check
from oodleak_core.checks.thresholds import (
    SIMILAR_COSINE,
    TWIN_AUROC,
    TWIN_AUROC_LOW,
    TWIN_COSINE,
    TWINS_BUDGET,
)
from oodleak_core.scoring.class_distances import class_means
from oodleak_core.scoring.metrics import auroc_interval
from oodleak_core.sets.arrays import MIN_ROWS, spread_sample
from oodleak_core.sets.labels import class_key, is_number
from oodleak_core.sets.split import Split
from oodleak_core.support.wording import listing

CLASS_SAMPLE = 400  # rows of each class that a comparison reads
WHOLE_SET = "the OOD set"


@dataclass(frozen=True)
class Pair:
    ood_class: str
    fit_class: str
    cosine: float  # of the class means, whitened
    auroc: float
    twins: bool


@check(
    "Class twins",
    "whether an OOD class is also a labelled ID class",
    "no OOD class with the name or the features of a fit class",
    place=2,
)
def class_twins(case: Case) -> Finding:
    split, resemblance, share = case.split, case.resemblance, case.budget_share
    fit_classes = split.classes("fit")
    if not fit_classes:
        return Finding("not_checked", "Without fit labels, a class that is in the ID test set too was not checked.")
    ood_classes = split.classes("ood_test") or {WHOLE_SET: np.arange(len(split.ood_test))}

    by_key: dict[str, list[str]] = {}
    for name in fit_classes:
        if split.one_dataset or not is_number(name):
            by_key.setdefault(name if split.one_dataset else class_key(name), []).append(name)
    namesakes = [
        (name, twin)
        for name in ood_classes | split.classes("ood_val")
        for twin in by_key.get(name if split.one_dataset else class_key(name), [])
    ]
    pairs = [
        pair
        for pair in _nearest_pairs(split, resemblance, fit_classes, ood_classes, share * TWINS_BUDGET)
        if (pair.ood_class, pair.fit_class) not in namesakes
    ]
    alike = [(pair.ood_class, pair.fit_class) for pair in pairs if pair.twins]
    similar = [f"{pair.ood_class} and {pair.fit_class} (AUROC {pair.auroc:.2f})" for pair in pairs if not pair.twins]
    notes: tuple[Note, ...] = (Note(f"Similar, but not twins: {listing(similar, 5)}."),) if similar else ()
    evidence = {
        "twins": [
            {"ood_class": name, "fit_class": twin, "by": by, "in_id_test": twin in split.classes("id_test")}
            for by, found in (("name", namesakes), ("features", alike))
            for name, twin in found
        ],
        "nearest": [vars(pair) for pair in pairs],
    }
    if not namesakes and not alike:
        return Finding("not_found", "No OOD class has the name or the features of a fit class.", evidence, notes=notes)

    twins = list(dict.fromkeys(twin for _, twin in namesakes + alike))
    rows = np.concatenate([fit_classes[twin] for twin in twins])
    causes = [f"{name} is both an OOD class and a fit class" for name, _ in namesakes]
    causes += [
        f"{name if name == WHOLE_SET else 'OOD class ' + name} cannot be told from fit class {twin}"
        for name, twin in alike
    ]
    if in_both := [twin for twin in twins if twin in split.classes("id_test")]:
        notes += (Note(f"the ID test set holds {listing(in_both)} too.", is_warning=True),)
    return Finding(
        "found",
        f"{len(rows):,} fit rows belong to a twin: {listing(causes, 3)}.",
        evidence,
        rows,
        notes,
        removals={"label": rows},
        advice=("The ID test set holds the leaked class too. Test sets are never changed: remove it there.",)
        if in_both
        else (),
        class_statuses={name: "found" for name, _ in namesakes + alike},
    )


def _nearest_pairs(
    split: Split,
    resemblance: Resemblance,
    fit_classes: dict[str, np.ndarray],
    ood_classes: dict[str, np.ndarray],
    budget: float,
) -> list[Pair]:
    """Compare each OOD class with the fit class whose mean points most nearly the same way."""
    fit_classes, ood_classes = (
        {name: rows for name, rows in classes.items() if len(rows) >= MIN_ROWS}
        for classes in (fit_classes, ood_classes)
    )
    if not fit_classes or not ood_classes:
        return []
    space = resemblance.space
    means = class_means(split.fit, list(fit_classes.values())) - space.mean
    readers = space.solve(means)
    readers /= np.sqrt(np.einsum("ij,ij->i", readers, means).clip(1e-12))[:, None]
    nearest = (class_means(resemblance.ood, list(ood_classes.values())) @ readers.T).argmax(1)
    z = -special.ndtri(budget / len(ood_classes))
    names = list(fit_classes)
    pairs = []
    for at in np.unique(nearest):
        fit = space.whiten(split.fit[spread_sample(fit_classes[names[at]], CLASS_SAMPLE)])
        for name in np.array(list(ood_classes))[nearest == at].tolist():
            ood = space.whiten(split.ood_test[spread_sample(ood_classes[name], CLASS_SAMPLE)])
            pairs.append(Pair(name, names[at], *_compare(ood, fit, z)))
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
