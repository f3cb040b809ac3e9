"""audit() and repair(), and the result that displays itself."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.checks.below_chance import explain_below_chance
from oodleak_core.checks.finding import counted
from oodleak_core.checks.repair import rows_to_remove
from oodleak_core.checks.result import READER, Result
from oodleak_core.checks.verdict import judge
from oodleak_core.scoring.detectors import DETECTORS, Fitted, Pool
from oodleak_core.scoring.fingerprint import Rule
from oodleak_core.scoring.metrics import auroc, measure
from oodleak_core.scoring.reader import oracle_lda
from oodleak_core.sets.arrays import MIN_ROWS, float_rows
from oodleak_core.sets.errors import InputError
from oodleak_core.sets.split import Split, make_split
from oodleak_core.views import text
from oodleak_core.views.terminal import showing_progress


class Audit(Result):
    """A result that prints as text, and shows as a report in a notebook."""

    def __repr__(self) -> str:
        return text.summary(self)

    def _repr_html_(self) -> str:
        from oodleak_core.views.report import report_body

        return report_body(self)

    def save_report(self, file: str | Path, about: str = "") -> None:
        """Write a self-contained HTML report. It holds no features, images or texts."""
        from oodleak_core.views.report import report_page

        Path(file).write_text(report_page(self, about), encoding="utf-8")


def audit(
    fit: Any,
    id_test: Any,
    ood_test: Any,
    *,
    fit_labels: Any = None,
    id_test_labels: Any = None,
    ood_test_labels: Any = None,
    id_val: Any = None,
    ood_val: Any = None,
    trained_on: Iterable[Any] | None = None,
    seed: int = 0,
    rule: Rule = Rule(),
    progress: bool = True,
) -> Audit:
    """Say whether an OOD benchmark leaks.

    Each set is a 2-D array, tensor or frame with one row an example. Labels are names or numbers,
    one a row. `trained_on` names the classes that the model was trained on. `rule` holds the
    fingerprint's thresholds, which do not affect the verdict. A long audit shows its `progress`
    on standard error. Bad input raises InputError.
    """
    sets = {"fit": fit, "id_test": id_test, "ood_test": ood_test, "id_val": id_val, "ood_val": ood_val}
    labels = {"fit_labels": fit_labels, "id_test_labels": id_test_labels, "ood_test_labels": ood_test_labels}
    with showing_progress() if progress else nullcontext():
        return audit_split(make_split({**sets, **labels, "trained_on": trained_on}), seed, rule)


def audit_split(split: Split, seed: int = 0, rule: Rule = Rule()) -> Audit:
    fitted = _fit_detectors(split, seed)
    return conclude(split, fitted, oracle_lda(split.id_test, split.ood_test, seed), seed, rule)


def conclude(split: Split, fitted: Fitted, reader: np.ndarray, seed: int, rule: Rule = Rule()) -> Audit:
    """Finish an audit whose detectors and reader have scored the ID test rows, then the OOD test rows."""
    judgement = judge(split, fitted, seed)
    n_id = len(split.id_test)
    scores = {**fitted.scores, READER: reader}
    metrics = {name: measure(values[:n_id], values[n_id:]) for name, values in scores.items()}
    counts = {name: len(rows) for name, rows in split.sets.items()}
    below_chance = [] if judgement.verdict == "leak" else explain_below_chance(split, fitted)
    return Audit(judgement, scores, counts, split.ood_classes, below_chance, metrics, rule)


@dataclass(frozen=True, eq=False)
class Repair:
    split: Split  # without the removed fit rows
    removed: pd.DataFrame  # row, label, by
    before: Audit
    auroc_after: dict[str, float]

    @property
    def approximate(self) -> bool:
        return bool((self.removed["by"] == "score").any())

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
    removed = rows_to_remove(split, before.judgement)
    if removed.empty:
        return Repair(split, removed, before, {name: before.metrics[name].auroc for name in DETECTORS})
    keep = np.ones(len(split.fit), bool)
    keep[removed["row"]] = False
    if keep.sum() < MIN_ROWS:
        raise InputError("Nearly the whole fit set is leaked, so there is nothing left to keep. Check the set names.")
    labels = {name: values[keep] if name == "fit" else values for name, values in split.labels.items()}
    repaired = replace(split, sets={**split.sets, "fit": float_rows(split.fit, keep)}, labels=labels)
    n_id = len(split.id_test)
    scores = _fit_detectors(repaired, seed).scores
    return Repair(repaired, removed, before, {name: auroc(s[:n_id], s[n_id:]) for name, s in scores.items()})


def _fit_detectors(split: Split, seed: int) -> Fitted:
    return Pool(split.fit, np.concatenate([split.id_test, split.ood_test])).fit(seed)
