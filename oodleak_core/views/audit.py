"""The result that displays and saves itself."""

import json
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from oodleak_core.result import Result
from oodleak_core.support.errors import InputError
from oodleak_core.support.saving import save
from oodleak_core.views import evidence, frames, statement, tables, text


class Audit(Result):
    """A result that prints as text, and shows as its verdict and charts in a notebook.

    Charts and HTML are imported where they are used, so that a plain audit does not wait for Altair.
    """

    def __repr__(self) -> str:
        return text.summary(self)

    def __bool__(self) -> bool:
        """True only if no leak was found, so that `assert audit(…)` fails on a leak and on an inconclusive audit."""
        return self.verdict == "no_leak_found"

    def assert_no_leak(self) -> None:
        """For a test suite. It fails unless no leak was found, with the whole audit as its message."""
        __tracebackhide__ = True  # pytest then points at the user's own line
        if not self:
            raise AssertionError(repr(self))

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
        return evidence.suspects_table(self)

    def evidence_table(self, most: int | None = None) -> pd.DataFrame:
        return evidence.evidence_table(self, most)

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

    def save_evidence(self, file: str | Path) -> None:
        save(Path(file), text.spreadsheet_csv(self.evidence_table()))

    def save_chart(self, file: str | Path, chart: Literal["roc", "scores"] = "roc") -> None:
        from oodleak_core.views.report import PICTURES

        if (suffix := Path(file).suffix.lower()) not in (".svg", ".png") or chart not in PICTURES:
            raise InputError("A chart is 'roc' or 'scores', and its file ends in .svg or .png.")
        save(Path(file), PICTURES[chart](self, png=suffix == ".png"))
