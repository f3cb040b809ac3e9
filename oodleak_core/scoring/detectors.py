"""The three unsupervised detectors, fitted on all or part of a pool of training rows."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.ensemble import IsolationForest

from oodleak_core.scoring.class_neighbours import ClassLists
from oodleak_core.scoring.gaussian import Gaussian, Moments
from oodleak_core.scoring.neighbours import Neighbours, search, search_table
from oodleak_core.sets.arrays import float_rows, row_hashes

DETECTORS = {"mahalanobis": "Mahalanobis", "knn": "kNN", "isolation_forest": "Isolation Forest"}
NEIGHBOUR = 50  # Sun et al.'s k for CIFAR-10


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fit set and what the detectors made of each test row. The checks build on the same work."""

    fit: np.ndarray
    hashes: np.ndarray
    neighbours: Neighbours
    scores: dict[str, np.ndarray]

    def for_tests(self, rows: np.ndarray) -> "Fitted":
        scores = {name: values[rows] for name, values in self.scores.items()}
        return replace(self, neighbours=self.neighbours[rows], scores=scores)


class Pool:
    """Training and test rows in one feature space. The costly passes over them are made once.

    Give the training and test rows' `labels` if parts of the pool will be fitted.
    """

    def __init__(
        self,
        train: np.ndarray,
        test: np.ndarray,
        labels: tuple[np.ndarray, np.ndarray] | None = None,
        is_table: bool = False,
    ) -> None:
        self.train, self.test, self.search = train, test, search_table if is_table else search
        self.hashes = row_hashes(train)
        self.moments = Moments.of(train)
        self.lists = ClassLists(train, test, *labels) if labels else None

    def fit(self, seed: int, keep: np.ndarray | None = None) -> Fitted:
        """Fit the detectors on the training rows in `keep`, and score every test row."""
        keep = np.ones(len(self.train), bool) if keep is None else keep
        fit = float_rows(self.train, keep)
        if keep.all():
            moments = self.moments
        elif keep.mean() > 0.5:
            moments = self.moments - Moments.of(float_rows(self.train, ~keep), self.moments.origin)
        else:
            moments = Moments.of(fit, self.moments.origin)
        k = min(NEIGHBOUR, len(fit))
        neighbours = (
            self.lists.within(keep).completed(self.test, fit, k) if self.lists else self.search(self.test, fit, k)
        )
        scores = {
            "mahalanobis": np.sqrt(Gaussian(moments).squared_distances(self.test)),
            "knn": neighbours.distances[:, knn_rank(len(fit)) - 1].astype(float),
            "isolation_forest": -IsolationForest(random_state=seed).fit(fit).score_samples(self.test),
        }
        return Fitted(fit, self.hashes[keep], neighbours, scores)


def knn_rank(n_fit: int) -> int:
    """NEIGHBOUR, lowered for a fit set so small that it would reach over half of it."""
    return min(NEIGHBOUR, n_fit // 2)
