"""`python -m oodleak_core.views.umap_worker BUNDLE OUT` writes a bundle's UMAP.

It is a process of its own because numba compiles for a minute or two on first use, and aborts
when two threads enter it at once.
"""

import os
import sys
from pathlib import Path

import numpy as np

from oodleak_core.sets.bundle import Bundle, read_bundle
from oodleak_core.views.maps import placed


def write_umap(bundle: Bundle, out: Path) -> None:
    from umap import UMAP

    def project(rows: np.ndarray) -> np.ndarray:
        # Train and test rows are embedded together: UMAP.transform drops novel rows into known clusters.
        options = {
            "metric": "cosine",
            "min_dist": 0.35,
            "random_state": 0,
            "n_jobs": 1,
            "compatibility_layout": False,
        }
        return UMAP(n_neighbors=min(15, len(rows) - 1), **options).fit_transform(rows)

    unfinished = out.with_suffix(f".{os.getpid()}.npy")
    np.save(unfinished, placed(bundle, project))
    unfinished.replace(out)


if __name__ == "__main__":
    write_umap(read_bundle(Path(sys.argv[1])), Path(sys.argv[2]))
