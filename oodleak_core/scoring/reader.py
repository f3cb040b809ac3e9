"""OracleLDA: a supervised reader that tells OOD test rows from ID test rows, out of fold.

The scores are those of scikit-learn's LDA with solver="lsqr" and shrinkage="auto" under shuffled,
stratified folds. Here the folds share their Gram matrices, so the rows are multiplied only once.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg
from sklearn.model_selection import StratifiedKFold

from oodleak_core.scoring.gaussian import JITTER, cholesky, downdated, shrinkage
from oodleak_core.sets.progress import track

FOLDS = 5
CONSTANT = 1e-10  # a variance below this share of the feature's own in the whole set is rounding error


def oracle_lda(id_test: np.ndarray, ood_test: np.ndarray, seed: int) -> np.ndarray:
    """The log-odds of being OOD, for the ID test rows and then the OOD test rows."""
    is_ood = np.arange(len(id_test) + len(ood_test)) >= len(id_test)
    fold_of = np.empty(len(is_ood), int)
    splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    for fold, (_, rows) in enumerate(splitter.split(is_ood, is_ood)):
        fold_of[rows] = fold

    scores = np.empty(len(is_ood))
    sides = zip(_folds(id_test, fold_of[~is_ood]), _folds(ood_test, fold_of[is_ood]), strict=True)
    for fold in track(range(FOLDS), "Training the reader"):
        (n_id, id_mean, scatter, id_ridge), (n_ood, ood_mean, ood_scatter, ood_ridge) = next(sides)
        scatter += ood_scatter
        factor = cholesky(scatter, id_ridge + ood_ridge)
        gap = ((ood_mean - id_mean) * (n_id + n_ood)).astype(np.float32)
        weights = linalg.cho_solve((factor, True), gap, check_finite=False)
        held = fold_of == fold
        rows = np.concatenate([id_test[held[~is_ood]], ood_test[held[is_ood]]])
        rows -= ((id_mean + ood_mean) / 2).astype(np.float32)
        scores[held] = rows @ weights + np.log(n_ood / n_id)
    return scores


def _folds(rows: np.ndarray, fold_of: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """For each fold left out: the count, the mean, and the shrunk scatter as a matrix and a ridge."""
    origin = rows.mean(0, dtype=np.float64).astype(np.float32)
    parts = [rows[fold_of == fold] - origin for fold in range(FOLDS)]
    squares = [np.square(part) for part in parts]
    grams = [part.T @ part for part in parts]
    whole = sum(grams[1:], grams[0])
    firsts = np.array([part.sum(0, dtype=np.float64) for part in parts])
    seconds = np.array([square.sum(0, dtype=np.float64) for square in squares])
    for fold in range(FOLDS):
        others = [other for other in range(FOLDS) if other != fold]
        count = len(rows) - len(parts[fold])
        shift = firsts[others].sum(0) / count
        variances = seconds[others].sum(0) / count - shift**2
        varies = variances > CONSTANT * seconds.sum(0)
        variances[~varies] = 1  # as StandardScaler has it
        inverse = (varies / variances).astype(np.float32)
        scatter = downdated(np.subtract(whole, grams[fold], out=grams[fold]), shift * count**0.5)

        # Ledoit–Wolf on standardised features, without standardising them.
        pull, offset = (2 * shift * inverse).astype(np.float32), shift**2 @ inverse
        lengths = np.concatenate([squares[other] @ inverse - parts[other] @ pull + offset for other in others])
        norm = np.einsum("ij,ij,j->i", scatter, scatter, inverse / count) @ (inverse.astype(float) / count)
        share = shrinkage(count, len(shift), varies.sum(), norm, lengths @ lengths)
        scatter *= np.float32(1 - share)
        ridge = max(share * varies.mean(), JITTER) * count * variances + JITTER * whole.diagonal()
        yield count, origin + shift, scatter, ridge
