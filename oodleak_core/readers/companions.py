"""Give each set its labels, ids, logits and scores, and ask about the arrays that fit no set or have no clear use."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from oodleak_core.readers.columns import place_among_names
from oodleak_core.readers.found_sets import SCORES, FoundSet, is_minus_one, role_in_file
from oodleak_core.readers.named_arrays import PICTURES, PREDICTIONS, UNKNOWN, NamedArray
from oodleak_core.readers.naming import KINDS, file_words, role_of, words_of
from oodleak_core.readers.questions import IGNORED, Interview
from oodleak_core.sets.labels import as_texts, as_words
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import natural_order
from oodleak_core.support.wording import listing


def attach(sets: list[FoundSet], arrays: list[NamedArray], interview: Interview) -> list[NamedArray]:
    """Put each array beside its set, and return those that are left out."""
    unused = []
    for array in arrays:
        if array.kind == IGNORED and array.note not in (PICTURES, PREDICTIONS):
            unused.append(array)
            continue
        named = _named_sets(array, sets, arrays)
        owners = _of_its_length(array, named)
        has_role = bool(role_of(array.outer + array.words))
        is_list = {"classes", "names", "categories"} & {*words_of(array.key), *file_words(array.file)}
        if array.kind == IGNORED and has_role and not owners:
            interview.ask(array.name, f"{array.source} holds the {array.note} of a set that has no features.")
        elif array.kind == IGNORED:
            unused.append(array)
        elif owners and all(found.role == IGNORED for found in owners):
            unused.append(replace(array, note="its set is left out"))
        elif owners and array.kind != UNKNOWN:
            ends = np.cumsum([len(found) for found in owners])
            for found, end in zip(owners, ends, strict=True):
                found.beside.append(array if len(owners) == 1 else array.take(np.arange(end - len(found), end)))
        elif (is_list or array.kind == UNKNOWN) and not _could_be_per_row(array, sets, has_role and not is_list):
            unused.append(replace(array, note="it does not have an entry for each row of a set"))
        elif array.kind == UNKNOWN:
            _ask_kind(array, sets, interview)
        elif not sets:
            unused.append(replace(array, note="there is no set for it"))
        elif len(named) == 1:
            counts = f"{array.length:,} {KINDS[array.kind]} for {len(named[0]):,} rows in {named[0].source}"
            interview.ask(array.name, f"{array.source} has {counts}.")
        else:
            sizes = listing(f"{found.name} ({len(found):,} rows)" for found in sets)
            counted = f"The {array.length:,} {KINDS[array.kind]} of {array.source}"
            interview.ask(array.name, f"{counted} do not point to one set. Name them after theirs: {sizes}.")
    return unused


def keep_one_of_each(found: FoundSet, interview: Interview) -> list[NamedArray]:
    """Leave a set one array of each kind but scores, and return those that say nothing more. Ask about the rest."""

    def preference(array: NamedArray) -> tuple[bool, bool, int, int]:
        is_elsewhere = array.file != found.features.file
        is_numbered = array.kind == "labels" and bool(re.fullmatch(r"[-\d.]*", str(array.values[:1].ravel()[0])))
        return is_elsewhere, is_numbered, place_among_names(array.key), len(array.key or array.file)

    kept: dict[str, NamedArray] = {}
    repeats = []
    for array in sorted((each for each in found.beside if each.kind not in SCORES and each.length), key=preference):
        first = kept.setdefault(array.kind, array)
        if first is array or array.kind == "split":
            continue
        if _says_the_same(first, array):
            repeats.append(replace(array, note=f"{first.source} gives the {KINDS[array.kind]}"))
        else:
            name = array.key if array.columns and array.file == first.file else array.name
            both = f"{first.source} and {array.source} both look like {KINDS[array.kind]}, and they differ."
            interview.ask(name, f"{both} Only one can be used.")
    found.beside = [*kept.values(), *(array for array in found.beside if array.kind in SCORES)]
    return repeats


def _says_the_same(first: NamedArray, second: NamedArray) -> bool:
    if first.kind == "ids":
        ours, theirs = as_texts(first.values), as_texts(second.values)
        if first.file != second.file and (ours != theirs).any() and sorted(ours) == sorted(theirs):
            raise InputError(
                f"{second.file} and {first.file} list their rows in different orders: their ids first "
                f"differ at row {(ours != theirs).argmax()} (counting from 0). Save both in one order."
            )
        return True
    if first.kind not in ("labels", "groups"):
        return np.array_equal(first.values, second.values)
    pairs = pd.DataFrame({name: as_words(each.source, each.values) for name, each in enumerate((first, second))})
    is_one_to_one = len(pairs.drop_duplicates()) == pairs[0].nunique() == pairs[1].nunique()
    return is_one_to_one or bool(is_minus_one(second).all())


def _named_sets(array: NamedArray, sets: list[FoundSet], arrays: list[NamedArray]) -> list[FoundSet]:
    """The sets that the array's name spells in full, or else in part, or else those of its role."""
    near = {found: set(found.features.words) for found in sets if found.features.file == array.file}
    words = set(array.words if near else array.outer + array.words)
    role = role_of(words) if near else role_in_file(array, arrays)
    names = near or {found: set(found.words) for found in sets}
    names = {found: name for found, name in names.items() if not role_of(words) or role_of(name) in (role, None)}
    longest = max((len(name) for name in names.values() if name <= words), default=0)
    in_full = [found for found, name in names.items() if name <= words and len(name) == longest]
    in_part = [found for found, name in names.items() if words <= name]
    of_role = [found for found in sets if found.role == role or (not role and array.kind in SCORES)]
    named = in_full or in_part or of_role
    return [found for found in named if found.role != IGNORED] or named


def _of_its_length(array: NamedArray, named: list[FoundSet]) -> list[FoundSet]:
    """The one set with a row for each of its entries, or the numbered shards that have between them."""
    are_shards = len({re.sub(r"\d+", "", found.name) for found in named}) == 1
    if are_shards and sum(map(len, named)) == array.length:
        return sorted(named, key=lambda found: natural_order(found.features.name))
    fitting = [found for found in named if len(found) == array.length]
    return fitting if len(fitting) == 1 else []


def _could_be_per_row(array: NamedArray, sets: list[FoundSet], names_a_set: bool) -> bool:
    return names_a_set or not sets or array.values.ndim > 1 or any(len(found) == array.length for found in sets)


def _ask_kind(array: NamedArray, sets: list[FoundSet], interview: Interview) -> None:
    if array.values.dtype.kind not in "fiub":
        kinds = ["labels", "ids", "groups", "split"]
    elif array.values.ndim > 1:
        kinds = ["features", "logits"]
    else:
        kinds = ["labels", "ids", "groups", "scores", "conf", "is_ood", "split"]
        if array.columns and (not sets or any(found.features.file == array.file for found in sets)):
            kinds.insert(0, "features")
    interview.ask(array.key or array.file, f"It is not clear what {array.source} holds. {array.note}".strip(), *kinds)
