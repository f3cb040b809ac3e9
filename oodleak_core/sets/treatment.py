"""Whether features are embeddings or a table. Embeddings share one unit, and each column of a table has its own."""

from dataclasses import replace

import numpy as np
from scipy import stats

from oodleak_core.sets.arrays import allocate, blocks, spread_sample
from oodleak_core.sets.split import Role, Split, Treatment

FEW_FEATURES = 32  # networks are wider than this, and in fewer a row's length matters as much as its direction
NARROW = 100  # up to here, rounded or long-tailed columns mean a table
WIDEST_TABLE = 4096
SAMPLE_ROWS = 4000
ROUNDED = 0.3  # a column with this share of distinct values, or less, holds counts or measurements
CODES = 20  # a column with so few distinct values holds categories
LONG_TAIL = 3  # skewness. A rectified Gaussian's positive values have about 1
OWN_UNIT = 100  # times the spread of most columns. The demos' widest columns have under 10


def treatment_of(fit: np.ndarray) -> Treatment:
    """All but the last test are blind to a column's unit, so a change of unit leaves a table a table."""
    width = fit.shape[1]
    if width < FEW_FEATURES:
        return "table"
    if width > WIDEST_TABLE:
        return "embeddings"
    sample = spread_sample(fit, SAMPLE_ROWS)
    kinds = [_kind(column) for column in spread_sample(sample.T, NARROW)]
    if kinds.count("codes") >= len(kinds) / 2:
        return "table"
    if width <= NARROW and kinds.count("smooth") <= 0.75 * (len(kinds) - kinds.count("constant")):
        return "table"
    spreads = sample.std(0, dtype=np.float64)
    spreads = spreads[spreads > 0]
    return "table" if len(spreads) and spreads.max() > OWN_UNIT * np.quantile(spreads, 0.75) else "embeddings"


def _kind(column: np.ndarray) -> str:
    values, counts = np.unique(column, return_counts=True)
    others = column[column != values[counts.argmax()]]  # the commonest value is a ReLU's zero
    if len(others) < CODES:
        return "constant"
    if len(values) <= ROUNDED * len(others):
        return "codes" if len(values) <= CODES else "rounded"
    return "long-tailed" if abs(stats.skew(others.astype(np.float64))) > LONG_TAIL else "smooth"


def treated(split: Split) -> Split:
    """The split with its treatment settled. A table's columns are standardised by the fit set."""
    if (split.treat_as or treatment_of(split.fit)) == "embeddings":
        return replace(split, treat_as="embeddings")
    columns = {role: exact_values(split, role) for role in split.sets}
    mean, spread = column_scales(columns["fit"], list(columns.values()))
    sets = {
        role: replace(
            rows,
            features=standardised(columns[role], mean, spread),
            as_given={"features": rows.features, **rows.as_given},
        )
        for role, rows in split.sets.items()
    }
    return replace(split, sets=sets, treat_as="table")


def exact_values(split: Split, role: Role) -> np.ndarray:
    """A set's features in the precision that they came in: float32 rounds a timestamp to minutes."""
    rows = split.sets[role]
    return rows.as_given.get("features", rows.features).reshape(rows.features.shape)


def column_scales(fit: np.ndarray, sets: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and spread in the fit set. One that is constant there takes its range over all `sets`."""
    ranges = np.ptp([end.astype(np.float64) for rows in sets for end in (rows.min(0), rows.max(0))], axis=0)
    spread = np.where(fit.min(0) < fit.max(0), fit.std(0, dtype=np.float64), ranges)
    return fit.mean(0, dtype=np.float64), np.where(spread > 0, spread, 1)


def standardised(rows: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    result = allocate(*rows.shape)
    for block in blocks(rows):
        result[block] = ((rows[block] - mean) / spread).clip(-1e6, 1e6)  # its squares must fit in float32
    return result
