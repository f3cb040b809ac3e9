"""The scene of a bundle's setting, and that of a user's split."""

from pathlib import Path

import numpy as np
import pandas as pd
import xxhash

from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.result import Result
from oodleak_core.sets.setting import Setting
from oodleak_core.sets.split import REQUIRED, Split
from oodleak_core.views.maps import Atlas
from oodleak_core.views.scene import Scene

SAMPLE_SHARES = (2, 1, 1)  # of a split's map for the fit, ID test and OOD test sets, however they differ in size


def bundle_scene(
    explorer: Explorer, setting: Setting, result: Result, previews: pd.DataFrame | None = None, umap: bool = True
) -> Scene:
    bundle = explorer.bundle
    is_own = bundle.manifest.get("temporary")  # made from the user's features, so its names are the user's ids
    return Scene(
        result,
        explorer.rows(setting),
        bundle.labels,
        bundle.names if is_own else np.arange(len(bundle.labels)),
        pd.DataFrame(index=bundle.rows.index) if previews is None else previews,
        Atlas.of(bundle),
        explorer.space(setting).features,
        lambda: explorer.split(setting).fit,
        umap,
    )


def split_scene(split: Split, result: Result, ood_rows: np.ndarray, folder: Path) -> Scene:
    """The scene of the audit of some of a split's OOD rows. The map of the whole split is kept in `folder`."""
    sizes = [len(split.sets[name]) for name in REQUIRED]
    starts = np.cumsum([0, *sizes])
    rows = {name: np.arange(start, start + size) for name, start, size in zip(REQUIRED, starts, sizes, strict=False)}

    def features(numbers: np.ndarray) -> np.ndarray:
        sets = starts.searchsorted(numbers, "right") - 1
        return np.array(
            [split.sets[REQUIRED[at]].features[row - starts[at]] for at, row in zip(sets, numbers, strict=True)]
        )

    rng = np.random.default_rng(0)
    turns = np.concatenate([rng.permutation(size) / share for size, share in zip(sizes, SAMPLE_SHARES, strict=True)])
    key = xxhash.xxh3_64_hexdigest(repr((split.origin.hashes, split.origin.about, sizes)).encode())
    atlas = Atlas(key, turns.argsort(), features, folder / f"map-{key}.npy")
    labels = np.concatenate([split.sets[name].fields.get("labels", np.full(len(rows[name]), "")) for name in REQUIRED])
    names = np.concatenate(
        [split.sets[name].fields.get("ids", np.arange(len(rows[name]))).astype(str) for name in REQUIRED]
    )
    rows["ood_test"] = rows["ood_test"][ood_rows]
    no_previews = pd.DataFrame(index=pd.RangeIndex(starts[-1]))
    return Scene(result, rows, labels, names, no_previews, atlas, features, lambda: split.fit)
