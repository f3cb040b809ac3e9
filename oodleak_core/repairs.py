"""A split without its leaked fit rows, and what that did to the detectors."""

from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np
import pandas as pd

from oodleak_core.checks.verdict import WAYS
from oodleak_core.pipeline import fit_detectors
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.scoring.metrics import auroc
from oodleak_core.sets.arrays import MIN_ROWS
from oodleak_core.sets.repair_record import RepairRecord
from oodleak_core.sets.split import Origin, Split
from oodleak_core.sets.split_file import write_split
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import counted
from oodleak_core.views.audit import Audit


@dataclass(frozen=True, eq=False)
class Repair:
    split: Split  # without the removed fit rows
    removed: pd.DataFrame  # row, label, by
    before: Audit
    auroc_after: dict[str, float]

    @property
    def approximate(self) -> bool:
        return bool((self.removed["by"] == "score").any())

    def write(self, file: IO[bytes]) -> None:
        write_split(self.split, file)

    @property
    def needs_retraining(self) -> bool | None:
        """None when rows were removed and nothing is known of what the model trained on."""
        status = self.before.checks["training_exposure"].status
        return None if status == "not_checked" and len(self.removed) else status == "found"

    @property
    def sentences(self) -> list[str]:
        ways = {"label": "by label", "copy": "as copies of OOD rows", "score": "by score"}
        how = ", ".join(f"{count:,} {ways[str(by)]}" for by, count in self.removed["by"].value_counts().items())
        lines = [f"Removed {counted(len(self.removed), 'fit row')}: {how}."]
        if self.removed.empty:
            unsure = self.before.verdict == "inconclusive"
            lines = ["Removed nothing: " + ("the audit is inconclusive." if unsure else "no leaked fit row was found.")]
        if self.approximate:
            lines.append(
                "Removal by score is approximate: it leaves some leaked rows and loses some clean ones, "
                "and a second audit would not notice."
            )
        if self.needs_retraining:
            lines.append("The model needs retraining too: it was trained on an OOD class.")
        elif self.needs_retraining is None:
            lines.append("If the model was trained on the removed rows, it needs retraining too.")
        return lines + [line for finding in self.before.checks.values() for line in finding.advice]

    @property
    def auroc_table(self) -> pd.DataFrame:
        areas = {"AUROC before": self.auroc_before, "AUROC after": self.auroc_after}
        return pd.DataFrame(areas).rename(index=DETECTORS).map("{:.3f}".format)

    @property
    def auroc_before(self) -> dict[str, float]:
        return {name: self.before.metrics[name].auroc for name in DETECTORS}

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.before.verdict,
            "removed": self.removed.to_dict("records"),
            "approximate": self.approximate,
            "needs_retraining": self.needs_retraining,
            "auroc_before": self.auroc_before,
            "auroc_after": self.auroc_after,
            "sentences": self.sentences,
        }


def repair_split(split: Split, before: Audit) -> Repair:
    removed = rows_to_remove(split, before)
    if removed.empty:
        return Repair(split, removed, before, {name: before.metrics[name].auroc for name in DETECTORS})
    repaired, n_id = without_rows(split, removed), len(split.id_test)
    scores = fit_detectors(repaired, before.seed).scores
    return Repair(repaired, removed, before, {name: auroc(s[:n_id], s[n_id:]) for name, s in scores.items()})


def rows_to_remove(split: Split, result: Audit) -> pd.DataFrame:
    """One line a fit row: `row`, `label`, `by` (label, copy, or score, which is approximate) and the user's `id`."""
    fit = split.sets["fit"]
    by = np.full(len(fit), "", dtype=object)
    for way in reversed(WAYS):  # the surest way has the last word
        by[result.judgement.removals[way]] = way
    rows = np.flatnonzero(by != "")
    table = pd.DataFrame({"row": rows, "label": "" if fit.labels is None else fit.labels[rows], "by": by[rows]})
    return table if fit.ids is None else table.assign(id=fit.ids[rows])


def without_rows(split: Split, removed: pd.DataFrame) -> Split:
    """The split without the fit rows that `rows_to_remove` lists."""
    kept = np.setdiff1d(np.arange(len(split.fit)), removed["row"])
    if len(kept) < MIN_ROWS:
        raise InputError("Nearly the whole fit set is leaked, so there is nothing left to keep. Check the set names.")
    earlier = split.repaired or RepairRecord(approximate=False, labels=(), model_was_frozen=split.model.is_frozen)
    record = replace(
        earlier,
        approximate=earlier.approximate or bool((removed["by"] == "score").any()),
        labels=tuple(sorted({*earlier.labels, *removed["label"]})),
    )
    return replace(split.with_rows("fit", kept), repaired=record, origin=Origin("A repaired split."))
