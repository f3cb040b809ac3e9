"""The accuracy benchmark's records as the tables of docs/benchmarks.md."""

from collections.abc import Iterator

import pandas as pd
from scipy.stats import binomtest

from benchmarks.kinds import CHANGES

DECODABLE = 0.95
CLEAN = ("clean", "wide", "pair", "none of 20", "none of 20, no labels")
# Each line of a table, and the cases that it gathers.
LEAKS: dict[str, tuple[str, ...]] = {
    "a whole class": ("whole",),
    "a quarter of a class": ("quarter",),
    "the leak that a clean audit states": ("stated leak",),
    "one of 20 classes": ("one of 20",),
    "one of 20 classes, no labels": ("one of 20, no labels",),
    "in all three sets, with fit labels": ("in ID test too",),
    "in all three sets, with some set's labels": ("in all three sets",),
    "one set preprocessed differently": tuple(f"one set {change}" for change in CHANGES),
    **{
        case: (case,)
        for case in (
            "in all three sets, no labels",
            "in all three sets, inside another class",
            "in all three sets, under random labels",
            "the ID test set is the fit set",
            "misfiled",
            "misfiled, no OOD labels",
            "misfiled under the nearest class",
            "a quarter, misfiled",
            "OOD set holds all ID classes",
            "OOD set holds one ID class",
            "OOD validation set holds ID classes",
            "an unused output",
            "repaired, and audited again",
            "one of many, few rows each",
            "whole class, in groups",
            "whole class, noisy OOD rows",
            "whole class, offset OOD rows",
            "table: anomalies in the fit set",
            "table: the same, with a row number",
            "table: stated leak",
            "table: anomalies in all three sets",
            "table: OOD set holds normal rows",
            "table: OOD set preprocessed differently",
        )
    },
}
SOUND: dict[str, tuple[str, ...]] = {
    "clean": CLEAN,
    "another data set as OOD (among those)": ("pair",),
    "clean, with labels": ("clean, labelled", "clean, several classes"),
    **{
        case: (case,)
        for case in (
            "clean, with logits",
            "none of many, few rows each",
            "grouped rows",
            "augmented fit rows",
            "mild drift",
            "multiples of fit rows",
            "two rows a class",
            "proportions",
            "shifted",
            "20 OOD rows",
            "table: clean",
            "table: clean, with a timestamp",
        )
    },
}


def rate(hits: pd.Series) -> str:
    """A share with its count and its 95% Wilson interval."""
    if hits.empty:
        return "none"
    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return f"{hits.mean():.1%} ({hits.sum()}/{len(hits)}; {100 * low:.0f}–{100 * high:.0f})"


def report(table: pd.DataFrame) -> Iterator[str]:
    yield "| Leak | Wrongly cleared | Called a leak | The paper's rule fires |\n|---|---|---|---|"
    parts = {name: table[table["case"].isin(cases)] for name, cases in LEAKS.items()}
    parts["a tenth of a class, at twice the power bound"] = table.query("case == 'tenth' and truth >= 2 * bound")
    yield from (_line(name, rows, "no_leak_found", "leak") for name, rows in parts.items())

    yield "\n| Sound split | Wrongly called a leak | Inconclusive | The paper's rule fires |\n|---|---|---|---|"
    parts = {name: table[table["case"].isin(cases)] for name, cases in SOUND.items()}
    parts["memorised fit set (among the clean)"] = table.query("case == 'clean' and features == 'memorised'")
    yield from (_line(name, rows, "leak", "inconclusive") for name, rows in parts.items())

    yield "\n| Figure | Measured |\n|---|---|"
    yield from (f"| {name} | {value} |" for name, value in _figures(table).items())


def _line(name: str, rows: pd.DataFrame, first: str, second: str) -> str:
    fired = f"{rows['fired'].mean():.0%}" if len(rows) else ""
    return f"| {name} | {rate(rows['verdict'] == first)} | {rate(rows['verdict'] == second)} | {fired} |"


def _figures(table: pd.DataFrame) -> dict[str, str]:
    decodable = table[table["decodability"] >= DECODABLE]
    whole, misfiled = table.query("case == 'whole'"), decodable.query("case == 'misfiled'")
    in_tables = table.query("case == 'table: anomalies in the fit set' and verdict == 'leak'")
    ranked = decodable.query("case in ('whole', 'quarter', 'tenth')")["top_half"].dropna()
    fixed, right = whole.dropna(subset="gap_knn"), misfiled["misfiled_right"].sum()
    return {
        "Clean, called a leak by a check other than duplicates": rate(
            table.query("case in @CLEAN").eval("verdict == 'leak' and decided_by != 'duplicates'")
        ),
        "A quarter, decodability ≥ 0.95: called a leak": rate(
            decodable.query("case == 'quarter'")["verdict"] == "leak"
        ),
        "Misfiled, decodability ≥ 0.95: called a leak": rate(misfiled["verdict"] == "leak"),
        "The same: named rows that are right": f"{right / max(misfiled['misfiled_named'].sum(), 1):.1%}",
        "The same: misfiled rows that are named": f"{right / max(misfiled['truth'].sum(), 1):.1%}",
        "Whole class: median error of the estimate": _median_error(whole),
        "Whole class: the interval covers the truth": rate(whole["truth"].between(whole["low"], whole["high"])),
        "Tables: median error of the estimate, where a leak is called": _median_error(in_tables),
        "Top half of the suspects truly leaked, decodability ≥ 0.95": f"{ranked.mean():.1%} (mean of {len(ranked)})",
        "Repair by score: median leaked rows left": f"{fixed['leaked_left'].median():.1%}",
        "Repair by score: median clean rows lost": f"{fixed['clean_lost'].median():.1%}",
        "Repair by score: kNN AUROC within 0.02 of the true removal": rate(fixed["gap_knn"].abs() <= 0.02),
        "Repair by score: Mahalanobis AUROC within 0.02": rate(fixed["gap_mahalanobis"].abs() <= 0.02),
    }


def _median_error(rows: pd.DataFrame) -> str:
    return f"{(rows['estimate'] / rows['truth'] - 1).abs().median():.1%}"
