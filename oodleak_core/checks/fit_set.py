"""The direct test: does the fit set hold more rows like the OOD rows than the ID test set explains?

Mixture proportion estimation, after Garg et al., NeurIPS 2021, arXiv:2111.00980.
"""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from oodleak_core.checks.case import Case
from oodleak_core.checks.evidence.tallies import GroupTest, OodGroup, test_groups
from oodleak_core.checks.finding import NO_ROWS, Exhibit, Finding, LeakedRows, Status, Way, union
from oodleak_core.checks.fit_set_doubts import cannot_run, first_doubt
from oodleak_core.checks.registry import check
from oodleak_core.checks.thresholds import (
    COPIES_EXPLAIN,
    ERROR_BUDGET,
    FEWEST_TO_CLEAR,
    FIT_SET_BUDGET,
    LABELS_EXPLAIN,
    LEAKED_CLASS_SHARE,
    POWER,
    SPARED,
    WEAK_SHARE,
)
from oodleak_core.support.wording import counted, listing


@check(
    "Fit-set leak",
    "whether the fit set holds OOD examples",
    f"no excess of OOD-like examples in the fit set (tested at the {ERROR_BUDGET:.0%} level)",
    place=1,
)
def fit_set(case: Case) -> Finding:
    if cause := cannot_run(case):
        unknown = LeakedRows(0, 0, len(case.split.fit))
        return Finding("inconclusive", cause, {"leaked_rows": asdict(unknown)}, estimate=unknown)
    tests = case.group_tests
    flagged = [test for test in tests if test.leaks] or [test for test in tests if test.has_excess]
    lead = _lead(case, flagged) if flagged else tests[0]
    leaked = lead.tally.leaked_rows()
    by_class = {test.group.name: _class_evidence(case, test) for test in tests if test.group.kind == "class"}
    evidence: dict[str, Any] = {
        "p_value": min(test.p_value for test in flagged or tests),
        "alpha": FIT_SET_BUDGET,
        "leaked_rows": asdict(leaked.times(_rows_a_group(case))),
        "likeness": lead.likeness,
        "classes": by_class,
    }
    finding = _excess(case, flagged, lead, evidence) if flagged else _no_excess(case, evidence)
    if finding.status == "not_found" and (doubt := first_doubt(case)):
        finding = replace(doubt, evidence=evidence, estimate=finding.estimate)
    return replace(finding, class_statuses={name: entry["status"] for name, entry in by_class.items()})


def _lead(case: Case, flagged: list[GroupTest]) -> GroupTest:
    """The count comes from all OOD rows or from the flagged groups together, whichever proves more."""
    candidates = [test for test in flagged if test.group.kind == "all"]
    if parts := [test.group.rows for test in flagged if test.group.kind != "all"]:
        together = OodGroup("all", "", np.concatenate(parts), FIT_SET_BUDGET)
        candidates += test_groups(case.split, case.resemblance, case.independent, FIT_SET_BUDGET, case.seed, [together])
    return max(candidates, key=lambda test: test.tally.leaked_rows().low)


def _excess(case: Case, flagged: list[GroupTest], lead: GroupTest, evidence: dict[str, Any]) -> Finding:
    leaked = lead.tally.leaked_rows()
    ranked, n_clean = case.resemblance.rank(lead.group.rows, case.independent["fit"], max(leaked.estimate, 1))
    suspects = case.with_their_groups("fit", ranked)
    leaked = leaked.times(len(suspects) / len(ranked))
    evidence |= {"leaked_rows": asdict(leaked), "clean_suspects": n_clean}
    count = f"{leaked.estimate:,} fit rows (95% interval {leaked.low:,} to {leaked.high:,}; {_p(evidence['p_value'])})"
    if not flagged[0].leaks:
        sentence = (
            f"The fit and ID test sets differ: about {count} look more like OOD rows than the ID test set explains, "
            "though not quite as OOD rows do. Supply both sets' labels, or an ID test set drawn as the fit set was."
        )
        return Finding("inconclusive", sentence, evidence, suspects, estimate=leaked, exhibits=_exhibits(suspects))

    classes = [test.group.name for test in flagged if test.group.kind == "class"]
    like = f"the OOD rows of {listing(classes, 5)}" if classes else "the OOD rows"
    labelled = union([case.finding("class_twins").removals.get("label", NO_ROWS), _leaked_classes(case, suspects)])
    copies = case.finding("duplicates").rows
    known = union([labelled, copies])
    removals: dict[Way, np.ndarray] = {"label": labelled, "copy": copies}
    holds = f"The fit set holds {counted(len(known), 'row')} of what this split calls OOD"
    if len(labelled) and len(known) >= LABELS_EXPLAIN * leaked.low:
        sentence = f"{holds}, as their labels confirm."
    elif len(copies) >= COPIES_EXPLAIN * leaked.estimate:
        sentence = f"{holds}, and they are copies of OOD rows."
    else:
        # Removing clean look-alikes would lift the AUROC, so repair spares the doubtful end of the list.
        removals["score"] = case.with_their_groups("fit", ranked[: len(ranked) - round(SPARED * n_clean)])
        sentence = f"About {count} cannot be told from {like}."
        return Finding(
            "found", sentence, evidence, suspects, removals=removals, estimate=leaked, exhibits=_exhibits(suspects)
        )
    rows = np.concatenate([suspects[np.isin(suspects, known)], np.setdiff1d(known, suspects)])
    details = (f"Without that help, the estimate is {count}.",)
    return Finding("found", sentence, evidence, rows, details=details, removals=removals, exhibits=_exhibits(rows))


def _exhibits(suspects: np.ndarray) -> tuple[Exhibit, ...]:
    return (Exhibit("suspect", "fit", suspects, "ood_test"),)


def _leaked_classes(case: Case, suspects: np.ndarray) -> np.ndarray:
    """The rows of the fit classes that are mostly suspects, and that the ID test set is known to lack."""
    is_suspect = np.zeros(len(case.split.fit), bool)
    is_suspect[suspects] = True
    id_classes = set(map(case.split.class_key, case.split.classes("id_test")))
    fit_only = [
        rows for name, rows in case.split.classes("fit").items() if case.split.class_key(name) not in id_classes
    ]
    return union(rows for rows in fit_only if id_classes and is_suspect[rows].mean() >= LEAKED_CLASS_SHARE)


def _no_excess(case: Case, evidence: dict[str, Any]) -> Finding:
    """Nothing was found: say how small a leak could have been, and whether that clears the split."""
    everything, classes = case.group_tests[0], case.split.classes("ood_test")
    n_ood = len(everything.group.rows)
    smallest, is_powerful = _smallest_catch(case, everything)
    weak: list[str] = []
    if evidence["classes"]:
        cleared = {name: entry for name, entry in evidence["classes"].items() if entry["status"] == "not_found"}
        weak = [name for name in classes if name not in cleared]
        is_powerful = sum(len(classes[name]) for name in weak) <= WEAK_SHARE * len(case.split.ood_test)
        smallest = max((entry["smallest_catch"] for entry in cleared.values()), default=smallest)
    evidence["smallest_catch"], estimate = smallest, LeakedRows(**evidence["leaked_rows"])

    seen = f"The fit set holds no more OOD-like rows than the ID test set explains ({_p(evidence['p_value'])})"
    if smallest and is_powerful and n_ood >= FEWEST_TO_CLEAR:
        gaps = []
        if weak:
            gaps.append(f"a leak of {listing(weak, 5)} alone (too few OOD rows, or too like ID rows)")
        if sum(map(len, classes.values())) < len(case.split.ood_test):
            gaps.append("one leaked class among many unlabelled ones")
        elif len(classes) == 1 and not case.split.one_dataset:
            gaps.append("one leaked class among many that share the OOD set's label")
        sentence = f"{seen}; a leak of {smallest:,} rows would be caught {POWER:.0%} of the time."
        return Finding(
            "not_found", sentence, evidence, blind_spots=tuple(gaps), estimate=estimate, smallest_catch=smallest
        )
    if weak:
        cause = f"some OOD classes are too small, or too like ID rows ({listing(weak, 5)}). Supply more rows of those"
    elif n_ood < FEWEST_TO_CLEAR:
        cause = f"there are only {n_ood} distinct OOD rows. Supply {FEWEST_TO_CLEAR} or more"
    elif smallest is None:
        cause = (
            f"with {len(case.independent['id_test']):,} ID test rows and {n_ood:,} OOD rows that are independent, no "
            "leak would be caught reliably. Supply more test rows, or a stronger model's features"
        )
    else:
        cause = f"a leak needs {smallest:,} rows to be caught. Supply more test rows, or a stronger model's features"
    return Finding(
        "inconclusive", f"{seen}, but a whole class could have been missed: {cause}.", evidence, estimate=estimate
    )


def _smallest_catch(case: Case, test: GroupTest) -> tuple[int | None, bool]:
    """In rows, and whether a whole class has that many."""
    smallest = test.tally.smallest_catch(test.group.alpha)
    if smallest is None:
        return None, False
    class_size = case.class_size(len(test.group.rows), is_sample=test.group.kind == "class")
    return round(smallest * _rows_a_group(case)), smallest <= class_size


def _class_evidence(case: Case, test: GroupTest) -> dict[str, Any]:
    smallest, is_powerful = _smallest_catch(case, test)
    status: Status = "inconclusive"
    if test.leaks:
        status = "found"
    elif is_powerful and not test.has_excess:
        status = "not_found"
    leaked = asdict(test.tally.leaked_rows().times(_rows_a_group(case)))
    return {"status": status, "p_value": test.p_value, "leaked_rows": leaked, "smallest_catch": smallest}


def _rows_a_group(case: Case) -> float:
    return np.count_nonzero(~case.repeats.placeholders["fit"]) / len(case.independent["fit"])


def _p(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.2g}"
