"""Reasons not to trust the fit-set test, before it runs and after it has found no excess."""

from dataclasses import replace

import numpy as np

from oodleak_core.checks.case import Case
from oodleak_core.checks.evidence.resemblance import Resemblance
from oodleak_core.checks.evidence.tallies import fit_rows_lead
from oodleak_core.checks.finding import Exhibit, Finding
from oodleak_core.checks.thresholds import ID_TEST_EXCESS, ID_TEST_LEVEL, ID_TEST_LIKENESS, REUSED_SHARE
from oodleak_core.sets.arrays import MIN_ROWS
from oodleak_core.sets.split import REQUIRED, SET_NAMES
from oodleak_core.support.wording import counted


def cannot_run(case: Case) -> str | None:
    for copies in case.copies:
        is_reused = (copies.role, copies.within) == ("id_test", "fit") and copies.is_beyond_chance
        if is_reused and copies.share > REUSED_SHARE:
            return (
                f"{copies.share:.0%} of the ID test rows are fit rows too, so they cannot show what a clean fit set "
                "looks like. Supply an ID test set that was kept out of the fit set."
            )
    for role in REQUIRED:
        if (count := len(case.independent[role])) < MIN_ROWS:
            return (
                f"The {SET_NAMES[role]} set has {counted(count, 'row')} once repeats, blanks and multiples of fit rows "
                "are set aside, and each group is counted once. Supply more examples that are independent."
            )
    return None


def first_doubt(case: Case) -> Finding | None:
    doubts = (doubt(case) for doubt in (_fringe, _repaired, _ood_rows_in_id_test, _leaking_validation_set))
    return next(filter(None, doubts), None)


def _fringe(case: Case) -> Finding | None:
    test = max(case.group_tests, key=lambda test: test.in_fringe)
    if not test.in_fringe:
        return None
    ranked, _ = case.resemblance.rank(test.group.rows, case.independent["fit"], test.in_fringe)
    rows = case.with_their_groups("fit", ranked)
    sentence = (
        f"About {len(rows):,} fit rows lie next to OOD rows, where the ID test set has almost none. They may be leaked "
        "rows that differ a little, or an ID class that the ID test set lacks. Supply both sets' labels."
    )
    return Finding("inconclusive", sentence, rows=rows, exhibits=(Exhibit("suspect", "fit", rows, "ood_test"),))


def _repaired(case: Case) -> Finding | None:
    if not (case.split.repaired and case.split.repaired.approximate):
        return None
    sentence = (
        "This split was repaired by score. That leaves the leaked rows that look most like ID rows, which no audit can "
        "see. Remove the class by its labels at the source, retrain, and embed again."
    )
    return Finding("inconclusive", sentence)


def _ood_rows_in_id_test(case: Case) -> Finding | None:
    """The same test with the two sets exchanged. OOD rows in the baseline hide as many in the fit set."""
    usual = case.group_tests[0].tally
    has_baseline = usual.fit.sum(1) > 0
    tally = replace(usual, fit=usual.id_test[has_baseline], id_test=usual.fit[has_baseline])
    if tally.p_value(tally.best_weights(ID_TEST_LEVEL)) >= ID_TEST_LEVEL or tally.likeness()[0] < ID_TEST_LIKENESS:
        return None
    count, usable = tally.leaked_rows().estimate, case.independent["id_test"]
    if count < ID_TEST_EXCESS * len(usable):
        return None
    rows = case.with_their_groups("id_test", usable[np.argsort(-case.resemblance.to_all_ood[1][usable])[:count]])
    sentence = (
        f"About {len(rows):,} ID test rows look like the OOD rows, far more than the fit set explains. They would hide "
        "a leak. Look at them, and supply an ID test set without the OOD classes."
    )
    return Finding("inconclusive", sentence, exhibits=(Exhibit("suspect", "id_test", rows, "ood_test"),))


def _leaking_validation_set(case: Case) -> Finding | None:
    if len(case.independent.get("ood_val", ())) < MIN_ROWS:
        return None
    resemblance = Resemblance({**case.space, "ood_test": case.space["ood_val"]})
    if not fit_rows_lead(case.split, resemblance.to_all_ood, case.independent, case.seed):
        return None
    sentence = (
        "The fit set holds more rows like the OOD validation rows than the ID test set explains. "
        "Audit that set as an OOD test set, to count them."
    )
    return Finding("inconclusive", sentence)
