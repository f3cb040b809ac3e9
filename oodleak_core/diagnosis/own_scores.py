"""Why the user's own detector is no better than chance on a split with no leak. No score is ever flipped."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.scoring.metrics import Metrics
from oodleak_core.sets.arrays import spread_sample
from oodleak_core.sets.split import Split

HEAVY_TIES = 0.2  # of the pairs of an ID row and an OOD row
OPPOSED = -0.2  # a rank correlation


@dataclass(frozen=True)
class Cause:
    name: str
    likely: bool
    sentence: str


def explain_own(split: Split, scores: dict[str, np.ndarray], metrics: dict[str, Metrics]) -> dict[str, list[Cause]]:
    """For each such detector, the three usual causes with this split's evidence on each, the likely ones first."""
    n_id, explained = len(split.id_test), {}
    for name, own in split.own_scores.items():
        tied = _tied_share(own[:n_id], own[n_id:])
        if metrics[name].auroc >= 0.5 and not (tied >= HEAVY_TIES and metrics[name].low <= 0.5):
            continue
        correlation = stats.spearmanr(own, scores["knn"]).statistic if np.ptp(own) and np.ptp(scores["knn"]) else 0.0
        distances = [metrics[detector].auroc for detector in DETECTORS]
        central = float(np.median(distances)) < 0.5
        spread = _spread(split.ood_test) / max(_spread(split.id_test), 1e-30)
        causes = [
            Cause(
                "flipped_sign",
                metrics[name].high < 0.5 and bool(correlation < OPPOSED or not central),
                f"A flipped sign: higher must mean more OOD. Negated, it scores {1 - metrics[name].auroc:.2f}; "
                f"its rank correlation with kNN is {correlation:+.2f}.".replace("-", "−"),
            ),
            Cause(
                "ties",
                tied >= HEAVY_TIES,
                f"Heavy ties, as from a saturated softmax or sigmoid: {tied:.0%} of ID–OOD pairs are tied.",
            ),
            Cause(
                "central_class",
                central,
                f"An OOD class that is tighter or more central than the ID data: its spread is {spread:.2f} times "
                f"the ID test set's, and oodleak's detectors score {min(distances):.2f} to {max(distances):.2f}.",
            ),
        ]
        explained[name] = sorted(causes, key=lambda cause: not cause.likely)
    return explained


def _tied_share(id_scores: np.ndarray, ood_scores: np.ndarray) -> float:
    ordered = np.sort(id_scores)
    return float(np.mean(ordered.searchsorted(ood_scores, "right") - ordered.searchsorted(ood_scores)) / len(ordered))


def _spread(rows: np.ndarray) -> float:
    return float(np.sqrt(spread_sample(rows).var(0, dtype=float).sum()))
