"""A bundle's map: one layout of its backbone features, shared by every choice of classes."""

import atexit
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from platformdirs import user_cache_path

from oodleak_core.sets.bundle import MAP, Bundle
from oodleak_core.sets.cache import remembered

MAPPED_ROWS = 10_000

_workers: dict[Path, subprocess.Popen[bytes]] = {}
_starting = threading.Lock()


@dataclass(frozen=True, eq=False)
class Map:
    points: np.ndarray  # x and y in [0, 1] for each bundle row; NaN for rows that the sample left out
    state: Literal["ready", "waiting", "failed"]  # of the UMAP; until it is ready, the points are a PCA

    @property
    def method(self) -> str:
        return "UMAP" if self.state == "ready" else "PCA"


def bundle_map(bundle: Bundle) -> Map:
    """Return at once: the UMAP if there is one, or else a PCA while a worker process makes it."""
    file = user_cache_path("oodleak") / "maps" / f"{bundle.content_key}.npy"
    with _starting:
        running = [worker for worker in _workers.values() if worker.poll() is None]
        for stored in (bundle.folder / MAP, file):
            if stored.exists() and (points := np.load(stored, allow_pickle=False)).shape == (
                len(bundle.labels),
                2,
            ):
                return Map(points.astype(np.float32), "ready")
        failed = file in _workers and _workers[file] not in running
        if file not in _workers and not running:  # one at a time, so that the page stays quick
            file.parent.mkdir(parents=True, exist_ok=True)
            command = [
                sys.executable,
                "-P",
                "-m",
                "oodleak_core.views.umap_worker",
                str(bundle.folder),
                str(file),
            ]
            _workers[file] = subprocess.Popen(command, stdin=subprocess.DEVNULL)
            atexit.register(_workers[file].terminate)
    return Map(_pca(bundle), "failed" if failed else "waiting")


def shuffled_rows(bundle: Bundle) -> np.ndarray:
    """The order in which rows enter a sample, the same for every view of the bundle."""
    return np.random.default_rng(0).permutation(len(bundle.labels))


def placed(bundle: Bundle, project: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    rows = np.sort(shuffled_rows(bundle)[:MAPPED_ROWS])
    layout = project(np.asarray(bundle.features[rows], np.float32))
    # A few far rows, such as blank texts, would squeeze the rest into a corner: pin them to the edge.
    low, high = np.quantile(layout, [0.02, 0.98], axis=0)
    layout = layout.clip(low - (high - low) / 5, high + (high - low) / 5)
    points = np.full((len(bundle.labels), 2), np.nan, np.float32)
    points[rows] = (layout - layout.min(0)) / np.ptp(layout, axis=0).clip(1e-12)
    return points


@remembered
def _pca(bundle: Bundle) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd

    return placed(bundle, lambda rows: randomized_svd(rows - rows.mean(0), 2, random_state=0)[0])
