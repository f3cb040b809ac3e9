"""What happened in a study's settings. Each setting is one row of the study's record."""

from collections.abc import Callable
from typing import Any

import pandas as pd

Row = dict[str, Any]


def rule_fired(row: Row) -> bool:
    return bool(row["fingerprint_fired"])


def called_a_leak(row: Row) -> bool:
    return bool(row["verdict"] == "leak")


def is_inconclusive(row: Row) -> bool:
    return bool(row["verdict"] == "inconclusive")


def has_fit_set_leak(row: Row) -> bool:
    """A fit-set leak that is still found without the OOD classes that really overlap ID classes."""
    without_overlap = row.get("without_overlap", row)
    return "fit_set" in row["found"] and "fit_set" in without_overlap["found"]


def has_copies(row: Row) -> bool:
    return "duplicates" in row["found"]


def has_class_overlap(row: Row) -> bool:
    return bool(row.get("overlap"))


def auroc_of(row: Row, detector: str) -> float:
    return float(row["detectors"][detector]["auroc"])


def count(rows: list[Row], test: Callable[[Row], bool]) -> int:
    return sum(test(row) for row in rows)


def leaked_and_clean(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    return [row for row in rows if row["leaked"]], [row for row in rows if not row["leaked"]]


def best_auroc_by_condition(rows: list[Row]) -> pd.DataFrame:
    """The best detector's AUROC, with a row for each held-out class and a column for each condition."""
    return pd.DataFrame(rows).pivot_table("best_unsupervised", index=["dataset", "ood"], columns="kind")
