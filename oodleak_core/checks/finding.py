"""The one shape that every check returns, and the error budget that the checks share."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Status = Literal["found", "not_found", "inconclusive", "not_checked"]

ERROR_BUDGET = 0.01  # the chance of calling a clean split a leak, over all checks and OOD classes
FIT_SET_BUDGET = 0.9 * ERROR_BUDGET
TWINS_BUDGET = 0.09 * ERROR_BUDGET
COPY_BUDGET = 0.01 * ERROR_BUDGET

NO_ROWS = np.empty(0, int)


@dataclass(frozen=True, eq=False)
class Finding:
    """`rows` are fit rows, most suspect first. `notes` are warnings that do not change the status."""

    status: Status
    sentence: str
    evidence: dict[str, Any] = field(default_factory=dict)
    rows: np.ndarray = field(default_factory=lambda: NO_ROWS)
    notes: tuple[str, ...] = ()
