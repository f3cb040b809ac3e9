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


def class_distances(fit: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Each test row's squared distance to the nearest class mean. Fit rows labelled −1 are left out."""
    known = np.flatnonzero(labels >= 0)
    classes, codes = np.unique(labels[known], return_inverse=True)
    means = class_means(fit, [known[codes == at] for at in range(len(classes))])
    residuals = allocate(len(known), fit.shape[1])
    for block in blocks(residuals):
        residuals[block] = fit[known[block]] - means[codes[block]]
    space, middle = Gaussian(Moments.of(residuals)), means.mean(0)
    centres = space.whiten(means - middle).astype(float)
    distances = np.empty(len(test))
    for block in blocks(test):
        white = space.whiten(test[block] - middle).astype(float)
        distances[block] = np.vecdot(white, white) + (np.vecdot(centres, centres) - 2 * white @ centres.T).min(1)
    return distances
