"""Which set is which. Where neither the names nor the user settle it, there is a question."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from oodleak_core.readers.found_sets import FoundSet, is_minus_one
from oodleak_core.readers.named_arrays import POSITIONAL, NamedArray, file_names
from oodleak_core.readers.naming import role_of, whole_of
from oodleak_core.readers.questions import IGNORED, OPTIONS, Interview
from oodleak_core.sets.row_set import as_flags
from oodleak_core.sets.split import OOD_ROLES, SET_NAMES

ONE_OF_A_KIND = ("fit", "id_test", "id_val")


def take_roles_from_names(sets: list[FoundSet], interview: Interview) -> None:
    set_names = {found.name for found in sets}
    for found in sets:
        head = found.features
        names = [found.name, *(name for name in head.names if name not in set_names), *file_names(head.file)]
        answer = interview.answer_for(names, OPTIONS)
        unnamed = [other for other in sets if other.features.file == head.file and _is_positional(other)]
        found.role = answer or (None if found in unnamed and len(unnamed) > 1 else role_of(found.words))
        found.is_answered = answer is not None


def settle_roles(sets: list[FoundSet], interview: Interview, is_whole: bool) -> list[FoundSet]:
    """Finish the roles, now that the sets have their labels, and ask about those that stay open."""
    for found in sets:
        marks = _ood_marks(found)
        if not found.is_answered and found.role != "fit" and marks.size and marks.all():
            found.role = "ood_val" if found.role in ("id_val", "ood_val") else "ood_test"
    if is_whole and not _with_role(sets, "ood_test"):
        sets = [part for found in sets for part in _without_ood_rows(found, interview)]
    used = _of_one_width([found for found in sets if found.role != IGNORED], interview)
    if len(used) == 1 and used[0].get("labels") and not used[0].is_answered:
        used[0].role = "fit"  # a labelled data set, to hold classes out of
    if not _with_role(used, "id_test"):
        _find_id_test(used)
    for role in ONE_OF_A_KIND:
        _open_rivals(_with_role(used, role), interview)
    for found in _with_role(used, None):
        text = f"The names do not say what part {_described(found)} plays."
        if _is_positional(found) and role_of(found.features.outer):  # one answer then serves every file
            interview.ask(found.features.key, text, "features", "logits")
        else:
            interview.ask(found.name, text, *_answers(found, sets))
    for found in used:
        _ask_if_mixed(found, interview)
    return sets


def _ask_if_mixed(found: FoundSet, interview: Interview) -> None:
    """A set whose own columns say that it holds rows of another."""
    flags, names = found.get("is_ood"), found.get("sets")
    if flags and found.role in OOD_ROLES and not _ood_marks(found).all():
        interview.ask(flags.name, f"{flags.source} says that some rows of the OOD set {found.name} are not OOD.")
    if names and found.role == "id_test" and not found.features.part and len(set(names.values)) > 1:
        interview.ask(names.name, f"{names.source} names several data sets, and some may be OOD.", "split")


def _with_role(sets: list[FoundSet], role: str | None) -> list[FoundSet]:
    return [found for found in sets if found.role == role]


def _is_positional(found: FoundSet) -> bool:
    return bool(POSITIONAL.fullmatch(found.features.key) and "arr" in found.features.words)


def _ood_marks(found: FoundSet) -> np.ndarray:
    marks = found.get("is_ood")
    return as_flags(marks.source, marks.values) if marks else is_minus_one(found.get("labels"))


def _without_ood_rows(found: FoundSet, interview: Interview) -> list[FoundSet]:
    """With no OOD set in sight, the rows of a test or validation set that are marked as OOD are that set."""
    is_ood = _ood_marks(found)
    if found.role not in ("id_test", "id_val") or not is_ood.any():
        return [found]

    def cut(rows: np.ndarray) -> tuple[NamedArray, list[NamedArray]]:
        return found.features.take(rows), [array.take(rows) for array in found.beside]

    features, beside = cut(np.flatnonzero(is_ood))
    name, role = f"{found.name}_marked_ood", found.role.replace("id", "ood")
    features = replace(features, part=f"{features.part} marked OOD".strip())
    ood = FoundSet(name, ("ood", *found.words), features, beside, interview.answer_for([name], OPTIONS) or role)
    found.features, found.beside = cut(np.flatnonzero(~is_ood))
    return [found, ood]


def _of_one_width(sets: list[FoundSet], interview: Interview) -> list[FoundSet]:
    """Those as wide as the fit set. A table's columns are compared by name, later."""
    if not (fits := _with_role(sets, "fit")):
        return sets
    widths = {found: math.prod(found.features.values.shape[1:]) for found in sets}
    counts = Counter(widths.values())
    fit = max(fits, key=lambda found: (counts[widths[found]], -len(found.words)))
    odd = [found for found in sets if widths[found] != widths[fit]]
    odd = [found for found in odd if not (found.features.columns and fit.features.columns)]
    for found in odd:
        sizes = f"{fit.source} has {widths[fit]:,}, {found.source} has {widths[found]:,}"
        logits = ["logits"] if "logits" in _answers(found, sets) else []
        interview.ask(found.name, f"The sets need the same features, one row an example: {sizes}.", *logits)
    return [found for found in sets if found not in odd]


def _find_id_test(sets: list[FoundSet]) -> None:
    unnamed, ood = _with_role(sets, None), _with_role(sets, "ood_test")
    follows_openood = bool(ood) and all(is_minus_one(found.get("labels")).any() for found in ood)
    if len(unnamed) == 1 and unnamed[0].get("labels") and follows_openood:
        unnamed[0].role = "id_test"  # OpenOOD names it after the data set
    elif not unnamed:  # as for ImageNet, whose validation set is its test set
        for found in sets:
            if found.role in ("id_val", "ood_val") and not found.is_answered and (found.role == "id_val" or not ood):
                found.role = found.role.replace("val", "test")


def _open_rivals(rivals: list[FoundSet], interview: Interview) -> None:
    """Several sets join as one only if they are its shards, or the user says so."""
    shard_names = {found.words for found in rivals if whole_of(found.words) != found.words}
    if len(rivals) < 2 or (len(shard_names) == len(rivals) and len(set(map(whole_of, shard_names))) == 1):
        return
    for found in rivals:
        if not found.is_answered and found.name != found.role:
            other = next(other for other in rivals if other is not found)
            why = f"{other.name} could play the same one. Sets that you give one part are joined."
            text = f"The names do not say what part {_described(found)} plays: {why}"
            interview.ask(found.name, text, *_answers(found, rivals))
            found.role = None


def _answers(found: FoundSet, sets: list[FoundSet]) -> list[str]:
    has_twin = any(other is not found and len(other) == len(found) for other in sets)
    return [*SET_NAMES, "logits"] if has_twin and not found.features.columns else [*SET_NAMES]


def _described(found: FoundSet) -> str:
    head = found.features
    if head.part:
        return f"'{head.part}' in {head.file} (first at row {head.row_number(0)})"
    return f"{head.source} ({' × '.join(f'{size:,}' for size in head.values.shape)})"
