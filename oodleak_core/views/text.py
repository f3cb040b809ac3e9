"""A result in words and plain tables, shared by the terminal, the page and the report."""

import re
import textwrap
from typing import Any

import pandas as pd

from oodleak_core.checks.finding import Finding
from oodleak_core.checks.result import SCORERS, Result
from oodleak_core.checks.verdict import CHECKS
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.sets.split import SET_NAMES

VERDICTS = {"leak": "Leak", "no_leak_found": "No leak found", "inconclusive": "Inconclusive"}
ICONS = {
    "leak": "✖",
    "found": "✖",
    "no_leak_found": "✔",
    "not_found": "✔",
    "inconclusive": "?",
    "not_checked": "–",
}
CONDITION_NAMES = {"leaked": "Leaked", "fit-excluded": "Fit-excluded", "retrained": "Leave-class-out"}
MOST_EXPLAINED = 3  # below-chance classes that get a sentence; to_dict() has them all
WIDTH = 100


def status(finding: Finding) -> str:
    warned = any(note.startswith("Warning") for note in finding.notes)
    return finding.status.replace("_", " ") + ", with a warning" * warned


def metrics_table(result: Result) -> pd.DataFrame:
    chance = next(iter(result.metrics.values())).aupr_chance
    rows = {
        SCORERS[name]: {
            "AUROC (95% interval)": f"{found.auroc:.3f} ({found.low:.3f}–{found.high:.3f})",
            "ID flagged when 95% of OOD is caught": f"{found.id_flagged_at_95_ood_caught:.1%}",
            "OOD accepted when 95% of ID is accepted": f"{found.ood_accepted_at_95_id_accepted:.1%}",
            f"AUPR (chance {chance:.3f})": f"{found.aupr:.3f}",
        }
        for name, found in result.metrics.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def counts_line(result: Result) -> str:
    return "Rows: " + ", ".join(f"{count:,} {SET_NAMES[name]}" for name, count in result.counts.items()) + "."


def check_lines(result: Result, name: str) -> list[str]:
    """A check's sentence and notes, and what its evidence adds to them."""
    finding = result.checks[name]
    lines = [finding.sentence, *finding.notes]
    if without := finding.evidence.get("auroc_without_copies"):
        areas = ", ".join(f"{DETECTORS[detector]} {area:.3f}" for detector, area in without.items())
        lines.append(f"AUROC without the copied test rows: {areas}.")
    return lines


def below_chance_lines(result: Result) -> list[str]:
    return [entry.sentence for entry in result.below_chance[:MOST_EXPLAINED]]


def summary(result: Result) -> str:
    lines = [f"{ICONS[result.verdict]} {VERDICTS[result.verdict].upper()}", _wrap(result.reason), ""]
    for name, finding in result.checks.items():
        lines.append(f"{ICONS[finding.status]} {CHECKS[name]}: {status(finding)}")
        lines += [_wrap(line, "    ") for line in check_lines(result, name)]
    if len(result.suspects):
        top = ", ".join(map(str, result.suspects[:10]))
        lines += ["", f"Top suspects (fit rows, from 0): {top}; {len(result.suspects):,} in all."]
    lines += ["", _wrap(result.fingerprint.sentence), *map(_wrap, below_chance_lines(result)), ""]
    table = metrics_table(result)
    long_names = list(table.columns[1:3])
    table.columns = pd.Index([table.columns[0], "FPR@95 (a)", "FPR@95 (b)", table.columns[3]])
    lines += [
        table.to_string(col_space=12),
        f"(a) {long_names[0]}. (b) {long_names[1]}.",
        counts_line(result),
    ]
    return "\n".join(lines)


def sweep_table(summaries: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "held out": printable(row["held_out"]),
            "condition": row["condition"],
            **{title: row["auroc"][name] for name, title in DETECTORS.items()},
            "best": row["best_unsupervised"],
            "decodability": row["decodability"],
            "fingerprint": "fires" if row["fingerprint_fired"] else "silent",
            "verdict": VERDICTS[row["verdict"]].lower(),
        }
        for row in summaries
    )


def printable(text: str) -> str:
    """Keep the escape codes in a user's label from steering the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def spreadsheet_csv(table: pd.DataFrame) -> str:
    """CSV in which a spreadsheet will not run a user's text as a formula."""

    def as_text(cell: object) -> object:
        risky = isinstance(cell, str) and re.match(r"[=+@\t\r]|-(?!\d+$)", cell)
        return f"'{cell}" if risky else cell

    return table.map(as_text).to_csv(index=False, lineterminator="\n")


def _wrap(line: str, indent: str = "") -> str:
    return textwrap.fill(printable(line), WIDTH, initial_indent=indent, subsequent_indent=indent)
