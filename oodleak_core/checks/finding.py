"""The one shape that every check returns. Views show these fields, and never read a sentence to learn a fact."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np

from oodleak_core.sets.split import Role

Status = Literal["found", "inconclusive", "not_checked", "not_found"]  # the gravest first
Way = Literal["hand", "label", "copy", "score"]  # how a leaked row is known, the surest first
WAYS: tuple[Way, ...] = get_args(Way)

NO_ROWS = np.empty(0, int)


@dataclass(frozen=True)
class Note:
    """A remark that does not change the status. A warning is one that the user should act on."""

    text: str
    is_warning: bool = False

    def __str__(self) -> str:
        return f"Warning: {self.text}" if self.is_warning else self.text


@dataclass(frozen=True)
class LeakedRows:
    estimate: int
    low: int
    high: int

    def times(self, factor: float) -> "LeakedRows":
        return LeakedRows(round(self.estimate * factor), round(self.low * factor), round(self.high * factor))


@dataclass(frozen=True, eq=False)
class Exhibit:
    """Rows for a person to look at, each beside a row of another set."""

    kind: str  # a word or two, such as "copy"
    role: Role
    rows: np.ndarray
    partner_role: Role | None = None
    partners: np.ndarray | None = None  # one a row. None stands for each row's nearest in that set
    resembles: np.ndarray | None = None  # the class that each row looks like


@dataclass(frozen=True, eq=False)
class Finding:
    """Only `status` and `sentence` are required."""

    status: Status
    sentence: str
    evidence: dict[str, Any] = field(default_factory=dict)  # plain values, for the JSON
    rows: np.ndarray = field(default_factory=lambda: NO_ROWS)  # of the fit set, most suspect first
    notes: tuple[Note, ...] = ()
    details: tuple[str, ...] = ()  # further sentences, for the table of evidence
    caveats: tuple[str, ...] = ()  # what the paragraph must add if it clears the split
    blind_spots: tuple[str, ...] = ()  # what its clear does not cover. Each completes "It may miss …"
    removals: Mapping[Way, np.ndarray] = field(default_factory=dict)  # the fit rows that repair removes
    advice: tuple[str, ...] = ()  # what repair cannot do for the user
    estimate: LeakedRows | None = None  # from a check that estimates the leaked rows and cannot list them
    smallest_catch: int | None = None  # the fewest leaked rows that it would have caught
    class_statuses: Mapping[str, Status] = field(default_factory=dict)  # for OOD classes that it judged one by one
    exhibits: tuple[Exhibit, ...] = ()

    @property
    def has_warning(self) -> bool:
        return any(note.is_warning for note in self.notes)

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "sentence": self.sentence,
            "evidence": self.evidence,
            "rows": self.rows.tolist(),
            "notes": [str(note) for note in self.notes],
        }


def union(row_lists: Iterable[np.ndarray]) -> np.ndarray:
    return np.unique(np.concatenate([NO_ROWS, *row_lists]))
