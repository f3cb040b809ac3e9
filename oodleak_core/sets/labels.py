"""Class labels as strings, and when two of them mean the same class."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.sets.arrays import as_array
from oodleak_core.support.errors import InputError

UNLABELLED = ""
MOST_LABEL_CHARACTERS = 500  # numpy pads every label to the longest
LEADING_NUMBER, TRAILING_NUMBER = re.compile(r"^n?\d+[\s.)_-]+(?=\S)"), re.compile(r"\s+\(?\d+\)?$")
MOST_NAME_WORDS = 8


def class_key(label: str, keep_case: bool = False) -> str:
    """Spell a class name one way: `Pickup_Truck` is `pickup truck`. A lone letter keeps its case, as in EMNIST."""
    if is_number(label) or len(label) == 1:
        return label
    return re.sub(r"[\s_-]+", " ", label if keep_case else label.casefold()).strip()


def class_keys(labels: np.ndarray) -> np.ndarray:
    return np.asarray(pd.Categorical(labels).map(class_key, na_action=None))


def is_number(label: str) -> bool:
    """Whether a label is only a position in some list of classes, as `3`, `-1` or `class_3` is."""
    return re.fullmatch(r"((class|label|cluster)[\s_-]*)?-?\d+(\.\d+)?", label, re.IGNORECASE) is not None


def class_list(names: Any) -> tuple[str, ...]:
    """Class names from one name, a list, an array, a set or a dict's keys."""
    if names is None:
        return ()
    words = as_words("trained_on", list(names) if isinstance(names, set | frozenset | Mapping) else names)
    return tuple(np.unique(words[words != UNLABELLED]).tolist())


def spelled_as_labels(entries: Sequence[str], labels: Iterable[str]) -> tuple[str, ...]:
    """A class list in the labels' own spelling: `Bag 9` and `001.bag` become `Bag`. Other entries stay as they are.

    Only the labels can show whether a number is part of a name, as in `Boeing 737`.
    """
    exact = set(labels)
    by_key: dict[str, list[str]] = {}
    for label in sorted(exact):
        for key in {class_key(label), class_key(LEADING_NUMBER.sub("", label))}:
            by_key.setdefault(key, []).append(label)

    def meant_by(text: str) -> list[str]:
        for spelling in (text, LEADING_NUMBER.sub("", text), TRAILING_NUMBER.sub("", text)):
            if found := [spelling] if spelling in exact else by_key.get(class_key(spelling)):
                return found
        return []

    names: list[str] = []
    for entry in entries:
        cells = [cell.strip(" \"'") for cell in re.split(r"[,;:|\t]", entry)]
        found = meant_by(entry) or [label for cell in cells if not is_number(cell) for label in meant_by(cell)]
        if not found and len(entries) == 1:
            found = _names_in_a_row(entry.split(), by_key)
        names += found or [entry]
    return tuple(sorted(set(names)))


def _names_in_a_row(words: list[str], by_key: Mapping[str, list[str]]) -> list[str]:
    """The labels in a line such as `Coat Ankle boot Bag`, the longest first. One alone may be part of another name."""
    found, start = [], 0
    while start < len(words):
        runs = [words[start : start + length] for length in range(MOST_NAME_WORDS, 0, -1)]
        run = next((run for run in runs if class_key(" ".join(run)) in by_key), runs[-1])
        found += by_key.get(class_key(" ".join(run)), [])
        start += len(run)
    return found if len(found) > 1 else []


def as_words(name: str, labels: Any) -> np.ndarray:
    array = np.atleast_1d(as_array(labels).squeeze())
    if array.ndim == 2 and array.dtype.kind in "biuf" and _is_one_hot(array):
        array = array.argmax(1)
    if array.ndim != 1:
        raise InputError(f"{name} must hold one label a row, but its shape is {array.shape}.")
    try:
        codes, values = pd.factorize(array)
    except TypeError:
        raise InputError(f"{name} must hold one name or number a row, and not a list of them.") from None
    words = [re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFKC", _text(value)).strip()) for value in values]
    if len(longest := max(words, key=len, default="")) > MOST_LABEL_CHARACTERS:
        raise InputError(f"{name} has a name of over {MOST_LABEL_CHARACTERS} characters: '{longest[:40]}…'.")
    return np.array([*words, UNLABELLED])[codes]  # a missing label's code is -1


def as_texts(values: Any) -> np.ndarray:
    """Python strings, each of which takes only its own size."""
    array = as_array(values).ravel()
    texts = np.array([_text(value) for value in array], dtype=object)
    texts[pd.isna(array.astype(object))] = UNLABELLED
    return texts


def _is_one_hot(rows: np.ndarray) -> bool:
    return bool((rows.sum(1) == 1).all() and (np.count_nonzero(rows, axis=1) == 1).all())


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
