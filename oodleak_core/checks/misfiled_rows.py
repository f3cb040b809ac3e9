"""Misfiled rows: rows of an OOD class under an ID label. Where the ID test set has them too, they make no excess."""

from dataclasses import astuple, dataclass

import numpy as np
from scipy import stats

from oodleak_core.checks.case import Case
from oodleak_core.checks.evidence.classifier import Classifier
from oodleak_core.checks.evidence.parts import classes_among
from oodleak_core.checks.finding import NO_ROWS, Exhibit, Finding, LeakedRows, Note, Status
from oodleak_core.checks.registry import check
from oodleak_core.checks.thresholds import (
    DOUBT_CAUTION,
    LABELS_AGREE,
    LEAK_CAUTION,
    LIKELY_MISFILED,
    MISFILED_DOUBT,
    MISFILED_DOUBT_IF_UNSURE,
    MISFILED_LEAK,
    MISFILED_OF_ONE_CLASS,
    SURELY_MISFILED,
)
from oodleak_core.sets.arrays import MIN_ROWS, spread_sample
from oodleak_core.sets.split import SET_NAMES, Role
from oodleak_core.support.wording import counted, listing, series

REFERENCE_ROWS = 300  # of a class, that show what is usual for it
NEAR_MISSES = "rows that are misfiled under a very similar class"
Limits = tuple[tuple[int, float], tuple[int, float]]
STATUS_LIMITS: tuple[tuple[Status, Limits, float], ...] = (
    ("found", MISFILED_LEAK, LEAK_CAUTION),
    ("inconclusive", MISFILED_DOUBT, DOUBT_CAUTION),
    ("inconclusive", MISFILED_DOUBT_IF_UNSURE, DOUBT_CAUTION),
)


@dataclass(frozen=True, eq=False)
class Strays:
    """The rows of one set that are likely misfiled, the furthest from their labels first."""

    rows: np.ndarray
    columns: np.ndarray  # of the classifier: the class that each resembles
    are_sure: np.ndarray


NO_STRAYS = Strays(NO_ROWS, NO_ROWS, np.empty(0, bool))


@check(
    "Misfiled rows",
    "whether OOD examples are filed under ID labels",
    "no more misfiled examples than stray label noise",
    place=3,
)
def misfiled_rows(case: Case) -> Finding:
    if not case.has_enough_rows:
        return Finding("not_checked", "There are too few distinct rows to learn the classes from.")
    classifier = case.classifier()
    strays = {role: _strays(classifier, role, classes) for role, classes in _labelled_sets(case).items()}
    status, fit = _status(case, strays), strays["fit"]
    if classifier.fit.names and not _features_bear_out_labels(classifier):
        sentence = "The fit labels hardly agree with the features. They may be out of step with the rows."
        return Finding("not_checked" if status == "not_found" else "inconclusive", sentence)
    if classifier.fit.names is None:  # clusters stand in for the fit labels, and see only the plainest cases
        if status != "found":
            return Finding("not_checked", "The fit set has no labels of two or more classes to test.")
        status = "inconclusive"

    names = np.array([*(classifier.fit.names or ["an ID class"] * len(classifier.fit.rows)), *_ood_names(case)])
    exhibits = []
    for role, found in strays.items():
        if len(rows := case.with_their_groups(role, found.rows)):
            column_of = dict(zip(case.groups[role][found.rows], found.columns, strict=True))
            resembles = names[[column_of[group] for group in case.groups[role][rows]]]
            exhibits.append(
                Exhibit("misfiled", role, rows, "fit" if role == "ood_test" else "ood_test", resembles=resembles)
            )
    evidence = {
        "rows_by_set": {each.role: each.rows.tolist() for each in exhibits},
        "resembles": {each.role: np.asarray(each.resembles).tolist() for each in exhibits},
    }
    rows = case.with_their_groups("fit", fit.rows)
    under_id_labels = [each for each in exhibits if each.role != "ood_test"]
    some = series([counted(len(each.rows), f"{SET_NAMES[each.role]} row") for each in under_id_labels])
    like = listing(dict.fromkeys(name for each in under_id_labels for name in np.asarray(each.resembles)), 5)
    notes = [
        Note(f"{counted(len(each.rows), 'OOD row')} may belong to an ID class.")
        for each in exhibits
        if each.role == "ood_test"
    ]
    if status == "not_found":
        if under_id_labels:
            notes.insert(0, Note(f"Stray label noise: {some} may belong to {like}."))
        sentence = "The ID classes hold no more misfiled OOD rows than stray label noise explains."
        return Finding(
            status, sentence, evidence, rows, tuple(notes), blind_spots=(NEAR_MISSES,), exhibits=tuple(exhibits)
        )
    sentence = f"{some} look like {like}, and unlike their ID class."
    if status == "inconclusive":
        remedy = "Check their labels." if classifier.fit.names else "Supply the fit set's labels."
        sentence += f" That is more than stray label noise, but does not prove a leak. {remedy}"
        return Finding(status, sentence, evidence, rows, tuple(notes), exhibits=tuple(exhibits))
    has_test_rows = any(each.role == "id_test" for each in exhibits)
    return Finding(
        status,
        sentence,
        evidence,
        rows,
        tuple(notes),
        removals={"score": rows},
        advice=("The ID test set holds misfiled rows too. Test sets are never changed, so remove those yourself.",)
        if has_test_rows
        else (),
        estimate=_estimate(case, len(rows)),
        class_statuses=dict.fromkeys(names[fit.columns[fit.are_sure]].tolist(), "found"),
        exhibits=tuple(exhibits),
    )


def _features_bear_out_labels(classifier: Classifier) -> bool:
    chosen, classes = classifier.read("fit").id_part, classifier.fit.rows
    agreement, chance = np.mean([np.mean(chosen[rows] == at) for at, rows in enumerate(classes)]), 1 / len(classes)
    return bool(agreement >= chance + LABELS_AGREE * (1 - chance))


def _labelled_sets(case: Case) -> dict[Role, dict[int, np.ndarray]]:
    """By set, the rows that are filed under each of the classifier's columns."""
    fit, ood = case.classifier().fit, case.classifier().ood
    sets: dict[Role, dict[int, np.ndarray]] = {"fit": dict(enumerate(fit.rows))}
    column_of = {case.split.class_key(name): column for column, name in enumerate(fit.names or ())}
    id_classes = classes_among(case.split, "id_test", case.independent["id_test"])
    sets["id_test"] = {
        column_of[key]: rows for name, rows in id_classes.items() if (key := case.split.class_key(name)) in column_of
    }
    for role, classes in sets.items():
        if fit.names and classes:  # a row without a usable label is filed under the class that suits it best
            rest = np.setdiff1d(case.independent[role], np.concatenate(list(classes.values())))
            best = case.classifier().read(role).id_part[rest]
            sets[role] = {column: np.concatenate([rows, rest[best == column]]) for column, rows in classes.items()}
    if ood.names and fit.names:
        sets["ood_test"] = dict(enumerate(ood.rows, len(fit.rows)))
    return sets


def _ood_names(case: Case) -> list[str]:
    ood, classes = case.classifier().ood, list(case.split.classes("ood_test"))
    return ood.names or [classes[0] if len(classes) == 1 else "the OOD rows"] * len(ood.rows)


def _strays(classifier: Classifier, role: Role, classes: dict[int, np.ndarray], is_trial: bool = False) -> Strays:
    """Rows whose likeliest class is on the other side, that reach well into it, and that lie far from their own.

    In a trial, OOD rows pose as fit rows of the ID `classes`.
    """
    reading, n_id = classifier.read(role), len(classifier.fit.rows)
    looks_ood = role != "ood_test" or is_trial
    found = []
    for own, members in classes.items():
        rows = members[reading.is_ood[members] == looks_ood]
        if not len(rows) or (len(members) < MIN_ROWS and not is_trial):
            continue
        peers = (
            classifier.sample_scores(own)
            if is_trial
            else classifier.scores(role, spread_sample(members, REFERENCE_ROWS))
        )
        scores = classifier.scores(role, rows)
        others = n_id + reading.ood_part[rows] if looks_ood else reading.id_part[rows]
        for other in np.unique(others):
            odds, usual, theirs = (
                at[:, other] - at[:, own] for at in (scores[others == other], peers, classifier.sample_scores(other))
            )
            # Under LDA the odds spread by the root of the gap between the classes. It steadies a small class's spread.
            least = np.sqrt(max(np.median(theirs) - np.median(usual), 1) * MIN_ROWS / len(usual))
            distance = (odds - np.median(usual)) / max(stats.median_abs_deviation(usual, scale="normal"), least)
            depth = np.sort(theirs).searchsorted(odds) / len(theirs)
            found.append((rows[others == other], np.full(len(odds), other), distance, depth))
    if not found:
        return NO_STRAYS
    rows, columns, distances, depths = map(np.concatenate, zip(*found, strict=True))
    is_likely, is_sure = ((distances > far) & (depths > deep) for far, deep in (LIKELY_MISFILED, SURELY_MISFILED))
    order = np.flatnonzero(is_likely)[np.argsort(-distances[is_likely])]
    return Strays(rows[order], columns[order], is_sure[order])


def _status(case: Case, strays: dict[Role, Strays]) -> Status:
    """Judge the fit set's strays alone, and with the ID test set's: a model memorises only the former."""
    fit, id_test, size = strays["fit"], strays["id_test"], _ood_classes_size(case)
    both = Strays(*(np.concatenate(pair) for pair in zip(astuple(fit), astuple(id_test), strict=True)))
    size_of_both = size * (1 + len(case.independent["id_test"]) / len(case.independent["fit"]))
    for status, limits, caution in STATUS_LIMITS:
        if _are_many(case, fit, size, limits, caution) or _are_many(case, both, size_of_both, limits, caution):
            return status
    return "not_found"


def _ood_classes_size(case: Case) -> float:
    """How many fit rows the OOD classes would have, were they ID classes."""
    classifier, usable = case.classifier(), case.independent
    sizes = [len(rows) for rows in classifier.fit.rows]
    in_proportion = len(usable["fit"]) * len(usable["ood_test"]) / len(usable["id_test"])
    if classifier.ood.names:
        return len(classifier.ood.names) * float(
            np.clip(in_proportion / len(classifier.ood.names), np.median(sizes), max(sizes))
        )
    return float(np.clip(in_proportion, np.median(sizes), len(usable["fit"])))


def _are_many(case: Case, strays: Strays, size: float, limits: Limits, caution: float) -> bool:
    def reaches(count: float, limit: tuple[int, float], size: float) -> bool:
        return count >= max(limit[0], limit[1] * size)

    classes, sure = case.classifier().ood.names, strays.columns[strays.are_sure]
    if not classes and len(case.classifier().ood.rows) > 1:
        return reaches(len(strays.rows) / caution, limits[0], size) and reaches(len(sure) / caution, limits[1], size)
    if classes and reaches(np.bincount(sure, minlength=1).max(), MISFILED_OF_ONE_CLASS, size / len(classes)):
        return True
    return reaches(len(strays.rows), limits[0], size) and reaches(len(sure), limits[1], size)


def _estimate(case: Case, n_named: int) -> LeakedRows:
    """Scale the named rows up by how many OOD rows would be named if they were filed under random ID labels."""
    classifier, trial = case.classifier(), spread_sample(case.independent["ood_test"], REFERENCE_ROWS)
    labels = np.random.default_rng(case.seed).integers(len(classifier.fit.rows), size=len(trial))
    classes = {int(label): trial[labels == label] for label in np.unique(labels)}
    recall = max(len(_strays(classifier, "ood_test", classes, is_trial=True).rows), 1) / len(trial)
    high = stats.poisson.ppf(0.975, n_named + 1) / recall
    return LeakedRows(*(min(round(count), len(case.split.fit)) for count in (n_named / recall, 0.9 * n_named, high)))
