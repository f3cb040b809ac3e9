"""A made-up world in two dimensions, for teaching. The audit's own kNN and OracleLDA score it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from contourpy import contour_generator

from oodleak_core.api import audit
from oodleak_core.scoring.detectors import knn_rank
from oodleak_core.scoring.neighbours import search
from oodleak_core.views.audit import Audit

ID_CENTRES = np.array([[-2.6, 1.1], [-2.6, -1.1], [-0.7, 0.0]])
ID_SPREAD, OOD_SPREAD = 0.55, 0.3  # the class that moves is the tighter one
FIT_ROWS, TEST_ROWS = 150, 60  # a class
EXTENT = (4.8, 3.2)  # half the picture's width and height
HEIGHT = 50  # kNN compares directions. Seen from this far above the plane, angles are plane distances
PASSED = (0.5, 0.95)  # each contour encloses this share of the ID test rows


@dataclass(frozen=True, eq=False)
class Toy:
    points: pd.DataFrame  # x, y, set
    contours: pd.DataFrame  # x, y, ring, step
    result: Audit


@lru_cache(maxsize=128)
def toy(distance: float, share: float) -> Toy:
    """The OOD class lies `distance` to the right of the last ID class, and `share` of it is in the fit set."""
    rng = np.random.default_rng(0)
    fit, id_test = (np.vstack([rng.normal(at, ID_SPREAD, (n, 2)) for at in ID_CENTRES]) for n in (FIT_ROWS, TEST_ROWS))
    centre = ID_CENTRES[-1] + (distance, 0)
    leaked, ood_test = (rng.normal(centre, OOD_SPREAD, (count, 2)) for count in (FIT_ROWS, TEST_ROWS))
    sets = {"fit": np.vstack([fit, leaked[: round(share * FIT_ROWS)]]), "ID test": id_test, "OOD test": ood_test}
    result = audit(*map(_lifted, sets.values()), treat_as="embeddings", progress=False)
    points = pd.concat(pd.DataFrame(rows, columns=["x", "y"]).assign(set=name) for name, rows in sets.items())
    return Toy(points, _contours(sets["fit"], np.quantile(result.sides("knn")[0], PASSED)), result)


def _lifted(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points, np.full(len(points), HEIGHT)]).astype(np.float32)


def _contours(fit: np.ndarray, levels: np.ndarray) -> pd.DataFrame:
    x, y = np.meshgrid(*(np.linspace(-half, half, round(16 * half)) for half in EXTENT))
    grid = _lifted(np.column_stack([x.ravel(), y.ravel()]))
    scores = search(grid, _lifted(fit), knn_rank(len(fit))).distances[:, -1].reshape(x.shape)
    rings = [ring for level in levels for ring in contour_generator(x, y, scores).lines(level)]
    return pd.concat(
        pd.DataFrame(ring, columns=["x", "y"]).assign(ring=at, step=range(len(ring))) for at, ring in enumerate(rings)
    )
