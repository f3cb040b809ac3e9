"""A split: the sets of one benchmark, with whatever labels and provenance are known."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.sets.arrays import as_array, check_features
from oodleak_core.sets.errors import InputError

REQUIRED = ("fit", "id_test", "ood_test")
SET_NAMES = {
    "fit": "fit",
    "id_test": "ID test",
    "ood_test": "OOD test",
    "id_val": "ID validation",
    "ood_val": "OOD validation",
}
UNLABELLED = ""
FEWEST_CLASS_ROWS = 3  # a smaller OOD class gets no results of its own


@dataclass(frozen=True, eq=False)
class Split:
    """`sets` and `labels` are keyed as SET_NAMES is. Labels are strings, whatever they came as."""

    sets: Mapping[str, np.ndarray]
    labels: Mapping[str, np.ndarray] = field(default_factory=dict)
    trained_on: tuple[str, ...] | None = None
    trained: str = "the model"  # what `trained_on` speaks of
    one_dataset: bool = False  # then a number means the same class in every set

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

    @cached_property
    def _classes(self) -> dict[str, dict[str, np.ndarray]]:
        groups = {name: pd.Series(labels).groupby(labels).indices for name, labels in self.labels.items()}
        return {
            name: {str(label): np.asarray(rows) for label, rows in found.items() if label != UNLABELLED}
            for name, found in groups.items()
        }


def make_split(parts: Mapping[str, Any]) -> Split:
    """Check arrays named as in an .npz (`fit`, `fit_labels`, `trained_on`, …) and join them."""
    if missing := [name for name in REQUIRED if parts.get(name) is None]:
        raise InputError(f"The split has no {' and no '.join(missing)}. It needs fit, id_test and ood_test.")
    sets = check_features({name: parts[name] for name in SET_NAMES if parts.get(name) is not None})
    labels = {}
    for name, rows in sets.items():
        if (given := parts.get(f"{name}_labels")) is not None:
            words = _words(f"{name}_labels", given)
            if len(words) != len(rows):
                raise InputError(f"{name}_labels has {len(words)} labels for {len(rows)} rows.")
            if (words != UNLABELLED).any():
                labels[name] = words
    trained_on = parts.get("trained_on")
    if trained_on is not None:
        unordered = isinstance(trained_on, set | frozenset | Mapping)
        trained_on = tuple(np.unique(_words("trained_on", list(trained_on) if unordered else trained_on)).tolist())
    return Split(sets, labels, trained_on or None)


def class_key(label: str) -> str:
    """Spell a class name one way: `Pickup_Truck` is `pickup truck`."""
    return label if is_number(label) else re.sub(r"[\s_-]+", " ", label.casefold()).strip()


def is_number(label: str) -> bool:
    """Whether a label is only a position in some list of classes, as `3`, `-1` or `class_3` is."""
    return re.fullmatch(r"((class|label|cluster)[\s_-]*)?-?\d+(\.\d+)?", label, re.IGNORECASE) is not None


def _words(name: str, labels: Any) -> np.ndarray:
    array = np.atleast_1d(as_array(labels).squeeze())
    if array.ndim != 1:
        raise InputError(f"{name} must hold one label a row, but its shape is {array.shape}.")
    codes, values = pd.factorize(array)

    def word(value: Any) -> str:
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        return re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFKC", text).strip())

    return np.array([*map(word, values), UNLABELLED])[codes]  # a missing label's code is -1
