"""One run: every detector's scores on one split, and the figures that they give."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oodleak_core.scoring.metrics import Placements, measure, trapezoid_aupr
from oodleak_core.sets.arrays import as_array
from oodleak_core.sets.ledger import Ledger
from oodleak_core.sets.split import Role, Split
from oodleak_core.support.wording import as_sentence
from oodleak_core.views.audit import Audit

Figures = dict[str, float]
FIGURES = ("id_flagged_at_95_ood_caught", "ood_accepted_at_95_id_accepted", "aupr_in", "aupr_out")


@dataclass(eq=False)
class Run:
    """Scores are those of the ID test rows, then the OOD test rows. Scores without features have no `audit`."""

    audit: Audit | None
    counts: dict[Role, int]
    ood_sets: Mapping[str, np.ndarray]
    inputs: Ledger
    own_detectors: list[str]
    name: str = ""
    scores: dict[str, np.ndarray] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    not_run: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    accuracy: float | None = None
    has_stand_in_head: bool = False  # the logits are those of a linear head that was fitted here
    held_out: tuple[str, ...] = ()  # the classes that a benchmark drew
    _figures: dict[tuple[str, str], Figures] = field(default_factory=dict)

    @classmethod
    def of(cls, split: Split, audit: Audit | None) -> "Run":
        """A run with the user's own scores, and no others yet."""
        own = split.own_scores
        counts = {role: len(rows) for role, rows in split.sets.items()}
        titles = {name: as_sentence(name).removesuffix(".") for name in own}
        return cls(audit, counts, split.ood_sets, split.origin.inputs, list(own), scores=own, titles=titles)

    def add(self, key: str, title: str, score: Callable[[], Any] | str) -> None:
        """Record a detector's scores, or why it has none. One that fails does not take the others with it."""
        self.titles[key] = title
        if isinstance(score, str):
            self.not_run[key] = score
            return
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                values = as_array(score()).astype(float)
        except (ValueError, RuntimeError, IndexError) as error:
            first_line = str(error).partition("\n")[0]
            self.not_run[key] = f"It failed on these inputs: {first_line}"
            return
        if np.isfinite(values).all():
            self.scores[key] = values
        else:
            self.not_run[key] = "Its scores are not finite on these features."

    def sides(self, detector: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The ID scores, and those of each OOD set."""
        id_scores, ood_scores = np.split(self.scores[detector], [self.counts["id_test"]])
        return id_scores, {name: ood_scores[rows] for name, rows in self.ood_sets.items()} or {"": ood_scores}

    def placements(self, detector: str, names: Sequence[str] = ()) -> Placements:
        id_scores, sets = self.sides(detector)
        return Placements.of(id_scores, [sets[name] for name in names or sets])

    def figures(self, detector: str, names: Sequence[str] = ()) -> Figures:
        """Plain means over these OOD sets, or over all. `low` and `high` bound the AUROC."""
        area, low, high = self.placements(detector, names).interval()
        by_set = [self._set_figures(detector, name) for name in names or self.ood_sets or [""]]
        means = {figure: float(np.mean([each[figure] for each in by_set])) for figure in FIGURES}
        return {"auroc": area, "low": low, "high": high, **means}

    def _set_figures(self, detector: str, name: str) -> Figures:
        if (detector, name) not in self._figures:
            id_scores, sets = self.sides(detector)
            self._figures[detector, name] = {
                **vars(measure(id_scores, sets[name])),
                "aupr_in": trapezoid_aupr(-id_scores, -sets[name]),
                "aupr_out": trapezoid_aupr(sets[name], id_scores),
            }
        return self._figures[detector, name]
