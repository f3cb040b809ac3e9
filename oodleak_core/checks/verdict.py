"""Run the four checks and join them into one verdict."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from oodleak_core.checks.class_twins import check_twins
from oodleak_core.checks.duplicates import check_duplicates
from oodleak_core.checks.evidence.repeats import find_repeats
from oodleak_core.checks.evidence.resemblance import Resemblance
from oodleak_core.checks.excess import POWER, LeakedRows
from oodleak_core.checks.finding import NO_ROWS, Finding
from oodleak_core.checks.fit_set import check_fit_set
from oodleak_core.checks.training_exposure import check_exposure
from oodleak_core.diagnosis.fingerprint import Fingerprint
from oodleak_core.scoring.detectors import Fitted
from oodleak_core.sets.split import Split
from oodleak_core.support.wording import counted

Verdict = Literal["leak", "no_leak_found", "inconclusive"]
CHECKS = {
    "fit_set": "Fit-set leak",
    "class_twins": "Class twins",
    "duplicates": "Duplicates",
    "training_exposure": "Training exposure",
}


@dataclass(frozen=True, eq=False)
class Judgement:
    checks: dict[str, Finding]
    leaked_rows: LeakedRows
    suspects: np.ndarray

    @property
    def found(self) -> list[str]:
        return [name for name, finding in self.checks.items() if finding.status == "found"]

    @property
    def verdict(self) -> Verdict:
        if self.found:
            return "leak"
        unsure = any(finding.status == "inconclusive" for finding in self.checks.values())
        return "inconclusive" if unsure else "no_leak_found"


def judge(split: Split, fitted: Fitted, seed: int, share: float = 1) -> Judgement:
    """`share` is the split's part of the error budget, which the OOD sets of one benchmark divide."""
    repeats = find_repeats(split, fitted)
    resemblance = Resemblance(split, fitted)
    fit_set = check_fit_set(split, resemblance, repeats, seed, share)
    twins = check_twins(split, resemblance, share)
    duplicates = check_duplicates(split, fitted, repeats)
    checks = dict(zip(CHECKS, (fit_set, twins, duplicates, check_exposure(split)), strict=True))

    copies = duplicates.rows if duplicates.status == "found" else NO_ROWS
    known = np.union1d(copies, twins.rows)
    leaked = LeakedRows(**fit_set.evidence["leaked_rows"])
    if not len(known):
        return Judgement(checks, leaked, fit_set.rows)
    if fit_set.status != "found":  # nothing has ranked these rows yet
        scores = next(resemblance.scores([np.arange(len(split.ood_test))]))[0]
        known = known[np.argsort(-scores[known])]
    # Labels and copies are certain. Rows picked by score are added only if those leave an excess unexplained.
    unexplained = fit_set.status == "found" and leaked.low > len(known)
    by_score = fit_set.rows if unexplained else fit_set.rows[np.isin(fit_set.rows, known)]
    suspects = pd.unique(np.concatenate([copies, by_score[np.isin(by_score, known)], known, by_score]))
    if not unexplained:
        leaked = LeakedRows(len(known), len(known), max(len(known), leaked.high if len(copies) else 0))
    return Judgement(checks, leaked, suspects)


def reason(judgement: Judgement, fingerprint: Fingerprint) -> str:
    """One sentence that says why, and explains any disagreement with the fingerprint."""
    fit_set, leaked, found = judgement.checks["fit_set"], judgement.leaked_rows, judgement.found
    if judgement.verdict == "inconclusive":
        aside = "; the fingerprint fires, but a hard class can do that without a leak" if fingerprint.fired else ""
        return f"{fit_set.sentence.removesuffix('.')}{aside}."
    if judgement.verdict == "no_leak_found":
        opening = "Hard but clean: the fingerprint fires, yet the" if fingerprint.fired else "The"
        return (
            f"{opening} fit set holds no excess of OOD-like rows, and a leak of "
            f"{fit_set.evidence['smallest_catch']:,} rows would be caught {POWER:.0%} of the time."
        )
    if found == ["training_exposure"]:
        exposure = judgement.checks["training_exposure"].sentence.removesuffix(".")
        aside = "" if fingerprint.fired else ", and hides from the fingerprint"
        return f"{exposure}: that flatters the detectors even with a clean fit set{aside}."
    if found == ["duplicates"]:
        copies = judgement.checks["duplicates"].sentence.removesuffix(".")
        aside = "" if fingerprint.fired else ", and the fingerprint does not look for copies"
        return f"{copies}: the detectors are fitted on rows that they must flag{aside}."

    if leaked.low == leaked.estimate:
        cause = f"The fit set holds {counted(leaked.estimate, 'row')} of what this split calls OOD"
    else:
        cause = f"The fit set holds about {leaked.estimate:,} OOD rows (95% interval {leaked.low:,} to {leaked.high:,})"
    if fingerprint.fired:
        return f"{cause}, so the detectors find them familiar and are marked wrong for it."
    if fingerprint.decodable:
        return f"{cause}: leaked, though a detector still scores too well for the fingerprint to fire."
    return f"{cause}: leaked, though too spread out for the fingerprint."
