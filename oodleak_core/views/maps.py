"""A map: the layout of some rows in two dimensions. No verdict depends on it."""

import atexit
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from oodleak_core.support.cache import remembered

MAPPED_ROWS = 10_000
MAP_NAMES = {False: "Scored features", True: "Frozen backbone"}  # by `bundle_scene`'s `backbone`
State = Literal["ready", "waiting", "failed"]

_workers: dict[Path, subprocess.Popen[bytes]] = {}
_starting = threading.RLock()  # taking a sample asks for the anchor's map


@dataclass(frozen=True, eq=False)
class Map:
    points: np.ndarray  # x and y in [0, 1] for each row; NaN for rows that have no place
    state: State  # of the UMAP; until it is ready, the points are a PCA

    @property
    def method(self) -> str:
        return "UMAP" if self.state == "ready" else "PCA"


@dataclass(frozen=True, eq=False)
class Anchor:
    """What a leave-class-out map is aligned with: the map of the model that trained on every class."""

    atlas: "Atlas"
    is_id: np.ndarray  # the rows that should stay put
    has_features: np.ndarray  # the held-out classes' train rows have none


@dataclass(frozen=True, eq=False)
class Atlas:
    """Rows to map, and where their UMAP is kept."""

    content_key: str
    order: np.ndarray  # in which rows enter a sample
    features: Callable[[np.ndarray], np.ndarray]  # of some rows
    file: Path  # which the worker writes
    subject: str = "the features"
    stored: Path | None = None  # a bundle's own .npy, or its .npz of maps by content key
    anchor: Anchor | None = None
    is_table: bool = False  # then neighbours are by Euclidean distance, as the detectors' are, and not by angle

    def map(self, umap: bool = True) -> Map:
        """Return at once: the UMAP if there is one, or else a PCA while a worker process makes it."""
        with _starting:
            running = [worker for worker in _workers.values() if worker.poll() is None]
            has_ended = self.file in _workers and _workers[self.file] not in running
        if (points := self.saved()) is not None:
            return Map(points, "ready")
        anchor_state = self.anchor.atlas.map(umap).state if self.anchor else "ready"
        if umap and anchor_state == "ready":
            self._start_worker()
        has_failed = has_ended or anchor_state == "failed"
        return Map(self._pca(anchor_state), "failed" if has_failed else "waiting")

    def saved(self) -> np.ndarray | None:
        """The UMAP's points, if the bundle or a worker has them."""
        for file in filter(None, (self.stored, self.file)):
            try:
                with file.open("rb") as stream:
                    content = np.load(stream, allow_pickle=False)
                    points = content if isinstance(content, np.ndarray) else content[self.content_key]
            except (OSError, KeyError, ValueError, EOFError, BadZipFile):  # it can be made again
                continue
            if points.shape == (len(self.order), 2):
                return points.astype(np.float32)
        return None

    def sample(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A mask of the rows that are laid out, their features, and the anchor's place for each ID row, or NaN."""
        mask = np.zeros(len(self.order), bool)
        mask[self.order[:MAPPED_ROWS]] = True
        targets = np.full((len(mask), 2), np.nan, np.float32)
        if anchor := self.anchor:
            mask &= anchor.has_features
            targets[anchor.is_id] = anchor.atlas.map(umap=False).points[anchor.is_id]
        return mask, np.asarray(self.features(np.flatnonzero(mask)), np.float32), targets[mask]

    @remembered
    def _pca(self, anchor_state: State) -> np.ndarray:
        """The argument is for the cache: the PCA is aligned again once its anchor has become a UMAP."""
        from sklearn.utils.extmath import randomized_svd

        mask, rows, targets = self.sample()
        centred = np.pad(rows - rows.mean(0), ((0, 0), (0, 1)))  # a single column has no second component
        return placed(mask, randomized_svd(centred, 2, random_state=0)[0], targets)

    def _start_worker(self) -> None:
        """One runs at a time, so that the page stays quick. One that failed is not started again."""
        with _starting:
            if self.file in _workers or any(worker.poll() is None for worker in _workers.values()):
                return
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile() as stream:
                np.savez(stream, *self.sample(), self.is_table)
                stream.seek(0)
                command = [sys.executable, "-P", "-m", "oodleak_core.views.umap_worker", str(self.file)]
                _workers[self.file] = subprocess.Popen(command, stdin=stream)


@atexit.register
def stop_workers() -> None:
    with _starting:
        for worker in _workers.values():
            worker.terminate()


def shared_maps() -> Path:
    return user_cache_path("oodleak") / "maps"


def placed(mask: np.ndarray, layout: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Fit a layout of the masked rows into the unit square, and onto those of its `targets` that are not NaN."""
    # A few far rows, such as blank texts, would squeeze the rest into a corner: pin them to the edge.
    low, high = np.quantile(layout, [0.02, 0.98], axis=0)
    layout = layout.clip(low - (high - low) / 5, high + (high - low) / 5)
    if np.isnan(targets).all():
        low, high = layout.min(0), layout.max(0)
    else:
        layout = _aligned(layout, targets)
        low, high = np.minimum(layout.min(0), 0), np.maximum(layout.max(0), 1)
    points = np.full((len(mask), 2), np.nan, np.float32)
    points[mask] = (layout - low) / (high - low).clip(1e-12)
    return points


def _aligned(layout: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Shift, turn, mirror and scale the layout as a whole, which changes no row's neighbours."""
    from scipy.linalg import orthogonal_procrustes

    has_target = ~np.isnan(targets[:, 0])
    centre = targets[has_target].mean(0)
    layout, targets = layout - layout[has_target].mean(0), targets[has_target] - centre
    turn = orthogonal_procrustes(layout[has_target], targets)[0]
    scale = targets.std() / max(layout[has_target].std(), 1e-12)
    return layout @ turn * scale + centre
