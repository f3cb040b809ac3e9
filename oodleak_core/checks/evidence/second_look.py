"""Look for an excess again, without what may set the OOD rows apart by accident.

The fit-set check reads whatever tells OOD rows from the rest. If that is an offset or a row number, leaked rows
lack it, and so they pass for clean ones.
"""

import numpy as np
from scipy import linalg

from oodleak_core.checks.evidence.resemblance import Resemblance
from oodleak_core.checks.evidence.space import SAMPLE_ROWS, Space, pooled_sample, reading_space
from oodleak_core.checks.thresholds import GIVEAWAY_SHARE, MAIN_DIRECTIONS
from oodleak_core.sets.arrays import spread_sample
from oodleak_core.sets.split import Split
from oodleak_core.sets.treatment import exact_values

Scores = tuple[np.ndarray, np.ndarray]  # of the fit rows and the ID test rows


def along_main_directions(space: Space) -> Scores:
    """Classes differ along the directions of most variance. An offset lies mostly in the many others."""
    fit, id_test = space["fit"], space["id_test"]
    sample = pooled_sample([fit, id_test])
    centred, width = sample - sample.mean(0), sample.shape[1]
    variances, axes = linalg.eigh(centred.T @ centred, subset_by_index=(max(width - MAIN_DIRECTIONS, 0), width - 1))
    towards_ood = (space["ood_test"].mean(0) - sample.mean(0)) @ axes
    direction = axes @ (towards_ood / (variances + variances.mean()).clip(1e-12))
    return fit @ direction, id_test @ direction


def giveaway_columns(split: Split) -> np.ndarray:
    """The columns of a table in which the most OOD rows lie outside the fit set's range."""
    fit, ood = (spread_sample(exact_values(split, role), SAMPLE_ROWS) for role in ("fit", "ood_test"))
    low, high = np.quantile(fit, (0.005, 0.995), axis=0)
    outside = ((ood < low) | (ood > high)).mean(0)
    columns = np.flatnonzero(outside >= max(GIVEAWAY_SHARE, 0.95 * outside.max()))
    return columns if len(columns) < fit.shape[1] else columns[:0]


def without_columns(split: Split, columns: np.ndarray) -> Scores:
    return Resemblance(reading_space(split, without=columns)).to_all_ood
