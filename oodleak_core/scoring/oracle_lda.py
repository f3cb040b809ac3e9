"""OracleLDA: a supervised reader that tells OOD test rows from ID test rows, out of fold.

The scores are those of scikit-learn's LDA with solver="lsqr" and shrinkage="auto" under shuffled,
stratified folds. Here the folds share their Gram matrices, so the rows are multiplied only once.
Products go through scipy's BLAS, as the factorisations do: numpy's has threads of its own, and
the two slow each other when they take turns.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg
from scipy.linalg import blas
from sklearn.model_selection import StratifiedKFold

from oodleak_core.scoring.gaussian import JITTER, cholesky, shrinkage
from oodleak_core.support.progress import track

FOLDS = 5
CONSTANT = 1e-7  # a variance below this share of the feature's own in the whole set is rounding error
LEAST_VARIANCE = 1e-30  # its inverse must fit in float32. A dying ReLU unit can have less


def oracle_lda(id_test: np.ndarray, ood_test: np.ndarray, seed: int) -> np.ndarray:
    """The log-odds of being OOD, for the ID test rows and then the OOD test rows."""
    is_ood = np.arange(len(id_test) + len(ood_test)) >= len(id_test)
    fold_of = np.empty(len(is_ood), int)
    for fold, (_, rows) in enumerate(StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(is_ood, is_ood)):
        fold_of[rows] = fold

    ids, oods = _Side(id_test, fold_of[~is_ood]), _Side(ood_test, fold_of[is_ood])
    scatters = zip(ids.scatters(), oods.scatters(), strict=True)
    scores = np.empty(len(is_ood))
    for fold in track(range(FOLDS), "Training OracleLDA"):
        (scatter, id_ridge), (ood_scatter, ood_ridge) = next(scatters)
        scatter += ood_scatter
        id_mean, ood_mean = (side.origin + side.shifts[fold] for side in (ids, oods))
        gap = ((ood_mean - id_mean) * (ids.counts[fold] + oods.counts[fold])).astype(np.float32)
        weights = linalg.cho_solve((cholesky(scatter, id_ridge + ood_ridge), True), gap, check_finite=False)
        middle, prior = (id_mean + ood_mean) / 2, np.log(oods.counts[fold] / ids.counts[fold])
        held = [np.vecdot(side.parts[fold], weights) + (side.origin - middle) @ weights for side in (ids, oods)]
        scores[fold_of == fold] = np.concatenate(held) + prior
    return scores


class _Side:
    """The ID or the OOD rows. Row `f` of each statistic describes them with fold `f` left out."""

    def __init__(self, rows: np.ndarray, fold_of: np.ndarray) -> None:
        self.origin = rows.mean(0, dtype=np.float64).astype(np.float32)
        self.parts = [rows[fold_of == fold] for fold in range(FOLDS)]
        for part in self.parts:
            part -= self.origin
        squares = [np.square(part) for part in self.parts]
        firsts, seconds = (np.array([p.sum(0, dtype=np.float64) for p in parts]) for parts in (self.parts, squares))
        self.counts = len(rows) - np.bincount(fold_of)
        self.shifts = (firsts.sum(0) - firsts) / self.counts[:, None]
        variances = (seconds.sum(0) - seconds) / self.counts[:, None] - self.shifts**2
        self.varies = variances > np.maximum(CONSTANT * seconds.sum(0) / len(rows), LEAST_VARIANCE)
        self.variances = np.where(self.varies, variances, 1)  # as StandardScaler has it

        # Ledoit–Wolf needs Σ |z|⁴ over standardised rows z, which this finds without making them.
        inverse = self.varies / self.variances
        self.fourths = np.zeros(FOLDS)
        for fold, (part, square) in enumerate(zip(self.parts, squares, strict=True)):
            lengths = blas.sgemm(1, inverse, square.T) - blas.sgemm(2, self.shifts * inverse, part.T)
            lengths = lengths + (self.shifts**2 * inverse).sum(1, keepdims=True)
            self.fourths += np.square(lengths).sum(1) * (np.arange(FOLDS) != fold)

    def scatters(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each fold's shrunk scatter, as a lower triangle and a ridge to add to it."""
        grams = [blas.ssyrk(1, part.T, lower=True) for part in self.parts]
        whole = grams[0].copy("F")
        for gram in grams[1:]:
            whole += gram
        for fold, (count, varies, variances) in enumerate(zip(self.counts, self.varies, self.variances, strict=True)):
            scatter = np.subtract(whole, grams[fold], out=grams[fold])
            blas.ssyr(-count, self.shifts[fold], a=scatter, lower=True, overwrite_a=True)
            scale = (varies / variances / count).astype(np.float32)
            triangle = np.einsum("ij,ij,j->i", scatter.T, scatter.T, scale) @ scale.astype(float)
            norm = 2 * triangle - np.square(scatter.diagonal() * scale).sum()
            share = shrinkage(count, len(scale), varies.sum(), norm, self.fourths[fold])
            scatter *= np.float32(1 - share)
            yield scatter, max(share * varies.mean(), JITTER) * count * variances + JITTER * whole.diagonal()
