"""An array of the input, with the kind of thing that its name and shape say it holds."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oodleak_core.readers import naming
from oodleak_core.readers.naming import Words, file_words, set_words, words_of
from oodleak_core.readers.questions import BY_CHOICE, IGNORED, Interview
from oodleak_core.sets.repair_record import RECORD_ARRAYS
from oodleak_core.sets.split_file import LEDGER, LEFT_OUT_ARRAYS, TREAT_AS, read_long_ids
from oodleak_core.support.errors import InputError

SHARED = "shared"  # the kind of an array that belongs to the model or to the whole split
UNKNOWN = "unknown"
PICTURES, PREDICTIONS = "pictures", "predictions"  # why an array that is about a set's rows is left out
SHARED_NAME = re.compile(
    rf"trained_on|{TREAT_AS}|{LEDGER}|{LEFT_OUT_ARRAYS}|{'|'.join(RECORD_ARRAYS)}"
    r"|(.+[._/])?(head|fc|classifier)[._/](?P<part>weight|bias)"
)
POSITIONAL = re.compile(r"(.+_)?arr_\d+")  # np.savez's names for arrays that were given none
MATRIX_KINDS = ("features", "logits", "pixel_hashes")
PHRASES = {  # the words of these kinds say nothing of the set
    "pixel_hashes": r"pixel hash(es)?",
    "source_files": r"source files",
    "source_rows": r"source rows",
    "is_ood": r"is (ood|outlier|anomaly)",
    "split": r"^(splits?|subset|partition)$",
}


@dataclass(frozen=True, eq=False)
class NamedArray:
    file: str
    key: str  # its name in the file, or its first column's. A file's only array has none
    values: np.ndarray
    kind: str = UNKNOWN  # a key of naming.KINDS, SHARED, UNKNOWN or IGNORED
    words: Words = ()  # what names its set within the file
    note: str = ""  # why it was left out, why it is asked about, or how it was read
    columns: tuple[str, ...] = ()  # in a table
    rows: np.ndarray | None = None  # where its rows lie in the file, if not simply in order
    part: str = ""  # the value of the split column that its rows have
    row_numbers: np.ndarray | None = None  # its rows as a spreadsheet counts them

    @cached_property
    def outer(self) -> Words:
        """What the file's name and folders say of its set."""
        return tuple(word for word in set_words(file_words(self.file)) if word not in ("tensors", "metadata", "meta"))

    @property
    def own_file_words(self) -> Words:
        return file_words(self.file.rpartition("/")[2])

    @property
    def name(self) -> str:
        """What an answer can call it without meaning anything else."""
        return f"{self.file}:{self.key}" if self.key else self.file

    @property
    def names(self) -> list[str]:
        """All that an answer may call it, the most exact first."""
        names = [self.name, self.key, "_".join(file_words(self.file) + words_of(self.key))]
        if self.part:  # those name all the parts
            names = []
        if self.kind == "features":
            names += ["_".join(self.outer + self.words), "_".join(self.words)]
        return names

    @property
    def source(self) -> str:
        inside = _column_names(self.columns) if self.columns else self.key
        return f"{inside} in {self.file}" if inside else self.file

    @property
    def length(self) -> int | None:
        return len(self.values) if self.values.ndim else None

    def take(self, rows: np.ndarray) -> "NamedArray":
        places = rows if self.rows is None else self.rows[rows]
        numbers = None if self.row_numbers is None else self.row_numbers[rows]
        return replace(self, values=self.values[rows], rows=places, row_numbers=numbers)

    def row_number(self, row: int) -> str:
        """For a message."""
        if self.row_numbers is not None:
            return str(self.row_numbers[row])
        return f"{row if self.rows is None else self.rows[row]} (counting from 0)"


def shared_name(array: NamedArray) -> str:
    """The project's own name for an array that belongs to the model or the whole split. Empty for any other."""
    name, values = array.key or "_".join(array.own_file_words), array.values
    found = SHARED_NAME.fullmatch(name)
    if not found:  # `train_classes` with repeats is each row's label
        is_list = naming.names_training_classes(words_of(name)) and _is_flat(values) and values.dtype.kind in "iuSUO"
        return "trained_on" if is_list and len(set(map(str, values.flat))) == values.size else ""
    return f"head_{found['part']}" if found["part"] else found[0]


def file_names(file: str) -> list[str]:
    """All that an answer may call a file: its name, its last part, or a folder above it."""
    parts = file.split("/")
    return [file, parts[-1], *("/".join(parts[:depth]) + "/" for depth in range(len(parts) - 1, 0, -1))]


def family_of(column: str) -> str:
    """Numbered columns are one family: `f0` and `f1` are `f#`."""
    return re.sub(r"\d+", "#", column)


def named_array(file: str, key: str, values: np.ndarray, interview: Interview, was_left_out: bool) -> NamedArray:
    array = _by_name_and_shape(NamedArray(file, key, values))
    if was_left_out or key.startswith("unused_"):
        array = replace(array, kind=IGNORED, note="left out when this split was written")
    # Features that the user leaves out stay a set for now, so that their labels are left out with them.
    answers = set(naming.KINDS) if array.kind == "features" else {*naming.KINDS, IGNORED}
    names = [*array.names, *(file_names(file) if not key else ())]
    answer = interview.answer_for(names, answers if values.ndim else [IGNORED])
    if array.kind != "features":
        answer = answer or interview.answer_for([*file_names(file), array.kind], [IGNORED])
    if answer == IGNORED:
        return replace(array, kind=IGNORED, note=BY_CHOICE)
    if answer:
        words = set_words(words_of(re.sub(r"arr_\d+$", "", key))) if POSITIONAL.fullmatch(key) else array.words
        array = replace(array, kind=answer, words=words, note="")
    return _shaped(array)


def kind_in(words: Words, is_flat: bool) -> tuple[str | None, Words]:
    """The kind that the name of a flat array or of a matrix speaks of, and the words that are left to name the set."""
    text, fields = " ".join(words), naming.fields_of(words)
    for kind, phrase in PHRASES.items():
        if re.search(rf"\b{phrase}\b", text) and is_flat != (kind in MATRIX_KINDS):
            return kind, set_words(tuple(re.sub(rf"\b{phrase}\b", "", text).split()))
    if not is_flat:
        return _kind_of_matrix(words), set_words(words)
    groups = [word for word in words if word.removesuffix("s") in naming.GROUPS]
    if groups and set(fields) <= {"ids", "features"}:
        rest = re.sub(rf"\b{groups[0]}( id\b)?", "", text)
        return "groups", set_words(tuple(rest.split()))
    if not fields and words[-1:] == ("id",) and len(words) > 1:
        return "ids", set_words(words[:-1])
    kinds = [IGNORED if field == "other" else field for field in fields if field not in MATRIX_KINDS]
    return (kinds[0] if kinds else None), set_words(words)


def _kind_of_matrix(words: Words) -> str | None:
    fields = naming.fields_of(words)
    if "logits" in fields:
        return "logits"
    if "features" in fields:
        return "features"
    if "scores" in fields:  # a score for each class
        return "logits"
    if "other" in fields:  # a matrix of predictions may be logits, unless it says that it holds probabilities
        return IGNORED if {"prob", "probs", "probabilities", "softmax"} & set(words) else UNKNOWN
    is_one_hot = "labels" in fields and not {"class", "classes"} & set(words)  # `novel_classes` is a set
    return "labels" if is_one_hot else None


def _by_name_and_shape(array: NamedArray) -> NamedArray:
    key, values = array.key, array.values
    if values.dtype.kind in "mMV":
        return replace(array, kind=IGNORED, note="dates or raw bytes")
    if shared_name(array).startswith("head") and values.dtype.kind not in "fiu":
        raise InputError(f"{array.source} is named as the last layer, and must hold real numbers.")
    if shared_name(array):
        return replace(array, kind=SHARED)
    if values.ndim == 0 and key.endswith("_ids") and values.dtype.kind == "S":  # write_split's long ids
        values = read_long_ids(values)
    if values.ndim == 0:
        return replace(array, kind=IGNORED, note="a single value")
    if re.search(r"\.(weight|bias|running_\w+)$", key):
        return replace(array, kind=IGNORED, note="a model's parameters")
    if values.ndim > 2 and {"image", "images", "imgs"} & set(words_of(key)):
        return replace(array, kind=IGNORED, words=set_words(words_of(key)), note=PICTURES)

    def named(is_flat: bool) -> tuple[str | None, Words]:
        kind, words = kind_in(words_of(key), is_flat)
        return kind or kind_in(file_words(array.file), is_flat)[0], words

    kind, words = named(_is_flat(values))
    if kind is None and values.ndim > 1:
        kind, words = named(False)
        kind = kind or ("features" if values.dtype.kind in "fiubO" else None)
    if kind == IGNORED and not _is_flat(values) and not _are_probabilities(values):
        return replace(array, words=words, note="It is named as probabilities, but its rows do not sum to 1.")
    note = PREDICTIONS if kind == IGNORED else ""
    return replace(array, values=values, kind=kind or UNKNOWN, words=words, note=note)


def _are_probabilities(values: np.ndarray) -> bool:
    first = values[:1000]
    return values.dtype.kind in "fiub" and bool((first >= 0).all()) and np.allclose(first.sum(-1), 1, atol=0.05)


def _shaped(array: NamedArray) -> NamedArray:
    values = array.values
    if array.kind in MATRIX_KINDS and values.ndim == 1:
        return replace(array, values=values[:, None])
    if array.kind not in naming.KINDS or array.kind in MATRIX_KINDS:
        return array
    if _is_flat(values):
        return replace(array, values=values.ravel())
    if array.kind != "labels" or values.ndim > 2 or not values.size:  # labels may be one-hot
        raise InputError(
            f"{array.source} has shape {values.shape}, and {naming.KINDS[array.kind]} need one entry a row."
        )
    return array


def _is_flat(values: np.ndarray) -> bool:
    """MATLAB saves a list as a matrix of one row or one column."""
    return sum(size != 1 for size in values.shape) <= 1


def _column_names(columns: tuple[str, ...]) -> str:
    families: dict[str, list[str]] = {}
    for column in columns:
        families.setdefault(family_of(column), []).append(column)
    names = [f"{each[0]} … {each[-1]}" if len(each) > 2 else ", ".join(each) for each in families.values()]
    return f"column{'s' if len(columns) > 1 else ''} {', '.join(names)}"
