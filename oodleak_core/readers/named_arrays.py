"""Each array of each file, with what its name and shape say that it is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from oodleak_core.readers import array_files, columns, naming, tables
from oodleak_core.readers.naming import Words, role_of, set_words, words_of
from oodleak_core.sets.repair_record import RECORD_ARRAYS
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing

SUFFIXES = (*array_files.READERS, *tables.SUFFIXES)
# Arrays that belong to the model, not to a set.
SHARED = {
    "trained_on": "trained_on",
    **{name: name for name in RECORD_ARRAYS},
    **{f"{layer}_{part}": f"head_{part}" for layer in ("head", "fc", "classifier") for part in ("weight", "bias")},
}
FLAT_FIELDS = ("labels", "ids", "sets", "scores", "conf")


@dataclass(frozen=True, eq=False)
class Piece:
    file: str
    key: str  # the array's name in the file
    field: str  # a key of naming.FIELDS, or a value of SHARED
    inner: Words  # what names its set within the file
    values: np.ndarray
    rows: np.ndarray | None = None  # where its rows lie in a table that holds several sets
    columns: tuple[str, ...] = ()  # a table's feature columns
    unused: tuple[str, ...] = ()  # and the columns that nothing was made of

    @property
    def outer(self) -> Words:
        """What the file's name and folders say of its set."""
        return set_words(_file_words(self.file))

    @property
    def origin(self) -> str:
        inside = self.key if self.rows is None else f"'{' '.join(self.inner)}'"
        return f"{inside} in {self.file}" if inside and (self.rows is not None or not self.columns) else self.file


def read_pieces(path: Path, name: str) -> list[Piece]:
    """`name` is the file's path below the folder that the user gave."""
    features: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    if path.suffix.lower() in array_files.READERS:
        arrays = array_files.read_arrays(path)
        numbers = np.arange(len(np.atleast_1d(arrays.get("split", ()))))
    elif path.suffix.lower() in tables.SUFFIXES:
        table = tables.read_table(path, columns.is_text)
        if table.empty:
            raise InputError(f"{name} has a header but no rows.")
        found = columns.sort_columns(table, name)
        arrays, features, unused, numbers = found.arrays, found.features, found.unused, table.index.to_numpy()
        if features and (named := naming.fields_of(_file_words(name))) and "features" not in named:
            flat = arrays["features"].shape[1] == 1
            if flat or named[0] == "logits":  # `test_scores.csv` and `test_logits.csv` hold no features
                arrays[""], features = arrays.pop("features"), ()
    else:
        raise InputError(f"{name} is not a kind of file that oodleak reads: {listing(SUFFIXES)}. Save it as one.")

    split, flags = (
        arrays.pop(key) if key in arrays and arrays[key].shape == numbers.shape else None for key in ("split", "is_ood")
    )
    pieces = [_piece(name, key, values) for key, values in arrays.items()]
    pieces = [replace(p, columns=features, unused=unused) if p.key == "features" else p for p in pieces]
    if not features and unused:
        pieces.append(Piece(name, "", "other", (), np.empty(0), unused=unused))
    names = _set_of_each_row(name, numbers, split, flags, arrays.get("sets"))
    return pieces if names is None else list(_divided(pieces, names, numbers))


def _file_words(name: str) -> Words:
    return words_of(name.rpartition(".")[0])


def _piece(file: str, key: str, values: np.ndarray) -> Piece:
    if shared := SHARED.get(key.replace(".", "_")):
        return Piece(file, key, shared, (), values)
    words = words_of(key)
    flat = values.ndim == 1 or (values.ndim > 1 and values.size == len(values))
    hints = [field for field in naming.fields_of(_file_words(file)) if (field in FLAT_FIELDS) == flat]
    named = naming.fields_of(words) or [field for field in hints if field != "other" or not key]
    if named:
        field = named[0]
    elif values.ndim > 1 and values.dtype.kind in "fiub":
        field = "features"
    elif flat and values.dtype.kind == "f" and (values != values.round()).any():
        field = "scores"
    elif flat and words[-1:] == ("id",):
        field, words = "ids", words[:-1]
    else:  # a set of the wrong shape should be told so, not passed over
        field = "features" if role_of(words or _file_words(file)) and set(words) <= naming.ROLE_WORDS else "other"
    if field in FLAT_FIELDS and flat:
        values = values.ravel()
    elif not values.ndim or (field != "labels" and field in FLAT_FIELDS):
        field = "other"
    return Piece(file, key, field, set_words(words), values)


def _set_of_each_row(
    file: str, numbers: np.ndarray, split: np.ndarray | None, flags: np.ndarray | None, sets: np.ndarray | None
) -> pd.Series | None:
    """The words that name each row's set, where one file holds several sets row by row."""
    if split is None:
        return (
            None
            if flags is None or role_of(_file_words(file)) != "id_test"
            else _flagged(pd.Series("test", numbers), flags)
        )
    names = _spelled(split, numbers)
    if (names == "").any():
        raise InputError(f"Row {names.eq('').idxmax()} of {file} has no split. Say which set it is in.")
    if any(role_of(name.split()) == "ood_test" for name in names.unique()):
        return names
    if flags is not None:
        return _flagged(names, flags)
    return _spelled(sets, numbers) + " " + names if sets is not None and len(np.unique(sets)) > 1 else names


def _spelled(values: np.ndarray, numbers: np.ndarray) -> pd.Series:
    codes, names = pd.factorize(values.astype(str))
    return pd.Series(
        np.array([" ".join(set_words(words_of(name)) or words_of(name)) for name in names])[codes], numbers
    )


def _flagged(names: pd.Series, flags: np.ndarray) -> pd.Series:
    is_ood = np.isin(np.char.lower(flags.astype(str)), ["1", "1.0", "true", "yes", "ood"])
    tested = names.isin([name for name in names.unique() if role_of(name.split()) in ("id_test", "id_val")])
    return names.mask(is_ood & tested, "ood " + names)


def _divided(pieces: list[Piece], names: pd.Series, numbers: np.ndarray) -> Iterator[Piece]:
    groups = names.groupby(names.to_numpy(), sort=False).indices
    for piece in pieces:
        if piece.field in SHARED.values() or piece.values.shape[:1] != numbers.shape:
            yield piece
            continue
        for name, rows in groups.items():
            inner = (*str(name).split(), *(word for word in piece.inner if piece.field != "features" and word != "ood"))
            yield replace(piece, inner=inner, values=piece.values[rows], rows=numbers[rows])
