"""A split with its map and its examples: what the map, the galleries and the brush draw on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import xxhash

from oodleak_core.result import Result
from oodleak_core.scoring.neighbours import search
from oodleak_core.sets.split import REQUIRED, Split
from oodleak_core.views.maps import Atlas, Map

SAMPLE_SHARES = (2, 1, 1)  # of a split's map for the fit, ID test and OOD test sets, however they differ in size


@dataclass(frozen=True, eq=False)
class Scene:
    """Rows have one number across the sets: a bundle's own, or a count through the fit, ID test and OOD test sets."""

    result: Result
    rows: Mapping[str, np.ndarray]  # of each set, in the result's order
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
    def preview_kind(self) -> str | None:
        return next(iter(self.previews), None)

    def nearest_fit_rows(self, rows: np.ndarray, count: int) -> np.ndarray:
        """The nearest other fit rows to each of `rows`."""
        found = self.rows["fit"][search(self.scored(rows), self.fit(), count + 1).rows]
        return np.array([near[near != row][: len(near) - 1] for row, near in zip(rows, found, strict=True)])


def split_scene(split: Split, result: Result, ood_rows: np.ndarray, folder: Path) -> Scene:
    """The scene of the audit of some of a split's OOD rows. The map of the whole split is kept in `folder`."""
    sizes = [len(split.sets[name]) for name in REQUIRED]
    starts = np.cumsum([0, *sizes])
    rows = {name: np.arange(start, start + size) for name, start, size in zip(REQUIRED, starts, sizes, strict=False)}

    def features(numbers: np.ndarray) -> np.ndarray:
        sets = starts.searchsorted(numbers, "right") - 1
        return np.array([split.sets[REQUIRED[at]][row - starts[at]] for at, row in zip(sets, numbers, strict=True)])

    rng = np.random.default_rng(0)
    turns = np.concatenate([rng.permutation(size) / share for size, share in zip(sizes, SAMPLE_SHARES, strict=True)])
    key = xxhash.xxh3_64_hexdigest(repr((split.origin.hashes, split.origin.about, sizes)).encode())
    atlas = Atlas(key, turns.argsort(), features, folder / f"map-{key}.npy")
    labels = np.concatenate([split.labels.get(name, np.full(len(rows[name]), "")) for name in REQUIRED])
    names = np.concatenate([split.ids.get(name, np.arange(len(rows[name]))).astype(str) for name in REQUIRED])
    rows["ood_test"] = rows["ood_test"][ood_rows]
    no_previews = pd.DataFrame(index=pd.RangeIndex(starts[-1]))
    return Scene(result, rows, labels, names, no_previews, atlas, features, lambda: split.fit)
