"""`python -m oodleak_core.views.umap_worker OUT` writes the UMAP of the sample on its standard input.

It is a process of its own because numba compiles for a minute or two on first use, and aborts
when two threads enter it at once.
"""

import sys
from pathlib import Path

import numpy as np

from oodleak_core.support.saving import replacing
from oodleak_core.views.maps import placed


def write_umap(mask: np.ndarray, rows: np.ndarray, out: Path) -> None:
    from umap import UMAP

    # Train and test rows are embedded together: UMAP.transform drops novel rows into known clusters.
    options = {"metric": "cosine", "min_dist": 0.35, "random_state": 0, "n_jobs": 1, "compatibility_layout": False}
    layout = UMAP(n_neighbors=min(15, len(rows) - 1), **options).fit_transform(rows)
    if out.parent.exists():  # or else the visitor whose files these were has left
        with replacing(out) as draft:
            np.save(draft, placed(mask, layout))


if __name__ == "__main__":
    write_umap(*np.load(sys.stdin.buffer).values(), out=Path(sys.argv[1]))  # type: ignore[misc]
