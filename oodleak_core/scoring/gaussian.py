"""Mahalanobis distance under a Ledoit–Wolf covariance, from sums that add and subtract.

Ledoit and Wolf, "A well-conditioned estimator for large-dimensional covariance matrices", 2004.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from oodleak_core.scoring.device import device_for
from oodleak_core.sets.arrays import blocks, spread_sample

JITTER = 1e-6  # of each variance: above float32's rounding, so that Cholesky cannot fail
FLOAT32_RIDGE = 1e-4  # a ridge of this share of each variance makes a float32 factorisation safe


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums over y = row − origin. Removing rows from a fit set is a subtraction."""

    origin: np.ndarray
    count: int
    total: np.ndarray  # Σ y
    gram: np.ndarray  # Σ y yᵀ
    third: np.ndarray  # Σ |y|² y
    fourth: float  # Σ |y|⁴

    @classmethod
    def of(cls, rows: np.ndarray, origin: np.ndarray | None = None) -> "Moments":
        origin = rough_mean(rows) if origin is None else origin
        width = rows.shape[1]
        device = device_for(len(rows) * width**2 / 2)
        total, gram, third, fourth = np.zeros(width), np.zeros((width, width)), np.zeros(width), 0.0
        for block in blocks(rows, "Summing covariances"):
            y = rows[block] - origin
            lengths = np.einsum("ij,ij->i", y, y)
            sums = np.stack([np.ones_like(lengths), lengths]) @ y
            moved = device.put(y)
            gram += device.get(moved.T @ moved)
            total += sums[0]
            third += sums[1]
            fourth += np.square(lengths, dtype=np.float64).sum()
        return cls(origin, len(rows), total, gram, third, fourth)

    def __add__(self, other: "Moments") -> "Moments":
        return self._combine(other, np.add)

    def __sub__(self, other: "Moments") -> "Moments":
        return self._combine(other, np.subtract)

    def _combine(self, other: "Moments", operation: np.ufunc) -> "Moments":
        sums = ("count", "total", "gram", "third", "fourth")
        return Moments(self.origin, *(operation(getattr(self, name), getattr(other, name)) for name in sums))

    @property
    def mean(self) -> np.ndarray:
        return (self.origin + self.total / self.count).astype(np.float32)

    def covariance(self) -> np.ndarray:
        shift = self.total / self.count
        return linalg.blas.dger(-1, shift, shift, a=(self.gram / self.count).T, overwrite_a=True).T

    def central_fourth(self) -> float:
        """Σ |row − mean|⁴."""
        shift = self.total / self.count
        length = shift @ shift
        cross = 4 * (np.vecdot(self.gram, shift) - self.third) @ shift
        return self.fourth + cross + 2 * length * np.trace(self.gram) - 3 * self.count * length**2


class Gaussian:
    """A shrunk Gaussian, held as its mean and the Cholesky factor of its covariance."""

    def __init__(self, moments: Moments, least_shrinkage: float = 0) -> None:
        covariance = moments.covariance()
        variances = covariance.diagonal().clip(0)
        squares = float(np.einsum("ij,ij->", covariance, covariance))
        estimated = shrinkage(moments.count, len(variances), variances.sum(), squares, moments.central_fourth())
        share = max(estimated, least_shrinkage)
        covariance *= 1 - share
        self.mean = moments.mean
        target = (variances.mean() or 1) * max(share, JITTER**2)
        self.factor = cholesky(covariance.T, target + JITTER * moments.gram.diagonal().clip(0) / moments.count)

    def whiten(self, rows: np.ndarray) -> np.ndarray:
        centred = (rows - self.mean).T
        return linalg.solve_triangular(self.factor, centred, lower=True, overwrite_b=True, check_finite=False).T

    def squared_distances(self, rows: np.ndarray) -> np.ndarray:
        distances = np.empty(len(rows))
        for block in blocks(rows):
            white = self.whiten(rows[block])
            distances[block] = np.einsum("ij,ij->i", white, white)
        return distances

    def solve(self, directions: np.ndarray) -> np.ndarray:
        """Multiply each row of `directions` by the inverse covariance."""
        return linalg.cho_solve((self.factor, True), directions.astype(np.float32).T, check_finite=False).T


def shrinkage(count: int, width: int, trace: float, squares: float, fourth: float) -> float:
    """Ledoit–Wolf's share, from the covariance's trace and squared norm and Σ |row − mean|⁴."""
    spread = squares - trace**2 / width
    noise = (fourth / count - squares) / count
    return float(np.clip(noise / spread, 0, 1)) if spread > 0 else 0.0


def cholesky(matrix: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """The float32 lower factor of a diagonal plus a symmetric matrix, whose lower triangle it overwrites."""
    dtype = np.float32 if (ridge >= FLOAT32_RIDGE * matrix.diagonal()).all() else np.float64
    matrix = matrix.astype(dtype, copy=False)
    matrix[np.diag_indices_from(matrix)] += ridge
    factor = linalg.cho_factor(matrix, lower=True, overwrite_a=True, check_finite=False)[0]
    return factor.astype(np.float32, copy=False)


def rough_mean(rows: np.ndarray) -> np.ndarray:
    """A point near the middle, to subtract before float32 products."""
    return spread_sample(rows).mean(0, dtype=np.float64).astype(np.float32)
