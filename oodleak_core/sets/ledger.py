"""The ledger: every file, array, column and row of the input, either in its role or left out with the reason."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from oodleak_core.support.errors import InputError
from oodleak_core.support.terminal import printable
from oodleak_core.support.wording import counted, listing

LEFT_OUT = "left out"
MOST_LINES = 30  # in the terminal, of the entries that were used and again of those that were left out


@dataclass(frozen=True)
class Entry:
    source: str  # a file, or a part of one. It names no folder above the user's files
    role: str | None  # what it was used as; None if it was left out
    reason: str = ""  # why it was left out, or how it was read
    rows: int | None = None


Ledger = tuple[Entry, ...]


def left_out(ledger: Ledger) -> Ledger:
    return tuple(entry for entry in ledger if entry.role is None)


def as_json(ledger: Ledger) -> list[dict[str, Any]]:
    return [asdict(entry) for entry in ledger]


def from_json(text: str) -> Ledger:
    try:
        return tuple(
            Entry(str(each["source"]), each["role"], str(each["reason"]), each["rows"] and int(each["rows"]))
            for each in json.loads(text)
        )
    except (ValueError, TypeError, KeyError):
        raise InputError("The stored list of inputs is damaged.") from None


def as_lines(ledger: Ledger) -> list[str]:
    """For the terminal: what was used, and then what was left out."""
    lines = []
    for title, entries in (("Used:", [entry for entry in ledger if entry.role]), ("Left out:", left_out(ledger))):
        if not entries:
            continue
        lines.append(title)
        width = max(len(entry.role or "") for entry in entries[:MOST_LINES])
        for entry in entries[:MOST_LINES]:
            role = f"{entry.role:<{width}}  " if entry.role else ""
            rows = "" if entry.rows is None else f" ({counted(entry.rows, 'row')})"
            reason = f": {entry.reason}" if entry.reason else ""
            lines.append(printable(f"    {role}{entry.source}{rows}{reason}").replace("\n", " "))
        if len(entries) > MOST_LINES:
            lines.append(f"    {len(entries) - MOST_LINES:,} more are in the JSON.")
    return lines


def as_html(ledger: Ledger) -> str:
    """A table that escapes the user's text, with what was left out at its top."""
    if not ledger:
        return ""
    cells = [
        (entry.source, entry.role or LEFT_OUT, "" if entry.rows is None else f"{entry.rows:,}", entry.reason)
        for entry in sorted(ledger, key=lambda entry: entry.role is not None)
    ]
    table = pd.DataFrame(cells, columns=["Input", "Used as", "Rows", "Note"])
    return f'<div class="oodleak scrolling ledger">{table.to_html(index=False, border=0, justify="left")}</div>'


def as_sentence(ledger: Ledger) -> str:
    """For the paragraph. It is empty for an empty ledger."""
    by_reason: dict[str, list[str]] = {}
    for entry in left_out(ledger):
        by_reason.setdefault(entry.reason, []).append(entry.source)
    if parts := [f"{listing(sources, 4)} ({reason})" for reason, sources in by_reason.items()]:
        more = f"; and {counted(len(parts) - 6, 'other kind')}" if parts[6:] else ""
        return f"These parts of the input were left out: {'; '.join(parts[:6])}{more}."
    return "No part of the input was left out." if ledger else ""
