"""Give each set its labels, ids, logits and scores, and ask about the arrays that fit no set or have no clear use."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from oodleak_core.readers.columns import place_among_names
from oodleak_core.readers.found_sets import SCORES, FoundSet, is_minus_one, role_in_file
from oodleak_core.readers.named_arrays import PICTURES, PREDICTIONS, UNKNOWN, NamedArray
from oodleak_core.readers.naming import KINDS, ROLE_WORDS, file_words, names_training_classes, role_of, words_of
from oodleak_core.readers.questions import IGNORED, Interview
from oodleak_core.sets.labels import as_texts, as_words
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import natural_order
from oodleak_core.support.wording import listing


def attach(sets: list[FoundSet], arrays: list[NamedArray], interview: Interview) -> list[NamedArray]:
    """Put each array beside its set, and return those that are left out."""
    unused = []
    for array in arrays:
        named = _named_sets(array, sets, arrays) if array.length is not None else []
        owners = _of_its_length(array, named)
        if reason := _reason_to_leave_out(array, owners, sets):
            unused.append(replace(array, note=reason))
        elif not owners and _could_be_training_classes(array):
            text = f"{array.source} may list the training classes. If so, save them one a line, as trained_on.txt."
            interview.ask(array.name, text)
        elif array.kind == UNKNOWN:
            _ask_kind(array, sets, interview)
        elif len(owners) == 1:
            owners[0].beside.append(array)
        elif owners:
            ends = np.cumsum([len(found) for found in owners])
            for found, end in zip(owners, ends, strict=True):
                found.beside.append(array.take(np.arange(end - len(found), end)))
        else:
            interview.ask(array.name, _why_it_has_no_set(array, named, sets))
    return unused


def _reason_to_leave_out(array: NamedArray, owners: list[FoundSet], sets: list[FoundSet]) -> str | None:
    names_a_set = bool(role_of(array.outer + array.words))
    if array.kind == IGNORED:
        is_of_a_missing_set = array.note in (PICTURES, PREDICTIONS) and names_a_set and not owners
        return None if is_of_a_missing_set else array.note
    if owners:
        return "its set is left out" if all(found.role == IGNORED for found in owners) else None
    if _could_be_training_classes(array):
        return None
    if not sets:
        return None if array.kind == UNKNOWN else "there is no set for it"
    if array.values.ndim > 1 or any(len(found) == array.length for found in sets):
        return None
    name = words_of(array.key) if array.key and not array.key.isdecimal() else file_words(array.file)
    is_list_of_names = bool({"classes", "names", "categories"} & set(name[-1:]))
    if is_list_of_names or (array.kind == UNKNOWN and not names_a_set):
        return "it does not have an entry for each row of a set"
    return None


def _could_be_training_classes(array: NamedArray) -> bool:
    return names_training_classes(words_of(array.key)) or names_training_classes(array.own_file_words)


def _why_it_has_no_set(array: NamedArray, named: list[FoundSet], sets: list[FoundSet]) -> str:
    if array.kind == IGNORED:
        return f"{array.source} holds the {array.note} of a set that has no features."
    entries = f"{array.length:,} {KINDS[array.kind]}"
    if len(named) == 1:
        return f"{array.source} has {entries} for {len(named[0]):,} rows in {named[0].source}."
    sizes = listing(f"{found.name} ({len(found):,} rows)" for found in sets)
    return f"The {entries} of {array.source} do not point to one set. Name them after theirs: {sizes}."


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
    neighbours = [found for found in sets if found.features.file == array.file]
    if neighbours:  # within one file, its own name says nothing
        words, role = set(array.words), role_of(array.words)
        names = {found: set(found.features.words) for found in neighbours}
    else:
        words, role = set(array.outer + array.words), role_in_file(array, arrays)
        names = {found: set(found.words) for found in sets}
    if role_of(words):  # `ood_test_labels` has all the words of `test`, and is not its labels
        names = {found: name for found, name in names.items() if role_of(name) in (role, None)}

    longest = max((len(name) for name in names.values() if name <= words), default=0)
    named = [found for found, name in names.items() if name <= words and len(name) == longest]
    named = named or [found for found, name in names.items() if words <= name]
    # A file of scores is often named after its detector. Any other name may be that of a further OOD set.
    is_score_file = any(other.file == array.file and other.kind in SCORES for other in arrays)
    if not named and (is_score_file or words <= ROLE_WORDS or role in ("fit", "id_test", "id_val")):
        named = [found for found in sets if role is None or found.role == role]
    return [found for found in named if found.role != IGNORED] or named


def _of_its_length(array: NamedArray, named: list[FoundSet]) -> list[FoundSet]:
    """The one set with a row for each of its entries, or the numbered shards that have between them."""
    are_shards = len({re.sub(r"\d+", "", found.name) for found in named}) == 1
    if are_shards and sum(map(len, named)) == array.length:
        return sorted(named, key=lambda found: natural_order(found.features.name))
    fitting = [found for found in named if len(found) == array.length]
    return fitting if len(fitting) == 1 else []


def _ask_kind(array: NamedArray, sets: list[FoundSet], interview: Interview) -> None:
    if array.values.dtype.kind not in "fiub":
        kinds = ["labels", "ids", "groups", "split"]
    elif array.values.ndim > 1:
        kinds = ["features", "logits"]
    else:
        kinds = ["labels", "ids", "groups", "scores", "conf", "is_ood", "split"]
        kinds = ["features", *kinds] if array.columns else kinds
    # One answer serves the same name in every file, but a bare column number means little outside its own.
    is_lone = array.key.isdecimal() and all(found.features.file != array.file for found in sets)
    name = array.name if is_lone or not array.key else array.key
    interview.ask(name, f"It is not clear what {array.source} holds. {array.note}".strip(), *kinds)
