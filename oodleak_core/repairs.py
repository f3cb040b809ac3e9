"""A split without its leaked fit rows, and what that did to the detectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np
import pandas as pd

from oodleak_core.checks.finding import WAYS
from oodleak_core.pipeline import open_case
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.scoring.metrics import auroc
from oodleak_core.sets.arrays import MIN_ROWS
from oodleak_core.sets.ledger import Entry
from oodleak_core.sets.repair_record import RepairRecord
from oodleak_core.sets.split import Origin, Split
from oodleak_core.sets.split_file import write_split
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import counted
from oodleak_core.views import repair as repair_view
from oodleak_core.views.audit import Audit


@dataclass(frozen=True, eq=False, repr=False)
class Repair:
    split: Split  # without the removed fit rows
    removed: pd.DataFrame  # row, label, by
    before: Audit
    auroc_after: dict[str, float]

    def __repr__(self) -> str:
        return repair_view.as_text(self.sentences, self.auroc_table)

    def _repr_html_(self) -> str:
        return repair_view.as_html(self.sentences, self.auroc_table, self.removed)

    @property
    def approximate(self) -> bool:
        return bool(len(self.removed) and self.split.repaired and self.split.repaired.approximate)

    def write(self, file: IO[bytes]) -> None:
        write_split(self.split, file)

    @property
    def needs_retraining(self) -> bool | None:
        """None when rows were removed and the model may have trained on them."""
        if self.before.checks["training_exposure"].status == "found":
            return True
        record = self.split.repaired
        return None if record and not record.spared(self.split.model.trained_on, self.split.class_key) else False

    @property
    def sentences(self) -> list[str]:
        ways = {"hand": "as you ticked them", "label": "by label", "copy": "as copies of OOD rows", "score": "by score"}
        how = ", ".join(f"{count:,} {ways[str(by)]}" for by, count in self.removed["by"].value_counts().items())
        lines = [f"Removed {counted(len(self.removed), 'fit row')}: {how}."]
        if self.removed.empty:
            unsure = self.before.verdict == "inconclusive"
            lines = ["Removed nothing: " + ("the audit is inconclusive." if unsure else "no leaked fit row was found.")]
        if self.approximate:
            lines.append(
                "Removal by score is approximate: it leaves some leaked rows and loses some clean ones, "
                "so a second audit cannot clear the split."
            )
        if self.needs_retraining:
            lines.append("The model needs retraining too: it was trained on an OOD class.")
        elif self.needs_retraining is None:
            lines.append("If the model was trained on the removed rows, it needs retraining too.")
        if len(self.removed) and self.needs_retraining is not False:
            lines.append("The fit-excluded AUROCs flatter the detectors. Report those of a retrained model.")
        return lines + [line for finding in self.before.checks.values() for line in finding.advice]

    @property
    def auroc_table(self) -> pd.DataFrame:
        areas = {"AUROC before": self.auroc_before, "AUROC after (fit-excluded)": self.auroc_after}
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
            "auroc_after_condition": "fit-excluded",
            "sentences": self.sentences,
        }


def repair_split(split: Split, before: Audit, leaked: Sequence[int] = (), fine: Sequence[int] = ()) -> Repair:
    """`leaked` and `fine` are fit rows that a person has judged, whatever the checks say."""
    removed = rows_to_remove(split, before, leaked, fine)
    if removed.empty:
        return Repair(split, removed, before, {name: before.metrics[name].auroc for name in DETECTORS})
    # A person who ticks every suspect has still not seen the leaked rows that the scores missed.
    repaired, n_id = without_rows(split, removed, len(before.judgement.removals["score"]) > 0), len(split.id_test)
    scores = open_case(repaired, before.seed).fitted.scores
    return Repair(repaired, removed, before, {name: auroc(s[:n_id], s[n_id:]) for name, s in scores.items()})


def rows_to_remove(split: Split, result: Audit, leaked: Sequence[int] = (), fine: Sequence[int] = ()) -> pd.DataFrame:
    """One line a fit row, with what finds it and `by`: hand, label, copy, or score, which is approximate."""
    fit = split.sets["fit"]
    if not np.isin([*leaked, *fine], np.arange(len(fit))).all() or set(leaked) & set(fine):
        raise InputError(f"`leaked` and `fine` take fit rows from 0 to {len(fit) - 1:,}, and no row can be in both.")
    by = np.full(len(fit), "", dtype=object)
    for way in reversed(WAYS):  # the surest way has the last word
        by[result.judgement.removals[way]] = way
    by[np.array(leaked, int)] = "hand"
    by[np.array(fine, int)] = ""
    table = fit.describe(np.flatnonzero(by != ""))
    return table.assign(label=table.get("label", ""), by=by[by != ""])


def without_rows(split: Split, removed: pd.DataFrame, is_incomplete: bool = False) -> Split:
    """The split without the fit rows that `rows_to_remove` lists."""
    kept = np.setdiff1d(np.arange(len(split.fit)), removed["row"])
    if len(kept) < MIN_ROWS:
        raise InputError("Nearly the whole fit set is leaked, so there is nothing left to keep. Check the set names.")
    earlier = split.repaired or RepairRecord(approximate=False, labels=(), model_was_frozen=split.model.is_frozen)
    record = replace(
        earlier,
        approximate=earlier.approximate or bool((removed["by"] == "score").any()) or is_incomplete,
        labels=tuple(sorted({*earlier.labels, *removed["label"]})),
    )
    inputs = (*split.origin.inputs, Entry("fit rows", None, "removed by repair", len(removed)))
    return replace(split.with_rows("fit", kept), repaired=record, origin=Origin("A repaired split.", inputs=inputs))
