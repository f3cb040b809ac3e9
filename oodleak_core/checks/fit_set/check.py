"""The direct test: does the fit set hold rows that cannot be told from OOD rows?

Mixture proportion estimation, after Garg et al., NeurIPS 2021, arXiv:2111.00980.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from oodleak_core.checks.finding import NO_ROWS, Finding, LeakedRows, Note, Status, Way
from oodleak_core.checks.fit_set.excess import Tally
from oodleak_core.checks.fit_set.groups import Group, ood_groups, strata
from oodleak_core.checks.registry import Case, check
from oodleak_core.checks.thresholds import (
    ERROR_BUDGET,
    FEWEST_TO_CLEAR,
    FIT_SET_BUDGET,
    LEAKED_CLASS_SHARE,
    POWER,
    SPARED,
    USUAL_CLASS_SHARE,
    USUAL_TEST_ROWS,
    WEAK_SHARE,
)
from oodleak_core.sets.arrays import MIN_ROWS
from oodleak_core.sets.split import REQUIRED, Split
from oodleak_core.support.wording import listing


@dataclass(frozen=True, eq=False)
class GroupTest:
    group: Group
    tally: Tally
    p_value: float  # adjusted for the number of groups, so that it compares with FIT_SET_BUDGET
    likeness: float
    told_apart: bool

    @property
    def excess(self) -> bool:
        return self.p_value < FIT_SET_BUDGET

    @property
    def leaks(self) -> bool:
        return self.excess and not self.told_apart


@check(
    "Fit-set leak",
    "whether the fit set holds OOD examples",
    f"no excess of OOD-like examples in the fit set (tested at the {ERROR_BUDGET:.0%} level)",
    place=1,
)
def fit_set(case: Case) -> Finding:
    split, resemblance, repeats, seed, share = case.split, case.resemblance, case.repeats, case.seed, case.budget_share
    usable = {name: repeats.distinct(name) for name in REQUIRED}
    if min(mask.sum() for mask in usable.values()) < MIN_ROWS:
        unknown, sentence = (
            LeakedRows(0, 0, len(split.fit)),
            "Too few distinct rows are left once repeats are set aside.",
        )
        return Finding("inconclusive", sentence, {"leaked_rows": asdict(unknown)}, estimate=unknown)
    fit_rows, id_rows = np.flatnonzero(usable["fit"]), np.flatnonzero(usable["id_test"])
    classes = strata(split, fit_rows, id_rows, seed)

    def run(groups: list[Group]) -> list[GroupTest]:
        tests = []
        for group, (fit, id_test, ood) in zip(groups, resemblance.scores([g.rows for g in groups]), strict=True):
            tally = Tally.of(fit[fit_rows], id_test[id_rows], ood, classes)
            p_value = tally.p_value(tally.best_weights(group.alpha)) * FIT_SET_BUDGET / group.alpha
            tests.append(GroupTest(group, tally, min(p_value, 1), *tally.likeness()))
        return tests

    tests = run(ood_groups(split, usable["ood_test"], resemblance.ood, seed, share * FIT_SET_BUDGET))
    flagged = [test for test in tests if test.leaks] or [test for test in tests if test.excess]
    # The count comes from all OOD rows or from the flagged groups together, whichever proves more.
    candidates = [test for test in flagged if test.group.kind == "all"]
    if parts := [test.group for test in flagged if test.group.kind != "all"]:
        candidates += run([Group("all", "", np.concatenate([part.rows for part in parts]), FIT_SET_BUDGET)])
    lead = max(candidates or tests[:1], key=lambda test: test.tally.leaked_rows().low)
    leaked = lead.tally.leaked_rows()
    p_value = min(test.p_value for test in flagged or tests)
    by_class = {test.group.name: _class_evidence(split, test) for test in tests if test.group.kind == "class"}
    evidence: dict[str, Any] = {
        "p_value": p_value,
        "alpha": FIT_SET_BUDGET,
        "leaked_rows": asdict(leaked),
        "likeness": lead.likeness,
        "classes": by_class,
    }
    statuses = {name: entry["status"] for name, entry in by_class.items()}
    if not flagged:
        return replace(_no_excess(split, tests[0], evidence), estimate=leaked, class_statuses=statuses)

    ranked, evidence["clean_suspects"] = resemblance.rank(lead.group.rows, max(leaked.estimate, 1))
    ranked = _with_repeats(ranked[~repeats.placeholders["fit"][ranked]], repeats.values["fit"])
    count = f"{leaked.estimate:,} fit rows (95% interval {leaked.low:,} to {leaked.high:,}; {_p(p_value)})"
    if not flagged[0].leaks:
        sentence = (
            f"The fit and ID test sets differ: about {count} look more OOD-like than the ID test set explains, "
            "but they can be told from OOD rows."
        )
        return Finding("inconclusive", sentence, evidence, ranked, estimate=leaked, class_statuses=statuses)
    named = [part.name for part in parts if part.kind == "class"]
    like = f"OOD rows of {listing(named, 5)}" if named else "OOD rows"
    sentence = f"About {count} cannot be told from {like}."
    removals = _removals(split, ranked, leaked, evidence["clean_suspects"])
    return Finding("found", sentence, evidence, ranked, removals=removals, estimate=leaked, class_statuses=statuses)


def _removals(split: Split, suspects: np.ndarray, leaked: LeakedRows, n_clean: int) -> dict[Way, np.ndarray]:
    """Whole fit classes that are mostly suspects and that the ID test set lacks, or else the surer suspects."""
    is_suspect = np.zeros(len(split.fit), bool)
    is_suspect[suspects] = True
    id_classes = split.classes("id_test")
    fit_only = [rows for name, rows in split.classes("fit").items() if id_classes and name not in id_classes]
    whole_classes = np.concatenate(
        [NO_ROWS, *(rows for rows in fit_only if is_suspect[rows].mean() >= LEAKED_CLASS_SHARE)]
    )
    if len(whole_classes) >= leaked.low:
        return {"label": whole_classes}
    # Removing clean look-alikes would lift the AUROC, so the doubtful end of the list stays.
    return {"label": whole_classes, "score": suspects[: len(suspects) - round(SPARED * n_clean)]}


def _no_excess(split: Split, everything: GroupTest, evidence: dict[str, Any]) -> Finding:
    """Nothing was found: say how small a leak could have been, and whether that clears the split."""
    n_ood = len(everything.group.rows)
    smallest = everything.tally.smallest_catch(everything.group.alpha)
    weak: list[str] = []
    if evidence["classes"]:
        cleared = {name: entry for name, entry in evidence["classes"].items() if entry["status"] == "not_found"}
        classes = split.classes("ood_test")
        weak = [name for name in classes if name not in cleared]
        powerful = sum(len(classes[name]) for name in weak) <= WEAK_SHARE * len(split.ood_test)
        smallest = max((entry["smallest_catch"] for entry in cleared.values()), default=smallest)
    else:
        powerful = smallest is not None and smallest <= _class_size(split, n_ood)
    evidence = {**evidence, "smallest_catch": smallest}

    seen = f"The fit set holds no more OOD-like rows than the ID test set explains ({_p(evidence['p_value'])})"
    if powerful and n_ood >= FEWEST_TO_CLEAR:
        notes = (Note(f"Too few or too ID-like to clear one by one: {listing(weak)}."),) if weak else ()
        caveats = ("Some OOD classes were too small or too like ID data to be cleared one by one.",) if weak else ()
        sentence = f"{seen}; a leak of {smallest:,} rows would be caught {POWER:.0%} of the time."
        return Finding("not_found", sentence, evidence, notes=notes, caveats=caveats, smallest_catch=smallest)
    if weak:
        cause = f"some OOD classes are too small or too like ID rows ({listing(weak, 5)})"
    elif n_ood < FEWEST_TO_CLEAR:
        cause = f"there are only {n_ood} distinct OOD rows"
    elif smallest is None:
        cause = "these features and set sizes cannot tell OOD rows from ID rows"
    else:
        cause = f"with these features and set sizes, a leak needs {smallest:,} rows to be caught"
    return Finding("inconclusive", f"{seen}, but a whole class could have been missed: {cause}.", evidence)


def _class_evidence(split: Split, test: GroupTest) -> dict[str, Any]:
    smallest = test.tally.smallest_catch(test.group.alpha)
    powerful = smallest is not None and smallest <= _class_size(split, max(len(test.group.rows), USUAL_TEST_ROWS))
    status: Status = "found" if test.leaks else "not_found" if powerful and not test.excess else "inconclusive"
    leaked = asdict(test.tally.leaked_rows())
    return {"status": status, "p_value": test.p_value, "leaked_rows": leaked, "smallest_catch": smallest}


def _class_size(split: Split, test_rows: int) -> float:
    """How many fit rows a whole leaked class would have."""
    share = test_rows / len(split.id_test)
    in_proportion = len(split.fit) * (share if share <= 0.5 else USUAL_CLASS_SHARE)
    sizes = [len(rows) for rows in split.classes("fit").values()]
    if (
        len(sizes) == 1 and share > 0.5
    ):  # one-class detection: a second class of the same size would be half of the rows
        return len(split.fit) / 2
    return float(np.clip(in_proportion, np.median(sizes), max(sizes))) if len(sizes) > 1 else in_proportion


def _with_repeats(ranked: np.ndarray, values: np.ndarray) -> np.ndarray:
    repeats = np.flatnonzero(np.isin(values, values[ranked]))
    return np.concatenate([ranked, np.setdiff1d(repeats, ranked)])


def _p(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.2g}"
