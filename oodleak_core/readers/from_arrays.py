"""A split from the arrays, tensors and frames that a program passes in."""

from collections.abc import Mapping, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.readers.columns import is_text
from oodleak_core.readers.interpreting import Reading, interpret
from oodleak_core.readers.joining import row_sets
from oodleak_core.readers.naming import KINDS
from oodleak_core.readers.questions import Interview
from oodleak_core.readers.tables import as_table
from oodleak_core.readers.training_classes import add_to_split
from oodleak_core.sets.arrays import as_array
from oodleak_core.sets.labels import as_texts, as_words
from oodleak_core.sets.ledger import Entry, Ledger
from oodleak_core.sets.row_set import ROW_FIELDS, WORD_FIELDS, OwnDetector, RowSet, stack
from oodleak_core.sets.split import SET_NAMES, TESTS, Role, Split, Treatment, make_split
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing

KEYWORDS = {f"{role}_{name}": (role, name) for role in SET_NAMES for name in ROW_FIELDS[1:]}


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
    roles: Mapping[str, str] | None = None,
    **keywords: Any,
) -> Split:
    """Take `audit`'s arguments: the sets, one frame of them all or a whole Split, and what is known of their rows."""
    if unknown := set(keywords) - set(KEYWORDS):
        raise InputError(f"There is no argument called {listing(unknown)}.")
    keywords = {name: values for name, values in keywords.items() if values is not None}
    layer = {name: values for name, values in (("weight", head_weight), ("bias", head_bias)) if values is not None}
    given: dict[Role, Any] = {"id_test": id_test, "ood_test": ood_test, "id_val": id_val, "ood_val": ood_val}
    given = {role: values for role, values in given.items() if values is not None}
    base = fit if isinstance(fit, Split) else Split({})
    if isinstance(fit, Split):
        if not (given or keywords or layer or scores or treat_as or roles):
            return add_to_split(fit, trained_on)
        if twice := [role for role in given if role in fit.sets]:
            raise InputError(f"The split has its own {listing(twice)} already.")
        added, inputs = _sets(given, roles or {})
        sets = {role: replace(rows, features=fit.unscaled(role)) for role, rows in fit.sets.items()} | added
    elif isinstance(fit, pd.DataFrame) and not given:
        reading = _read({"frame": fit}, roles or {}, is_whole=True)
        sets, inputs = reading.joined()[0], reading.inputs
    else:
        sets, inputs = _sets({"fit": fit, **given}, roles or {})

    for keyword, values in keywords.items():
        role, name = KEYWORDS[keyword]
        if role not in sets:
            raise InputError(f"{keyword} was given without {role}.")
        if name in sets[role].fields:
            inputs += (Entry(f"the {name} that came with {role}", None, f"{keyword} takes their place"),)
        as_given = {key: array for key, array in sets[role].as_given.items() if key != name}
        fields: dict[str, Any] = {name: _by_row(keyword, values, sets[role], name)}
        sets[role] = replace(sets[role], **fields, as_given=as_given)
        inputs += (Entry(keyword, KINDS[name], f"of {role}"),)
    for name, pair in (scores or {}).items():
        if not isinstance(pair, tuple | list) or len(pair) != 2 or not set(TESTS) <= set(sets):
            raise InputError(f"scores['{name}'] must be a pair: the ID test scores and the OOD test scores.")
        for role, values in zip(TESTS, pair, strict=True):
            own = {OwnDetector(str(name)): _by_row(f"scores['{name}']", values, sets[role], "scores")}
            sets[role] = replace(sets[role], scores={**sets[role].scores, **own})
        inputs += (Entry(f"scores['{name}']", KINDS["scores"]),)
    inputs += tuple(Entry(f"head_{name}", "last layer") for name in layer)

    about = {name: getattr(base, name) for name in ("one_dataset", "repaired", "unused")}
    about |= {"treat_as": treat_as or base.treat_as, "model": replace(base.model, **layer)}
    origin = replace(base.origin, inputs=base.origin.inputs + inputs)
    return add_to_split(make_split(sets, origin=origin, **about), trained_on)


def _sets(given: Mapping[Role, Any], answers: Mapping[str, str]) -> tuple[dict[Role, RowSet], Ledger]:
    """`ood_test` may be a dict of named sets."""
    named = given["ood_test"] if isinstance(given.get("ood_test"), Mapping) else {}
    if named is given.get("ood_test") and not named:
        raise InputError("ood_test is an empty dict. Give at least one OOD set.")
    roles: dict[str, Role] = {role: role for role, values in given.items() if values is not named}
    values = {source: given[role] for source, role in roles.items()}
    ood_sources = {f"ood_test[{name!r}]": name for name in named}
    roles |= dict.fromkeys(ood_sources, "ood_test")
    values |= {source: named[name] for source, name in ood_sources.items()}

    frames = {source: frame for source, frame in values.items() if isinstance(frame, pd.DataFrame)}
    reading = _read(frames, {**answers, **{source: roles[source] for source in frames}}, is_whole=False)
    read = {}
    for found, rows in row_sets(reading.sets).items():
        if len(rows) == len(frames[found.features.file]):  # then `row` is the row in the frame
            rows = replace(rows, source_files=None, source_rows=None)
        read[found.features.file] = rows
    inputs = reading.inputs
    for source, role in roles.items():
        if source in frames and source not in read:
            raise InputError(f"{source} has no feature columns. It has: {listing(frames[source].columns)}.")
        if source not in frames:
            read[source] = RowSet(values[source], source=source)
            inputs += (Entry(source, f"{SET_NAMES[role]} set", rows=_length(values[source])),)
    sets = {role: read[role] for role in given if role in read}
    if named:
        parts = [
            replace(read[source], sets=np.full(_length(read[source].features), str(name)))
            for source, name in ood_sources.items()
        ]
        sets["ood_test"] = stack(parts)
    return sets, inputs


def _read(frames: Mapping[str, pd.DataFrame], answers: Mapping[str, str], is_whole: bool) -> Reading:
    tables = {source: {"": as_table(frame, source, is_text)} for source, frame in frames.items()}
    reading = interpret(tables, Interview(answers), is_whole)  # type: ignore[arg-type]
    reading.finish(in_python=True)
    return reading


def _length(values: Any) -> int:
    """The rows of something that has not been checked yet."""
    if hasattr(values, "shape"):
        return int(values.shape[0]) if len(values.shape) else 0
    return len(values) if isinstance(values, Sized) else 0


def _by_row(keyword: str, values: Any, rows: RowSet, field: str) -> Any:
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
        if field in WORD_FIELDS:
            part = by_name.get(name, [""] * len(members))
            part = as_texts(part) if field == "ids" else as_words(keyword, part)
        else:
            part = as_array(by_name.get(name, ()))
        if len(part) != len(members):
            raise InputError(f"The OOD set {name} has {len(members)} rows but {len(part)} of {keyword}.")
        if parts and part.shape[1:] != parts[0].shape[1:]:
            raise InputError(f"{keyword} has another shape for {name} than for {names[0]}.")
        places.append(members)
        parts.append(part)
    return np.concatenate(parts)[np.concatenate(places).argsort()]
