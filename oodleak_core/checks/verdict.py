"""Run every check, and join their findings into one verdict and one list of suspects."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from oodleak_core.checks.finding import NO_ROWS, Finding, LeakedRows, Way
from oodleak_core.checks.registry import Case, all_checks

Verdict = Literal["leak", "inconclusive", "no_leak_found"]  # the gravest first
WAYS: tuple[Way, ...] = ("label", "copy", "score")  # the surest first


@dataclass(frozen=True, eq=False)
class Judgement:
    checks: dict[str, Finding]
    leaked_rows: LeakedRows
    suspects: np.ndarray
    removals: dict[Way, np.ndarray]  # the fit rows that repair removes

    @property
    def found(self) -> list[str]:
        return [name for name, finding in self.checks.items() if finding.status == "found"]

    @property
    def unsure(self) -> list[str]:
        return [name for name, finding in self.checks.items() if finding.status == "inconclusive"]

    @property
    def verdict(self) -> Verdict:
        if self.found:
            return "leak"
        return "inconclusive" if self.unsure else "no_leak_found"

    @property
    def smallest_catch(self) -> int | None:
        return max(filter(None, (finding.smallest_catch for finding in self.checks.values())), default=None)


def judge(case: Case) -> Judgement:
    checks = {name: check.run(case) for name, check in all_checks().items()}
    estimating = next(finding for finding in checks.values() if finding.estimate)
    assert estimating.estimate
    leaked, by_score = estimating.estimate, estimating.rows
    found = [finding for finding in checks.values() if finding.status == "found"]
    listed = [finding for finding in found if finding is not estimating]
    copies = union([finding.removals.get("copy", NO_ROWS) for finding in listed])
    known = union([finding.rows for finding in listed])
    # Listed rows are certain. Rows picked by score are added only if those leave an excess unexplained.
    unexplained = estimating.status == "found" and leaked.low > len(known)
    removals = {way: union([finding.removals.get(way, NO_ROWS) for finding in found]) for way in WAYS}
    if not len(known):
        return Judgement(checks, leaked, by_score, removals)

    if estimating.status != "found":  # nothing has ranked these rows yet
        scores = next(case.resemblance.scores([np.arange(len(case.split.ood_test))]))[0]
        known = known[np.argsort(-scores[known])]
    ranked_and_known = by_score[np.isin(by_score, known)]
    suspects = pd.unique(np.concatenate([copies, ranked_and_known, known, by_score if unexplained else NO_ROWS]))
    if not unexplained:
        leaked = LeakedRows(len(known), len(known), max(len(known), leaked.high if len(copies) else 0))
        removals["score"] = NO_ROWS
    return Judgement(checks, leaked, suspects, removals)


def union(row_lists: list[np.ndarray]) -> np.ndarray:
    return np.unique(np.concatenate([NO_ROWS, *row_lists]))
