"""What each column of a table holds. Names and types decide that; values can only raise a question."""

import re

import numpy as np
import pandas as pd

from oodleak_core.readers import cells, naming
from oodleak_core.readers.named_arrays import MATRIX_KINDS, UNKNOWN, NamedArray, family_of, file_names, kind_in
from oodleak_core.readers.naming import KINDS, file_words, set_words, words_of
from oodleak_core.readers.questions import BY_CHOICE, IGNORED, Interview
from oodleak_core.readers.tables import Table
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import natural_order

SPLIT = ("split", "subset", "partition", "set", "part", "role", "phase")
NOT_FEATURES = re.compile(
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
    (IGNORED, NOT_FEATURES.pattern),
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
Kinds = dict[str, tuple[str, str]]  # by column: its kind, and why it is left out or asked about


def kind_by_name(name: str) -> str | None:
    return next((kind for kind, pattern in NAMES if re.fullmatch(pattern, name)), None)


def place_among_names(name: str) -> int:
    return next((place for place, (_, pattern) in enumerate(NAMES) if re.fullmatch(pattern, name)), len(NAMES))


def is_text(name: str) -> bool:
    is_counter = place_among_names(name) == len(NAMES) - 1
    return kind_by_name(name) in ("split", "sets", "labels", "groups", "ids") and name != "y" and not is_counter


def arrays_of(file: str, table: Table, interview: Interview) -> list[NamedArray]:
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
    groups: dict[tuple[str, str, str], list[str]] = {}
    for name, (kind, note) in _kinds(file, columns, interview).items():
        together = kind in ("features", "logits", IGNORED)
        groups.setdefault((kind, note, "" if together else _family(name) if kind == UNKNOWN else name), []).append(name)
    arrays = []
    for (kind, note, key), names in groups.items():
        names = sorted(names, key=natural_order) if len(set(map(family_of, names))) == 1 else names
        chosen = [columns[name] for name in names]
        if kind in MATRIX_KINDS:
            try:
                values = cells.matrix(file, chosen)
            except InputError as error:
                interview.ask(_first_bad(file, chosen), str(error))
                continue
        elif kind == IGNORED or (kind == UNKNOWN and (len(names) > 1 or cells.list_length(chosen[0]))):
            values = np.empty((len(frame), 0))  # only its shape is needed
        elif kind in ("scores", "conf") or (kind == UNKNOWN and cells.is_numeric(chosen[0])):
            values = cells.numbers(chosen[0])
        else:
            values = cells.texts(chosen[0])
        words = tuple(word for word in set_words(words_of(key)) if word not in naming.ROLE_WORDS)
        words = ("column", key) if key.isdecimal() and len(columns) > 1 else () if key.isdecimal() else words
        words = words if kind in ("scores", "conf") else ()
        key = names[0] if len(names) == 1 else key
        arrays.append(
            NamedArray(file, key, values, kind, words, note, tuple(names), table.rows, "", frame.index.to_numpy())
        )
    return arrays


def _kinds(file: str, columns: dict[str, pd.Series], interview: Interview) -> Kinds:
    kinds: Kinds = {}
    for name, column in columns.items():
        kind = _named_kind(name, column, columns)
        names = [f"{file}:{name}", name, f"{file}:{_family(name)}", _family(name)]
        answer = interview.answer_for(names, [*KINDS, IGNORED]) or interview.answer_for([kind or ""], [IGNORED])
        if column.isna().all():
            kinds[name] = IGNORED, "empty"
        elif answer:
            kinds[name] = answer, BY_CHOICE if answer == IGNORED else ""
        elif kind:
            kinds[name] = kind, "a note or a prediction" if kind == IGNORED else ""
    rest = {name: column for name, column in columns.items() if name not in kinds}
    numeric = {name: column for name, column in rest.items() if _holds_numbers(column)}
    if whole_file := _kind_of_file(file, rest, kinds, interview):
        return kinds | dict.fromkeys(rest, (whole_file, "Its name does not say." if whole_file == UNKNOWN else ""))

    embedding = _embedding(numeric)
    is_labelled = any(kind == "labels" for kind, _ in kinds.values())
    for name, column in rest.items():
        if embedding and family_of(name) == embedding:
            kinds[name] = _edge_or_feature(name, rest)
        elif name in numeric and embedding:
            kinds[name] = UNKNOWN, "It lies beside an embedding, which it could outweigh."
        elif name in numeric and family_of(name) == name and cells.is_serial(column):
            kinds[name] = UNKNOWN, "It counts the rows, as an id or a clock would."
        elif name in numeric:
            kinds[name] = "features", ""
        elif (embedding and is_labelled and _has_set(file, kinds)) or not isinstance(column.dropna().iloc[0], str):
            kinds[name] = IGNORED, "not numbers"
        else:
            kinds[name] = UNKNOWN, "It holds text, which cannot be a feature until it is encoded as numbers."
    if numeric and not embedding:  # among a table's own measurements, `credit_score` is one more
        for name in [name for name, (kind, _) in kinds.items() if kind in ("scores", "conf")]:
            own_words = set(set_words(words_of(name)))
            if own_words and not own_words & DETECTOR_WORDS and not interview.answer_for([name], KINDS):
                kinds[name] = UNKNOWN, "It could be a feature, or a detector's score."
    return {name: kinds[name] for name in columns}


def _named_kind(name: str, column: pd.Series, columns: dict[str, pd.Series]) -> str | None:
    """The kind that the name says, unless the column's type rules that out."""
    kind = kind_by_name(name)
    if kind is None or column.isna().all():
        return kind
    if cells.list_length(column):
        return "logits" if kind in ("logits", "scores") else kind if kind == IGNORED else None
    if kind == "split" and name != "split":
        is_first = name == next(each for each in SPLIT if each in columns)
        return kind if is_first and not cells.is_numeric(column) else None
    if name in ("y", "outlier", "anomaly") and cells.is_numeric(column) and not cells.is_whole(column):
        return None
    return kind


def _kind_of_file(file: str, unnamed: dict[str, pd.Series], named: Kinds, interview: Interview) -> str | None:
    """What the file's name says of its unnamed columns: `test_logits.csv` and `metadata.tsv` hold no features."""
    words = file_words(file)
    if answer := interview.answer_for(file_names(file), KINDS):
        return answer
    if "logits" in naming.fields_of(words) and all(kind != "logits" for kind, _ in named.values()):
        return "logits"
    if "features" in naming.fields_of(words) or any(map(cells.list_length, unnamed.values())):
        return None
    kind = "labels" if {"metadata", "meta"} & set(words) else kind_in(words, is_flat=True)[0]
    is_one_family = len(unnamed) > 1 and len(set(map(family_of, unnamed))) == 1
    is_new = all(kind != other for other, _ in named.values())
    if kind == "scores" and is_one_family:  # a score for each class
        return "logits" if is_new else None
    if kind in ("scores", "conf") or (kind != IGNORED and is_new and len(unnamed) == 1):
        return kind
    return UNKNOWN if {"metadata", "meta", "label", "labels"} & set(words) and not is_one_family else None


def _embedding(numeric: dict[str, pd.Series]) -> str | None:
    """The family of a column of lists, or of numbered columns that hold most of a row's numbers."""
    widths: dict[str, int] = {}
    lists = {family_of(name): length for name, column in numeric.items() if (length := cells.list_length(column))}
    for family in map(family_of, numeric):
        widths[family] = widths.get(family, 0) + lists.get(family, 1)
    if lists:
        return max(lists, key=lambda family: ("features" in naming.fields_of(words_of(family)), lists[family]))
    widest = max(widths, key=widths.__getitem__, default=None)
    return widest if widest and widths[widest] > 1 and widths[widest] >= EMBEDDING_SHARE * len(numeric) else None


def _edge_or_feature(name: str, columns: dict[str, pd.Series]) -> tuple[str, str]:
    """Without a header, only their place and type mark the labels or the ids."""
    if not name.isdecimal() or 1 < int(name) < len(columns) - 2:
        return "features", ""
    column, middle = columns[name], list(columns.values())[len(columns) // 2]
    if not cells.is_numeric(column):
        return UNKNOWN, "It holds text, and the table has no header."
    if cells.is_whole(column) and column.nunique() > 1 and not cells.is_whole(middle):
        return UNKNOWN, "It holds whole numbers beside fractions, and the table has no header."
    return "features", ""


def _has_set(file: str, kinds: Kinds) -> bool:
    return bool(naming.role_of(file_words(file))) or any(kind == "split" for kind, _ in kinds.values())


def _family(name: str) -> str:
    return name if name.isdecimal() else family_of(name)


def _holds_numbers(column: pd.Series) -> bool:
    return bool(cells.list_length(column)) or cells.is_numeric(column)


def _first_bad(file: str, columns: list[pd.Series]) -> str:
    for column in columns:
        try:
            cells.matrix(file, [column])
        except InputError:
            return str(column.name)
    return file
