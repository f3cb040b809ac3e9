"""Preprocessing: were all the sets computed in one way? If not, leaked rows no longer look like the OOD rows."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from oodleak_core.checks.case import Case
from oodleak_core.checks.evidence import differences, second_look
from oodleak_core.checks.evidence.differences import Difference, factor, usual_length
from oodleak_core.checks.evidence.tallies import fit_rows_lead
from oodleak_core.checks.finding import Finding, Note
from oodleak_core.checks.registry import check
from oodleak_core.checks.thresholds import ABSENT, ABSENT_OF_A_CLASS, FAR_AUROC, FEWEST_TO_CLEAR, NOTED_SCALE
from oodleak_core.scoring.metrics import auroc
from oodleak_core.sets.arrays import spread_sample
from oodleak_core.sets.split import OOD_ROLES, REQUIRED, Role
from oodleak_core.sets.treatment import exact_values
from oodleak_core.support.wording import series

SAMPLE_ROWS = 1000
TREATMENTS = {
    "table": "The features were treated as a table: kNN is Euclidean, on columns standardised by the fit set.",
    "embeddings": "The features were treated as embeddings: kNN and the checks compare directions.",
}


@check(
    "Preprocessing",
    "whether all the sets were computed in one way",
    "no sign that one set was preprocessed differently",
    place=6,
)
def preprocessing(case: Case) -> Finding:
    real = {role: np.flatnonzero(~is_blank) for role, is_blank in case.repeats.placeholders.items()}
    rows = {role: spread_sample(at, SAMPLE_ROWS) for role, at in real.items() if len(at) >= FEWEST_TO_CLEAR}
    details = (TREATMENTS[case.split.treat_as or "embeddings"],)
    if not {"fit", "id_test"} <= set(rows):
        return Finding("not_checked", "There are too few rows to compare the sets.", details=details)
    by_set: dict[Role, Difference] = {}
    for difference in sorted(_differences(case, rows), key=lambda each: not each.is_serious):
        by_set.setdefault(difference.role, difference)
    evidence = {"differences": {role: each.how for role, each in by_set.items()}}
    notes = tuple(Note(each.sentence, is_warning=True) for each in by_set.values() if not each.is_serious)
    if serious := [each.sentence for each in by_set.values() if each.is_serious]:
        sentence = " ".join([*serious, "Compute every set with the same model and the same steps, and audit again."])
        return Finding("inconclusive", sentence, evidence, notes=notes, details=details)
    sentence = (
        "No set differs enough to hide a leak." if notes else "No set seems to have been computed in another way."
    )
    return Finding("not_found", sentence, evidence, notes=notes, details=details)


def _differences(case: Case, rows: dict[Role, np.ndarray]) -> list[Difference]:
    """The most telling first."""
    split = case.split
    found = [
        each for role in OOD_ROLES if role in rows for each in differences.centred(role, exact_values(split, role))
    ]
    samples = {role: exact_values(split, role)[at].astype(np.float64) for role, at in rows.items()}
    found += differences.normalised(samples)
    if split.treat_as == "table":
        for test in (differences.marker_columns, differences.reordered_table, differences.off_the_grid):
            found += test(samples)
    else:
        samples = {role: split.sets[role].features[at] for role, at in rows.items()}
        for test in (differences.z_scored, differences.scaled, differences.reordered):
            found += test(samples)
        found += _scaled_against_suspects(case)
    if not any(each.is_serious and each.role not in OOD_ROLES for each in found):
        found += differences.moved(case.space["fit"][rows["fit"]], case.space["id_test"][rows["id_test"]])
    if not any(each.is_serious for each in found) and case.has_enough_rows and not _excess_was_seen(case):
        found += [*_far_beside_an_absent_class(case), *_hiding_an_excess(case)]
    return found


def _scaled_against_suspects(case: Case) -> Iterator[Difference]:
    """Leaked rows are of the OOD rows' own class, so against them a small difference in length shows."""
    if (leak := case.finding("fit_set")).status != "found":
        return
    fit, id_test, ood = (usual_length(spread_sample(case.split.sets[role].features)) for role in REQUIRED)
    ratio = ood / usual_length(case.split.fit[leak.rows[:SAMPLE_ROWS]])
    if min(factor(ratio), factor(ratio * fit / id_test)) >= NOTED_SCALE:  # or else it is the fit set that differs
        yield Difference("ood_test", f"has rows {ratio:.2f} times as long as the fit rows like them", is_serious=False)


def _far_beside_an_absent_class(case: Case) -> Iterator[Difference]:
    """What a leaked class looks like once the OOD rows have been changed in some way that no other test knows."""
    n_id, distances = len(case.split.id_test), case.fitted.scores["mahalanobis"]
    if auroc(distances[:n_id], distances[n_id:]) < FAR_AUROC:
        return
    n_parts, usable = len(case.fit_parts.rows), case.independent
    in_fit, in_id = (
        np.bincount(case.classifier().read(role).id_part[usable[role]], minlength=n_parts) for role in REQUIRED[:2]
    )
    id_share = in_id.sum() / (in_fit.sum() + in_id.sum())
    is_absent = (in_id < ABSENT * id_share * (in_fit + in_id)) & (
        stats.binom.cdf(in_id, in_fit + in_id, id_share) < 0.001 / n_parts
    )
    count = in_fit[is_absent].sum()
    if count >= ABSENT_OF_A_CLASS * case.class_size(len(usable["ood_test"])):
        how = (
            f"is far from every fit row, while about {count:,} fit rows form a class that the ID test set lacks. "
            "That may be a leaked class, with the OOD rows computed in another way"
        )
        yield Difference("ood_test", how)


def _hiding_an_excess(case: Case) -> Iterator[Difference]:
    """A trait that the OOD rows alone have makes leaked rows look clean, until it is left out."""
    split = case.split
    if case.finding("fit_set").status != "not_found":
        return
    if split.treat_as != "table":
        scores = second_look.along_main_directions(case.space)
        trait = "may be offset from the others. Along the features' main directions alone"
    elif len(columns := second_look.giveaway_columns(split)):
        scores = second_look.without_columns(split, columns)
        places = series([str(column + 1) for column in columns])
        trait = f"stands apart in feature column {places}, which may be a row number, a time or a label. Without that"
    else:
        return
    if fit_rows_lead(split, scores, case.independent, case.seed):
        excess = "the fit set holds more OOD-like rows than the ID test set explains"
        if not (split.classes("fit") and split.classes("id_test")):
            excess += ". Their labels would show whether class proportions are the cause"
        yield Difference("ood_test", f"{trait}, {excess}")


def _excess_was_seen(case: Case) -> bool:
    """By the fit-set check, for this OOD set or for the benchmark that it is a part of."""
    return any(test.has_excess for each in (case, case.whole or case) for test in each.group_tests)
