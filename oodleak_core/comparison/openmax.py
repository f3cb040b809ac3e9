"""OpenMax: Bendale and Boult, "Towards open set deep networks", CVPR 2016.

It gives pytorch-ood's scores, without that version's loop over test rows and its general-purpose Weibull fit.
"""

import numpy as np
from scipy import optimize, special, stats

TAIL_ROWS, TOP_CLASSES = 20, 3
SHIFT = 10_000  # libMR moves each tail to start here
STEEPEST = 1e15  # the Weibull shape of a tail whose distances are all equal
LARGEST_EXPONENT = 709  # of a float64


def openmax_scores(fit_logits: np.ndarray, fit_labels: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The probability of an unknown class, to which a row's top logits are moved as far as it is an outlier."""
    is_right = fit_logits.argmax(1) == fit_labels
    top = np.argsort(logits)[:, ::-1][:, :TOP_CLASSES]
    moved_shares = np.zeros_like(logits)
    for column in np.unique(top):
        rows, ranks = np.nonzero(top == column)
        members = fit_logits[is_right & (fit_labels == column)]
        outlying = np.ones(len(rows))
        if len(members):
            own, tested = (np.linalg.norm(each - members.mean(0), axis=1) for each in (members, logits[rows]))
            is_predicted = (ranks == 0).any()  # pytorch-ood measures no distance to a class that is never predicted
            outlying = _weibull_cdf(np.sort(own)[-TAIL_ROWS:], tested if is_predicted else np.zeros(len(rows)))
        moved_shares[rows, column] = outlying * (1 - ranks / top.shape[1])
    revised = np.column_stack([(logits * moved_shares).sum(1), logits * (1 - moved_shares)])
    return special.softmax(revised.clip(max=LARGEST_EXPONENT), axis=1)[:, 0]


def _weibull_cdf(tail: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Under the maximum-likelihood Weibull distribution of a sorted tail. Its shape is the root of one equation."""
    tail, distances = tail - tail[0] + SHIFT, distances - tail[0] + SHIFT
    logs = np.log(tail / tail[-1])

    def slope(shape: float) -> float:
        return special.softmax(shape * logs) @ logs - 1 / shape - logs.mean()

    shape = optimize.brentq(slope, 1e-3, STEEPEST, maxiter=500) if slope(STEEPEST) > 0 else STEEPEST
    scale = tail[-1] * np.mean(np.exp(shape * logs)) ** (1 / shape)
    return stats.weibull_min.cdf(distances, shape, scale=scale)
