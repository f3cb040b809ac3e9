"""Detectors ranked on a benchmark, each with its interval and a paired test against the leader."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from oodleak_core.comparison import leaderboard_text
from oodleak_core.scoring.metrics import Placements, measure, trapezoid_aupr
from oodleak_core.views.audit import Audit

FIGURES = ("id_flagged_at_95_ood_caught", "ood_accepted_at_95_id_accepted", "aupr_in", "aupr_out")


@dataclass(eq=False)
class Run:
    """The detectors' scores on one split: the ID test rows, then the OOD test rows."""

    name: str
    audit: Audit
    scores: dict[str, np.ndarray]
    titles: dict[str, str]
    not_run: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    accuracy: float | None = None
    _figures: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)

    def sides(self, detector: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The ID scores, and those of each OOD set."""
        id_scores, ood_scores = np.split(self.scores[detector], [self.audit.counts["id_test"]])
        return id_scores, {name: ood_scores[rows] for name, rows in self.audit.ood_set_rows.items()} or {"": ood_scores}

    def figures(self, detector: str) -> dict[str, dict[str, float]]:
        """By OOD set."""
        if detector not in self._figures:
            id_scores, sets = self.sides(detector)
            self._figures[detector] = {name: _figures(id_scores, scores) for name, scores in sets.items()}
        return self._figures[detector]

    def placements(self, detector: str, names: list[str] | None = None) -> Placements:
        id_scores, sets = self.sides(detector)
        return Placements.of(id_scores, [sets[name] for name in names or sets])


@dataclass(frozen=True, eq=False)
class Comparison:
    """One split, whose figures are plain means over its OOD sets, or several splits, averaged likewise."""

    about: str
    runs: list[Run]
    groups: dict[str, list[str]] = field(default_factory=dict)  # the near and the far OOD sets

    @property
    def verdict(self) -> str:
        verdicts = {run.audit.verdict for run in self.runs}
        return next(verdict for verdict in ("leak", "inconclusive", "no_leak_found") if verdict in verdicts)

    @cached_property
    def detectors(self) -> dict[str, dict[str, Any]]:
        """Best first."""
        names = [name for name in self.runs[0].scores if all(name in run.scores for run in self.runs)]
        rows = {name: self._row(name) for name in names}
        leader, *others = order = sorted(rows, key=lambda name: -rows[name]["auroc"])
        p_values = holm([self._p_value(leader, name) for name in others])
        for rank, (name, p_value) in enumerate(zip(order, [None, *p_values], strict=True), 1):
            rows[name] |= {"rank": rank, "p_against_leader": p_value}
        return {name: rows[name] for name in order}

    def to_dict(self) -> dict[str, Any]:
        accuracies = [run.accuracy for run in self.runs if run.accuracy is not None]
        audits = self.runs[0].audit.ood_sets if len(self.runs) == 1 else {run.name: run.audit for run in self.runs}
        return {
            "about": self.about,
            "verdict": self.verdict,
            "reason": next(run.audit.reason for run in self.runs if run.audit.verdict == self.verdict),
            "verdicts": {name: each.verdict for name, each in audits.items()},
            "id_accuracy": float(np.mean(accuracies)) if accuracies else None,
            "counts": self.runs[0].audit.counts,
            "groups": self.groups,
            "detectors": self.detectors,
            "not_run": {
                name: {"title": run.titles[name], "reason": why}
                for run in self.runs
                for name, why in run.not_run.items()
            },
            "notes": list(dict.fromkeys(note for run in self.runs for note in run.notes)),
        }

    def table(self) -> pd.DataFrame:
        return leaderboard_text.numbers(self.to_dict())

    def chart(self) -> Any:
        from oodleak_core.comparison import leaderboard_charts
        from oodleak_core.views import charts

        return charts.with_data(leaderboard_text.board_frame(self.to_dict()), leaderboard_charts.leaderboard)

    def to_csv(self) -> str:
        return leaderboard_text.csv(self.to_dict())

    def to_latex(self) -> str:
        return leaderboard_text.latex(self.to_dict())

    def __repr__(self) -> str:
        return leaderboard_text.summary(self.to_dict())

    def _repr_html_(self) -> str:
        from oodleak_core.comparison.leaderboard_html import html
        from oodleak_core.views.report import STYLE

        return f"<style>{STYLE}</style>{html.comparison(self.to_dict())}"

    def _row(self, name: str) -> dict[str, Any]:
        first = self.runs[0]
        parts = first.figures(name) if len(self.runs) == 1 else {run.name: run.figures(name)[""] for run in self.runs}
        if len(self.runs) == 1:
            area = first.placements(name).interval()
        else:  # the splits share their rows, so it is the splits that are the sample
            mean, error = _mean_and_error([part["auroc"] for part in parts.values()])
            reach = special.stdtrit(len(parts) - 1, 0.975) * error
            area = (mean, max(mean - reach, 0), min(mean + reach, 1))

        def joined(area: tuple[float, float, float], names: Any) -> dict[str, float]:
            means = {figure: float(np.mean([parts[part][figure] for part in names])) for figure in FIGURES}
            return dict(zip(("auroc", "low", "high"), map(float, area), strict=True)) | means

        groups = {group: joined(first.placements(name, sets).interval(), sets) for group, sets in self.groups.items()}
        return {
            "title": first.titles[name],
            **joined(area, parts),
            "groups": groups,
            "parts": parts if len(parts) > 1 else {},
        }

    def _p_value(self, leader: str, other: str) -> float:
        """DeLong's paired test on one split, and a paired t-test over several."""
        gaps = [run.placements(leader) - run.placements(other) for run in self.runs]
        mean, error = (
            _mean_and_error([gap.area for gap in gaps]) if gaps[1:] else (gaps[0].area, gaps[0].variance ** 0.5)
        )
        if not error:
            return float(mean == 0)
        score = -abs(mean) / error
        return 2 * float(special.stdtr(len(gaps) - 1, score) if gaps[1:] else special.ndtr(score))


def _figures(id_scores: np.ndarray, ood_scores: np.ndarray) -> dict[str, float]:
    found = vars(measure(id_scores, ood_scores))
    areas = {"aupr_in": trapezoid_aupr(-id_scores, -ood_scores), "aupr_out": trapezoid_aupr(ood_scores, id_scores)}
    return {key: (found | areas)[key] for key in ("auroc", "low", "high", *FIGURES)}


def _mean_and_error(values: list[float]) -> tuple[float, float]:
    return float(np.mean(values)), float(np.std(values, ddof=1) / np.sqrt(len(values)))


def holm(p_values: list[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted[order.argsort()].tolist()
