"""Whether one detector's AUROC differs from another's: on one split, or over several runs."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from oodleak_core.scoring.metrics import Z_95, Placements


@dataclass(frozen=True)
class Gap:
    """A difference of AUROCs, with its 95% interval and its two-sided p-value."""

    gap: float
    low: float
    high: float
    p: float


def paired_test(gaps: list[Placements]) -> Gap:
    """A paired t-test over the runs. On one run, or where every run has the same gap, it is DeLong's test."""
    areas = [gap.area for gap in gaps]
    mean, error = float(np.mean(areas)), gaps[0].variance ** 0.5
    if _vary(areas):
        return Gap(mean, *t_interval(areas), float(stats.ttest_1samp(areas, 0).pvalue))
    p_value = 2 * stats.norm.sf(abs(mean) / error) if error else mean == 0
    return Gap(mean, mean - Z_95 * error, mean + Z_95 * error, float(p_value))


def t_interval(values: list[float]) -> tuple[float, float]:
    """The 95% interval of their mean."""
    low, high = stats.ttest_1samp(values, 0).confidence_interval() if _vary(values) else (min(values), max(values))
    return float(low), float(high)


def holm(p_values: list[float]) -> list[float]:
    """Each p-value, raised to allow for the others (Holm 1979)."""
    order = np.argsort(p_values)
    multiplied = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(multiplied).clip(max=1)[order.argsort()].tolist()


def _vary(values: list[float]) -> bool:
    return bool(np.ptp(values) > 1e-12)  # by more than rounding
