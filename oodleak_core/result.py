"""Everything that an audit finds. The app, the CLI, the notebook and the report all show this."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from oodleak_core.checks.finding import Finding, LeakedRows
from oodleak_core.checks.headline import headline
from oodleak_core.checks.multiple_ood_sets import reason_for_all
from oodleak_core.checks.verdict import Judgement, Verdict
from oodleak_core.diagnosis.below_chance import BelowChance
from oodleak_core.diagnosis.fingerprint import Fingerprint, Rule
from oodleak_core.diagnosis.own_scores import Cause
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.scoring.metrics import Metrics, auroc_interval, roc_points
from oodleak_core.sets import ledger
from oodleak_core.sets.row_set import RowSet
from oodleak_core.sets.split import Origin, Role, Split, Treatment

READER = "oracle_lda"
SCORERS = {**DETECTORS, READER: "OracleLDA"}
Curves = dict[str, dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Result:
    judgement: Judgement
    scores: dict[str, np.ndarray]  # by scorer: the ID test rows, then the OOD test rows
    sets: Mapping[Role, RowSet]  # without their features
    ood_classes: dict[str, np.ndarray]
    below_chance: list[BelowChance]
    metrics: dict[str, Metrics]
    rule: Rule
    seed: int
    origin: Origin
    causes: dict[str, list[Cause]]  # for each of the user's detectors that is below chance without a leak
    ood_sets: Mapping[str, "Result"]  # each named OOD set's own audit, where there are several
    ood_set_rows: Mapping[str, np.ndarray]
    treated_as: Treatment
    get_split: Callable[[], Split]  # a function, so that a bundle's cached results need not hold features

    @property
    def counts(self) -> dict[Role, int]:
        return {role: len(rows) for role, rows in self.sets.items()}

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def reason(self) -> str:
        if self.ood_sets:
            return reason_for_all({name: (each.judgement, each.reason) for name, each in self.ood_sets.items()})
        return headline(self.judgement, list(self.sets["ood_test"].classes))

    @property
    def own_detectors(self) -> list[str]:
        return [name for name in self.scores if name not in SCORERS]

    @property
    def scorers(self) -> dict[str, str]:
        """The title of each scorer, the user's own last."""
        return SCORERS | {name: name[0].upper() + name[1:] for name in self.own_detectors}

    @property
    def checks(self) -> dict[str, Finding]:
        return self.judgement.checks

    @property
    def leaked_rows(self) -> LeakedRows:
        return self.judgement.leaked_rows

    @property
    def suspects(self) -> np.ndarray:
        return self.judgement.suspects

    @property
    def fingerprint(self) -> Fingerprint:
        best = max(self.metrics[name].auroc for name in DETECTORS)
        return Fingerprint(self.metrics[READER].auroc, best, self.rule)

    def sides(self, scorer: str) -> tuple[np.ndarray, np.ndarray]:
        """One scorer's ID test scores and OOD test scores."""
        return self.scores[scorer][: self.counts["id_test"]], self.scores[scorer][self.counts["id_test"] :]

    @cached_property
    def curves(self) -> Curves:
        """Each scorer's ROC curve, thinned for drawing."""
        curves = {}
        for scorer, found in self.metrics.items():
            flagged, caught = np.round(roc_points(*self.sides(scorer)), 3).tolist()
            curves[scorer] = {"auroc": found.auroc, "flagged": flagged, "caught": caught}
        return curves

    @cached_property
    def by_ood_class(self) -> dict[str, dict[str, Any]]:
        table: dict[str, dict[str, Any]] = {name: {"rows": len(rows)} for name, rows in self.ood_classes.items()}
        for detector in (*DETECTORS, *self.own_detectors):
            id_scores, ood_scores = self.sides(detector)
            for name, rows in self.ood_classes.items():
                bounds = auroc_interval(id_scores, ood_scores[rows])
                table[name][detector] = dict(zip(("auroc", "low", "high"), bounds, strict=True))
        return table

    def to_dict(self) -> dict[str, Any]:
        """The result as plain JSON values. docs/reference.md lists the keys."""
        fingerprint, fit = self.fingerprint, self.sets["fit"]
        return {
            "verdict": self.verdict,
            "reason": self.reason,
            "checks": {name: finding.to_dict() for name, finding in self.checks.items()},
            "fingerprint": {
                "fired": fingerprint.fired,
                **asdict(fingerprint),
                "sentence": fingerprint.sentence,
            },
            "detectors": {name: asdict(self.metrics[name]) for name in DETECTORS},
            "reader": asdict(self.metrics[READER]),
            "leaked_rows": asdict(self.leaked_rows),
            "suspects": self.suspects.tolist(),
            **{
                f"suspect_{name}": None if values is None else values[self.suspects].tolist()
                for name, values in (("ids", fit.ids), ("files", fit.source_files), ("file_rows", fit.source_rows))
            },
            "treated_as": self.treated_as,
            "inputs": ledger.as_json(self.origin.inputs),
            "counts": self.counts,
            "ood_classes": self.by_ood_class,
            "below_chance": [{**asdict(entry), "sentence": entry.sentence} for entry in self.below_chance],
            "own_detectors": {
                name: {**asdict(self.metrics[name]), "causes": list(map(asdict, self.causes.get(name, [])))}
                for name in self.own_detectors
            },
            "ood_sets": {name: each.to_dict() for name, each in self.ood_sets.items()},
        }
