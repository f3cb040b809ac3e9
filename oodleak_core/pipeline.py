"""The steps of an audit: fit the detectors, run the checks, and explain what they found."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import xxhash

from oodleak_core.checks.case import Case
from oodleak_core.checks.multiple_ood_sets import judge_all
from oodleak_core.checks.verdict import judge
from oodleak_core.diagnosis.below_chance import BelowChance, explain_below_chance
from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.diagnosis.own_scores import explain_own
from oodleak_core.result import READER
from oodleak_core.scoring.detectors import Fitted, Pool
from oodleak_core.scoring.metrics import measure
from oodleak_core.scoring.oracle_lda import oracle_lda
from oodleak_core.sets.arrays import row_hashes
from oodleak_core.sets.split import Split
from oodleak_core.sets.treatment import treated
from oodleak_core.support.progress import track
from oodleak_core.views.audit import Audit


def audit_split(split: Split, seed: int = 0, rule: Rule = Rule()) -> Audit:
    return audit_case(open_case(split, seed), split, rule)


def open_case(split: Split, seed: int) -> Case:
    """Settle how the features are treated, and fit the detectors."""
    split = treated(split)
    pool = Pool(split.fit, np.concatenate([split.id_test, split.ood_test]), is_table=split.treat_as == "table")
    fitted = pool.fit(seed)
    if not split.origin.hashes:
        split = replace(split, origin=replace(split.origin, hashes=_hashes(split, fitted)))
    return Case(split, fitted, seed)


def audit_case(case: Case, given: Split, rule: Rule = Rule()) -> Audit:
    """`given` is the split as the user has it."""
    ood_sets = case.split.ood_sets
    by_set = {
        name: audit_part(case, given, ood_sets[name], 1 / len(ood_sets), rule)
        for name in track(list(ood_sets), "Auditing OOD sets")
    }
    return conclude(case, oracle_lda(case.split.id_test, case.split.ood_test, case.seed), lambda: given, rule, by_set)


def audit_part(case: Case, given: Split, rows: np.ndarray, budget_share: float, rule: Rule = Rule()) -> Audit:
    """Audit some of the OOD test rows on their own."""
    part = case.only(rows, budget_share)
    reader = oracle_lda(part.split.id_test, part.split.ood_test, case.seed)
    return conclude(part, reader, partial(given.with_rows, "ood_test", rows), rule)


def conclude(
    case: Case,
    reader: np.ndarray,
    get_split: Callable[[], Split],
    rule: Rule = Rule(),
    by_set: Mapping[str, Audit] | None = None,
) -> Audit:
    """Finish an audit whose detectors and reader have scored the ID test rows, then the OOD test rows."""
    split, n_id = case.split, len(case.split.id_test)
    if by_set:
        judgement = judge_all({name: each.judgement for name, each in by_set.items()}, split.ood_sets)
        classes, below_chance = _named_by_set(split, by_set)
    else:
        judgement, classes = judge(case), split.ood_classes
        below_chance = [] if judgement.found else explain_below_chance(split, case.fitted)
    scores = {**case.fitted.scores, READER: reader, **split.own_scores}
    metrics = {name: measure(values[:n_id], values[n_id:]) for name, values in scores.items()}
    return Audit(
        judgement=judgement,
        scores=scores,
        metrics=metrics,
        sets={role: rows.without_features() for role, rows in split.sets.items()},
        ood_classes=classes,
        below_chance=below_chance,
        causes={} if judgement.found else explain_own(split, scores, metrics),
        ood_sets=by_set or {},
        ood_set_rows=split.ood_sets,
        rule=rule,
        seed=case.seed,
        origin=split.origin,
        treated_as=split.treat_as or "embeddings",
        get_split=get_split,
    )


def _named_by_set(split: Split, by_set: Mapping[str, Audit]) -> tuple[dict[str, np.ndarray], list[BelowChance]]:
    """The sets' classes and their below-chance entries. Each gets its set's name, as two may number theirs alike."""
    classes: dict[str, np.ndarray] = {}
    below_chance: list[BelowChance] = []
    for name, each in by_set.items():
        classes |= {f"{name}: {label}": split.ood_sets[name][rows] for label, rows in each.ood_classes.items()}
        below_chance += [replace(entry, ood_class=f"{entry.ood_class} ({name})") for entry in each.below_chance]
    return classes, below_chance


def _hashes(split: Split, fitted: Fitted) -> dict[str, str]:
    hashes = {}
    for role, rows in split.sets.items():
        by_row = fitted.hashes if role == "fit" else row_hashes(rows.features)
        hashes[f"{role} (XXH3 of its rows' XXH3)"] = xxhash.xxh3_128_hexdigest(by_row.data)
    return hashes
