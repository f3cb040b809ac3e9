"""Class-conditional Mahalanobis distance (Lee et al., NeurIPS 2018), under one shrunk covariance."""

import numpy as np
from scipy import sparse

from oodleak_core.scoring.gaussian import Gaussian, Moments
from oodleak_core.sets.arrays import allocate, blocks


def class_means(rows: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    sizes = np.array([len(group) for group in groups])
    weights = np.repeat(1 / sizes, sizes).astype(np.float32)
    averaging = sparse.csr_array((weights, np.concatenate(groups), np.r_[0, sizes.cumsum()]), (len(groups), len(rows)))
    return averaging @ rows


def class_distances(fit: np.ndarray, labels: np.ndarray, test: np.ndarray, relative: bool = False) -> np.ndarray:
    """Each test row's squared distance to the nearest class mean. Fit rows labelled −1 are left out.

    `relative` subtracts the distance under one Gaussian for all classes (Ren et al., 2021). Its covariance is
    the shrunk one plus the spread of the means: shrunk on its own, the two would not cancel off the means' span.
    """
    known = np.flatnonzero(labels >= 0)
    classes, codes = np.unique(labels[known], return_inverse=True)
    means = class_means(fit, [known[codes == at] for at in range(len(classes))])
    residuals = allocate(len(known), fit.shape[1])
    for block in blocks(residuals):
        residuals[block] = fit[known[block]] - means[codes[block]]
    shares = np.bincount(codes) / len(codes)
    space, middle = Gaussian(Moments.of(residuals)), (shares @ means).astype(np.float32)
    centres = space.whiten(means - middle).astype(float)
    _, spreads, axes = np.linalg.svd(centres * np.sqrt(shares)[:, None], full_matrices=False)
    distances = np.empty(len(test))
    for block in blocks(test):
        white = space.whiten(test[block] - middle).astype(float)
        rest = np.square(white @ axes.T) @ (spreads**2 / (1 + spreads**2)) if relative else np.vecdot(white, white)
        distances[block] = rest + (np.vecdot(centres, centres) - 2 * white @ centres.T).min(1)
    return distances
