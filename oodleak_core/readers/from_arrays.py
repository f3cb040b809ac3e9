"""A split from the arrays, tensors and frames that a program passes in."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.readers.class_lists import classes_in
from oodleak_core.readers.columns import sort_columns
from oodleak_core.readers.joining import in_one_order
from oodleak_core.readers.tables import column_key
from oodleak_core.sets.arrays import as_array, check_features
from oodleak_core.sets.labels import as_words
from oodleak_core.sets.split import SET_NAMES, Split, make_split
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing

Given = dict[str, Any]  # one set's features, labels, ids and logits
FIELDS = ("labels", "ids", "logits")


def given_split(parts: Mapping[str, Any], scores: Mapping[str, Any] | None = None) -> Split:
    """`parts` is named as an .npz is, but `ood_test` and what goes with it may be dicts of named sets.

    `scores` holds, by detector, the ID test scores and the OOD test scores.
    """
    parts = {**parts, "trained_on": classes_in(parts.get("trained_on"))}
    parts = {name: values for name, values in parts.items() if values is not None}
    for name, pair in (scores or {}).items():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"scores['{name}'] must be a pair: the ID test scores and the OOD test scores.")
        parts |= {f"id_test_scores_{name}": pair[0], f"ood_test_scores_{name}": pair[1]}
    named = parts["ood_test"] if isinstance(parts.get("ood_test"), Mapping) else None
    sets = {role: _beside(parts, role) for role in SET_NAMES if role in parts}
    ood_sets = {f"the OOD set {name}": _of_one(sets["ood_test"], name) for name in named or ()}
    if named is not None:
        if not named:
            raise InputError("ood_test is an empty dict. Give at least one OOD set.")
        del sets["ood_test"]
    _read_frames(sets | ood_sets)
    if named:
        sets["ood_test"] = _stacked(ood_sets, list(map(str, named)))
    return make_split(parts | {role + ending: value for role, given in sets.items() for ending, value in given.items()})


def _beside(parts: Mapping[str, Any], role: str) -> Given:
    """The set's features under an empty key, and its other arrays under the endings of their names."""
    return {key.removeprefix(role): value for key, value in parts.items() if key.startswith(role)}


def _of_one(given: Given, name: Any) -> Given:
    if plain := [f"ood_test{ending}" for ending, value in given.items() if not isinstance(value, Mapping)]:
        raise InputError(f"ood_test is a dict of named sets, so {listing(plain)} must be a dict with those names too.")
    return {ending: value[name] for ending, value in given.items() if name in value}


def _read_frames(sets: dict[str, Given]) -> None:
    """Take each frame's labels and ids out of its features, as for a table in a file."""
    tables = {}
    for origin, given in sets.items():
        if isinstance(frame := given[""], pd.DataFrame) and len(frame):
            names = [column_key(name) for name in frame.columns]
            names = names if len(set(names)) == len(names) else list(map(str, range(len(names))))
            found = sort_columns(frame.set_axis(names, axis=1).reset_index(drop=True), origin, from_file=False)
            if "features" not in found.arrays:
                raise InputError(f"{origin} has no feature columns. It has: {listing(frame.columns)}.")
            own_index = {} if isinstance(frame.index, pd.RangeIndex) else {"ids": frame.index.to_flat_index().map(str)}
            for field, values in (own_index | found.arrays).items():
                if field in FIELDS:
                    given.setdefault(f"_{field}", values)
            tables[origin] = (found.arrays["features"], found.features, found.unused)
    for origin, features in in_one_order(tables).items():
        sets[origin][""] = features


def _stacked(sets: dict[str, Given], names: list[str]) -> Given:
    features = check_features({origin: given[""] for origin, given in sets.items()}, rescale=False)
    stacked = {
        "": np.concatenate(list(features.values())),
        "_sets": np.repeat(names, list(map(len, features.values()))),
    }
    for ending in {ending for given in sets.values() for ending in given if ending}:
        arrays = []
        for origin, given in sets.items():
            if ending in ("_labels", "_ids"):
                arrays.append(as_words(origin, given.get(ending, [""] * len(features[origin]))))
            else:
                arrays.append(as_array(given.get(ending, ())))
            if len(arrays[-1]) != len(features[origin]):
                raise InputError(
                    f"{origin} has {len(features[origin])} rows but {len(arrays[-1])} of ood_test{ending}."
                )
        stacked[ending] = np.concatenate(arrays)
    return stacked
