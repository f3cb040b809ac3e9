"""audit(), and the result that displays itself."""

import json
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import xxhash

from oodleak_core.checks.multiple_ood_sets import judge_all
from oodleak_core.checks.verdict import judge
from oodleak_core.diagnosis.below_chance import explain_below_chance
from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.diagnosis.own_scores import explain_own
from oodleak_core.readers.files import read_split
from oodleak_core.readers.from_arrays import given_split
from oodleak_core.result import READER, Result
from oodleak_core.scoring.detectors import Fitted, Pool
from oodleak_core.scoring.metrics import measure
from oodleak_core.scoring.oracle_lda import oracle_lda
from oodleak_core.sets.arrays import row_hashes
from oodleak_core.sets.split import Split
from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import track
from oodleak_core.support.saving import save
from oodleak_core.support.terminal import showing_progress
from oodleak_core.views import frames, statement, tables, text


class Audit(Result):
    """A result that prints as text, and shows as its verdict and charts in a notebook.

    Charts and HTML are imported where they are used, so that a plain audit does not wait for Altair.
    """

    def __repr__(self) -> str:
        return text.summary(self)

    def _repr_html_(self) -> str:
        from oodleak_core.views.report import report_body

        return report_body(self)

    @property
    def paragraph(self) -> str:
        """For a paper or a rebuttal: what was found, and what was not checked."""
        return statement.paragraph(self)

    def metrics_table(self) -> pd.DataFrame:
        return tables.metrics(self)

    def checks_table(self) -> pd.DataFrame:
        return tables.checks(self)

    def scores_table(self) -> pd.DataFrame:
        return tables.scores(self)

    def suspects_table(self) -> pd.DataFrame:
        return tables.suspects(self)

    def ood_sets_table(self) -> pd.DataFrame:
        return tables.ood_sets(self)

    def ood_classes_table(self) -> pd.DataFrame:
        return tables.ood_classes(self)

    def roc_chart(self) -> Any:
        from oodleak_core.views import charts

        return charts.with_data(frames.roc_frame(self), charts.roc, False)

    def scores_chart(self) -> Any:
        from oodleak_core.views import charts

        return charts.with_data(frames.histogram_frame(self), charts.histograms)

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    def save_report(self, file: str | Path, about: str = "") -> None:
        """Write a self-contained HTML report. It holds no features, images or texts."""
        from oodleak_core.views.report import report_page

        save(Path(file), report_page(self, about))

    def save_scores(self, file: str | Path) -> None:
        save(Path(file), text.spreadsheet_csv(self.scores_table()))

    def save_suspects(self, file: str | Path) -> None:
        save(Path(file), text.spreadsheet_csv(self.suspects_table()))

    def save_chart(self, file: str | Path, chart: Literal["roc", "scores"] = "roc") -> None:
        from oodleak_core.views.report import PICTURES

        if (suffix := Path(file).suffix.lower()) not in (".svg", ".png") or chart not in PICTURES:
            raise InputError("A chart is 'roc' or 'scores', and its file ends in .svg or .png.")
        save(Path(file), PICTURES[chart](self, png=suffix == ".png"))


def audit(
    fit: Any,
    id_test: Any,
    ood_test: Any,
    *,
    fit_labels: Any = None,
    id_test_labels: Any = None,
    ood_test_labels: Any = None,
    fit_ids: Any = None,
    id_test_ids: Any = None,
    ood_test_ids: Any = None,
    id_val: Any = None,
    ood_val: Any = None,
    scores: Mapping[str, Any] | None = None,
    trained_on: Iterable[Any] | Path | None = None,
    seed: int = 0,
    rule: Rule = Rule(),
    progress: bool = True,
) -> Audit:
    """Say whether an OOD benchmark leaks.

    Each set is a 2-D array, tensor or frame with one row an example. Labels and ids are names or
    numbers, one a row. For several OOD sets, give `ood_test` and what goes with it as dicts.
    `scores` adds your own detectors, as {name: (ID test scores, OOD test scores)}; higher means more OOD.
    `trained_on` lists the classes that the model was trained on, or is a file of them. `rule` holds the
    fingerprint's thresholds, which do not affect the verdict. A long audit shows its `progress` on standard error.
    Bad input raises InputError.
    """
    sets = {"fit": fit, "id_test": id_test, "ood_test": ood_test, "id_val": id_val, "ood_val": ood_val}
    labels = {"fit_labels": fit_labels, "id_test_labels": id_test_labels, "ood_test_labels": ood_test_labels}
    ids = {"fit_ids": fit_ids, "id_test_ids": id_test_ids, "ood_test_ids": ood_test_ids}
    with showing_progress() if progress else nullcontext():
        return audit_split(given_split({**sets, **labels, **ids, "trained_on": trained_on}, scores), seed, rule)


def audit_files(
    *paths: str | Path,
    roles: Mapping[str, str] | None = None,
    trained_on: Iterable[Any] | Path | None = None,
    seed: int = 0,
    rule: Rule = Rule(),
    progress: bool = True,
) -> Audit:
    """Audit the split in some files or folders. `roles` says what a set is, as in {"svhn": "ood_test"}."""
    with showing_progress() if progress else nullcontext():
        return audit_split(read_split(*paths, roles=roles, trained_on=trained_on), seed, rule)


def audit_split(split: Split, seed: int = 0, rule: Rule = Rule(), fitted: Fitted | None = None) -> Audit:
    fitted = fitted or fit_detectors(split, seed)
    if not split.origin.hashes:
        rows = {name: fitted.hashes if name == "fit" else row_hashes(values) for name, values in split.sets.items()}
        hashes = {f"{name} (XXH3 of its rows' XXH3)": xxhash.xxh3_128_hexdigest(row.data) for name, row in rows.items()}
        split = replace(split, origin=replace(split.origin, hashes=hashes))
    by_set = {
        name: audit_part(split, fitted, split.ood_sets[name], 1 / len(split.ood_sets), seed, rule)
        for name in track(list(split.ood_sets), "Auditing OOD sets")
    }
    return conclude(split, fitted, oracle_lda(split.id_test, split.ood_test, seed), seed, rule, by_set=by_set)


def audit_part(split: Split, fitted: Fitted, rows: np.ndarray, share: float, seed: int, rule: Rule = Rule()) -> Audit:
    """Audit some of the OOD test rows on their own, with their `share` of the error budget."""
    part = split.only(rows)
    reader = oracle_lda(part.id_test, part.ood_test, seed)
    return conclude(part, fitted.for_tests(split.test_rows(rows)), reader, seed, rule, share)


def conclude(
    split: Split,
    fitted: Fitted,
    reader: np.ndarray,
    seed: int,
    rule: Rule = Rule(),
    share: float = 1,
    by_set: dict[str, Audit] | None = None,
) -> Audit:
    """Finish an audit whose detectors and reader have scored the ID test rows, then the OOD test rows."""
    by_set = by_set or {}
    judgements = {name: each.judgement for name, each in by_set.items()}
    judgement = judge_all(judgements) if by_set else judge(split, fitted, seed, share)
    n_id, leaks = len(split.id_test), judgement.verdict == "leak"
    scores = {**fitted.scores, READER: reader, **split.own_scores}
    metrics = {name: measure(values[:n_id], values[n_id:]) for name, values in scores.items()}
    if by_set:  # two sets may number their classes alike
        classes = {
            f"{name}: {label}": split.ood_sets[name][rows]
            for name, each in by_set.items()
            for label, rows in each.ood_classes.items()
        }
        below_chance = [
            replace(entry, ood_class=f"{entry.ood_class} ({name})")
            for name, each in by_set.items()
            for entry in each.below_chance
        ]
    else:
        classes, below_chance = split.ood_classes, [] if leaks else explain_below_chance(split, fitted)
    return Audit(
        judgement=judgement,
        scores=scores,
        counts={name: len(rows) for name, rows in split.sets.items()},
        ood_classes=classes,
        below_chance=below_chance,
        metrics=metrics,
        rule=rule,
        seed=seed,
        labels=split.labels,
        ids=split.ids,
        origin=split.origin,
        causes={} if leaks else explain_own(split, scores, metrics),
        ood_sets=by_set,
        ood_set_rows=split.ood_sets,
    )


def fit_detectors(split: Split, seed: int) -> Fitted:
    return Pool(split.fit, np.concatenate([split.id_test, split.ood_test])).fit(seed)
