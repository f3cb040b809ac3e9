"""Which of a table's columns are features, and what the others hold."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.readers.naming import role_of, words_of
from oodleak_core.support.errors import InputError

# In each of these, the first name that the table has is the one used.
SPLIT = ("split", "subset", "partition", "set", "part", "role")
LABEL = ("label", "labels", "class", "class_name", "target", "category", "label_name", "true_label", "class_id", "y")
OOD_SET = ("ood_set", "ood_name", "dataset", "data_set")
OOD_FLAG = ("is_ood", "ood")
IDS = (
    re.compile(r"(.+_)?(id|uid|uuid|key)"),
    re.compile(r"(.+_)?(name|path|url)|(file|image|img)(name|path)?"),
    re.compile(r"(.+_)?(idx|index)|row|unnamed:_0|"),
)
NOT_FEATURES = re.compile(
    r"unnamed:_\d+|level_\d|text|fold|seed|is_.+|gt|y_(true|pred)|(.+_)?(labels?|class|target|pred|prediction)"
    r"|(label|class|pred|predicted)_\D+|prob(s|ability)?_?\d*"
)
LOGITS = re.compile(r"logits?_?\d*")
SCORES = re.compile(r"(.+_)?(scores?|conf|confidence)(_\D.*)?")
FRACTIONAL_SHARE = 0.75  # of the columns: then one of whole numbers is a code, not a feature
EMBEDDING_WIDTH, EMBEDDING_SHARE = 8, 0.75  # this many numbers under one name are an embedding; the rest are notes
WRAPPING = re.compile(r"\b(?:np\.\w+\(|tensor\(|array\(|\w+=[^,)]*)|\)")  # as in np.float32(1) or tensor([1], dtype=x)


@dataclass(frozen=True, eq=False)
class Columns:
    arrays: dict[str, np.ndarray]  # features, labels, ids, logits, split, sets, is_ood, and scores by their names
    features: tuple[str, ...]
    unused: tuple[str, ...]


def is_text(name: str) -> bool:
    return name in (*SPLIT, *LABEL[:-1], *OOD_SET) or any(pattern.fullmatch(name) for pattern in IDS[:2])


def sort_columns(table: pd.DataFrame, origin: str, from_file: bool = True) -> Columns:
    """`table` has names spelled by `column_key`, and an index that counts its rows for error messages."""
    empty = table.columns[table.isna().all() & from_file]  # trailing separators make these
    left = dict(table.drop(columns=empty).items())
    arrays = {}
    y_is_coordinate = "y" in left and left["y"].dtype.kind == "f" and not _is_whole(left["y"])
    labels = LABEL[:-1] if y_is_coordinate else LABEL
    split = [name for name in SPLIT if name in left] or [name for name in left if _names_roles(left[name])]
    for field, names in (("split", split), ("labels", labels), ("sets", OOD_SET), ("is_ood", OOD_FLAG)):
        if name := next((name for name in names if name in left), None):
            arrays[field] = _strings(left.pop(name))
    identifying = [name for pattern in IDS for name in left if pattern.fullmatch(name) and not _is_vector(left[name])]
    if name := next((n for n in identifying if not NOT_FEATURES.fullmatch(n) and not _repeats(left[n])), None):
        arrays["ids"] = _strings(left.pop(name))
    for name in [name for name in left if SCORES.fullmatch(name) and not _is_vector(left[name])]:
        arrays[name] = _parsed(left.pop(name))
    if logits := [name for name in left if LOGITS.fullmatch(name)]:
        arrays["logits"] = _matrix(origin, [left.pop(name) for name in logits])

    named = {*identifying, *SPLIT, *labels, *OOD_SET, *OOD_FLAG}
    features = _features({n: c for n, c in left.items() if n not in named and not NOT_FEATURES.fullmatch(n)})
    if features:
        arrays["features"] = _matrix(origin, [left.pop(name) for name in features])
    elif len(left) == 1 and not arrays:  # a list of labels or ids, in a file of its own
        arrays[""] = _strings(left.popitem()[1])
    return Columns(arrays, tuple(features), tuple(left))


def _features(columns: dict[str, pd.Series]) -> list[str]:
    """Leave out remarks, running counts, and codes such as a class number under a name of the user's own."""
    vectors = [name for name, column in columns.items() if _is_vector(column)]
    names = [name for name in columns if name in vectors or not (_is_words(columns[name]) or _counts(columns[name]))]
    whole = {name for name in names if name not in vectors and _is_whole(columns[name])}
    stems = {name: re.sub(r"\d+", "#", name) for name in names}
    sizes = Counter(stems.values())
    serial = {name for name in whole if columns[name].is_unique}
    fractional = len(names) - len(whole) >= FRACTIONAL_SHARE * (len(names) - len(serial))

    def is_code(name: str) -> bool:
        column = columns[name]
        if stems[name] == "#":  # no header to go by
            return fractional and name in (*names[:2], *names[-2:]) and column.nunique() > 1
        if sizes[stems[name]] > 1:
            return False
        return bool(vectors) or max(sizes.values()) > 1 or (column.nunique() > 1 and (fractional or name in serial))

    return _embedding({name: columns[name] for name in names if name not in whole or not is_code(name)})


def _embedding(columns: dict[str, pd.Series]) -> list[str]:
    """Leave out a loss, a timestamp or map coordinates beside an embedding: one of them can outweigh it all."""
    stems = {name: re.sub(r"[\W\d_]+", "", name) for name in columns}
    widths: Counter[str] = Counter()
    for name, column in columns.items():
        widths[stems[name]] += np.size(_numbers(_first(column))) if _is_vector(column) else 1
    wide = {stem: width for stem, width in widths.items() if width >= EMBEDDING_WIDTH}
    is_embedding = sum(wide.values()) >= EMBEDDING_SHARE * widths.total()
    return [name for name in columns if stems[name] in wide or not is_embedding]


def _first(column: pd.Series) -> object:
    return next((cell for cell in column if cell is not None and cell is not pd.NA and not _is_nan(cell)), None)


def _is_nan(cell: object) -> bool:
    return isinstance(cell, float) and np.isnan(cell)


def _is_vector(column: pd.Series) -> bool:
    cell = _first(column) if column.dtype.kind == "O" else None
    if isinstance(cell, str):
        start = r"\s*([\[(][\[\s]*[-+.\d]|([-+]?\d*\.?\d+(e[-+]?\d+)?[\s,]+){3})"
        return re.match(start, WRAPPING.sub("", cell), re.IGNORECASE) is not None
    return isinstance(cell, list | tuple | np.ndarray)


def _numbers(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    return (WRAPPING.sub("", cell) if "(" in cell else cell).strip("[]() ,\n").replace(",", " ").split()


def _is_whole(column: pd.Series) -> bool:
    if column.dtype.kind != "f":
        return column.dtype.kind in "iub"
    values = column.to_numpy(float, na_value=np.nan) if column.dtype.name[0] == "F" else column.to_numpy()
    return all((part == part.round()).all() for part in (values[:16], values))


def _counts(column: pd.Series) -> bool:
    """A running count says which set a row is in, so it must not pass for a feature."""
    return len(column) > 2 and column.dtype.kind != "b" and _is_whole(column) and bool((np.diff(column) == 1).all())


def _repeats(column: pd.Series) -> bool:
    return column.nunique() < len(column) / 5


def _is_words(column: pd.Series) -> bool:
    """Remarks, dates or paths: no cell is a number."""
    if column.dtype.kind != "O":
        return column.dtype.kind in "mM"
    return not isinstance(_first(column), str | float | int) or (
        not np.isfinite(_parsed(column)).any() and not _unclear(column)
    )


def _unclear(column: pd.Series) -> bool:
    return bool(column.astype("string").str.fullmatch(r"\s*[-−]?[\d.,]+,[\d.,]+\s*").any())


def _names_roles(column: pd.Series) -> bool:
    if column.dtype.kind != "O" or not isinstance(_first(column), str) or column.nunique() > 50:
        return False
    return {"fit", "id_test"} <= {role_of(words_of(value)) for value in column.dropna().unique()}


def _strings(column: pd.Series) -> np.ndarray:
    return column.convert_dtypes().astype("string").fillna("").to_numpy(dtype=str)


def _parsed(column: pd.Series) -> np.ndarray:
    """Floats, with NaN for whatever is not a plain number."""
    if column.dtype.kind not in "fiub":
        words = column.astype("string").str.normalize("NFKC").str.strip().str.replace("\u2212", "-")
        # 1,234 may mean a thousand; a column is read with decimal commas only if some value cannot.
        unclear = words[words.str.contains(",")].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all()
        if not unclear and not words.str.contains(".", regex=False).any():
            words = words.str.replace(",", ".")
        column = pd.to_numeric(words, errors="coerce")
    return column.to_numpy(dtype=np.float32 if column.dtype in ("float16", "float32") else float, na_value=np.nan)


def _matrix(origin: str, columns: list[pd.Series]) -> np.ndarray:
    parts = [_vectors(origin, column) if _is_vector(column) else _parsed(column)[:, None] for column in columns]
    for column, values in zip(columns, parts, strict=True):
        if not (finite := np.isfinite(values).all(1)).all():
            cell = column.iloc[finite.argmin()]
            found = f"'{str(cell)[:40]}'" if values.shape[1] == 1 else "a missing or infinite value"
            raise InputError(
                f"Row {column.index[finite.argmin()]} of {origin} has {'nothing' if _is_nan(cell) else found} "
                f"in column '{column.name}', where a plain finite number is needed. Correct the value, or remove "
                "the column if it is not a feature."
            )
    return parts[0] if len(parts) == 1 else np.vstack([part.T for part in parts]).T


def _vectors(origin: str, column: pd.Series) -> np.ndarray:
    rows: list[np.ndarray] = []
    for number, cell in column.items():
        place = f"Row {number} of {origin} has"
        try:
            values = _numbers(cell)
            rows.append(np.asarray(values, getattr(values, "dtype", float)).ravel() + np.float32(0))
        except (ValueError, TypeError):
            cause = "'...', so it was shortened when saved" if "..." in str(cell) else "something other than numbers"
            raise InputError(f"{place} a list in column '{column.name}' that holds {cause}.") from None
        if len(rows[-1]) != len(rows[0]):
            count = 0 if cell is None or _is_nan(cell) else len(rows[-1])
            raise InputError(
                f"{place} {count} numbers in column '{column.name}', and the first row has {len(rows[0])}."
            )
    return np.stack(rows)
