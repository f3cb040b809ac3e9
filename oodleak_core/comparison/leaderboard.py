"""Detectors ranked on a benchmark, each with its interval and a paired test against the leader or a baseline."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.comparison import leaderboard_text
from oodleak_core.comparison.run import FIGURES, Figures, Run
from oodleak_core.comparison.significance import Gap, holm, paired_test, t_interval
from oodleak_core.sets import ledger
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing

GRAVEST_FIRST = ("leak", "inconclusive", "not_audited", "no_leak_found")
NOT_AUDITED = "These scores came without features, so nothing was audited, and the benchmark may leak."


@dataclass(frozen=True, eq=False)
class Comparison:
    """One split, whose figures are plain means over its OOD sets, or several runs, averaged likewise."""

    about: str
    runs: list[Run]
    groups: dict[str, list[str]] = field(default_factory=dict)  # the near and the far OOD sets
    baseline: str | None = None
    is_one_benchmark: bool = False  # the runs are models on the same test sets, and not different splits

    @property
    def verdict(self) -> str:
        return min(map(_verdict, self.runs), key=GRAVEST_FIRST.index)

    def against(self, baseline: str | None) -> "Comparison":
        """The same comparison, with every detector tested against this one. Give its key or its title."""
        if baseline is None:
            return self
        spellings = {}
        for key in self._ranked:
            spellings[key.removeprefix("your ").casefold()] = key
        for key in self._ranked:  # a full name wins over one that is short for "your …"
            spellings |= {key.casefold(): key, self.runs[0].titles[key].casefold(): key}
        if baseline.casefold() not in spellings:
            raise InputError(f"The baseline '{baseline}' is not among those that ran: {listing(self._ranked, 40)}.")
        return replace(self, baseline=spellings[baseline.casefold()])

    @cached_property
    def detectors(self) -> dict[str, dict[str, Any]]:
        """Best first."""
        rows = {name: self._row(name) for name in self._ranked}
        leader, *others = order = sorted(rows, key=lambda name: -rows[name]["auroc"])
        against_leader, against_baseline = self._gaps(others, leader), {}
        if self.baseline:
            # "Do I beat it?" is asked of the user's own detectors, so the others do not count in their correction.
            own = [name for name in order if name in self.runs[0].own_detectors and name != self.baseline]
            rest = [name for name in order if name not in (*own, self.baseline)]
            against_baseline = self._gaps(own, self.baseline) | self._gaps(rest, self.baseline)
        for rank, name in enumerate(order, 1):
            rows[name] |= {"rank": rank, "p_against_leader": None if name == leader else against_leader[name].p}
            if name in against_baseline:
                rows[name]["against_baseline"] = asdict(against_baseline[name])
        return {name: rows[name] for name in order}

    def to_dict(self) -> dict[str, Any]:
        first, gravest = self.runs[0], next(run for run in self.runs if _verdict(run) == self.verdict)
        accuracies = [run.accuracy for run in self.runs if run.accuracy is not None]
        verdicts = {run.name: _verdict(run) for run in self.runs}
        if len(self.runs) == 1:
            verdicts = (
                {} if first.audit is None else {name: each.verdict for name, each in first.audit.ood_sets.items()}
            )
        return {
            "about": self.about,
            "verdict": self.verdict,
            "reason": NOT_AUDITED if gravest.audit is None else gravest.audit.reason,
            "verdicts": verdicts,
            "id_accuracy": float(np.mean(accuracies)) if accuracies else None,
            "has_stand_in_head": first.has_stand_in_head,
            "counts": first.counts,
            "groups": self.groups,
            "ood_sets": list(first.ood_sets),
            "runs": [run.name for run in self.runs] if self.is_one_benchmark else [],
            "held_out": {run.name: list(run.held_out) for run in self.runs if run.held_out},
            "baseline": self.baseline,
            "own_detectors": [name for name in first.own_detectors if name in self._ranked],
            "detectors": self.detectors,
            "not_run": self._not_run(),
            "notes": list(dict.fromkeys(note for run in self.runs for note in run.notes)),
            "inputs": ledger.as_json(self._inputs),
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

    def to_markdown(self) -> str:
        return leaderboard_text.markdown(self.to_dict())

    def __repr__(self) -> str:
        return "\n".join([leaderboard_text.summary(self.to_dict()), *ledger.as_lines(self._inputs)])

    def _repr_html_(self) -> str:
        from oodleak_core.comparison.leaderboard_html import html
        from oodleak_core.views.report import STYLE

        shown = "open" if ledger.left_out(self._inputs) else ""
        inputs = f"<details {shown}><summary>What was read</summary>{ledger.as_html(self._inputs)}</details>"
        return f"<style>{STYLE}</style>{html.comparison(self.to_dict())}{inputs if self._inputs else ''}"

    @property
    def _inputs(self) -> ledger.Ledger:
        return tuple(dict.fromkeys(entry for run in self.runs for entry in run.inputs))

    @property
    def _ranked(self) -> list[str]:
        return [name for name in self.runs[0].scores if all(name in run.scores for run in self.runs)]

    def _not_run(self) -> dict[str, dict[str, str]]:
        titles = {name: title for run in self.runs for name, title in run.titles.items()}
        entries = {}
        for name in (name for name in titles if name not in self._ranked):
            lacking = [run for run in self.runs if name not in run.scores]
            reason = lacking[0].not_run.get(name, "It has no scores.")
            if len(lacking) < len(self.runs):
                reason += f" That holds for {listing(run.name for run in lacking)}, and a mean needs every run."
            entries[name] = {"title": titles[name], "reason": reason}
        return entries

    def _row(self, name: str) -> dict[str, Any]:
        first = self.runs[0]
        groups = {group: self._figures(name, sets) for group, sets in self.groups.items()}
        by_set = {each: self._figures(name, [each]) for each in first.ood_sets}
        row = {"title": first.titles[name], **self._figures(name), "groups": groups}
        if len(self.runs) == 1:
            return {**row, "parts": by_set}
        return {**row, "parts": {run.name: run.figures(name) for run in self.runs}, "ood_sets": by_set}

    def _figures(self, name: str, sets: Sequence[str] = ()) -> Figures:
        """Runs share their test rows, so over several it is the runs that are the sample."""
        if len(self.runs) == 1:
            return self.runs[0].figures(name, sets)
        by_run = pd.DataFrame([run.figures(name, sets) for run in self.runs])[["auroc", *FIGURES]]
        low, high = t_interval(by_run["auroc"].tolist())
        means, spreads = by_run.mean().to_dict(), by_run.std().add_suffix("_sd").to_dict()
        return {"auroc": means["auroc"], "low": max(low, 0), "high": min(high, 1), **means, **spreads}

    def _gaps(self, names: list[str], reference: str) -> dict[str, Gap]:
        """Each detector's AUROC less the reference's, with p-values that allow for one another."""
        gaps = [paired_test([run.placements(name) - run.placements(reference) for run in self.runs]) for name in names]
        corrected = holm([gap.p for gap in gaps])
        return {name: replace(gap, p=p) for name, gap, p in zip(names, gaps, corrected, strict=True)}


def _verdict(run: Run) -> str:
    return "not_audited" if run.audit is None else run.audit.verdict
