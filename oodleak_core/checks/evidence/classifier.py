"""One shrunk LDA over the ID classes and the OOD classes together. Clusters stand in for missing labels.

Each row is scored by a model that did not learn from it. So a fit row of an OOD class scores as an OOD row does,
and an OOD row of an ID class as an ID row does.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from oodleak_core.checks.evidence.parts import Parts
from oodleak_core.checks.evidence.space import Space
from oodleak_core.checks.thresholds import CLASSIFIER_SHRINKAGE
from oodleak_core.scoring.gaussian import Gaussian, Moments
from oodleak_core.sets.arrays import spread_sample
from oodleak_core.sets.split import Role

FOLDS = 5
LEARNED_ROWS, FEWEST_LEARNED = 16_000, 50  # of a set, and of each of its parts. Every row is scored
SCORED_AT_ONCE = 8192
SAMPLE_ROWS = 300


@dataclass(frozen=True, eq=False)
class Reading:
    """What the classifier makes of each row of a set."""

    id_part: np.ndarray  # the likeliest one
    ood_part: np.ndarray
    is_ood: np.ndarray  # whether that OOD part is the likelier of the two
    ood_odds: np.ndarray  # the log odds of any OOD part against any ID part
    id_margin: np.ndarray  # those of the likeliest ID part against any OOD part
    id_margin_to_mean: np.ndarray  # and against the mean OOD part, which a part made of ID rows cannot lower

    def __getitem__(self, rows: np.ndarray) -> "Reading":
        return Reading(*(values[rows] for values in vars(self).values()))


class Classifier:
    """Its columns are the fit set's parts, then those of one OOD set."""

    def __init__(self, space: Space, fit: Parts, ood: Parts, seed: int) -> None:
        self.space, self.fit, self.ood = space, fit, ood
        rng = np.random.default_rng(seed)
        self.folds = {role: rng.integers(FOLDS, size=len(rows)) for role, rows in space.items()}
        learned, folds = [], []
        columns: list[np.ndarray] = []
        for parts in (fit, ood):
            for members in parts.rows:
                self.folds[parts.role][rng.permutation(members)] = np.arange(len(members)) % FOLDS
                sample = spread_sample(members, max(LEARNED_ROWS // len(parts.rows), FEWEST_LEARNED))
                columns.append(np.full(len(sample), len(columns)))
                learned.append(space[parts.role][sample])
                folds.append(self.folds[parts.role][sample])
        self.models = self._learn(np.concatenate(learned), np.concatenate(folds), np.concatenate(columns))
        self._readings: dict[Role, Reading] = {}
        self.sample_scores = lru_cache(maxsize=128)(self._sample_scores)

    def scores(self, role: Role, rows: np.ndarray) -> np.ndarray:
        """The log likelihood of each part, up to a constant for each row."""
        scores = np.empty((len(rows), len(self.fit.rows) + len(self.ood.rows)), np.float32)
        for fold, (weights, biases) in enumerate(self.models):
            in_fold = self.folds[role][rows] == fold
            scores[in_fold] = self.space[role][rows[in_fold]] @ weights.T + biases
        return scores

    def _sample_scores(self, column: int) -> np.ndarray:
        """The scores of some of one part's own rows."""
        parts, at = (self.fit, column) if column < len(self.fit.rows) else (self.ood, column - len(self.fit.rows))
        return self.scores(parts.role, spread_sample(parts.rows[at], SAMPLE_ROWS))

    def read(self, role: Role) -> Reading:
        if role not in self._readings:
            every_row, found = np.arange(len(self.space[role])), []
            sizes = [len(rows) for rows in self.ood.rows]
            for rows in np.array_split(every_row, -(-len(every_row) // SCORED_AT_ONCE)):
                id_scores, ood_scores = np.split(self.scores(role, rows), [len(self.fit.rows)], axis=1)
                best_id, any_ood = id_scores.max(1), np.logaddexp.reduce(ood_scores, 1)
                parts = (id_scores.argmax(1), ood_scores.argmax(1), ood_scores.max(1) > best_id)
                odds = any_ood - np.logaddexp.reduce(id_scores, 1)
                found.append((*parts, odds, best_id - any_ood, best_id - np.average(ood_scores, 1, sizes)))
            self._readings[role] = Reading(*map(np.concatenate, zip(*found, strict=True)))
        return self._readings[role]

    def _learn(self, rows: np.ndarray, folds: np.ndarray, columns: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each fold's weights and biases. Leaving a fold out subtracts its sums."""
        n_parts = columns.max() + 1
        cells = sparse.csr_array(
            (np.ones(len(rows), np.float32), (folds * n_parts + columns, np.arange(len(rows)))),
            (FOLDS * n_parts, len(rows)),
        )
        sums, counts = (cells @ rows).reshape(FOLDS, n_parts, -1), cells.sum(1).reshape(FOLDS, n_parts, 1)
        residuals = rows - (sums.sum(0) / counts.sum(0))[columns]
        scatters = [Moments.of(residuals[folds == fold], np.zeros_like(rows[0])) for fold in range(FOLDS)]
        scatter = sum(scatters[1:], scatters[0])
        models = []
        for fold in range(FOLDS):
            within = Gaussian(scatter - scatters[fold], CLASSIFIER_SHRINKAGE)
            sizes = (counts.sum(0) - counts[fold]).clip(1)
            means = (sums.sum(0) - sums[fold]) / sizes
            weights = within.solve(means)
            # A mean of few rows is noisy, and so seems further from every row. The second term takes that back.
            sample = spread_sample(residuals[folds != fold], 100)
            noise = np.vecdot(sample, within.solve(sample)).mean()
            models.append((weights, (noise / sizes[:, 0] - np.vecdot(weights, means)) / 2))
        return models
