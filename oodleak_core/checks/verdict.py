"""Run every check, and join their findings into one verdict and one list of suspects."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from oodleak_core.checks.case import Case
from oodleak_core.checks.finding import NO_ROWS, WAYS, Finding, LeakedRows, Way, union
from oodleak_core.checks.registry import all_checks

Verdict = Literal["leak", "inconclusive", "no_leak_found"]  # the gravest first
BLIND = "Another check found leaked rows that this test cannot see. It counts only an excess over the ID test set."


@dataclass(frozen=True, eq=False)
class Judgement:
    checks: dict[str, Finding]
    leaked_rows: LeakedRows
    suspects: np.ndarray  # every fit row that any check names, those of a leak first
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
    checks = {name: case.finding(name) for name in all_checks()}
    found = [finding for finding in checks.values() if finding.status == "found"]
    removals = {way: union(finding.removals.get(way, NO_ROWS) for finding in found) for way in WAYS}
    if any(len(finding.rows) for finding in found):
        # A check that would have cleared the split must not stand, in green, beside the rows that it missed.
        for name, finding in checks.items():
            if finding.smallest_catch:
                checks[name] = replace(finding, status="inconclusive", sentence=BLIND, notes=(), smallest_catch=None)
    surest_first = sorted(checks.values(), key=lambda finding: finding.status != "found")
    suspects = pd.unique(np.concatenate([removals["copy"], *(finding.rows for finding in surest_first)]))
    return Judgement(checks, _count(list(checks.values()), found), suspects, removals)


def _count(findings: list[Finding], found: list[Finding]) -> LeakedRows:
    """Rows that labels or copies prove are counted. The first estimate stands unless another proves more."""
    proved = len(union(finding.rows for finding in found if not finding.estimate))
    estimates = [finding.estimate for finding in found if finding.estimate]
    if not estimates:
        unproved = next((finding.estimate for finding in findings if finding.estimate), LeakedRows(0, 0, 0))
        return LeakedRows(proved, proved, proved) if proved else unproved
    best = next((each for each in estimates[1:] if each.low > estimates[0].high), estimates[0])
    return LeakedRows(max(best.estimate, proved), max(best.low, proved), max(best.high, proved))
