"""How well scores separate OOD rows, the positive class, from ID rows."""

from dataclasses import dataclass

import numpy as np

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


def auroc_interval(id_scores: np.ndarray, ood_scores: np.ndarray, z: float = Z_95) -> tuple[float, float, float]:
    """The AUROC and its bounds: a Wilson interval with the larger of DeLong's and Hanley–McNeil's variance.

    DeLong's alone is too small near 0 and 1, and vanishes there.
    """
    wins, losses = share_below(id_scores, ood_scores), share_below(ood_scores, id_scores)
    area = float(wins.mean())
    variance = sum(side.var() / max(len(side) - 1, 1) for side in (wins, losses))
    n_ood, n_id = len(wins), len(losses)
    trials = n_ood * n_id / (1 + ((n_ood + n_id) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area)))
    if variance > 0:
        trials = min(trials, area * (1 - area) / variance)
    middle = (area + z**2 / (2 * trials)) / (1 + z**2 / trials)
    reach = z * np.sqrt(area * (1 - area) / trials + z**2 / (4 * trials**2)) / (1 + z**2 / trials)
    return area, float(np.clip(middle - reach, 0, area)), float(np.clip(middle + reach, area, 1))


def roc_points(id_scores: np.ndarray, ood_scores: np.ndarray, steps: int = 20) -> tuple[np.ndarray, np.ndarray]:
    """The ROC curve (ID flagged, OOD caught), thinned to `steps` even steps along each axis."""
    levels = np.linspace(0, 1, steps + 1)
    cuts = np.unique([np.quantile(side, levels, method="lower") for side in (id_scores, ood_scores)])[::-1]
    flagged, caught = (
        np.r_[0, 1 - np.searchsorted(np.sort(side), cuts) / len(side)] for side in (id_scores, ood_scores)
    )
    return flagged, caught
