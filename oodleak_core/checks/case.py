"""What a check is given: a split, and the evidence on it, which is gathered when the first check asks for it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from oodleak_core.checks.evidence.classifier import Classifier
from oodleak_core.checks.evidence.copies import Copies, find_copies
from oodleak_core.checks.evidence.groups import find_groups
from oodleak_core.checks.evidence.parts import Parts, parts_of
from oodleak_core.checks.evidence.repeats import Repeats, find_repeats
from oodleak_core.checks.evidence.resemblance import Resemblance
from oodleak_core.checks.evidence.space import Space, reading_space
from oodleak_core.checks.evidence.tallies import GroupTest, test_groups
from oodleak_core.checks.finding import Finding
from oodleak_core.checks.registry import all_checks
from oodleak_core.checks.thresholds import FIT_SET_BUDGET, LARGEST_CLASS_SHARE, USUAL_CLASS_SHARE, USUAL_TEST_ROWS
from oodleak_core.scoring.detectors import Fitted
from oodleak_core.sets.arrays import MIN_ROWS
from oodleak_core.sets.split import REQUIRED, Role, Split


@dataclass(frozen=True, eq=False)
class Case:
    """The split has been through `treated`."""

    split: Split
    fitted: Fitted
    seed: int
    budget_share: float = 1  # the OOD sets of one benchmark divide the error budget
    whole: "Case | None" = None  # that this is a part of
    rows_in_whole: np.ndarray | None = None  # of the OOD test set
    _findings: dict[str, Finding] = field(default_factory=dict)
    _classifiers: dict[Role, Classifier] = field(default_factory=dict)

    def only(self, ood_rows: np.ndarray, budget_share: float) -> "Case":
        """The case of one named OOD set, or of one class."""
        ood = replace(self.split.sets["ood_test"].take(ood_rows), sets=None)
        split = replace(self.split, sets={**self.split.sets, "ood_test": ood})
        return Case(
            split, self.fitted.for_tests(self.split.test_rows(ood_rows)), self.seed, budget_share, self, ood_rows
        )

    def finding(self, check: str) -> Finding:
        """What a check finds. One check may build on another's finding."""
        if check not in self._findings:
            self._findings[check] = all_checks()[check].run(self)
        return self._findings[check]

    @cached_property
    def space(self) -> Space:
        if self.whole:
            return {**self.whole.space, "ood_test": self.whole.space["ood_test"][self.rows_in_whole]}
        return reading_space(self.split)

    @cached_property
    def repeats(self) -> Repeats:
        return find_repeats(self.split, self.fitted)

    @cached_property
    def copies(self) -> list[Copies]:
        return find_copies(self.split, self.fitted, self.repeats)

    @cached_property
    def groups(self) -> dict[Role, np.ndarray]:
        """By set, a number that the rows of one group share."""
        return find_groups(self.split, self.space, self.repeats)

    @cached_property
    def independent(self) -> dict[Role, np.ndarray]:
        """By set, the rows that count as evidence: one of each group, and no blank or copy of a fit row."""
        usable = {role: ~is_blank for role, is_blank in self.repeats.placeholders.items()}
        for copies in self.copies:
            # An OOD row's true copy stays: it is a leaked row like any other.
            is_leaked = copies.role == "ood_test" and not copies.are_rescaled
            if copies.within == "fit" and copies.is_beyond_chance and not is_leaked:
                usable[copies.role][copies.rows] = False
        rows = {role: np.flatnonzero(mask) for role, mask in usable.items()}
        return {role: np.sort(at[np.unique(self.groups[role][at], return_index=True)[1]]) for role, at in rows.items()}

    @property
    def has_enough_rows(self) -> bool:
        return all(len(self.independent[role]) >= MIN_ROWS for role in REQUIRED)

    def with_their_groups(self, role: Role, rows: np.ndarray) -> np.ndarray:
        """These rows, and after them the other rows of their groups."""
        members = np.flatnonzero(np.isin(self.groups[role], self.groups[role][rows]))
        return np.concatenate([rows, np.setdiff1d(members, rows)])

    @cached_property
    def resemblance(self) -> Resemblance:
        return Resemblance(self.space)

    @cached_property
    def group_tests(self) -> list[GroupTest]:
        """The fit set against the ID test set, by each group of OOD rows. The first group is all of them."""
        budget = self.budget_share * FIT_SET_BUDGET
        return test_groups(self.split, self.resemblance, self.independent, budget, self.seed)

    @cached_property
    def fit_parts(self) -> Parts:
        if self.whole:
            return self.whole.fit_parts
        return parts_of(self.split, self.space, "fit", self.independent["fit"], self.seed)

    def classifier(self, ood_role: Role = "ood_test") -> Classifier:
        if ood_role not in self._classifiers:
            ood_parts = parts_of(self.split, self.space, ood_role, self.independent[ood_role], self.seed)
            self._classifiers[ood_role] = Classifier(self.space, self.fit_parts, ood_parts, self.seed)
        return self._classifiers[ood_role]

    def class_size(self, ood_rows: int, is_sample: bool = False) -> float:
        """How many independent fit rows a whole leaked class would have, if it has so many OOD rows."""
        n_fit = len(self.independent["fit"])
        share = (max(ood_rows, USUAL_TEST_ROWS) if is_sample else ood_rows) / len(self.independent["id_test"])
        sizes = [len(rows) * n_fit / len(self.split.fit) for rows in self.split.classes("fit").values()]
        if len(sizes) == 1 and share > 0.5:  # one-class detection: a second class would be half of the rows
            return n_fit / 2
        in_proportion = n_fit * (min(share, LARGEST_CLASS_SHARE) if share <= 0.5 else USUAL_CLASS_SHARE)
        return float(np.clip(in_proportion, np.median(sizes), max(sizes))) if len(sizes) > 1 else in_proportion
