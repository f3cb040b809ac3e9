"""A split: the sets of one benchmark, with whatever is known of their rows and of the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from oodleak_core.sets.arrays import MIN_ROWS, check_features, float_rows
from oodleak_core.sets.labels import UNLABELLED, class_key, spelled_as_labels
from oodleak_core.sets.ledger import Ledger
from oodleak_core.sets.model import Model, apply_layer
from oodleak_core.sets.repair_record import RepairRecord
from oodleak_core.sets.row_set import ALL_LOGITS_OR_NONE, RowSet, checked
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing

Role = Literal["fit", "id_test", "ood_test", "id_val", "ood_val"]
Treatment = Literal["embeddings", "table"]
REQUIRED: tuple[Role, ...] = ("fit", "id_test", "ood_test")
TESTS: tuple[Role, ...] = ("id_test", "ood_test")
OOD_ROLES: tuple[Role, ...] = ("ood_test", "ood_val")
SET_NAMES: dict[Role, str] = {
    "fit": "fit",
    "id_test": "ID test",
    "ood_test": "OOD test",
    "id_val": "ID validation",
    "ood_val": "OOD validation",
}
MOST_OOD_SETS = 100
FEWEST_CLASS_ROWS = 3  # a smaller OOD class gets no results of its own


@dataclass(frozen=True)
class Origin:
    """Where a split came from, for the report. It names no folder above the user's files."""

    about: str = ""
    arguments: tuple[str, ...] = ()  # what gives `oodleak audit` this split; empty for arrays in memory
    hashes: Mapping[str, str] = field(default_factory=dict)
    inputs: Ledger = ()


@dataclass(frozen=True, eq=False)
class Split:
    """`make_split` checks one. `fit`, `id_test` and `ood_test` are the features of those sets."""

    sets: Mapping[Role, RowSet]
    model: Model = field(default_factory=Model)
    one_dataset: bool = False  # then a number means the same class in every set
    treat_as: Treatment | None = None  # None lets the features decide
    repaired: RepairRecord | None = None
    origin: Origin = Origin()
    unused: Mapping[str, np.ndarray] = field(default_factory=dict)  # the file's other arrays, which repair copies

    @property
    def fit(self) -> np.ndarray:
        return self.sets["fit"].features

    @property
    def id_test(self) -> np.ndarray:
        return self.sets["id_test"].features

    @property
    def ood_test(self) -> np.ndarray:
        return self.sets["ood_test"].features

    def classes(self, role: Role) -> dict[str, np.ndarray]:
        """The rows of each class of one set. Empty when there is no such set, or it has no labels."""
        return self.sets[role].classes if role in self.sets else {}

    @cached_property
    def _case_matters(self) -> bool:
        """Whether one set has labels that differ only in case."""
        return any(len(set(map(str.casefold, rows.classes))) < len(rows.classes) for rows in self.sets.values())

    def class_key(self, label: str) -> str:
        """One spelling for the labels that mean one class in this split."""
        return class_key(label, keep_case=self._case_matters)

    @property
    def ood_classes(self) -> dict[str, np.ndarray]:
        return {name: rows for name, rows in self.classes("ood_test").items() if len(rows) >= FEWEST_CLASS_ROWS}

    @cached_property
    def ood_sets(self) -> dict[str, np.ndarray]:
        """The rows of each named OOD set, if there are several."""
        if (names := self.sets["ood_test"].sets) is None:
            return {}
        groups = pd.Series(names).groupby(np.where(names == UNLABELLED, "unnamed", names), sort=False).indices
        return {str(name): np.asarray(rows) for name, rows in groups.items()} if len(groups) > 1 else {}

    @property
    def own_scores(self) -> dict[str, np.ndarray]:
        """By title, each of the user's detectors on the ID test rows and then the OOD test rows. Higher is OOD."""
        found = {}
        for detector in self.sets["id_test"].scores:
            scores = np.concatenate([self.sets[role].scores[detector] for role in TESTS]).astype(float)
            found[detector.title] = -scores if detector.is_confidence else scores
        return found

    @cached_property
    def layer(self) -> np.ndarray | None:
        return self.model.layer(self.fit.shape[1])

    def unscaled(self, role: Role) -> np.ndarray:
        """A set's features as the model gave them. The audit's own may be rescaled."""
        rows = self.sets[role]
        return float_rows(rows.as_given.get("features", rows.features).reshape(rows.features.shape))

    def logits(self, role: Role) -> np.ndarray | None:
        """A set's own logits, or else the last layer's. One logit for two classes becomes two."""
        if (logits := self.sets[role].logits) is not None:
            return np.hstack([-logits, logits]) / 2 if logits.shape[1] == 1 else logits
        return None if self.layer is None else apply_layer(self.layer, self.unscaled(role))

    def with_rows(self, role: Role, rows: np.ndarray) -> "Split":
        """The split with only these rows of one set."""
        return replace(self, sets={**self.sets, role: self.sets[role].take(rows)})

    def test_rows(self, ood_rows: np.ndarray) -> np.ndarray:
        """Where the ID test rows and these OOD rows stand among all test rows."""
        return np.concatenate([np.arange(len(self.id_test)), len(self.id_test) + ood_rows])


def make_split(sets: Mapping[Role, RowSet], **about: Any) -> Split:
    """Check the sets, once: from here on features are finite float32, and labels and ids are strings."""
    if missing := [role for role in REQUIRED if role not in sets]:
        raise InputError(f"The split has no {' and no '.join(missing)}. It needs fit, id_test and ood_test.")
    sources = {role: sets[role].source or role for role in SET_NAMES if role in sets}
    if len(set(sources.values())) < len(sources):
        sources = {role: f"{role} in {source}" for role, source in sources.items()}
    features = check_features({source: sets[role].features for role, source in sources.items()})
    whole = {role: checked(replace(sets[role], source=source), features[source]) for role, source in sources.items()}
    if "-1" in whole["ood_test"].classes:  # then −1 is this benchmark's mark for OOD, wherever it stands
        whole |= {role: _with_minus_one_marked(rows) for role, rows in whole.items() if role not in OOD_ROLES}
    whole |= {role: _without_minus_one(whole[role]) for role in OOD_ROLES if role in whole}
    if lone := set(whole["id_test"].scores) ^ set(whole["ood_test"].scores):
        raise InputError(f"Only one test set has {lone.pop().key}. A detector must score the ID and the OOD test set.")
    split = Split(whole, **about)
    _check_ood_sets(split.ood_sets)
    _check_logits(split)
    if split.treat_as not in (None, *get_args(Treatment)):
        raise InputError(f"treat_as is 'embeddings' or 'table', not '{split.treat_as}'.")
    if split.model.trained_on:
        labels = [label for rows in whole.values() for label in rows.classes]
        return replace(split, model=replace(split.model, trained_on=spelled_as_labels(split.model.trained_on, labels)))
    return split


def scores_split(sets: Mapping[Role, RowSet], origin: Origin) -> Split:
    """The two test sets with the user's own scores and no features. It can be ranked, but not audited."""
    whole = {role: checked(sets[role], sets[role].features) for role in TESTS}
    if not whole["id_test"].scores:
        raise InputError("No detector has scores for the ID test set and for every OOD set.")
    return Split({**whole, "ood_test": _without_minus_one(whole["ood_test"])}, origin=origin)


def _with_minus_one_marked(rows: RowSet) -> RowSet:
    if "-1" not in rows.classes:
        return rows
    marks = np.zeros(len(rows), bool) if rows.is_ood is None else rows.is_ood.copy()
    marks[rows.classes["-1"]] = True
    return replace(rows, is_ood=marks)


def _check_logits(split: Split) -> None:
    """Logits that cannot all be used must not be dropped in silence, or another model would be ranked."""
    widths = {rows.source: rows.logits.shape[1] for rows in split.sets.values() if rows.logits is not None}
    lacking = [split.sets[role].source for role in TESTS if split.sets[role].logits is None]
    if widths and lacking and split.layer is None:
        raise InputError(f"{listing(widths)} has logits, and {listing(lacking)} has none. {ALL_LOGITS_OR_NONE}")
    if split.layer is not None:
        widths["the last layer"] = len(split.layer)
    if len({max(width, 2) for width in widths.values()}) > 1:  # one logit stands for two classes
        counts = ", ".join(f"{source} has {width}" for source, width in widths.items())
        raise InputError(
            f"The logits must come from one model, but their numbers differ: {counts}. {ALL_LOGITS_OR_NONE}"
        )


def _without_minus_one(ood: RowSet) -> RowSet:
    """OpenOOD gives every OOD row the label −1, which is no class."""
    if ood.labels is None:
        return ood
    labels = np.where(ood.labels == "-1", UNLABELLED, ood.labels)
    as_given = {"labels": ood.labels, **ood.as_given}
    return replace(ood, labels=labels if (labels != UNLABELLED).any() else None, as_given=as_given)


def _check_ood_sets(ood_sets: Mapping[str, np.ndarray]) -> None:
    if len(ood_sets) > MOST_OOD_SETS:
        raise InputError(
            f"There are {len(ood_sets):,} OOD sets, and the limit is {MOST_OOD_SETS}. Give them as labels."
        )
    for name, rows in ood_sets.items():
        if len(rows) < MIN_ROWS:
            raise InputError(f"The OOD set {name} has {len(rows)} rows, and an audit needs at least {MIN_ROWS}.")
