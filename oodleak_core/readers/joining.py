"""From sets whose roles are known to a split's sets, and to the ledger of what was used."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from oodleak_core.readers import naming
from oodleak_core.readers.found_sets import SCORES, FoundSet
from oodleak_core.readers.named_arrays import NamedArray, family_of
from oodleak_core.readers.questions import Interview
from oodleak_core.sets.ledger import Entry
from oodleak_core.sets.row_set import ROW_FIELDS, OwnDetector, RowSet, stack
from oodleak_core.sets.split import SET_NAMES, TESTS, Role
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import natural_order
from oodleak_core.support.wording import listing


def name_detectors(sets: list[FoundSet], interview: Interview) -> list[NamedArray]:
    """Name each array of scores after its detector. Return those of other sets, or of only some test sets."""
    tests = [found for found in sets if found.role in TESTS]
    scored = {found: [array for array in found.beside if array.kind in SCORES] for found in sets}

    def own_words(array: NamedArray, found: FoundSet) -> list[str]:
        """A file's name may name the detector, unless the file holds features or the scores of every set."""
        is_plain_file = found.features.values.size or len({each.features.file for each in tests}) == 1
        words = array.words if is_plain_file and array.file == found.features.file else array.outer + array.words
        return [word for word in words if word not in found.words and word not in naming.ROLE_WORDS]

    common = None  # with one array a set, a word that only some have is another name of the set
    if {len(scored[found]) for found in tests} == {1}:
        common = set.intersection(*(set(own_words(scored[found][0], found)) for found in tests))
    by_detector: dict[OwnDetector, dict[FoundSet, NamedArray]] = {}
    for found in tests:
        for array in scored[found]:
            words = [word for word in own_words(array, found) if common is None or word in common]
            arrays = by_detector.setdefault(OwnDetector("_".join(words), array.kind == "conf"), {})
            if arrays.setdefault(found, array) is not array:
                interview.ask(array.name, f"{array.source} and {arrays[found].source} name one detector. Rename one.")

    unused = [replace(a, note="only test rows' scores are used") for f in sets if f not in tests for a in scored[f]]
    for found in sets:
        found.beside = [array for array in found.beside if array.kind not in SCORES]
    for detector, arrays in by_detector.items():
        missing = listing(found.name for found in tests if found not in arrays)
        for found, array in arrays.items():
            if missing and array.key in found.features.columns:
                interview.ask(
                    array.file, f"{array.file} is named as scores, but has the features' columns.", "features"
                )
            elif missing:
                unused.append(replace(array, note=f"there are no such scores for {missing}"))
            else:
                found.beside.append(replace(array, words=(detector.name,)))
    return unused


def row_sets(sets: list[FoundSet]) -> dict[FoundSet, RowSet]:
    """Each set on its own, with every table's columns in one order."""
    tables = [found for found in sets if found.features.columns]
    neighbours = Counter((found.features.file, found.role) for found in sets if found.features.rows is None)
    made = {}
    for found in sets:
        head = found.features
        file = head.name if neighbours[head.file, found.role] > 1 else head.file
        fields: dict[str, Any] = {
            "source_files": np.array([file], dtype=object).repeat(len(found)),
            "source_rows": np.arange(len(found)) if head.rows is None else head.rows,
            **{array.kind: array.values for array in found.beside if array.kind in ROW_FIELDS},
        }
        scores = {_detector(array): _checked_scores(array) for array in found.beside if array.kind in SCORES}
        features = _in_order_of(tables[0].features, head) if found in tables else head.values
        source = f"'{head.part}' in {head.file}" if head.part else head.file if head.columns else head.source
        made[found] = RowSet(features, **fields, scores=scores, source=source)
    return made


def join(sets: list[FoundSet]) -> dict[Role, RowSet]:
    """Shards join in the order of their numbers, and OOD sets in the order that they came."""
    made, joined = row_sets(sets), {}
    for role in SET_NAMES:
        members = [found for found in sets if found.role == role]
        titles = _ood_titles(members) if role == "ood_test" else dict.fromkeys(members, "")
        places = list(titles.values())
        members.sort(key=lambda found: (places.index(titles[found]), natural_order(found.features.name)))
        if len(set(places)) > 1:
            for found in members:
                if found.get("sets") is None:
                    made[found] = replace(made[found], sets=np.full(len(found), titles[found]))
        if members:
            joined[role] = stack([made[found] for found in members])
    return joined


def used_entries(sets: list[FoundSet]) -> list[Entry]:
    by_role = [(found, title) for role, title in SET_NAMES.items() for found in sets if found.role == role]
    entries = [Entry(found.source, f"{title} set", found.features.note, len(found)) for found, title in by_role]
    owners: dict[tuple[str, str, str], list[FoundSet]] = {}
    for found, _ in by_role:
        for array in found.beside:
            owners.setdefault((array.source, array.kind, array.note), []).append(found)
    for (source, kind, note), each in owners.items():
        reason = "; ".join(filter(None, (f"of {listing((found.name for found in each), 6)}", note)))
        entries.append(Entry(source, naming.KINDS[kind], reason, sum(map(len, each))))
    return entries


def _ood_titles(members: list[FoundSet]) -> dict[FoundSet, str]:
    titles = {found: naming.ood_name(found.words) for found in members}
    wholes = {found.name if naming.whole_of(found.words) == found.words else titles[found] for found in members}
    return titles if len(set(titles.values())) == len(wholes) else {found: found.name for found in members}


def _in_order_of(first: NamedArray, table: NamedArray) -> np.ndarray:
    """Columns match by name. Numbered ones are in the order of their numbers already, whatever they are called."""
    if table.columns == first.columns:
        return table.values
    if set(table.columns) == set(first.columns) and len(table.columns) == table.values.shape[1]:
        places = {name: place for place, name in enumerate(table.columns)}
        return table.values[:, [places[name] for name in first.columns]]
    ours, theirs = (set(map(family_of, each.columns)) for each in (first, table))
    are_renamed = len(ours) == len(theirs) == 1 and ours != theirs
    has_no_header = {"#"} in (ours, theirs)
    if (are_renamed or has_no_header) and table.values.shape[1] == first.values.shape[1]:
        return table.values
    differing = sorted(set(first.columns) ^ set(table.columns), key=natural_order) or table.columns
    raise InputError(
        f"{first.file} and {table.file} differ in their feature columns: {listing(differing)}. "
        "Give them the same names and order, or leave those columns out."
    )


def _detector(scores: NamedArray) -> OwnDetector:
    return OwnDetector(scores.words[0], scores.kind == "conf")


def _checked_scores(scores: NamedArray) -> np.ndarray:
    if scores.values.ndim != 1 or scores.values.dtype.kind not in "fiub":
        raise InputError(f"{scores.source} must hold one number for each row.")
    if not (is_finite := np.isfinite(scores.values)).all():
        row = scores.row_number(int(is_finite.argmin()))
        raise InputError(f"{scores.source} has a missing or infinite score at row {row}.")
    return scores.values
