"""repair(): a split without its leaked fit rows, and what that did to the detectors."""

from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np
import pandas as pd

from oodleak_core.api import Audit, audit_split, fit_detectors
from oodleak_core.checks.rows_to_remove import rows_to_remove
from oodleak_core.readers.files import without_rows, write_parts
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.scoring.metrics import auroc
from oodleak_core.sets.arrays import MIN_ROWS, float_rows
from oodleak_core.sets.split import APPROXIMATE, Origin, Split
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import counted


@dataclass(frozen=True, eq=False)
class Repair:
    split: Split  # without the removed fit rows
    removed: pd.DataFrame  # row, label, by
    before: Audit
    auroc_after: dict[str, float]

    @property
    def approximate(self) -> bool:
        return bool((self.removed["by"] == "score").any())

    def write(self, original: Split, file: IO[bytes]) -> None:
        """Write the original's arrays as an .npz, less the removed rows."""
        parts = without_rows(original.parts, self.removed["row"].to_numpy())
        write_parts(parts | ({APPROXIMATE: np.array(True)} if self.approximate else {}), file)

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
        if any(twin["in_id_test"] for twin in self.before.checks["class_twins"].evidence.get("twins", [])):
            lines.append("The ID test set holds the leaked class too. Test sets are never changed: remove it there.")
        return lines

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


def repair(split: Split, before: Audit | None = None, seed: int = 0) -> Repair:
    """Take the leaked rows out of the fit set. `before` is the split's audit, if there is one already."""
    before = before or audit_split(split, seed)
    removed = rows_to_remove(split, before)
    if removed.empty:
        return Repair(split, removed, before, {name: before.metrics[name].auroc for name in DETECTORS})
    keep = np.ones(len(split.fit), bool)
    keep[removed["row"]] = False
    if keep.sum() < MIN_ROWS:
        raise InputError("Nearly the whole fit set is leaked, so there is nothing left to keep. Check the set names.")
    labels, ids = (
        {name: values[keep] if name == "fit" else values for name, values in by_set.items()}
        for by_set in (split.labels, split.ids)
    )
    sets = {**split.sets, "fit": float_rows(split.fit, keep)}
    repaired = replace(split, sets=sets, labels=labels, ids=ids, origin=Origin("A repaired split."), parts={})
    n_id = len(split.id_test)
    scores = fit_detectors(repaired, seed).scores
    return Repair(repaired, removed, before, {name: auroc(s[:n_id], s[n_id:]) for name, s in scores.items()})
