"""Does the fit set hold more OOD-like rows than the ID test set explains, and how many more?

Rows are counted by level: level j holds the rows that outscore j twentieths of the OOD rows.
Every statistic here is a weighted sum over levels. docs/method.md gives the reasoning.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from oodleak_core.checks.finding import LeakedRows
from oodleak_core.checks.thresholds import (
    LIKENESS_Z,
    LOW_LIKENESS,
    NO_LIKENESS,
    POWER,
)
from oodleak_core.scoring.metrics import Z_95

STEPS = 20
LEVELS = np.arange(STEPS + 1)
MOST_ODDS = 4  # of a leaked row against a clean one, so that no single row decides


def ramp(start: int, end: int) -> np.ndarray:
    """Weights that are 0 up to level `start` and 1 from level `end`."""
    return np.clip((LEVELS - start) / (end - start), 0, 1)


# These ramps were chosen on the tuning sets of benchmarks/accuracy.py.
ESTIMATING_RAMPS = (ramp(1, 5), ramp(2, 8), ramp(5, 11), ramp(8, 14))
CORE, WHOLE = ramp(6, 18), ramp(0, 3)


@dataclass(frozen=True, eq=False)
class Tally:
    """Counts by level. `fit` and `id_test` have one row a stratum, which is a class where known."""

    fit: np.ndarray
    id_test: np.ndarray
    ood: np.ndarray

    @classmethod
    def of(
        cls, fit: np.ndarray, id_test: np.ndarray, ood: np.ndarray, strata: tuple[np.ndarray, np.ndarray]
    ) -> "Tally":
        cuts = np.quantile(ood, LEVELS[:-1] / STEPS, method="weibull")
        size = (strata[1].max() + 1) * len(LEVELS)
        fit_counts, id_counts = (
            np.bincount(stratum * len(LEVELS) + np.searchsorted(cuts, scores), minlength=size)
            for scores, stratum in zip((fit, id_test), strata, strict=True)
        )
        ood_counts = np.bincount(np.searchsorted(cuts, ood), minlength=len(LEVELS))
        return cls(fit_counts.reshape(-1, len(LEVELS)), id_counts.reshape(-1, len(LEVELS)), ood_counts)

    @property
    def ood_shares(self) -> np.ndarray:
        return self.ood / self.ood.sum()

    @property
    def expected(self) -> np.ndarray:
        """The fit counts that the ID test set predicts."""
        return self.id_test * (self.fit.sum(1) / self.id_test.sum(1))[:, None]

    def best_weights(self, alpha: float) -> np.ndarray:
        """The log likelihood ratio of a small leak. It sees only fit + ID test counts, so it cannot bias the test."""
        leak = 2 * power_bound(self.fit.sum(), self.id_test.sum(), alpha) / len(LEVELS)  # at each level
        clean = optimize.isotonic_regression((self.fit + self.id_test).sum(0) + 0.5, increasing=False).x
        weights = np.log1p(np.minimum(leak / clean, MOST_ODDS))
        return (weights - weights[0]) / max(weights[-1] - weights[0], 1e-9)

    def in_core(self) -> tuple[float, float]:
        """With no baseline: the fit rows that the OOD rows' top quarter implies, and how even the counts are.

        Rows of the OOD rows' own class reach their core as often as their fringe, for an evenness of 1.
        """
        pooled = (self.fit + self.id_test).sum(0)
        fringe, half, core = (pooled[level + 1 :].sum() / (1 - level / STEPS) for level in (3, 10, 15))
        return float(core * self.fit.sum() / pooled.sum()), float((half + core) / 2 / max(fringe, 1))

    def p_value(self, weights: np.ndarray, handicap: float = 0) -> float:
        """The chance of so few OOD-like ID test rows, were fit and ID test rows shuffled within strata.

        A saddlepoint approximation (Barndorff-Nielsen's r*) with a continuity correction.
        """
        pooled = self.fit + self.id_test
        sizes = pooled.sum(1, keepdims=True)
        centred = (pooled @ weights)[:, None] / sizes - weights
        step = pooled.sum(0) @ weights**2 / max(pooled.sum(0) @ weights, 1e-12)
        observed = (self.id_test * centred).sum() - step / 2 - handicap
        held = pooled > 0
        counts = pooled[held]
        values = (centred * np.sqrt(sizes / np.maximum(sizes - 1, 1)))[held]
        chances = np.broadcast_to((self.id_test.sum(1, keepdims=True) / sizes).clip(max=1 - 1e-9), held.shape)[held]
        odds = special.logit(chances)
        deviation = np.sqrt(counts @ (values**2 * chances * (1 - chances)))
        if deviation < 1e-9:
            return 1.0
        if observed < deviation / 2:  # the saddlepoint is singular at the mean
            return float(special.ndtr(-observed / deviation))

        def gap(tilt: float) -> float:
            return counts @ (values * special.expit(odds + tilt * values)) - observed

        tilt = optimize.brentq(gap, 0, 1e4)
        tilted = special.expit(odds + tilt * values)
        cumulant = counts @ (np.logaddexp(0, odds + tilt * values) - np.logaddexp(0, odds))
        root = np.sqrt(2 * (tilt * observed - cumulant))
        wald = tilt * np.sqrt(counts @ (values**2 * tilted * (1 - tilted)))
        return float(special.ndtr(-root - np.log(wald / root) / root))

    def leaked_rows(self) -> LeakedRows:
        """The steadiest of several mixture estimates, with a 95% interval.

        A model that memorised its fit rows pushes the low ramps down and the high ones up, so the
        interval is widened by their spread.
        """
        contrasts = [self._per_leaked_row(weights) for weights in ESTIMATING_RAMPS]
        counts = [self._excess(contrast) for contrast in contrasts]
        errors = [self._error(contrast, count) for contrast, count in zip(contrasts, counts, strict=True)]
        best = int(np.argmin(errors))
        reach = Z_95 * np.hypot(errors[best], np.ptp(counts) / 2)
        bounds = np.clip(counts[best] + np.array([0, -reach, reach]), 0, self.fit.sum())
        return LeakedRows(*bounds.round().astype(int).tolist())

    def likeness(self) -> tuple[float, bool]:
        """How OOD-like the excess is, and whether that tells it from OOD rows.

        Leaked rows spread over the levels as OOD rows do, so the core of the OOD set and its whole
        range give the same count: likeness is their ratio. A look-alike class reaches only the fringe.
        """
        core, whole = self._per_leaked_row(CORE), self._per_leaked_row(WHOLE)
        in_core, in_whole = self._excess(core), self._excess(whole)
        ratio = max(in_core, 0) / max(in_whole, 1)
        certain = in_whole - in_core > LIKENESS_Z * self._error(whole - core, in_core)
        return float(ratio), bool(ratio < NO_LIKENESS or (ratio < LOW_LIKENESS and certain))

    def _per_leaked_row(self, weights: np.ndarray) -> np.ndarray:
        """Scale weights so that one leaked row adds 1 to the excess.

        It adds an OOD row's weight, and takes the place of a row of the stratum that it sits in.
        """
        where = ((self.fit - self.expected) @ weights).clip(0) + 1e-9 * self.fit.sum(1)
        displaced = np.average(self.id_test @ weights / self.id_test.sum(1), weights=where)
        return weights / max(self.ood_shares @ weights - displaced, 1e-3)

    def _excess(self, weights: np.ndarray) -> float:
        return float((self.fit - self.expected).sum(0) @ weights)

    def _error(self, weights: np.ndarray, leaked: float) -> float:
        """The standard error of the excess, from the sampling of all three sets."""
        n_fit, n_id = self.fit.sum(1), self.id_test.sum(1)
        # One imagined OOD-like ID test row keeps the error honest when none was seen.
        squares = self.id_test @ weights**2 + self.ood_shares @ weights**2 / len(n_id)
        id_variance = squares / n_id - (self.id_test @ weights / n_id) ** 2
        ood_variance = self.ood_shares @ weights**2 - (self.ood_shares @ weights) ** 2
        variance = id_variance @ (n_fit + n_fit**2 / n_id) + ood_variance * (abs(leaked) + leaked**2 / self.ood.sum())
        return float(np.sqrt(max(variance, 0)))

    def smallest_catch(self, alpha: float) -> int | None:
        """The fewest leaked rows that the test would catch 80% of the time, or None if there are none."""
        pooled = (self.fit + self.id_test).sum(0, keepdims=True)
        id_share = self.id_test.sum() / pooled.sum()

        def caught(rows: int) -> bool:
            planted = Tally(pooled * (1 - id_share) + rows * self.ood_shares, pooled * id_share, self.ood)
            weights = planted.best_weights(alpha)
            base, ood = (
                counts @ weights**2 - (counts @ weights) ** 2 / counts.sum() for counts in (pooled[0], self.ood)
            )
            noise = id_share * (1 - id_share) * base + id_share**2 * rows * ood / self.ood.sum()
            return planted.p_value(weights, special.ndtri(POWER) * np.sqrt(max(noise, 0))) < alpha

        candidates = np.unique(np.geomspace(1, self.fit.sum(), 256).round().astype(int)).tolist()
        first = bisect_left(candidates, True, key=caught)
        return candidates[first] if first < len(candidates) else None


def power_bound(n_fit: float, n_id: float, alpha: float) -> float:
    """The fewest leaked rows that even a perfect reader needs."""
    return float(np.log(alpha) / np.log(n_fit / (n_fit + n_id)))
