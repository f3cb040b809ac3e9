"""Find the sets among the input's arrays: one for each array of features, or for each value of a split column."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from oodleak_core.readers.named_arrays import IGNORED, POSITIONAL, SHARED, UNKNOWN, NamedArray, file_names
from oodleak_core.readers.naming import ROLE_WORDS, Words, role_of, set_words, words_of
from oodleak_core.readers.questions import OPTIONS, Interview
from oodleak_core.sets.labels import as_words
from oodleak_core.sets.split import MOST_OOD_SETS, OOD_ROLES, SET_NAMES
from oodleak_core.support.errors import InputError

SCORES = ("scores", "conf")


@dataclass(eq=False)
class FoundSet:
    """One set's features, and the labels, ids, logits and scores that go with them."""

    name: str  # no other set has it
    words: Words
    features: NamedArray
    beside: list[NamedArray] = field(default_factory=list)
    role: str | None = None  # a key of OPTIONS, or None while the user must say
    is_answered: bool = False

    def __len__(self) -> int:
        return len(self.features.values)

    @property
    def source(self) -> str:
        part = f", rows '{self.features.part}'" if self.features.part else ""
        return self.features.source + part

    def get(self, kind: str) -> NamedArray | None:
        return next((array for array in self.beside if array.kind == kind), None)


def find_sets(arrays: list[NamedArray], interview: Interview) -> tuple[list[FoundSet], list[NamedArray]]:
    """The sets, and the other arrays. Without features, logits serve as them; without those, the sets have none."""
    arrays = _divided(_typed_by_position(arrays, interview), interview)
    for kind in ("features", "logits"):
        if heads := [array for array in arrays if array.kind == kind]:
            named = [(_words_of_set(head, heads), replace(head, kind="features")) for head in heads]
            if kind == "logits":
                named = [(words, replace(head, note="logits, as there are no features")) for words, head in named]
            return _named_apart(named), [array for array in arrays if array.kind != kind]
    return _named_apart(_scored_sets(arrays)), arrays


def is_minus_one(labels: NamedArray | None) -> np.ndarray:
    """Which rows have OpenOOD's label for OOD. Empty if there are no labels."""
    return np.empty(0, bool) if labels is None else as_words(labels.source, labels.values) == "-1"


def role_in_file(array: NamedArray, arrays: list[NamedArray]) -> str | None:
    """The role that an array's own name and file's give it, or that labels of −1 beside it do."""
    place = (array.file, array.part)
    labels = next((each for each in arrays if (each.file, each.part) == place and each.kind == "labels"), None)
    if labels is not None and not labels.words and labels.length and is_minus_one(labels).all():
        return "ood_test"
    return role_of(array.outer + array.words) or role_of(array.words)


def _words_of_set(head: NamedArray, heads: list[NamedArray]) -> Words:
    """A file that holds several sets under clear names adds nothing to them."""
    neighbours = [other for other in heads if other.file == head.file]
    is_repeated = sum(other.words == head.words for other in heads) > 1
    needs_file = len(neighbours) == 1 or is_repeated or (role_of(head.outer) and not role_of(head.words))
    if head.words and (len(neighbours) == len(heads) or not needs_file):
        return head.words
    return head.outer + tuple(word for word in head.words if word not in head.outer or word.isdecimal())


def _named_apart(named: list[tuple[Words, NamedArray]]) -> list[FoundSet]:
    counts = Counter(words for words, _ in named)
    sets = []
    for words, head in named:
        in_full = f"{head.name}:{head.part}" if head.part else head.name
        sets.append(FoundSet("_".join(words) if words and counts[words] == 1 else in_full, words, head))
    return sets


def _scored_sets(arrays: list[NamedArray]) -> list[tuple[Words, NamedArray]]:
    """A word that names scores of both ID and OOD rows names a detector, and the other words name the sets."""
    scores = [array for array in arrays if array.kind in SCORES]
    sides: dict[bool, set[str]] = {False: set(), True: set()}
    for array in scores:
        sides[role_in_file(array, arrays) in OOD_ROLES].update(array.outer + array.words)
    detector_words = (sides[False] & sides[True]) - ROLE_WORDS
    heads: dict[Words, NamedArray] = {}
    for array in scores:
        inner = words_of(array.part) if array.columns else array.words
        inner = tuple(word for word in inner if word not in detector_words)
        words = inner if role_of(inner) else tuple(word for word in array.outer + inner if word not in detector_words)
        empty = np.empty((len(array.values), 0))
        heads.setdefault(words, replace(array, kind="features", key="", columns=(), words=inner, values=empty))
    return list(heads.items())


def _typed_by_position(arrays: list[NamedArray], interview: Interview) -> list[NamedArray]:
    """Once the user has said which of `arr_0`, `arr_1`, … holds a file's features, types tell its logits and labels."""
    positional = [array for array in arrays if POSITIONAL.fullmatch(array.key) and array.kind in ("features", UNKNOWN)]
    unsaid = [array for array in positional if not interview.answer_for(array.names, [*OPTIONS, "features"])]
    said = [array for array in positional if interview.answer_for(array.names, [*SET_NAMES, "features"])]
    typed = {}
    for head in said:
        rest = [array for array in unsaid if (array.file, array.length) == (head.file, head.length)]
        logits = [array for array in rest if array.values.ndim == 2 and array.values.shape != head.values.shape]
        labels = [array for array in rest if array.values.ndim == 1 and array.values.dtype.kind in "iuSUO"]
        for kind, fitting in (("logits", logits), ("labels", labels)):
            if len(fitting) == 1 and sum(other.file == head.file for other in said) == 1:
                typed[fitting[0]] = replace(fitting[0], kind=kind, words=head.words, note="told by its shape and type")
    return [typed.get(array, array) for array in arrays]


def _divided(arrays: list[NamedArray], interview: Interview) -> list[NamedArray]:
    """Cut each array that a split column covers into one for each set. The split column is cut too."""
    parts: dict[NamedArray, list[NamedArray]] = {}
    splits = [array for array in arrays if array.kind == "split"]
    for split in splits:
        covered = [array for array in _covered(split, arrays, splits) if array not in parts]
        kinds = {array.kind: array for array in covered}
        names = pd.Series(as_words(split.source, split.values))
        has_ood = any(role_of(words_of(name)) in OOD_ROLES for name in names.unique())
        if role := interview.answer_for(file_names(split.file), SET_NAMES):
            names_ood_sets = role in OOD_ROLES and "sets" not in kinds
            undivided = replace(split, kind=IGNORED, note="all its rows were given as one set")
            parts[split] = [replace(split, kind="sets") if names_ood_sets else undivided]
            if has_ood and role not in OOD_ROLES:
                interview.ask(split.name, f"{split.source} calls some rows OOD, and the whole file was given as ID.")
        elif names.nunique() > 2 * MOST_OOD_SETS:
            interview.ask(split.name, f"{split.source} has {names.nunique():,} values, too many to name sets.")
        else:
            data_sets = None if has_ood or "is_ood" in kinds else kinds.get("sets")
            rows_by_set = _rows_by_set(split, names, data_sets)
            for array in covered:
                parts[array] = [_part(array, name, rows) for name, rows in rows_by_set.items()]
    return [part for array in arrays for part in parts.get(array, [array])]


def _rows_by_set(split: NamedArray, names: pd.Series, data_sets: NamedArray | None) -> dict[str, np.ndarray]:
    """Where nothing says which rows are OOD, each data set's test rows are a set of their own."""
    if (is_blank := names == "").any():
        row = split.row_number(int(is_blank.argmax()))
        raise InputError(f"Row {row} of {split.file} has no split. Say which set it is in.")
    if data_sets and len(set(data_sets.values)) > 1:
        names = pd.Series(as_words(data_sets.source, data_sets.values)) + " " + names
    spellings = {name: " ".join(set_words(words_of(name)) or words_of(name)) or name for name in names.unique()}
    groups = names.groupby(names.map(spellings), sort=False).indices
    return {str(name): np.asarray(rows) for name, rows in groups.items()}


def _covered(split: NamedArray, arrays: list[NamedArray], splits: list[NamedArray]) -> list[NamedArray]:
    """Its file's arrays of its length, and other files' if it lies beside the only features of that length."""
    as_long = [array for array in arrays if array.length == split.length and array.kind != SHARED]
    divided_files = {other.file for other in splits}
    features = [array for array in as_long if array.kind == "features"]
    is_beside = len(features) == 1 and features[0].file not in divided_files
    if is_beside and role_of(features[0].outer + features[0].words) == role_of(split.outer):
        return [array for array in as_long if array.file == split.file or array.file not in divided_files]
    return [array for array in as_long if array.file == split.file]


def _part(array: NamedArray, name: str, rows: np.ndarray) -> NamedArray:
    own_words = () if array.kind == "features" else tuple(word for word in array.words if word not in ROLE_WORDS)
    return replace(array.take(rows), words=(*name.split(), *own_words), part=name)
