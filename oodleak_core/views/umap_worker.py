"""`python -m oodleak_core.views.umap_worker OUT` writes the UMAP of the sample on its standard input.

It is a process of its own because numba compiles for a minute or two on first use, and aborts
when two threads enter it at once.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from oodleak_core.scoring.neighbours import RESOLUTION, search, search_table
from oodleak_core.support.saving import replacing
from oodleak_core.views.maps import Atlas, placed

NEIGHBOURS = 15
ALIGNED_EPOCHS = 200  # against UMAP's 500 for a layout that starts from nothing


def make_umap(atlas: Atlas) -> None:
    """Make a missing UMAP in this process, its anchor's first. Only for a program with one thread."""
    if atlas.saved() is not None:
        return
    if atlas.anchor:
        make_umap(atlas.anchor.atlas)
    atlas.file.parent.mkdir(parents=True, exist_ok=True)
    write_umap(*atlas.sample(), atlas.is_table, atlas.file)


def write_umap(mask: np.ndarray, rows: np.ndarray, targets: np.ndarray, is_table: bool, out: Path) -> None:
    from umap import UMAP

    count = min(NEIGHBOURS, len(rows) - 1)
    near = search_table(rows, rows, count) if is_table else search(rows, rows, count, exact=True)
    distances = near.distances if is_table else near.distances**2 / 2  # the latter is the cosine distance
    distances = np.where(near.distances < RESOLUTION, 0, distances).astype(np.float32)
    options: dict[str, Any] = {"min_dist": 0.35, "random_state": 0, "n_jobs": 1, "compatibility_layout": False}
    if not np.isnan(targets).all():
        options |= {"init": starting_places(rows, targets), "n_epochs": ALIGNED_EPOCHS}
    # Train and test rows are embedded together: UMAP.transform drops novel rows into known clusters.
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that it has no index for `transform`
        layout = UMAP(count, precomputed_knn=(near.rows, distances), **options).fit_transform(rows)
    if out.parent.exists():  # or else the visitor whose files these were has left
        with replacing(out) as draft:
            np.save(draft, placed(mask, layout, targets))


def starting_places(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """An ID row starts at its target, and a held-out row at its nearest ID row's.

    A class that started on its old island would stay there, even where a UMAP made afresh joins it to its neighbours.
    """
    is_id = ~np.isnan(targets[:, 0])
    start = targets.copy()
    if not is_id.all():
        start[~is_id] = targets[is_id][search(rows[~is_id], rows[is_id], 1, exact=True).rows[:, 0]]
    return start


if __name__ == "__main__":
    mask, rows, targets, is_table = np.load(sys.stdin.buffer).values()
    write_umap(mask, rows, targets, bool(is_table), Path(sys.argv[1]))
