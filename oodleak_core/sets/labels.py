"""Class labels as strings, and when two of them mean the same class."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.sets.arrays import as_array
from oodleak_core.support.errors import InputError

UNLABELLED = ""


def class_key(label: str) -> str:
    """Spell a class name one way: `Pickup_Truck` is `pickup truck`."""
    return label if is_number(label) else re.sub(r"[\s_-]+", " ", label.casefold()).strip()


def class_keys(labels: np.ndarray) -> np.ndarray:
    return np.asarray(pd.Categorical(labels).map(class_key, na_action=None))


def is_number(label: str) -> bool:
    """Whether a label is only a position in some list of classes, as `3`, `-1` or `class_3` is."""
    return re.fullmatch(r"((class|label|cluster)[\s_-]*)?-?\d+(\.\d+)?", label, re.IGNORECASE) is not None


def class_list(names: Any) -> tuple[str, ...]:
    """Class names from one name, a list, an array, a set or a dict's keys."""
    unordered = isinstance(names, set | frozenset | Mapping)
    return (
        () if names is None else tuple(np.unique(as_words("trained_on", list(names) if unordered else names)).tolist())
    )


def as_words(name: str, labels: Any) -> np.ndarray:
    array = np.atleast_1d(as_array(labels).squeeze())
    if array.ndim == 2 and array.dtype.kind in "biuf" and ((array.sum(1) == 1) & ((array != 0).sum(1) == 1)).all():
        array = array.argmax(1)  # one-hot
    if array.ndim != 1:
        raise InputError(f"{name} must hold one label a row, but its shape is {array.shape}.")
    codes, values = pd.factorize(array)

    def word(value: Any) -> str:
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        return re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFKC", text).strip())

    return np.array([*map(word, values), UNLABELLED])[codes]  # a missing label's code is -1
