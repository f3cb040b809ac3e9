"""The ledger: every file, array, column and row of the input, either in its role or left out with the reason."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    source: str  # a file, or a part of one. It names no folder above the user's files
    role: str | None  # what it was used as; None if it was left out
    reason: str = ""  # why it was left out, or how it was read
    rows: int | None = None


Ledger = tuple[Entry, ...]
