"""Duplicates: copies between the sets, groups that span them, and blank rows."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.checks.case import Case
from oodleak_core.checks.evidence.copies import Copies
from oodleak_core.checks.finding import Exhibit, Finding, Note, Status, union
from oodleak_core.checks.registry import check
from oodleak_core.checks.thresholds import DOUBLE_FILED_SHARE, LEAK_SHARE, REUSED_SHARE
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.scoring.metrics import auroc
from oodleak_core.sets.labels import UNLABELLED
from oodleak_core.sets.split import OOD_ROLES, SET_NAMES, TESTS
from oodleak_core.support.wording import counted, series

NOTED_GROUPING = 0.9  # groups for each row


@check("Duplicates", "whether OOD examples are copied in the fit set", "no OOD example copied in the fit set", place=4)
def duplicates(case: Case) -> Finding:
    of_ood = [copies for copies in case.copies if copies.within == "fit" and copies.role in OOD_ROLES]
    serious = [copies for copies in of_ood if copies.share >= LEAK_SHARE and copies.is_beyond_chance]
    leaks = [copies for copies in serious if not copies.are_rescaled]
    reused = [copies for copies in case.copies if _is_reused(copies)]
    deciding = leaks or serious or reused
    rows = union(copies.pairs[1] for copies in of_ood if not copies.are_rescaled)
    status: Status = "found" if leaks else "inconclusive" if deciding else "not_found"
    caveats = []
    if deciding:
        sentence = " ".join(map(_sentence, deciding))
        if deciding is reused:
            sentence += " Keep each example in one set, and audit again."
        elif not leaks:
            sentence += " They may be copies that were rescaled. Compute all the sets in one way, and audit again."
    elif len(rows):
        sentence = "Too few OOD rows are copied in the fit set to count as a leak."
        caveats.append(
            f"The fit set holds copies of OOD examples in {counted(len(rows), 'row')}, too few to count as a leak."
        )
    else:
        sentence = "No OOD row is copied in the fit set."

    blanks = {role: np.flatnonzero(mask) for role, mask in case.repeats.placeholders.items() if mask.any()}
    notes = [Note(_sentence(copies), is_warning=True) for copies in case.copies if copies not in deciding]
    notes += _group_notes(case)
    if blanks:
        where = series([counted(len(at), f"{SET_NAMES[role]} row") for role, at in blanks.items()])
        notes.append(Note(f"Blank rows, or placeholders that repeat, were set aside: {where}."))
    without = _auroc_without_copies(case)
    areas = ", ".join(f"{DETECTORS[detector]} {area:.3f}" for detector, area in (without or {}).items())
    evidence = {
        "pairs": [_evidence(copies) for copies in case.copies if not copies.are_rescaled],
        "rescaled": [_evidence(copies) for copies in case.copies if copies.are_rescaled],
        "placeholder_rows": sum(map(len, blanks.values())),
        "placeholders": {role: at.tolist() for role, at in blanks.items()},
        "auroc_without_copies": without,
    }
    copied = union(copies.rows for copies in leaks if copies.role == "ood_test")
    return Finding(
        status,
        sentence,
        evidence,
        rows,
        tuple(notes),
        details=(f"AUROC without the copied test rows: {areas}.",) if without else (),
        caveats=tuple(caveats),
        removals={"copy": rows} if leaks else {},
        class_statuses={name: "found" for name, at in case.split.ood_classes.items() if np.isin(at, copied).any()},
        exhibits=(*map(_exhibit, case.copies), *(Exhibit("blank", role, at) for role, at in blanks.items())),
    )


def _is_reused(copies: Copies) -> bool:
    """OOD rows that are called ID too, or an OOD test set that also served for validation."""
    if copies.role not in OOD_ROLES or copies.within == "fit" or copies.are_rescaled or not copies.is_beyond_chance:
        return False
    return copies.share >= (REUSED_SHARE if copies.within in OOD_ROLES else DOUBLE_FILED_SHARE)


def _sentence(copies: Copies) -> str:
    count, within = len(copies.rows), SET_NAMES[copies.within]
    some = f"{count:,} of {copies.set_size:,} {SET_NAMES[copies.role]} rows ({copies.share:.1%})"
    if copies.are_rescaled:
        return f"{some} {'is a multiple' if count == 1 else 'are multiples'} of a row of the {within} set."
    kind = {0: "a near copy", count: "an exact copy"}.get(copies.n_exact, "a copy")
    sentence = f"{some} {'has' if count == 1 else 'have'} {kind} in the {within} set."
    if 0 < copies.n_exact < count:
        sentence += f" The copy is exact for {copies.n_exact:,} of them."
    if not copies.is_beyond_chance:
        sentence += " This table's fit rows repeat about as often."
    return sentence


def _evidence(copies: Copies) -> dict[str, Any]:
    return {
        "set": copies.role,
        "copied_in": copies.within,
        "exact": copies.n_exact,
        "near": len(copies.rows) - copies.n_exact,
        "share": copies.share,
        "rows": copies.rows.tolist(),
    }


def _exhibit(copies: Copies) -> Exhibit:
    """Each original once, beside a copy of it."""
    firsts = np.sort(np.unique(copies.pairs[1], return_index=True)[1])
    copy, original = copies.pairs[:, firsts]
    return Exhibit("multiple" if copies.are_rescaled else "copy", copies.within, original, copies.role, copy)


def _group_notes(case: Case) -> list[Note]:
    notes, sets = [], case.split.sets
    for role, numbers in case.groups.items():
        real = numbers[~case.repeats.placeholders[role]]
        if (count := len(np.unique(real))) < NOTED_GROUPING * len(real):
            rows = f"{len(real):,} {SET_NAMES[role]} rows"
            notes.append(Note(f"The {rows} form {counted(count, 'group')}, and each group was counted once."))
    named = {role: set(pd.unique(rows.groups)) - {UNLABELLED} for role, rows in sets.items() if rows.groups is not None}
    for first, second in combinations(named, 2):
        if shared := len(named[first] & named[second]):
            both = f"The {SET_NAMES[first]} and {SET_NAMES[second]} sets"
            notes.append(Note(f"{both} share {counted(shared, 'group')}. Keep each group in one set.", is_warning=True))
    return notes


def _auroc_without_copies(case: Case) -> dict[str, float] | None:
    """Each detector's AUROC on the test rows that have no copy. None if that is all or none of a set."""
    kept = []
    for role in TESTS:
        copied = union(copies.rows for copies in case.copies if copies.role == role and not copies.are_rescaled)
        kept.append(np.setdiff1d(np.arange(len(case.split.sets[role])), copied))
    id_rows, ood_rows = kept[0], len(case.split.id_test) + kept[1]
    if not len(id_rows) or not len(ood_rows) or len(id_rows) + len(ood_rows) == len(case.fitted.neighbours.rows):
        return None
    return {name: auroc(scores[id_rows], scores[ood_rows]) for name, scores in case.fitted.scores.items()}
