"""Drop the rows that the audit names, and audit what is left."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from oodleak_core.checks.thresholds import MISFILED_DOUBT
from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.pipeline import audit_split
from oodleak_core.sets.arrays import MIN_ROWS
from oodleak_core.sets.bundle import Bundle
from oodleak_core.sets.repair_record import RepairRecord
from oodleak_core.sets.setting import Setting
from oodleak_core.sets.split import SET_NAMES, Origin, Role, Split, Treatment
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing
from oodleak_core.views.audit import Audit

MOST_ROUNDS = 4  # rows that were hidden behind those just dropped show in the next round
BY_SCORE = "among the most OOD-like rows of a set that leaks"


@dataclass(frozen=True, eq=False)
class Cleaned:
    split: Split
    rows: Mapping[Role, np.ndarray]  # each set's row numbers in the bundle
    dropped: pd.DataFrame  # the bundle's `row`, the `role` of its set, and the `reason`
    audit: Audit  # of `split`
    left_behind: int  # the estimate of the leaked fit rows that could not be named, if they are more than strays


def clean(bundle: Bundle, held_out: tuple[str, ...], seed: int, treat_as: Treatment | None = None) -> Cleaned:
    """It works on the frozen features, which do not depend on the rows that are dropped."""
    explorer, setting = Explorer(bundle, seed), Setting(held_out, "retrained", features="frozen")
    split, rows = explorer.split(setting), explorer.rows(setting)
    ids = row_ids(bundle)
    sets = {role: replace(each, ids=ids[rows[role]]) for role, each in split.sets.items()}
    about = f"{listing(held_out, 5)} held out of {bundle.title}, under the frozen features of {bundle.model}."
    split = replace(
        split, sets=sets, treat_as=treat_as or split.treat_as, origin=Origin(about, inputs=split.origin.inputs)
    )
    first = result = audit_split(split, seed)

    dropped: list[tuple[int, Role, str]] = []
    for round_number in range(MOST_ROUNDS):
        reasons: dict[Role, dict[int, str]] = {role: {} for role in rows}
        # The test sets are asked once. Asking again and again would peel off their hard rows, and ease the benchmark.
        misfiled = [each for each in _misfiled(result) if each[0] == "fit" or round_number == 0]
        by_score: tuple[Role, np.ndarray, str] = ("fit", result.judgement.removals["score"], BY_SCORE)
        for role, members, reason in (*_copies(result), *misfiled, by_score):
            for member in members:
                reasons[role].setdefault(int(member), reason)
        if not any(reasons.values()):
            break
        for role, by_member in reasons.items():
            kept = np.setdiff1d(np.arange(len(rows[role])), list(by_member))
            if len(kept) < MIN_ROWS:
                raise InputError(
                    f"Nearly all of the {SET_NAMES[role]} set is copied or misfiled, so none would be left."
                )
            dropped += [(rows[role][member], role, reason) for member, reason in sorted(by_member.items())]
            split, rows = split.with_rows(role, kept), {**rows, role: rows[role][kept]}
        result = audit_split(split, seed)

    # Rows that were dropped by score are not counted: many of them are clean.
    left_behind = _leaked_rows(first) - sum(role == "fit" and reason != BY_SCORE for _, role, reason in dropped)
    fewest, share = MISFILED_DOUBT[0]
    if left_behind < max(fewest, share * np.isin(bundle.train_labels, held_out).sum()):
        left_behind = 0
    was_guessed = any(reason == BY_SCORE for _, _, reason in dropped) and not first.checks["misfiled_rows"].estimate
    if (left_behind or was_guessed) and result.verdict == "no_leak_found":
        # The rows that were not named are those that a second audit cannot see either.
        split = replace(split, repaired=RepairRecord(approximate=True, model_was_frozen=split.model.is_frozen))
        result = audit_split(split, seed)
    return Cleaned(split, rows, pd.DataFrame(dropped, columns=["row", "role", "reason"]), result, left_behind)


def _leaked_rows(result: Audit) -> int:
    """The audit's lower bound, or the misfiled check's estimate, which includes the rows that it cannot name."""
    if not len(result.judgement.removals["score"]):  # labels or copies name them all
        return 0
    misfiled = result.checks["misfiled_rows"].estimate
    return max(result.leaked_rows.low, misfiled.estimate if misfiled else 0)


def row_ids(bundle: Bundle) -> np.ndarray:
    """The bundle's own names. Where those are blank, or count from 0 in each part, they say the part as well."""
    names, parts = bundle.rows["name"].astype(str), bundle.rows["part"].astype(str)
    names = names.where(names != "", parts + " " + parts.groupby(parts).cumcount().astype(str))
    if names.str.isdecimal().all() and not names.is_unique:
        names = parts + " " + names
    return names.to_numpy(dtype=object)


def _copies(result: Audit) -> Iterator[tuple[Role, np.ndarray, str]]:
    """An OOD row's copy leaves the fit set. Any other copied test row leaves its own set."""
    duplicates = result.checks["duplicates"]
    yield "fit", np.union1d(duplicates.rows, result.judgement.removals["copy"]), "a copy of an OOD row"
    for pair in duplicates.evidence.get("pairs", ()):
        if (pair["set"], pair["copied_in"]) != ("ood_test", "fit"):
            yield pair["set"], pair["rows"], f"copied in the {SET_NAMES[pair['copied_in']]} set"


def _misfiled(result: Audit) -> Iterator[tuple[Role, np.ndarray, str]]:
    for role, members in result.checks["misfiled_rows"].evidence.get("rows_by_set", {}).items():
        yield role, members, "misfiled"
