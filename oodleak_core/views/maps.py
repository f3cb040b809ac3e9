"""A map: one layout of a set of rows, shared by every choice of classes. No verdict depends on it."""

import atexit
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from platformdirs import user_cache_path

from oodleak_core.sets.bundle import MAP, Bundle
from oodleak_core.support.cache import remembered

MAPPED_ROWS = 10_000

_workers: dict[Path, subprocess.Popen[bytes]] = {}
_starting = threading.Lock()


@dataclass(frozen=True, eq=False)
class Map:
    points: np.ndarray  # x and y in [0, 1] for each row; NaN for rows that the sample left out
    state: Literal["ready", "waiting", "failed"]  # of the UMAP; until it is ready, the points are a PCA

    @property
    def method(self) -> str:
        return "UMAP" if self.state == "ready" else "PCA"


@dataclass(frozen=True, eq=False)
class Atlas:
    """Rows to map, and where their UMAP is kept."""

    content_key: str
    order: np.ndarray  # in which rows enter a sample
    features: Callable[[np.ndarray], np.ndarray]  # of some rows
    file: Path

    @classmethod
    def of(cls, bundle: Bundle) -> "Atlas":
        """A bundle made from a visitor's files keeps its map beside it, and so loses it when they leave."""
        beside = bundle.folder / MAP
        cached = shared_maps() / f"{bundle.content_key}.npy"
        file = beside if _fits(beside, len(bundle.labels)) or bundle.manifest.get("temporary") else cached
        order = np.random.default_rng(0).permutation(len(bundle.labels))
        return cls(bundle.content_key, order, bundle.features.__getitem__, file)

    def map(self, umap: bool = True) -> Map:
        """Return at once: the UMAP if there is one, or else a PCA while a worker process makes it."""
        with _starting:
            running = [worker for worker in _workers.values() if worker.poll() is None]
            if _fits(self.file, len(self.order)):
                return Map(np.load(self.file, allow_pickle=False).astype(np.float32), "ready")
            failed = self.file in _workers and _workers[self.file] not in running
            if umap and self.file not in _workers and not running:  # one at a time, so that the page stays quick
                self._start_worker()
        return Map(self._pca(), "failed" if failed else "waiting")

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """A mask of the rows that are laid out, and their features."""
        mask = np.zeros(len(self.order), bool)
        mask[self.order[:MAPPED_ROWS]] = True
        return mask, np.asarray(self.features(np.flatnonzero(mask)), np.float32)

    @remembered
    def _pca(self) -> np.ndarray:
        from sklearn.utils.extmath import randomized_svd

        mask, rows = self.sample()
        return placed(mask, randomized_svd(np.pad(rows - rows.mean(0), ((0, 0), (0, 1))), 2, random_state=0)[0])

    def _start_worker(self) -> None:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile() as sample:
            np.savez(sample, *self.sample())
            sample.seek(0)
            command = [sys.executable, "-P", "-m", "oodleak_core.views.umap_worker", str(self.file)]
            _workers[self.file] = subprocess.Popen(command, stdin=sample)
        atexit.register(_workers[self.file].terminate)


def shared_maps() -> Path:
    return user_cache_path("oodleak") / "maps"


def placed(mask: np.ndarray, layout: np.ndarray) -> np.ndarray:
    # A few far rows, such as blank texts, would squeeze the rest into a corner: pin them to the edge.
    low, high = np.quantile(layout, [0.02, 0.98], axis=0)
    layout = layout.clip(low - (high - low) / 5, high + (high - low) / 5)
    points = np.full((len(mask), 2), np.nan, np.float32)
    points[mask] = (layout - layout.min(0)) / np.ptp(layout, axis=0).clip(1e-12)
    return points


def _fits(file: Path, n_rows: int) -> bool:
    return file.exists() and np.load(file, "r", allow_pickle=False).shape == (n_rows, 2)
