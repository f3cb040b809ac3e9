"""The space in which the checks read rows.

It is made without knowing which set a row is in, so in a clean split fit and ID test rows stay exchangeable.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, special

from oodleak_core.sets.arrays import allocate, blocks, lengths, spread_sample
from oodleak_core.sets.split import Role, Split
from oodleak_core.sets.treatment import exact_values

WIDTH = 384  # wider embeddings are cut to their leading directions
SAMPLE_ROWS = 4000  # that the space is made from
WAVES = 128  # random Fourier features (Rahimi and Recht, 2007), by which a linear reader follows a table's curves
Space = dict[Role, np.ndarray]
Mapping = Callable[[np.ndarray], np.ndarray]


def reading_space(split: Split, without: np.ndarray | None = None) -> Space:
    """`without` names columns to leave out."""
    is_table = split.treat_as == "table"
    sets = {role: exact_values(split, role) if is_table else rows.features for role, rows in split.sets.items()}
    if without is not None:
        sets = {role: np.delete(rows, without, axis=1) for role, rows in sets.items()}
    sample = pooled_sample(list(sets.values()))
    mapping = _table_mapping(sample) if is_table else _embedding_mapping(sample)
    space = {}
    for role, rows in sets.items():
        space[role] = allocate(len(rows), mapping(sample[:1]).shape[1])
        for block in blocks(rows, "Reading the rows"):
            space[role][block] = mapping(rows[block])
    return space


def pooled_sample(sets: list[np.ndarray]) -> np.ndarray:
    """The same share of each set's rows."""
    rate = min(1, SAMPLE_ROWS / sum(map(len, sets)))
    return np.concatenate([spread_sample(rows, round(rate * len(rows))) for rows in sets])


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / lengths(rows)[:, None]


def _embedding_mapping(sample: np.ndarray) -> Mapping:
    """Only a row's direction counts, so a set that was rescaled or L2-normalised cannot hide a leak."""
    sample = unit(sample)
    centre = sample.mean(0)
    if sample.shape[1] <= WIDTH:
        return lambda rows: unit(unit(rows) - centre)
    axes = _leading_axes(sample - centre)
    return lambda rows: unit(rows @ axes / lengths(rows)[:, None] - centre @ axes)


def _table_mapping(sample: np.ndarray) -> Mapping:
    """Each value becomes the normal score of its rank in its column, which no unit or long tail affects."""
    ordered = np.sort(sample, axis=0).T

    def normal_scores(rows: np.ndarray) -> np.ndarray:
        ranks = [
            known.searchsorted(column) + known.searchsorted(column, "right")
            for known, column in zip(ordered, rows.T, strict=True)
        ]
        return special.ndtri((np.column_stack(ranks) + 1) / (2 * len(sample) + 2)).astype(np.float32)

    scores = normal_scores(sample)
    centre = scores.mean(0)
    axes = _leading_axes(scores - centre) if len(centre) > WIDTH else np.eye(len(centre), dtype=np.float32)
    reach = float(np.sqrt(((scores - centre) @ axes).var(0).sum())) or 1.0
    rng = np.random.default_rng(0)
    frequencies = rng.standard_normal((axes.shape[1], WAVES), np.float32) * np.geomspace(1, 4, WAVES, dtype=np.float32)

    def mapping(rows: np.ndarray) -> np.ndarray:
        linear = (normal_scores(rows) - centre) @ axes / reach
        phases = linear @ frequencies
        return np.hstack([linear, np.cos(phases) / WAVES**0.5, np.sin(phases) / WAVES**0.5])

    return mapping


def _leading_axes(centred: np.ndarray) -> np.ndarray:
    """An orthonormal basis close to the leading principal axes, by one round of power iteration."""
    axes = centred.T @ np.random.default_rng(0).standard_normal((len(centred), min(WIDTH, len(centred))), np.float32)
    axes = centred.T @ (centred @ linalg.qr(axes, mode="economic")[0])
    return linalg.qr(axes, mode="economic")[0]
