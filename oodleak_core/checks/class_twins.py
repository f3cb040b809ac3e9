"""Class twins: an OOD class that is an ID class too. If it is in the ID test set as well, it makes no excess."""

from dataclasses import asdict, dataclass

import numpy as np

from oodleak_core.checks.case import Case
from oodleak_core.checks.evidence.parts import classes_among
from oodleak_core.checks.evidence.tallies import GroupTest
from oodleak_core.checks.evidence.twins import Pair, nearest_pairs
from oodleak_core.checks.finding import NO_ROWS, Exhibit, Finding, LeakedRows, Note, Status, union
from oodleak_core.checks.registry import check
from oodleak_core.checks.thresholds import (
    CORE_CONFIRMED,
    CORE_OF_A_CLASS,
    CORE_OF_THE_SET,
    FEWEST_IN_CORE,
    MARKED_AUROC,
    TWIN_AUROC_LOW,
    TWIN_COSINE,
    TWINS_BUDGET,
)
from oodleak_core.scoring.metrics import auroc
from oodleak_core.sets.labels import class_key, is_number
from oodleak_core.sets.split import REQUIRED, SET_NAMES, Role, Split
from oodleak_core.support.wording import as_sentence, counted, listing

WHOLE_SET = "the OOD set"
OOD_LABELS = ("ood", "oos", "out of distribution", "out of scope")
MOST_CAUSES = 3
ID_ROLES: tuple[Role, ...] = ("fit", "id_test")


@dataclass(frozen=True)
class Twin:
    ood_class: str
    fit_class: str  # or, where the fit set has no such label, the ID test set's class
    by: str  # name or features
    role: Role

    @property
    def cause(self) -> str:
        if self.by == "name":
            return f"{self.ood_class} is both an OOD class and a class of the {SET_NAMES[self.role]} set"
        ood = WHOLE_SET if self.ood_class == WHOLE_SET else f"the OOD class {self.ood_class}"
        return f"{ood} cannot be told from the {SET_NAMES[self.role]} class {self.fit_class}"


@check("Class twins", "whether an OOD class is also an ID class", "no OOD class that is also an ID class", place=2)
def class_twins(case: Case) -> Finding:
    split = case.split
    twins, pairs = _namesakes(split), []
    if role := next((role for role in ID_ROLES if split.classes(role)), None):
        named = {(twin.ood_class, twin.fit_class) for twin in twins}
        pairs = [pair for pair in _pairs(case, role) if (pair.ood_class, pair.fit_class) not in named]
        twins += [Twin(pair.ood_class, pair.fit_class, "features", role) for pair in pairs if pair.twins]
    id_classes = set(map(split.class_key, split.classes("id_test")))
    in_id_test = [twin for twin in twins if split.class_key(twin.fit_class) in id_classes]
    evidence = {
        "twins": [{**asdict(twin), "in_id_test": twin in in_id_test} for twin in twins],
        "nearest": list(map(asdict, pairs)),
    }
    similar = [pair for pair in pairs if not pair.twins]
    notes = [Note(f"These are similar: {_in_words(similar)}.")] if similar else []
    marked = _marked_rows(case)
    if not twins and not len(marked):
        if doubtful := [pair for pair in similar if pair.cosine >= TWIN_COSINE and pair.auroc < TWIN_AUROC_LOW]:
            sentence = (
                f"These may be one class, but have too few rows to prove it: {_in_words(doubtful)}. Look at them."
            )
            statuses: dict[str, Status] = {pair.ood_class: "inconclusive" for pair in doubtful}
            return Finding("inconclusive", sentence, evidence, class_statuses=statuses)
        return _by_the_core(case, evidence, tuple(notes))

    causes, advice = [twin.cause for twin in twins], []
    if len(marked):
        causes.insert(0, f"your data marks {counted(len(marked), 'fit row')} as OOD")
    if in_id_test:
        names = listing(dict.fromkeys(twin.fit_class for twin in in_id_test))
        notes.append(Note(f"The ID test set holds {names} too.", is_warning=True))
        advice.append(f"The ID test set holds {names} too. Test sets are never changed, so remove those rows yourself.")
    labelled = union([marked, *(split.classes("fit")[twin.fit_class] for twin in twins if twin.role == "fit")])
    sentence, rows, estimate = " ".join(map(as_sentence, causes[:MOST_CAUSES])), _most_alike_first(case, labelled), None
    if len(causes) > MOST_CAUSES:
        sentence += f" There are {len(causes):,} such pairs in all."
    if len(labelled) > len(marked):
        sentence += f" That is {counted(len(labelled), 'fit row')}."
    elif not len(labelled) and not split.classes("fit") and case.has_enough_rows:
        rows, estimate = _guessed_from_id_test(case, twins)
    return Finding(
        "found",
        sentence,
        evidence,
        rows,
        tuple(notes),
        removals={"score": rows} if estimate else {"label": labelled},
        advice=tuple(advice),
        estimate=estimate,
        class_statuses={twin.ood_class: "found" for twin in twins},
        exhibits=(Exhibit("suspect", "fit", rows, "ood_test"),),
    )


def _in_words(pairs: list[Pair]) -> str:
    return listing([f"{pair.ood_class} and {pair.fit_class} (AUROC {pair.auroc:.2f})" for pair in pairs], 5)


def _namesakes(split: Split) -> list[Twin]:
    """The fit set's classes come first, then those that only the ID test set has a label for."""
    twins: dict[tuple[str, str], Twin] = {}
    for ood_role in ("ood_test", "ood_val"):
        names = {split.class_key(name): name for name in split.classes(ood_role)}
        # Two data sets both count from 0. Numbers mean one class only if those of the test sets do not collide.
        id_keys = set(map(split.class_key, split.classes("id_test")))
        numbers_count = split.one_dataset or (id_keys and not any(map(is_number, id_keys & set(names))))
        for role in ID_ROLES:
            for name in split.classes(role):
                key = split.class_key(name)
                is_new = role == "fit" or not any(twin.ood_class == names.get(key) for twin in twins.values())
                if key in names and is_new and (numbers_count or not is_number(name)):
                    twins[names[key], name] = Twin(names[key], name, "name", role)
    return list(twins.values())


def _pairs(case: Case, role: Role) -> list[Pair]:
    if not case.has_enough_rows:
        return []
    id_classes, ood_classes = (classes_among(case.split, at, case.independent[at]) for at in (role, "ood_test"))
    ood_classes = ood_classes or {WHOLE_SET: case.independent["ood_test"]}
    return nearest_pairs(case.resemblance, role, id_classes, ood_classes, case.budget_share * TWINS_BUDGET)


def _marked_rows(case: Case) -> np.ndarray:
    """The fit rows that `is_ood` marks, or a label such as `ood`. A label can mislead, so features must agree."""
    fit = case.split.sets["fit"]
    marked = [NO_ROWS if fit.is_ood is None else np.flatnonzero(fit.is_ood)]
    for name, rows in fit.classes.items():
        is_openood_mark = name == "-1" and name not in case.split.classes("id_test")
        if (is_openood_mark or class_key(name) in OOD_LABELS) and case.has_enough_rows:
            fit_scores, id_scores = case.resemblance.to_all_ood
            if auroc(id_scores, fit_scores[rows]) >= MARKED_AUROC:
                marked.append(rows)
    return union(marked)


def _most_alike_first(case: Case, rows: np.ndarray) -> np.ndarray:
    return rows[np.argsort(-case.resemblance.to_all_ood[0][rows])]


def _guessed_from_id_test(case: Case, twins: list[Twin]) -> tuple[np.ndarray, LeakedRows]:
    """Without fit labels: the fit set is taken to hold the class about as often as the ID test set does."""
    split, usable = case.split, case.independent
    in_id_test = len(union(split.classes("id_test")[twin.fit_class] for twin in twins))
    count = max(1, round(len(usable["fit"]) * in_id_test / len(split.id_test)))
    like = union(split.classes("ood_test").get(twin.ood_class, NO_ROWS) for twin in twins)
    ranked = case.resemblance.rank(like if len(like) > 1 else usable["ood_test"], usable["fit"], count)[0]
    rows = case.with_their_groups("fit", ranked)
    return rows, LeakedRows(len(rows), 0, min(len(split.fit), round(len(rows) * (1 + len(like) / in_id_test) * 1.5)))


def _by_the_core(case: Case, evidence: dict, notes: tuple[Note, ...]) -> Finding:
    """Without the ID test set's baseline: do as many fit rows as a class has reach the core of the OOD rows?

    A look-alike class can do that too, so this withholds a clear and never calls a leak.
    """
    is_explained = case.finding("misfiled_rows").status == "found"
    if is_explained or not case.has_enough_rows or any(test.has_excess for test in case.group_tests):
        if case.split.classes("fit"):
            return Finding(
                "not_found", "No OOD class has the name or the features of a fit class.", evidence, notes=notes
            )
        return Finding(
            "not_checked", "The fit set has no labels to compare with the OOD classes.", evidence, notes=notes
        )
    # With fit labels, the classes were compared one by one above.
    kinds = ["all"] if len(case.split.classes("fit")) > 1 else ["all", "class"]
    reached = [test for test in case.group_tests if test.group.kind in kinds and _reaches_the_core(case, test)]
    if not reached:
        sentence = "No class of fit rows lies where the OOD rows do."
        return Finding("not_found", sentence, evidence, notes=notes)
    group = reached[0].group
    count = min(round(reached[0].tally.in_core()[0]), len(case.independent["fit"]))
    rows = case.with_their_groups("fit", case.resemblance.rank(group.rows, case.independent["fit"], count)[0])
    ood = f"the OOD rows of {group.name}" if group.kind == "class" else "the OOD rows"
    remedy = "Check their labels." if case.split.classes("fit") else "Supply the labels of the fit set and the OOD set."
    sentence = (
        f"About {len(rows):,} fit rows, and ID test rows too, look just like {ood}. That class may be in all three "
        f"sets, or an ID class may be too like it for these features. {remedy}"
    )
    statuses: dict[str, Status] = {test.group.name: "inconclusive" for test in reached if test.group.kind == "class"}
    exhibits = (Exhibit("suspect", "fit", rows, "ood_test"),)
    return Finding("inconclusive", sentence, evidence, rows, notes, class_statuses=statuses, exhibits=exhibits)


def _reaches_the_core(case: Case, test: GroupTest) -> bool:
    in_core, evenness = test.tally.in_core()
    class_size = case.class_size(len(test.group.rows), is_sample=True)
    limits = CORE_OF_THE_SET if test.group.kind == "all" else CORE_OF_A_CLASS
    if in_core < FEWEST_IN_CORE or not any(in_core >= size * class_size and evenness >= even for size, even in limits):
        return False
    # The classifier is noisier than the linear reader, but better at telling a look-alike class apart.
    odds = {role: case.classifier().read(role).ood_odds for role in REQUIRED}
    top_quarter = np.quantile(odds["ood_test"][test.group.rows], 0.75)
    confirmed = 4 * int(np.count_nonzero(odds["fit"][case.independent["fit"]] > top_quarter))
    return confirmed >= CORE_CONFIRMED * in_core
