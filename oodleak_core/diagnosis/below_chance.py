"""Why a class that did not leak still scores below chance."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from oodleak_core.scoring.detectors import DETECTORS, Fitted
from oodleak_core.scoring.metrics import auroc, share_below
from oodleak_core.scoring.neighbours import search
from oodleak_core.sets.labels import UNLABELLED
from oodleak_core.sets.split import Split
from oodleak_core.support.wording import listing

DETECTED = 0.65  # the fingerprint's AUROC for a class that a detector finds
VOTERS = 10  # nearest fit rows that name a test row's nearest class


@dataclass(frozen=True)
class BelowChance:
    ood_class: str
    detector: str
    auroc: float
    nearest_id_class: str | None
    auroc_by_id_class: dict[str, float]
    best_auroc: float  # of all the detectors

    @property
    def sentence(self) -> str:
        opening = f"{DETECTORS[self.detector]} scores {self.ood_class} below chance ({self.auroc:.2f})"
        if self.nearest_id_class is None and self.best_auroc >= DETECTED:
            return (
                f"{opening}, though another detector finds it ({self.best_auroc:.2f}). They measure different things."
            )
        if self.nearest_id_class is None:
            return f"{opening}: it lies where the fit set is dense. Labels would name the nearest ID class."
        text = f"{opening}: it lies closest to {self.nearest_id_class}"
        if self.auroc_by_id_class:
            areas = (f"{name} {area:.2f}" for name, area in self.auroc_by_id_class.items())
            text += f". Its AUROC against each ID class: {listing(areas)}"
        return text if text.endswith("…") else text + "."


def explain_below_chance(split: Split, fitted: Fitted) -> list[BelowChance]:
    """One entry for each OOD class whose worst detector is below 0.5, lowest first."""
    n_id = len(split.id_test)
    voters = fitted.neighbours.rows[:, :VOTERS]
    fit_labels, id_labels = split.sets["fit"].labels, split.sets["id_test"].labels
    if id_labels is None and fit_labels is not None:
        id_labels = fit_labels[voters[:n_id, 0]]
    entries = []
    for name, rows in (split.ood_classes or {"the OOD set": np.arange(len(split.ood_test))}).items():
        areas = {key: auroc(scores[:n_id], scores[n_id + rows]) for key, scores in fitted.scores.items()}
        detector = min(areas, key=areas.__getitem__)
        if areas[detector] >= 0.5:
            continue
        nearest, by_class = None, {}
        if id_labels is not None:
            scores = fitted.scores[detector]
            wins = pd.Series(1 - share_below(scores[n_id + rows], scores[:n_id])).groupby(id_labels).mean()
            by_class = wins.drop(UNLABELLED, errors="ignore").sort_values().to_dict()
            if fit_labels is None:
                votes = id_labels[search(split.ood_test[rows], split.id_test, VOTERS).rows]
            else:
                votes = fit_labels[voters[n_id + rows]]
            nearest = str(pd.Series(votes.ravel()).mode()[0]) or None
        entries.append(BelowChance(name, detector, areas[detector], nearest, by_class, max(areas.values())))
    return sorted(entries, key=lambda entry: entry.auroc)
