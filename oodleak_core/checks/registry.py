"""The checks, and what each one is given. To add a check, put one `@check` function in a new file of this folder."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module

from oodleak_core import checks
from oodleak_core.checks.evidence.repeats import Repeats, find_repeats
from oodleak_core.checks.evidence.resemblance import Resemblance
from oodleak_core.checks.finding import Finding
from oodleak_core.scoring.detectors import Fitted
from oodleak_core.sets.split import Split


@dataclass(frozen=True, eq=False)
class Case:
    """A split with one OOD set. Evidence that several checks need is gathered when the first asks for it."""

    split: Split
    fitted: Fitted
    seed: int
    budget_share: float = 1  # the OOD sets of one benchmark divide the error budget

    @cached_property
    def repeats(self) -> Repeats:
        return find_repeats(self.split, self.fitted)

    @cached_property
    def resemblance(self) -> Resemblance:
        return Resemblance(self.split, self.fitted)


Run = Callable[[Case], Finding]


@dataclass(frozen=True)
class Check:
    title: str
    question: str  # completes "It did not check …"
    all_clear: str  # completes "The audit found …"
    place: int  # in the order in which checks are shown
    run: Run


_checks: dict[str, Check] = {}


def check(title: str, question: str, all_clear: str, place: int = 100) -> Callable[[Run], Run]:
    """Register a check. Its function's name is its key in the JSON."""

    def register(run: Run) -> Run:
        _checks[run.__name__] = Check(title, question, all_clear, place, run)
        return run

    return register


@cache
def all_checks() -> dict[str, Check]:
    for module in pkgutil.walk_packages(checks.__path__, f"{checks.__name__}."):
        import_module(module.name)
    return dict(sorted(_checks.items(), key=lambda entry: entry[1].place))
