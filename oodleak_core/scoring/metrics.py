"""How well scores separate OOD rows, the positive class, from ID rows."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from sklearn.metrics import auc, precision_recall_curve

Z_95 = 1.959964


@dataclass(frozen=True)
class Metrics:
    auroc: float
    low: float
    high: float
    id_flagged_at_95_ood_caught: float  # FPR@95 as in OpenOOD v1.5
    ood_accepted_at_95_id_accepted: float  # FPR@95 as in OpenOOD v1 and NINCO
    aupr: float
    aupr_chance: float


def measure(id_scores: np.ndarray, ood_scores: np.ndarray) -> Metrics:
    area, low, high = auroc_interval(id_scores, ood_scores)
    id_sorted, ood_sorted = np.sort(id_scores), np.sort(ood_scores)
    n_id, n_ood = len(id_scores), len(ood_scores)
    caught, flagged = (len(side) - np.searchsorted(side, ood_sorted) for side in (ood_sorted, id_sorted))
    return Metrics(
        area,
        low,
        high,
        id_flagged_at_95_ood_caught=float(np.mean(id_scores >= ood_sorted[n_ood * 5 // 100])),
        ood_accepted_at_95_id_accepted=float(np.mean(ood_scores <= id_sorted[-1 - n_id * 5 // 100])),
        aupr=float(np.mean(caught / (caught + flagged))),
        aupr_chance=n_ood / (n_id + n_ood),
    )


def share_below(reference: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each score, the share of `reference` below it. A tie counts half."""
    ordered = np.sort(reference)
    return (np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")) / (2 * len(ordered))


def auroc(id_scores: np.ndarray, ood_scores: np.ndarray) -> float:
    return float(share_below(id_scores, ood_scores).mean())


@dataclass(frozen=True, eq=False)
class Placements:
    """DeLong's view of an AUROC, or of a plain mean of AUROCs over OOD sets: each row's share of wins."""

    id_rows: np.ndarray
    ood_sets: list[np.ndarray]

    @classmethod
    def of(cls, id_scores: np.ndarray, ood_sets: list[np.ndarray]) -> "Placements":
        losses = np.mean([share_below(scores, id_scores) for scores in ood_sets], 0)
        return cls(1 - losses, [share_below(id_scores, scores) for scores in ood_sets])

    def __sub__(self, other: "Placements") -> "Placements":
        return Placements(self.id_rows - other.id_rows, list(map(np.subtract, self.ood_sets, other.ood_sets)))

    @property
    def area(self) -> float:
        return float(np.mean([wins.mean() for wins in self.ood_sets]))

    @property
    def variance(self) -> float:
        sides = [self.id_rows, *(wins / len(self.ood_sets) for wins in self.ood_sets)]
        return float(sum(side.var() / max(len(side) - 1, 1) for side in sides))

    def interval(self, z: float = Z_95) -> tuple[float, float, float]:
        """The AUROC and its bounds: a Wilson interval with the larger of DeLong's and Hanley–McNeil's variance.

        DeLong's alone is too small near 0 and 1, and vanishes there.
        """
        area, variance, n_id = self.area, self.variance, len(self.id_rows)
        n_ood = len(self.ood_sets) ** 2 / sum(1 / len(wins) for wins in self.ood_sets)
        trials = n_ood * n_id / (1 + ((n_ood + n_id) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area)))
        if variance > 0:
            trials = min(trials, area * (1 - area) / variance)
        middle = (area + z**2 / (2 * trials)) / (1 + z**2 / trials)
        reach = z * np.sqrt(area * (1 - area) / trials + z**2 / (4 * trials**2)) / (1 + z**2 / trials)
        return area, float(np.clip(middle - reach, 0, area)), float(np.clip(middle + reach, area, 1))


def auroc_interval(id_scores: np.ndarray, ood_scores: np.ndarray, z: float = Z_95) -> tuple[float, float, float]:
    return Placements.of(id_scores, [ood_scores]).interval(z)


def trapezoid_aupr(positive: np.ndarray, negative: np.ndarray) -> float:
    """The area under the precision–recall curve as OpenOOD takes it, by trapezoids."""
    is_positive = np.arange(len(positive) + len(negative)) < len(positive)
    precision, recall, _ = precision_recall_curve(is_positive, np.concatenate([positive, negative]))
    return float(auc(recall, precision))


def share_interval(count: int, total: int) -> tuple[float, float]:
    """The exact binomial (Clopper–Pearson) 95% interval."""
    low, high = stats.binomtest(count, total).proportion_ci()
    return float(low), float(high)


def roc_points(id_scores: np.ndarray, ood_scores: np.ndarray, steps: int = 20) -> tuple[np.ndarray, np.ndarray]:
    """The ROC curve (ID flagged, OOD caught), thinned to `steps` even steps along each axis."""
    levels = np.linspace(0, 1, steps + 1)
    cuts = np.unique([np.quantile(side, levels, method="lower") for side in (id_scores, ood_scores)])[::-1]
    flagged, caught = (
        np.r_[0, 1 - np.searchsorted(np.sort(side), cuts) / len(side)] for side in (id_scores, ood_scores)
    )
    return flagged, caught
