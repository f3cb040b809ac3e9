"""A split with its map and its examples: what the map, the galleries and the brush draw on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from oodleak_core.result import Result
from oodleak_core.scoring.neighbours import search
from oodleak_core.sets.split import Role
from oodleak_core.views.maps import Atlas, Map


@dataclass(frozen=True, eq=False)
class Scene:
    """Rows have one number across the sets: a bundle's own, or a count through the fit, ID test and OOD test sets."""

    result: Result
    rows: Mapping[Role, np.ndarray]  # of each set, in the result's order
    labels: np.ndarray
    names: np.ndarray  # what to call a row: the user's id, or its number
    previews: pd.DataFrame  # an image or a text column, or none
    atlas: Atlas
    scored: Callable[[np.ndarray], np.ndarray]  # the features of some rows, as the detectors see them
    fit: Callable[[], np.ndarray]
    umap: bool = True  # whether to start one if there is none

    @cached_property
    def map(self) -> Map:
        return self.atlas.map(self.umap)

    @property
    def map_title(self) -> str:
        return f"{self.map.method} of {self.atlas.subject}"

    @property
    def preview_kind(self) -> str | None:
        return next(iter(self.previews), None)

    def nearest_fit_rows(self, rows: np.ndarray, count: int) -> np.ndarray:
        """The nearest other fit rows to each of `rows`."""
        found = self.rows["fit"][search(self.scored(rows), self.fit(), count + 1).rows]
        return np.array([near[near != row][: len(near) - 1] for row, near in zip(rows, found, strict=True)])
