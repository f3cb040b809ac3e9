"""One judgement of a benchmark from those of its OOD sets: it leaks if any of them does."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import TypeVar, get_args

import numpy as np
import pandas as pd

from oodleak_core.checks.finding import NO_ROWS, WAYS, Finding, LeakedRows, Note, Status, union
from oodleak_core.checks.registry import all_checks
from oodleak_core.checks.verdict import Judgement
from oodleak_core.support.wording import listing

T = TypeVar("T")
MOST_NOTES = 6
GRAVITY = get_args(Status)


def judge_all(judgements: Mapping[str, Judgement], ood_sets: Mapping[str, np.ndarray]) -> Judgement:
    """`ood_sets` holds each set's rows among all the OOD rows."""
    checks = {
        check: _gravest({name: _renumbered(each.checks[check], ood_sets[name]) for name, each in judgements.items()})
        for check in all_checks()
    }
    removals = {way: union([each.removals[way] for each in judgements.values()]) for way in WAYS}
    leaking = [each for each in judgements.values() if each.verdict == "leak" and each.leaked_rows.estimate]
    named = _interleaved([each.suspects for each in judgements.values()])
    if not leaking:
        widest = max(judgements.values(), key=lambda each: (len(each.suspects), each.leaked_rows.high))
        return Judgement(checks, widest.leaked_rows, named, removals)
    suspects = pd.unique(np.concatenate([_interleaved([each.suspects for each in leaking]), named]))
    # Two sets may point at the same rows or at different ones.
    low, high = max(each.leaked_rows.low for each in leaking), sum(each.leaked_rows.high for each in leaking)
    estimate = min(len(union(each.suspects for each in leaking)), sum(each.leaked_rows.estimate for each in leaking))
    return Judgement(checks, LeakedRows(max(estimate, low), low, high), suspects, removals)


def reason_for_all(sets: Mapping[str, tuple[Judgement, str]]) -> str:
    """Which sets decide the verdict, and the reason of the one that says most."""
    for verdict, one, several in (
        ("leak", "leaks", "leak"),
        ("inconclusive", "cannot be cleared", "cannot be cleared"),
    ):
        if names := [name for name, (judgement, _) in sets.items() if judgement.verdict == verdict]:
            lead = max(names, key=lambda name: sets[name][0].leaked_rows.estimate)
            if len(names) == 1:
                return f"Of {len(sets)} OOD sets, {lead} {one}. {sets[lead][1]}"
            return f"Of {len(sets)} OOD sets, {listing(names, 5)} {several}. For {lead}: {sets[lead][1]}"
    weakest = max(sets, key=lambda name: sets[name][0].smallest_catch or 0)
    return (
        f"Each of the {len(sets)} OOD sets is cleared. For {weakest}, where the checks are weakest: {sets[weakest][1]}"
    )


def _gravest(findings: Mapping[str, Finding]) -> Finding:
    status = min((finding.status for finding in findings.values()), key=GRAVITY.index)
    gravest = {name: finding for name, finding in findings.items() if finding.status == status}
    lead = max(gravest, key=lambda name: (len(gravest[name].rows), gravest[name].smallest_catch or 0))
    sentence, others = gravest[lead].sentence, [name for name in gravest if name != lead]
    if any(finding.sentence != sentence for finding in findings.values()):
        sentence = f"For {lead}: {sentence}"
        if others:
            sentence += f" Likewise for {listing(others, 5)}."
    return replace(
        gravest[lead],
        sentence=sentence,
        evidence={**gravest[lead].evidence, "ood_set": lead},
        rows=_interleaved([finding.rows for finding in gravest.values()]),
        notes=_notes(findings),
        blind_spots=_distinct(finding.blind_spots for finding in findings.values()),
        exhibits=tuple(exhibit for finding in findings.values() for exhibit in finding.exhibits),
        caveats=_distinct(finding.caveats for finding in findings.values()),
        advice=_distinct(finding.advice for finding in findings.values()),
    )


def _notes(findings: Mapping[str, Finding]) -> tuple[Note, ...]:
    """Each note once, with the sets that it is about unless that is all of them. Warnings come first."""
    sets_of: dict[Note, list[str]] = {}
    for name, finding in findings.items():
        for note in finding.notes:
            sets_of.setdefault(note, []).append(name)
    notes = [
        note if len(names) == len(findings) else replace(note, text=f"For {listing(names, 5)}: {note.text}")
        for note, names in sorted(sets_of.items(), key=lambda entry: not entry[0].is_warning)
    ]
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [Note("Each OOD set's own result has further notes.")]
    return tuple(notes)


def _renumbered(finding: Finding, ood_rows: np.ndarray) -> Finding:
    """With its exhibits' OOD rows counted among those of all the sets."""
    exhibits = []
    for exhibit in finding.exhibits:
        if exhibit.role == "ood_test":
            exhibit = replace(exhibit, rows=ood_rows[exhibit.rows])
        if exhibit.partner_role == "ood_test" and exhibit.partners is not None:
            exhibit = replace(exhibit, partners=ood_rows[exhibit.partners])
        exhibits.append(exhibit)
    return replace(finding, exhibits=tuple(exhibits))


def _distinct(groups: Iterable[tuple[T, ...]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(groups)))


def _interleaved(rankings: list[np.ndarray]) -> np.ndarray:
    places = np.concatenate([NO_ROWS, *(np.arange(len(rows)) / max(len(rows), 1) for rows in rankings)])
    return pd.unique(np.concatenate([NO_ROWS, *rankings])[places.argsort(kind="stable")])
