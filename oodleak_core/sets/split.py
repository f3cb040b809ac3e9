"""A split: the sets of one benchmark, with whatever labels and provenance are known."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.sets.arrays import MIN_ROWS, as_array, check_features
from oodleak_core.sets.labels import UNLABELLED, as_words, class_list
from oodleak_core.support.errors import InputError

REQUIRED = ("fit", "id_test", "ood_test")
SET_NAMES = {
    "fit": "fit",
    "id_test": "ID test",
    "ood_test": "OOD test",
    "id_val": "ID validation",
    "ood_val": "OOD validation",
}
APPROXIMATE = "repair_was_approximate"
APPROXIMATE_NOTE = (
    "Leaked rows were removed from this split by score. That leaves some, which an audit is unlikely to see."
)
MOST_OOD_SETS = 100
FEWEST_CLASS_ROWS = 3  # a smaller OOD class gets no results of its own


@dataclass(frozen=True)
class Origin:
    """Where a split came from, for the report. It names no folder above the user's files."""

    about: str = ""
    arguments: tuple[str, ...] = ()  # what gives `oodleak audit` this split; empty for arrays in memory
    hashes: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    approximate: bool = False  # repaired by score, which hides what it leaves behind from an audit


@dataclass(frozen=True, eq=False)
class Split:
    """`sets` and `labels` are keyed as SET_NAMES is. Labels are strings, whatever they came as."""

    sets: Mapping[str, np.ndarray]
    labels: Mapping[str, np.ndarray] = field(default_factory=dict)
    trained_on: tuple[str, ...] | None = None
    trained: str = "the model"  # what `trained_on` speaks of
    one_dataset: bool = False  # then a number means the same class in every set
    ids: Mapping[str, np.ndarray] = field(default_factory=dict)  # the user's own, by set
    ood_sets: Mapping[str, np.ndarray] = field(default_factory=dict)  # the rows of each named OOD set, if several
    own_scores: Mapping[str, np.ndarray] = field(default_factory=dict)  # for the ID test, then the OOD test rows
    origin: Origin = Origin()
    parts: Mapping[str, Any] = field(default_factory=dict)  # every array as it came, logits and all

    @property
    def fit(self) -> np.ndarray:
        return self.sets["fit"]

    @property
    def id_test(self) -> np.ndarray:
        return self.sets["id_test"]

    @property
    def ood_test(self) -> np.ndarray:
        return self.sets["ood_test"]

    def classes(self, name: str) -> dict[str, np.ndarray]:
        """The rows of each class of one set. Empty when the set has no labels."""
        return self._classes.get(name, {})

    @property
    def ood_classes(self) -> dict[str, np.ndarray]:
        return {name: rows for name, rows in self.classes("ood_test").items() if len(rows) >= FEWEST_CLASS_ROWS}

    def test_rows(self, rows: np.ndarray) -> np.ndarray:
        """Of the ID test rows followed by the OOD test rows, those that `only` keeps."""
        return np.r_[: len(self.id_test), len(self.id_test) + rows]

    def only(self, rows: np.ndarray) -> "Split":
        """The split with only these OOD test rows: one named set, or one class."""
        sets, labels, ids = (
            {name: values[rows] if name == "ood_test" else values for name, values in by_set.items()}
            for by_set in (self.sets, self.labels, self.ids)
        )
        scores = {name: values[self.test_rows(rows)] for name, values in self.own_scores.items()}
        return replace(self, sets=sets, labels=labels, ids=ids, ood_sets={}, own_scores=scores, parts={})

    @cached_property
    def _classes(self) -> dict[str, dict[str, np.ndarray]]:
        groups = {name: pd.Series(labels).groupby(labels).indices for name, labels in self.labels.items()}
        return {
            name: {str(label): np.asarray(rows) for label, rows in found.items() if label != UNLABELLED}
            for name, found in groups.items()
        }


def make_split(parts: Mapping[str, Any], origins: Mapping[str, str] | None = None) -> Split:
    """Check arrays named as in an .npz (`fit`, `fit_labels`, …) and join them. Messages name a set's origin."""
    parts = {name: values for name, values in parts.items() if values is not None}
    if missing := [name for name in REQUIRED if name not in parts]:
        raise InputError(f"The split has no {' and no '.join(missing)}. It needs fit, id_test and ood_test.")
    origins = {name: (origins or {}).get(name, name) for name in SET_NAMES if name in parts}
    if len(set(origins.values())) < len(origins):
        origins = {name: f"{name} in {origin}" for name, origin in origins.items()}
    checked = check_features({origin: parts[name] for name, origin in origins.items()})
    sets = dict(zip(origins, checked.values(), strict=True))
    labels, ids, names = (_by_row(parts, sets, field) for field in ("labels", "ids", "sets"))
    trained_on = class_list(parts.get("trained_on"))
    ood_sets = _ood_sets(names["ood_test"]) if "ood_test" in names else {}
    scores = _own_scores(parts, sets)
    return Split(sets, labels, trained_on or None, ids=ids, ood_sets=ood_sets, own_scores=scores, parts=parts)


def parts_of(split: Split) -> dict[str, Any]:
    parts = {**split.sets, **{f"{name}_labels": labels for name, labels in split.labels.items()}}
    return parts | ({"trained_on": np.array(split.trained_on)} if split.trained_on else {})


def _by_row(parts: Mapping[str, Any], sets: Mapping[str, np.ndarray], field: str) -> dict[str, np.ndarray]:
    found = {}
    for name, rows in sets.items():
        if (key := f"{name}_{field}") in parts:
            words = as_array(parts[key]).ravel().astype(str) if field == "ids" else as_words(key, parts[key])
            if len(words) != len(rows):
                raise InputError(f"{key} has {len(words)} {field} for {len(rows)} rows.")
            if field == "labels" and name.startswith("ood"):
                words = np.where(words == "-1", UNLABELLED, words)  # OpenOOD gives every OOD row this label
            if (words != UNLABELLED).any():
                found[name] = words
    return found


def _ood_sets(names: np.ndarray) -> dict[str, np.ndarray]:
    groups = pd.Series(names).groupby(np.where(names == UNLABELLED, "unnamed", names), sort=False).indices
    if len(groups) > MOST_OOD_SETS:
        raise InputError(f"There are {len(groups):,} OOD sets, and the limit is {MOST_OOD_SETS}. Give them as labels.")
    for name, rows in groups.items():
        if len(rows) < MIN_ROWS:
            raise InputError(f"The OOD set {name} has {len(rows)} rows, and an audit needs at least {MIN_ROWS}.")
    return {str(name): np.asarray(rows) for name, rows in groups.items()} if len(groups) > 1 else {}


def _own_scores(parts: Mapping[str, Any], sets: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """By detector. `…_scores` are higher for OOD rows, and `…_conf`, as in OpenOOD, for ID rows."""
    found = {}
    for key in parts:
        if match := re.fullmatch(r"id_test_((scores|conf)(?:_(.+))?)", key, re.DOTALL):
            ending, kind, name = match.groups()
            sides = {side: as_array(parts.get(f"{side}_{ending}", ())).ravel() for side in ("id_test", "ood_test")}
            for side, scores in sides.items():
                if len(scores) != len(sets[side]) or scores.dtype.kind not in "fiub" or not np.isfinite(scores).all():
                    raise InputError(f"{side}_{ending} must hold one finite score for each of {len(sets[side])} rows.")
            scores = np.concatenate(list(sides.values())).astype(float)
            sign = "−" if kind == "conf" else ""
            found[f"your {sign}{name or kind.removesuffix('s')}"] = -scores if sign else scores
    return found
