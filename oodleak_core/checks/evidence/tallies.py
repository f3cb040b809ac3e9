"""Compare the fit and ID test sets by their likeness to each group of OOD rows: all, each class, or each cluster."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats

from oodleak_core.checks.evidence.excess import Tally
from oodleak_core.checks.evidence.parts import classes_among, clusters
from oodleak_core.checks.evidence.resemblance import Resemblance
from oodleak_core.checks.thresholds import (
    CLASS_BUDGET,
    CLUSTER_BUDGET,
    CLUSTER_COUNTS,
    CLUSTER_LIKENESS,
    CLUSTER_ROWS,
    FIT_SET_BUDGET,
    FRINGE_ID_SHARE,
    FRINGE_REACH,
    FRINGE_ROWS,
    SECOND_LOOK_LEVEL,
    SECOND_LOOK_SHARE,
    WITHOUT_DRIFT_LEVEL,
)
from oodleak_core.sets.arrays import MIN_ROWS
from oodleak_core.sets.split import FEWEST_CLASS_ROWS, Role, Split


@dataclass(frozen=True, eq=False)
class OodGroup:
    kind: Literal["all", "class", "cluster"]
    name: str
    rows: np.ndarray  # of the OOD test set
    alpha: float


@dataclass(frozen=True, eq=False)
class GroupTest:
    group: OodGroup
    tally: Tally
    p_value: float  # adjusted for the number of groups, so that it compares with FIT_SET_BUDGET
    likeness: float
    told_apart: bool
    in_fringe: int  # fit rows that lie next to the group where ID test rows do not. Class labels would explain them

    @property
    def has_excess(self) -> bool:
        return self.p_value < FIT_SET_BUDGET

    @property
    def leaks(self) -> bool:
        return self.has_excess and not self.told_apart


def test_groups(
    split: Split,
    resemblance: Resemblance,
    rows: dict[Role, np.ndarray],
    budget: float,
    seed: int,
    groups: list[OodGroup] | None = None,
) -> list[GroupTest]:
    """`rows` are those of each set that count. Without `groups`, the OOD rows are divided here."""
    groups = groups or _ood_groups(split, resemblance, rows["ood_test"], budget, seed)
    strata = _strata(split, rows["fit"], rows["id_test"], seed)
    tests: list[GroupTest] = []
    for group, (fit, id_test, ood) in zip(groups, resemblance.scores([group.rows for group in groups]), strict=True):
        fit, id_test = fit[rows["fit"]], id_test[rows["id_test"]]
        tally = Tally.of(fit, id_test, ood, strata)
        p_value = min(1, tally.p_value(tally.best_weights(group.alpha)) * FIT_SET_BUDGET / group.alpha)
        likeness, told_apart = tally.likeness()
        if group.kind == "cluster":  # if all the OOD rows together show a shift, some cluster will pass for a leak
            told_apart |= likeness < CLUSTER_LIKENESS or (tests[0].has_excess and tests[0].told_apart)
        in_fringe = 0 if strata[1].any() else _rows_in_fringe(fit, id_test, ood, group.alpha)
        tests.append(GroupTest(group, tally, p_value, likeness, told_apart, in_fringe))
    return tests


def fit_rows_lead(split: Split, scores: tuple[np.ndarray, np.ndarray], rows: dict[Role, np.ndarray], seed: int) -> bool:
    """Whether the highest of these fit and ID test scores go to fit rows more often than chance or a drift explains."""
    fit, id_test = scores[0][rows["fit"]], scores[1][rows["id_test"]]
    strata = _strata(split, rows["fit"], rows["id_test"], seed)

    def is_significant(id_scores: np.ndarray, level: float) -> bool:
        pooled = np.sort(np.concatenate([fit, id_scores]))
        highest = pooled[-max(round(SECOND_LOOK_SHARE * len(pooled)), MIN_ROWS) :]
        tally = Tally.of(fit, id_scores, highest, strata)
        return tally.p_value(tally.best_weights(SECOND_LOOK_LEVEL)) < level

    drift = np.quantile(id_test, 0.3) - np.quantile(fit, 0.3)  # it moves every row, and a leak only the highest
    return is_significant(id_test, SECOND_LOOK_LEVEL) and is_significant(id_test - drift, WITHOUT_DRIFT_LEVEL)


def _rows_in_fringe(fit: np.ndarray, id_test: np.ndarray, ood: np.ndarray, alpha: float) -> int:
    """How many of the rows nearest to the OOD rows are nearly all fit rows, beyond what chance explains."""
    pooled, sizes = np.concatenate([fit, id_test]), np.array(FRINGE_ROWS)
    sizes = sizes[sizes < len(pooled) / 2]
    if not len(sizes):
        return 0
    top = np.argpartition(-pooled, sizes[-1])[: sizes[-1]]
    top = top[np.argsort(-pooled[top])]
    n_id = np.cumsum(top >= len(fit))[sizes - 1]
    are_few = n_id <= FRINGE_ID_SHARE * sizes * len(id_test) / len(pooled)
    are_near = pooled[top[sizes // 2]] >= FRINGE_REACH * np.median(ood)
    for size, count in zip(sizes[are_few & are_near][::-1], n_id[are_few & are_near][::-1], strict=True):
        if stats.hypergeom.cdf(count, len(pooled), len(id_test), size) * len(sizes) < alpha:
            return int(size - count)
    return 0


def _ood_groups(split: Split, resemblance: Resemblance, rows: np.ndarray, budget: float, seed: int) -> list[OodGroup]:
    """All rows first, then each class, so that one leaked class among many is found. Unlabelled rows are clustered."""
    classes = classes_among(split, "ood_test", rows)
    classes = {name: members for name, members in classes.items() if len(members) >= FEWEST_CLASS_ROWS}
    if len(split.classes("ood_test")) < 2:
        classes = {}
    groups = [OodGroup("class", name, at, budget * CLASS_BUDGET / len(classes)) for name, at in classes.items()]

    rest = np.setdiff1d(rows, np.concatenate([rows[:0], *classes.values()]))
    is_one_class = split.one_dataset and len(split.classes("ood_test")) == 1
    # The number of classes is unknown, so the rows are clustered several times, ever more finely.
    counts = [] if is_one_class else [count for count in CLUSTER_COUNTS if count * CLUSTER_ROWS <= len(rest)]
    for count in counts:
        found = [
            at for at in clusters(resemblance.space["ood_test"], rest, count, seed) if len(at) >= FEWEST_CLASS_ROWS
        ]
        groups += [OodGroup("cluster", "", at, budget * CLUSTER_BUDGET / len(counts) / len(found)) for at in found]
    return [OodGroup("all", "", rows, budget - sum(group.alpha for group in groups)), *groups]


def _strata(split: Split, fit_rows: np.ndarray, id_rows: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the classes of the given rows from 0, so that class proportions can be allowed for.

    A fit class that the ID test set lacks has no baseline. Its rows are dealt among the other
    classes, where they count as excess if they look like OOD rows.
    """
    fit_labels, id_labels = split.sets["fit"].labels, split.sets["id_test"].labels
    if fit_labels is not None and id_labels is not None:
        fit_keys, id_keys = (
            np.asarray(pd.Categorical(labels).map(split.class_key, na_action=None))
            for labels in (fit_labels[fit_rows], id_labels[id_rows])
        )
        id_codes, names = pd.factorize(id_keys)
        fit_codes = pd.Index(names).get_indexer(fit_keys)
        if (matched := fit_codes >= 0).any():
            fit_codes[~matched] = np.random.default_rng(seed).choice(fit_codes[matched], (~matched).sum())
            return fit_codes, id_codes
    return np.zeros(len(fit_rows), int), np.zeros(len(id_rows), int)
