"""What each column of a table holds. Names and types decide that; values can only raise a question."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from oodleak_core.readers import cells, naming
from oodleak_core.readers.named_arrays import MATRIX_KINDS, UNKNOWN, NamedArray, family_of, file_names, kind_in
from oodleak_core.readers.naming import KINDS, file_words, set_words, words_of
from oodleak_core.readers.questions import BY_CHOICE, IGNORED, Interview
from oodleak_core.readers.tables import Table
from oodleak_core.support.paths import natural_order

SPLIT = ("split", "subset", "partition", "set", "part", "role", "phase")
NOT_FEATURES = (
    r"text|sentence|caption|description|comments?|remarks?|notes?|fold|seed"
    r"|(.+_)?(pred|prediction|predicted)(_\D+)?|prob(s|ability)?_?\d*"
)
# The first pattern that fits a name gives its kind. Of several columns of ids, the earliest pattern's is used.
NAMES = [
    ("split", "|".join(SPLIT)),
    ("is_ood", r"(is_)?(ood|outlier|anomaly)"),
    ("sets", r"ood_set|ood_name|data_?set(_name)?"),
    ("logits", r"logits?_?\d*"),
    ("conf", r"(.+_)?(conf|confidence)(_\D.*)?"),
    ("scores", r"(.+_)?scores?(_\D.*)?"),
    (IGNORED, NOT_FEATURES),
    ("labels", r"((true|fine|coarse)_)?(labels?|class|target|category)(_(name|id|idx|index|text))?|y|y_true|gt"),
    ("groups", rf"({'|'.join(naming.GROUPS)})s?(_?id|_name)?"),
    ("ids", r"id|uid|uuid|key"),
    ("ids", r"(.+_)?(name|path|url)|(file|image|img)(name|path)?"),
    ("ids", r".+_(id|uid|uuid|key)"),
    ("ids", r"((row|sample|image|img|example|original)_)?(idx|index)|row|unnamed:_0(\.\d)?|level_\d"),
]
DETECTOR_WORDS = {"ood", "anomaly", "outlier", "energy", "msp", "odin", "knn", "mahalanobis", "logit", "my"}
# Columns that show OpenOOD's ood.csv, and our own suspects, scores and removed rows.
RESULTS = ({"auroc", "fpr@95"}, {"rank", "found_by"}, {"set", "oracle_lda"}, {"row", "label", "by"})
EMBEDDING_SHARE = 0.75  # of a row's numbers. Beside such a family, one stray column could outweigh it all
Columns = dict[str, pd.Series]


class Meaning(NamedTuple):
    kind: str
    note: str = ""  # why the column is left out or asked about


def kind_by_name(name: str) -> str | None:
    return next((kind for kind, pattern in NAMES if re.fullmatch(pattern, name)), None)


def place_among_names(name: str) -> int:
    return next((place for place, (_, pattern) in enumerate(NAMES) if re.fullmatch(pattern, name)), len(NAMES))


def is_text(name: str) -> bool:
    is_counter = place_among_names(name) == len(NAMES) - 1
    return kind_by_name(name) in ("split", "sets", "labels", "groups", "ids") and name != "y" and not is_counter


def arrays_of(file: str, table: Table, interview: Interview, lies_beside_features: bool) -> list[NamedArray]:
    """The features are one array, the logits are one, and every other column is its own."""
    frame = table.frame
    if interview.answer_for(file_names(file), [IGNORED]):
        interview.leave_out(file, BY_CHOICE, len(frame))
        return []
    if any(names <= set(frame) for names in RESULTS):
        interview.leave_out(file, "a table of results", len(frame))
        return []
    if frame.empty:
        interview.ask(file, f"{file} has no rows.")
        return []
    for count, what in ((table.title_rows, "the title above the header"), (table.empty_rows, "empty rows")):
        if count:
            interview.leave_out(f"{what} in {file}", "no data", count)

    columns = {str(name): column for name, column in frame.items()}
    meanings = _named_meanings(file, columns, interview)
    unnamed = {name: column for name, column in columns.items() if name not in meanings}
    meanings |= _unnamed_meanings(file, unnamed, meanings, interview, lies_beside_features)
    together: dict[tuple[Meaning, str], list[str]] = {}
    for name in columns:
        kind = meanings[name].kind
        own_key = _family(name) if kind == UNKNOWN else name
        key = "" if kind in (*MATRIX_KINDS, IGNORED) else own_key
        together.setdefault((meanings[name], key), []).append(name)

    arrays = []
    for ((kind, note), key), names in together.items():
        if len(set(map(family_of, names))) == 1:
            names.sort(key=natural_order)
        try:
            values = _values(file, kind, [columns[name] for name in names])
        except cells.BadColumn as error:
            interview.ask(error.column, str(error))
            continue
        words = _detector_words(key, len(columns)) if kind in ("scores", "conf") else ()
        array = NamedArray(file, names[0] if len(names) == 1 else key, values, kind, words, note, tuple(names))
        arrays.append(replace(array, rows=table.rows, row_numbers=frame.index.to_numpy()))
    return arrays


def _values(file: str, kind: str, columns: list[pd.Series]) -> np.ndarray:
    first = columns[0]
    if kind in MATRIX_KINDS:
        return cells.matrix(file, columns)
    if kind == IGNORED or (kind == UNKNOWN and (len(columns) > 1 or cells.list_length(first))):
        return np.empty((len(first), 0))  # only its shape is needed
    if kind in ("scores", "conf") or (kind == UNKNOWN and cells.is_numeric(first)):
        return cells.numbers(first)
    return cells.texts(first)


def _detector_words(name: str, width: int) -> naming.Words:
    if name.isdecimal():
        return ("column", name) if width > 1 else ()
    return tuple(word for word in set_words(words_of(name)) if word not in naming.ROLE_WORDS)


def _named_meanings(file: str, columns: Columns, interview: Interview) -> dict[str, Meaning]:
    """For the columns that the user has named, or whose own names speak."""
    meanings = {}
    kinds = {name: _named_kind(name, column, columns) for name, column in columns.items()}
    for name, kind in kinds.items():
        names = [f"{file}:{name}", name, f"{file}:{_family(name)}", _family(name)]
        answer = interview.answer_for(names, [*KINDS, IGNORED]) or interview.answer_for([kind or ""], [IGNORED])
        if columns[name].isna().all():
            meanings[name] = Meaning(IGNORED, "empty")
        elif answer:
            meanings[name] = Meaning(answer, BY_CHOICE if answer == IGNORED else "")
        elif kind in ("scores", "conf") and _could_be_a_measurement(name, columns, kinds):
            meanings[name] = Meaning(UNKNOWN, "It could be a feature, or a detector's score.")
        elif kind:
            meanings[name] = Meaning(kind, "a note or a prediction" if kind == IGNORED else "")
    return meanings


def _could_be_a_measurement(name: str, columns: Columns, kinds: dict[str, str | None]) -> bool:
    """Among a table's own measurements, `credit_score` is one more."""
    words = set(set_words(words_of(name)))
    if not words or words & DETECTOR_WORDS:
        return False
    others = {other: column for other, column in columns.items() if not kinds[other] and _holds_numbers(column)}
    return bool(others) and not _embedding(others)


def _unnamed_meanings(
    file: str, columns: Columns, named: dict[str, Meaning], interview: Interview, lies_beside_features: bool
) -> dict[str, Meaning]:
    """Numbers are features, unless something speaks against that. Then the user is asked."""
    known = {meaning.kind for meaning in named.values()}
    if kind := _kind_of_file(file, columns, known, interview):
        return dict.fromkeys(columns, Meaning(kind))
    numeric = {name: column for name, column in columns.items() if _holds_numbers(column)}
    embedding = _embedding(numeric)
    is_complete = embedding and "labels" in known and ("split" in known or naming.role_of(file_words(file)))

    def meaning(name: str, column: pd.Series) -> Meaning:
        if family_of(name) == embedding:
            return _edge_or_feature(name, columns)
        if name not in numeric and (is_complete or not isinstance(column.dropna().iloc[0], str)):
            return Meaning(IGNORED, "not numbers")
        if name not in numeric:
            return Meaning(UNKNOWN, "It holds text, which cannot be a feature until it is encoded as numbers.")
        if embedding or lies_beside_features:
            return Meaning(UNKNOWN, "It lies beside an embedding, which it could outweigh.")
        if family_of(name) == name and cells.is_serial(column):
            return Meaning(UNKNOWN, "It counts the rows, as an id or a clock would.")
        return Meaning("features")

    return {name: meaning(name, column) for name, column in columns.items()}


def _named_kind(name: str, column: pd.Series, columns: Columns) -> str | None:
    """The kind that the name says, unless the column's type rules that out."""
    kind = kind_by_name(name)
    if kind is None or column.isna().all():
        return kind
    if cells.list_length(column):
        return {"logits": "logits", "scores": "logits", IGNORED: IGNORED}.get(kind)
    if kind == "split" and name != "split":
        is_first = name == next(each for each in SPLIT if each in columns)
        return kind if is_first and not cells.is_numeric(column) else None
    if name in ("y", "outlier", "anomaly") and cells.is_numeric(column) and not cells.is_whole(column):
        return None
    return kind


def _kind_of_file(file: str, unnamed: Columns, known: set[str], interview: Interview) -> str | None:
    """What the file's name says of its unnamed columns: `test_logits.csv` and `metadata.tsv` hold no features."""
    words = file_words(file)
    if answer := interview.answer_for(file_names(file), KINDS):
        return answer
    if "logits" in naming.fields_of(words) and "logits" not in known:
        return "logits"
    if "features" in naming.fields_of(words) or any(map(cells.list_length, unnamed.values())):
        return None
    kind = "labels" if {"metadata", "meta"} & set(words) else kind_in(words, is_flat=True)[0]
    is_one_family = len(unnamed) > 1 and len(set(map(family_of, unnamed))) == 1
    if kind == "scores" and is_one_family:  # a score for each class
        return None if "scores" in known else "logits"
    if kind == "conf" and is_one_family:
        return UNKNOWN
    if kind in ("scores", "conf") or (kind not in (IGNORED, *known) and len(unnamed) == 1):
        return kind
    return UNKNOWN if {"metadata", "meta", "label", "labels"} & set(words) and not is_one_family else None


def _embedding(numeric: Columns) -> str | None:
    """The family of a column of lists, or of numbered columns that hold most of a row's numbers."""
    widths: dict[str, int] = {}
    lists = {family_of(name): length for name, column in numeric.items() if (length := cells.list_length(column))}
    for family in map(family_of, numeric):
        widths[family] = widths.get(family, 0) + lists.get(family, 1)
    if lists:
        return max(lists, key=lambda family: ("features" in naming.fields_of(words_of(family)), lists[family]))
    widest = max(widths, key=widths.__getitem__, default=None)
    return widest if widest and widths[widest] > 1 and widths[widest] >= EMBEDDING_SHARE * len(numeric) else None


def _edge_or_feature(name: str, columns: Columns) -> Meaning:
    """Without a header, only their place and type mark the labels or the ids."""
    if not name.isdecimal() or 1 < int(name) < len(columns) - 2:
        return Meaning("features")
    column, middle = columns[name], list(columns.values())[len(columns) // 2]
    if not cells.is_numeric(column):
        return Meaning(UNKNOWN, "It holds text, and the table has no header.")
    if cells.is_whole(column) and column.nunique() > 1 and not cells.is_whole(middle):
        return Meaning(UNKNOWN, "It holds whole numbers beside fractions, and the table has no header.")
    return Meaning("features")


def _family(name: str) -> str:
    return name if name.isdecimal() else family_of(name)


def _holds_numbers(column: pd.Series) -> bool:
    return bool(cells.list_length(column)) or cells.is_numeric(column)
