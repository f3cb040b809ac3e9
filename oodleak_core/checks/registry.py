"""The checks. To add one, put a `@check` function in a new file of this folder."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from oodleak_core import checks
from oodleak_core.checks.finding import Finding

if TYPE_CHECKING:
    from oodleak_core.checks.case import Case

Run = Callable[["Case"], Finding]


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
