"""The scene of a bundle's setting, and that of a user's split."""

import inspect
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import xxhash

from oodleak_core.explorer import head
from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.explorer.spaces import Space
from oodleak_core.result import Result
from oodleak_core.sets.bundle import MAP
from oodleak_core.sets.setting import Setting
from oodleak_core.sets.split import REQUIRED, Split
from oodleak_core.sets.treatment import column_scales, standardised, treated
from oodleak_core.views.maps import Anchor, Atlas, shared_maps
from oodleak_core.views.scene import Scene

SCORED_MAPS = "maps.npz"  # in a bundle, beside the frozen backbone's map
SAMPLE_SHARES = {"fit": 2, "id_test": 1, "ood_test": 1}  # of a split's map, however the sets differ in size
KEY_ROWS = 64  # whose features tell apart two splits that came with no hashes


def bundle_scene(
    explorer: Explorer,
    setting: Setting,
    result: Result,
    previews: pd.DataFrame | None = None,
    umap: bool = True,
    backbone: bool = False,
) -> Scene:
    """Its map is of the features that the detectors score, or with `backbone` of the frozen ones."""
    bundle, space = explorer.bundle, explorer.space(setting)
    is_own = bundle.manifest.get("temporary")  # made from the user's features, so its names are the user's ids
    return Scene(
        result,
        explorer.rows(setting),
        bundle.labels,
        bundle.names if is_own else np.arange(len(bundle.labels)),
        pd.DataFrame(index=bundle.rows.index) if previews is None else previews,
        space_atlas(Space(bundle, explorer.seed, "frozen") if backbone else space),
        space.features,
        lambda: explorer.split(setting).fit,
        umap,
    )


def space_atlas(space: Space, folder: Path | None = None) -> Atlas:
    """A map that the bundle lacks is kept in `folder`, or else in the user's cache."""
    bundle = space.bundle
    if folder is None:  # a bundle made from a visitor's files keeps its maps, and so loses them when they leave
        folder = bundle.folder if bundle.manifest.get("temporary") else shared_maps()
    order = np.random.default_rng(0).permutation(len(bundle.labels))
    if space.kind == "frozen":
        key, is_table = bundle.content_key, space.treatment() == "table"
        features = partial(_standardised_rows, space) if is_table else space.features
        stored = bundle.folder / MAP
        return Atlas(key, order, features, folder / f"{key}.npy", "the frozen backbone", stored, is_table=is_table)

    # The key is of what makes the features, and not of their values, which another CPU rounds differently.
    key = _key(space.content_key, _head_code() if space.kind == "head" else "")
    subject = "the trained head" if space.kind == "head" else "the fine-tuned backbone"
    atlas = Atlas(key, order, space.features, folder / f"{key}.npy", subject, bundle.folder / SCORED_MAPS)
    if not space.untrained:
        return atlas
    has_full_model = space.kind == "head" or () in bundle.variants
    full = Space(bundle, space.seed, space.kind if has_full_model else "frozen")
    is_id = ~np.isin(bundle.labels, space.untrained)
    is_test = np.arange(len(is_id)) >= bundle.n_train
    anchor = Anchor(space_atlas(full, folder), is_id, has_features=is_id | is_test)
    return replace(atlas, subject="the retrained head" if space.kind == "head" else subject, anchor=anchor)


def split_scene(split: Split, result: Result, ood_rows: np.ndarray, folder: Path) -> Scene:
    """The scene of the audit of some of a split's OOD rows. The map of the whole split is kept in `folder`."""
    split = treated(split)
    sets = [split.sets[role] for role in REQUIRED]
    starts = np.cumsum([0, *map(len, sets)])
    rows = {role: np.arange(starts[at], starts[at + 1]) for at, role in enumerate(REQUIRED)}
    rows["ood_test"] = rows["ood_test"][ood_rows]

    def features(numbers: np.ndarray) -> np.ndarray:
        which_set = starts.searchsorted(numbers, "right") - 1
        return np.array([sets[at].features[row - starts[at]] for at, row in zip(which_set, numbers, strict=True)])

    order = _sampling_order(split)
    key = _key(split.origin.hashes, split.origin.about, starts.tolist(), features(order[:KEY_ROWS]).tobytes())
    atlas = Atlas(key, order, features, folder / f"map-{key}.npy", is_table=split.treat_as == "table")
    labels = np.concatenate([np.full(len(each), "") if each.labels is None else each.labels for each in sets])
    names = np.concatenate([np.arange(len(each)).astype(str) if each.ids is None else each.ids for each in sets])
    no_previews = pd.DataFrame(index=pd.RangeIndex(starts[-1]))
    return Scene(result, rows, labels, names, no_previews, atlas, features, lambda: split.fit)


def _standardised_rows(space: Space, rows: np.ndarray) -> np.ndarray:
    embedded = space.embedded()
    return standardised(space.features(rows), *column_scales(embedded.train, [embedded.train, embedded.test]))


def _sampling_order(split: Split) -> np.ndarray:
    """The sets take turns by their shares, and the OOD sets divide theirs, so that a small set is on the map too."""
    rng = np.random.default_rng(0)
    turns = {role: rng.permutation(len(split.sets[role])) / SAMPLE_SHARES[role] for role in REQUIRED}
    for members in split.ood_sets.values():
        turns["ood_test"][members] = rng.permutation(len(members)) * len(split.ood_sets) / SAMPLE_SHARES["ood_test"]
    return np.concatenate(list(turns.values())).argsort(kind="stable")


@cache
def _head_code() -> str:
    return inspect.getsource(head)


def _key(*parts: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(parts).encode())
