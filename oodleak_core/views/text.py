"""A result in words and plain tables, shared by the terminal, the page and the report."""

import re
import textwrap
from typing import Any

import pandas as pd

from oodleak_core.checks.finding import Finding
from oodleak_core.checks.registry import all_checks
from oodleak_core.result import Result
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.sets import ledger
from oodleak_core.sets.split import SET_NAMES
from oodleak_core.support.terminal import printable
from oodleak_core.support.wording import with_interval
from oodleak_core.views import tables
from oodleak_core.views.evidence import evidence_table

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
FEATURE_NAMES = {"head": "Trained head", "frozen": "Frozen backbone", "fine-tuned": "Fine-tuned backbone"}
EXHIBIT_TITLES = {
    "suspect": "suspects",
    "misfiled": "misfiled rows",
    "copy": "copied rows",
    "multiple": "rows with a multiple",
    "blank": "blank rows",
    "like ID": "rows that look like ID rows",
}
COLUMN_TITLES = {"file_row": "row in file"}
MOST_EXPLAINED = 3  # below-chance classes that get a sentence; to_dict() has them all
MOST_CLASSES = 25  # in a table for reading
WIDTH = 100


def status(finding: Finding) -> str:
    words = finding.status.replace("_", " ")
    return f"{words}, with a warning" if finding.has_warning else words


def title(check: str) -> str:
    return all_checks()[check].title


def metrics_table(result: Result) -> pd.DataFrame:
    chance = next(iter(result.metrics.values())).aupr_chance
    rows = {
        result.scorers[name]: {
            "AUROC (95% interval)": with_interval(found.auroc, found.low, found.high),
            "ID flagged when 95% of OOD is caught": f"{found.id_flagged_at_95_ood_caught:.1%}",
            "OOD accepted when 95% of ID is accepted": f"{found.ood_accepted_at_95_id_accepted:.1%}",
            f"AUPR (chance {chance:.3f})": f"{found.aupr:.3f}",
        }
        for name, found in result.metrics.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def fingerprint_line(result: Result) -> str:
    """With a word on why it disagrees with the verdict, where it does."""
    sentences = ["The OOD sets are pooled here."] if result.ood_sets else []
    sentences.append(result.fingerprint.sentence)
    if result.fingerprint.fired and result.verdict != "leak":
        sentences.append("A hard class can make it fire without a leak.")
    elif not result.fingerprint.fired and result.verdict == "leak":
        sentences.append("It misses many leaks, and has no vote.")
    return " ".join(sentences)


def counts_line(result: Result) -> str:
    return "Rows: " + ", ".join(f"{count:,} {SET_NAMES[name]}" for name, count in result.counts.items()) + "."


def check_lines(result: Result, name: str) -> list[str]:
    """A check's sentence and notes, and what its evidence adds to them."""
    finding = result.checks[name]
    return [
        finding.sentence,
        *map(str, finding.notes),
        *finding.details,
        *(f"It may miss {gap}." for gap in finding.blind_spots),
    ]


def below_chance_lines(result: Result) -> list[str]:
    return [entry.sentence for entry in result.below_chance[:MOST_EXPLAINED]]


def causes_opening(result: Result, name: str) -> str:
    area = result.metrics[name].auroc
    return f"{result.scorers[name]} is no better than chance ({area:.2f}), with no leak shown. What else does that:"


def verdict_words(verdict: str) -> str:
    return f"{ICONS[verdict]} {VERDICTS[verdict].lower()}"


def breakdown_tables(result: Result) -> list[tuple[pd.DataFrame, int]]:
    """The figures by OOD set and by OOD class where there are several, gravest first, and how many are left out."""
    shown = []
    for table, heading in ((tables.ood_sets(result), "OOD set"), (tables.ood_classes(result), "OOD class")):
        if len(table) > 1:
            gravity = table["verdict"].map(["leak", "inconclusive", "no_leak_found"].index)
            top = table.iloc[gravity.argsort(kind="stable")[:MOST_CLASSES]]
            top = top.assign(verdict=top["verdict"].map(verdict_words))
            top = top.map(lambda cell: f"{cell:.3f}" if isinstance(cell, float) else cell)
            titles = {**result.scorers, "leaked_rows": "leaked rows"}
            shown.append((top.rename(columns=titles).rename_axis(heading), len(table) - len(top)))
    return shown


def suspects_table(result: Result, most: int) -> pd.DataFrame:
    rows = result.suspects[:most]
    table = result.sets["fit"].describe(rows).set_axis(pd.RangeIndex(1, len(rows) + 1, name="rank"))
    found_by = [", ".join(title(name) for name, each in result.checks.items() if row in each.rows) for row in rows]
    return table.rename(columns=COLUMN_TITLES | {"row": "fit row"}).assign(**{"found by": found_by})


def exhibit_tables(result: Result, most: int) -> list[tuple[str, pd.DataFrame]]:
    """The first rows that each check names, under a heading, with each row's partner."""
    shown, seen = [], set()
    for (check, kind, role), table in evidence_table(result, most).groupby(["check", "kind", "set"], sort=False):
        if (key := (role, kind, *table["row"])) in seen:  # two checks found the same rows
            continue
        seen.add(key)
        table = table.head(most).drop(columns=["check", "kind", "set"]).replace({"partner_set": SET_NAMES})
        table = table.loc[:, (table != "").any()].rename(columns=_column_title)
        shown.append(
            (f"{title(check)}: {EXHIBIT_TITLES.get(kind, kind)} in the {SET_NAMES[role]} set", table.set_index("row"))
        )
    return shown


def _column_title(name: str) -> str:
    plain = COLUMN_TITLES.get(name.removeprefix("partner_"), name.removeprefix("partner_"))
    return f"partner's {plain}" if name.startswith("partner_") else plain


def summary(result: Result) -> str:
    lines = [f"{ICONS[result.verdict]} {VERDICTS[result.verdict].upper()}", wrap(result.reason), ""]
    for name, finding in result.checks.items():
        lines.append(f"{ICONS[finding.status]} {title(name)}: {status(finding)}")
        lines += [wrap(line, "    ") for line in check_lines(result, name)]
    if len(result.suspects):
        lines += ["", wrap(_top_suspects(result))]
    for table, hidden in breakdown_tables(result):
        lines += ["", table.rename(index=printable).rename_axis(index=None, columns=table.index.name).to_string()]
        if hidden:
            lines.append(f"{hidden:,} more are not shown.")
    lines += ["", wrap(fingerprint_line(result)), *map(wrap, below_chance_lines(result)), ""]
    for name, causes in result.causes.items():
        lines.append(wrap(causes_opening(result, name)))
        lines += [wrap(f"Likely. {cause.sentence}" if cause.likely else cause.sentence, "    ") for cause in causes]
        lines.append("")
    table = metrics_table(result)
    area, first_rate, second_rate, aupr = table.columns
    table.columns = pd.Index([area, "FPR@95 (a)", "FPR@95 (b)", aupr])
    lines += [table.to_string(col_space=12), f"(a) {first_rate}. (b) {second_rate}.", counts_line(result)]
    return "\n".join([*lines, "", *ledger.as_lines(result.origin.inputs)]).rstrip()


def _top_suspects(result: Result) -> str:
    top = result.sets["fit"].describe(result.suspects[:10])
    if "id" in top:
        kind, names = "by id", top["id"]
    elif "file" in top:
        kind, names = "rows count from 0", top["file"] + " row " + top["file_row"].astype(str)
    else:
        kind, names = "fit rows, from 0", top["row"]
    return f"Top suspects ({kind}): {', '.join(map(str, names))}; {len(result.suspects):,} in all."


def sweep_table(summaries: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "held out": printable(row["held_out"]),
            "condition": row["condition"],
            **{title: row["auroc"][name] for name, title in DETECTORS.items()},
            "best": row["best_unsupervised"],
            "decodability": row["decodability"],
            "fingerprint": "fires" if row["fingerprint_fired"] else "does not fire",
            "verdict": VERDICTS[row["verdict"]].lower(),
        }
        for row in summaries
    )


def spreadsheet_csv(table: pd.DataFrame) -> str:
    """CSV in which a spreadsheet will not run a user's text as a formula."""

    def as_text(cell: object) -> object:
        risky = isinstance(cell, str) and re.match(r"\s*[=+@]|[\t\r]|\s*-(?!\d+$)", cell)
        return f"'{cell}" if risky else cell

    words = {name: table[name].map(as_text) for name in table if table[name].dtype.kind not in "fiub"}
    return table.assign(**words).rename(columns=as_text).to_csv(index=False, lineterminator="\n")


def wrap(line: str, indent: str = "") -> str:
    return textwrap.fill(printable(line), WIDTH, initial_indent=indent, subsequent_indent=indent)
