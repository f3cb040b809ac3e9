"""A split from the arrays, tensors and frames that a program passes in."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.readers.class_lists import classes_in
from oodleak_core.readers.columns import sort_columns
from oodleak_core.readers.joining import in_one_order
from oodleak_core.readers.tables import column_key
from oodleak_core.sets.arrays import as_array
from oodleak_core.sets.labels import as_words, class_list
from oodleak_core.sets.row_set import ROW_FIELDS, WORD_FIELDS, OwnDetector, RowSet, stack
from oodleak_core.sets.split import SET_NAMES, TESTS, Role, Split, Treatment, make_split
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing

KEYWORDS = {f"{role}_{name}": (role, name) for role in SET_NAMES for name in ROW_FIELDS[1:]}
FRAME_FIELDS = ("labels", "ids", "logits")


def split_from(
    fit: Any,
    id_test: Any = None,
    ood_test: Any = None,
    *,
    id_val: Any = None,
    ood_val: Any = None,
    scores: Mapping[str, Any] | None = None,
    trained_on: Any = None,
    head_weight: Any = None,
    head_bias: Any = None,
    treat_as: Treatment | None = None,
    **keywords: Any,
) -> Split:
    """Take `audit`'s arguments: the sets or a whole Split, and what is known of their rows, such as `fit_labels`."""
    if unknown := set(keywords) - set(KEYWORDS):
        raise InputError(f"There is no argument called {listing(unknown)}.")
    keywords = {name: values for name, values in keywords.items() if values is not None}
    model = {"trained_on": class_list(classes_in(trained_on)) or None, "weight": head_weight, "bias": head_bias}
    model = {name: value for name, value in model.items() if value is not None}
    given: dict[Role, Any] = {"id_test": id_test, "ood_test": ood_test, "id_val": id_val, "ood_val": ood_val}
    given = {role: values for role, values in given.items() if values is not None}
    if isinstance(fit, Split):
        if not (given or keywords or model or scores or treat_as):
            return fit
        if twice := [role for role in given if role in fit.sets]:
            raise InputError(f"The split has its own {listing(twice)} already.")
        sets = {role: replace(rows, features=fit.unscaled(role)) for role, rows in fit.sets.items()} | _sets(given)
        base = fit
    else:
        sets, base = _sets({"fit": fit, **given}), Split({})

    for keyword, values in keywords.items():
        role, name = KEYWORDS[keyword]
        if role not in sets:
            raise InputError(f"{keyword} was given without {role}.")
        as_given = {key: array for key, array in sets[role].as_given.items() if key != name}
        fields: dict[str, Any] = {name: _by_row(keyword, values, sets[role], name in WORD_FIELDS)}
        sets[role] = replace(sets[role], **fields, as_given=as_given)
    for name, pair in (scores or {}).items():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"scores['{name}'] must be a pair: the ID test scores and the OOD test scores.")
        for role, values in zip(TESTS, pair, strict=True):
            added = {OwnDetector(str(name)): _by_row(f"scores['{name}']", values, sets[role])}
            sets[role] = replace(sets[role], scores={**sets[role].scores, **added})
    about = {name: getattr(base, name) for name in ("one_dataset", "repaired", "origin", "unused")}
    about["treat_as"] = treat_as or base.treat_as
    return make_split(sets, model=replace(base.model, **model), **about)


def _sets(given: Mapping[Role, Any]) -> dict[Role, RowSet]:
    """`ood_test` may be a dict of named sets."""
    named = given.get("ood_test") if isinstance(given.get("ood_test"), Mapping) else None
    if named is not None and not named:
        raise InputError("ood_test is an empty dict. Give at least one OOD set.")
    by_source: dict[str, Any] = {role: values for role, values in given.items() if values is not named}
    by_source |= {f"the OOD set {name}": values for name, values in (named or {}).items()}
    read = _read_frames(by_source)
    sets = {role: read[role] for role in given if role in read}
    if named:
        parts = [read[f"the OOD set {name}"] for name in named]
        sets["ood_test"] = stack(
            [replace(part, sets=np.full(len(part), str(name))) for name, part in zip(named, parts, strict=True)]
        )
    return sets


def _read_frames(by_source: Mapping[str, Any]) -> dict[str, RowSet]:
    """Take each frame's labels and ids out of its features, as for a table in a file."""
    sets, tables = {}, {}
    for source, frame in by_source.items():
        if not isinstance(frame, pd.DataFrame) or frame.empty:
            sets[source] = RowSet(frame, source=source)
            continue
        names = [column_key(name) for name in frame.columns]
        if len(set(names)) < len(names):
            names = [str(number) for number in range(len(names))]
        found = sort_columns(frame.set_axis(names, axis=1).reset_index(drop=True), source, from_file=False)
        if "features" not in found.arrays:
            raise InputError(f"{source} has no feature columns. It has: {listing(frame.columns)}.")
        fields: dict[str, Any] = {name: values for name, values in found.arrays.items() if name in FRAME_FIELDS}
        if not isinstance(frame.index, pd.RangeIndex):
            fields.setdefault("ids", frame.index.to_flat_index().map(str))
        sets[source] = RowSet(found.arrays["features"], **fields, source=source)
        tables[source] = (found.arrays["features"], found.features, found.unused)
    for source, features in in_one_order(tables).items():
        sets[source] = replace(sets[source], features=features)
    return sets


def _by_row(keyword: str, values: Any, rows: RowSet, are_words: bool = False) -> Any:
    """One entry a row, from an array or from a dict by OOD set. Labels and ids may be missing for some sets."""
    if not isinstance(values, Mapping):
        return values
    names = [] if rows.sets is None else pd.unique(rows.sets).tolist()
    by_name = {str(name): part for name, part in values.items()}
    if unknown := set(by_name) - set(names):
        raise InputError(f"{keyword} names {listing(unknown)}, and the OOD sets are: {listing(names) or 'unnamed'}.")
    places: list[np.ndarray] = []
    parts: list[np.ndarray] = []
    for name in names:
        members = np.flatnonzero(rows.sets == name)
        if are_words:
            part = as_words(keyword, by_name.get(name, [""] * len(members)))
        else:
            part = as_array(by_name.get(name, ()))
        if len(part) != len(members):
            raise InputError(f"The OOD set {name} has {len(members)} rows but {len(part)} of {keyword}.")
        if parts and part.shape[1:] != parts[0].shape[1:]:
            raise InputError(f"{keyword} has another shape for {name} than for {names[0]}.")
        places.append(members)
        parts.append(part)
    return np.concatenate(parts)[np.concatenate(places).argsort()]
