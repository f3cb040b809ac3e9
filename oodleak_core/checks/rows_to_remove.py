"""Choose the fit rows to remove from a leaked split."""

import numpy as np
import pandas as pd

from oodleak_core.checks.verdict import Judgement
from oodleak_core.result import Result
from oodleak_core.sets.split import Split

SPARED = 0.4  # suspects for each one that is likely clean; chosen on the tuning sets
LEAKED_CLASS_SHARE = 0.5  # of a fit-only class's rows are suspects: then the class is the leak


def rows_to_remove(split: Split, result: Result) -> pd.DataFrame:
    """One line a fit row: `row`, `label`, `by` (label, copy, or score, which is approximate) and the user's `id`."""
    by = np.full(len(split.fit), "", dtype=object)
    for judgement in (each.judgement for each in result.ood_sets.values() or [result]):
        by = np.where(np.isin(by, ("", "score")) & ((ways := _ways(split, judgement)) != ""), ways, by)
    rows = np.flatnonzero(by != "")
    labels = split.labels["fit"][rows] if "fit" in split.labels else ""
    ids = {"id": split.ids["fit"][rows]} if "fit" in split.ids else {}
    return pd.DataFrame({"row": rows, "label": labels, "by": by[rows], **ids})


def _ways(split: Split, judgement: Judgement) -> np.ndarray:
    checks, suspects = judgement.checks, judgement.suspects
    by = np.full(len(split.fit), "", dtype=object)
    if checks["fit_set"].status == "found":
        whole_classes = _leaked_classes(split, suspects)
        if len(whole_classes) < judgement.leaked_rows.low:
            # Removing clean look-alikes lifts the AUROC, so the doubtful end of the list stays.
            spared = round(SPARED * checks["fit_set"].evidence["clean_suspects"])
            by[suspects[: len(suspects) - spared]] = "score"
        by[whole_classes] = "label"
    if set(judgement.found) - {"training_exposure"}:
        by[checks["duplicates"].rows] = "copy"
        by[checks["class_twins"].rows] = "label"
    return by


def _leaked_classes(split: Split, suspects: np.ndarray) -> np.ndarray:
    """The rows of fit classes that are mostly suspects, and that the ID test set is known to lack."""
    suspect = np.zeros(len(split.fit), bool)
    suspect[suspects] = True
    id_classes = split.classes("id_test")
    leaked = [
        rows
        for name, rows in split.classes("fit").items()
        if id_classes and name not in id_classes and suspect[rows].mean() >= LEAKED_CLASS_SHARE
    ]
    return np.concatenate([np.empty(0, int), *leaked])
