"""A result's figures as plain tables: what the notebook returns and the CSV files hold."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from oodleak_core.result import Result
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.sets.split import TESTS


def metrics(result: Result) -> pd.DataFrame:
    rows = {name: asdict(found) for name, found in result.metrics.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("scorer")


def checks(result: Result) -> pd.DataFrame:
    rows = [(name, finding.status, finding.sentence) for name, finding in result.checks.items()]
    return pd.DataFrame(rows, columns=["check", "status", "sentence"]).set_index("check")


def scores(result: Result) -> pd.DataFrame:
    """A row a test row. `row` counts from 0 within its set, or within its named OOD set."""
    sides = [result.sets[name].describe(np.arange(result.counts[name])).assign(set=name) for name in TESTS]
    if result.ood_set_rows:
        names, places = np.empty(len(sides[1]), object), np.empty(len(sides[1]), int)
        for name, rows in result.ood_set_rows.items():
            names[rows], places[rows] = name, np.arange(len(rows))
        sides[1] = sides[1].assign(ood_set=names, row=places)
    table = pd.concat(sides, ignore_index=True).filter(["set", "ood_set", "row", "file", "file_row", "id", "label"])
    return table.fillna("").assign(**result.scores)


def ood_sets(result: Result) -> pd.DataFrame:
    rows = [
        {
            "ood_set": name,
            "rows": each.counts["ood_test"],
            "verdict": each.verdict,
            "leaked_rows": each.leaked_rows.estimate if each.verdict == "leak" else 0,
            **{scorer: each.metrics[scorer].auroc for scorer in (*DETECTORS, *each.own_detectors)},
        }
        for name, each in result.ood_sets.items()
    ]
    return pd.DataFrame(rows or {"ood_set": []}).set_index("ood_set")


def ood_classes(result: Result) -> pd.DataFrame:
    """A row an OOD class of three rows or more. With several OOD sets, a class is named `set: class`."""
    if result.ood_sets:
        parts = [ood_classes(each).rename(index=f"{name}: ".__add__) for name, each in result.ood_sets.items()]
        return pd.concat([part for part in parts if len(part)] or parts[:1])
    rows = [
        {
            "ood_class": name,
            "rows": found["rows"],
            "verdict": class_verdict(result, name),
            **{scorer: area["auroc"] for scorer, area in found.items() if scorer != "rows"},
        }
        for name, found in result.by_ood_class.items()
    ]
    return pd.DataFrame(rows or {"ood_class": []}).set_index("ood_class")


def class_verdict(result: Result, name: str) -> str:
    """What the checks say of one OOD class."""
    if len(result.ood_classes[name]) == result.counts["ood_test"]:
        return result.verdict
    statuses = {finding.class_statuses[name] for finding in result.checks.values() if name in finding.class_statuses}
    if "found" in statuses:
        return "leak"
    return "no_leak_found" if statuses == {"not_found"} else "inconclusive"
