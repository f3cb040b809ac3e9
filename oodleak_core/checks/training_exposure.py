"""Training exposure: did the model train on an OOD class? Its list of classes may say so, or its logits."""

from dataclasses import replace
from difflib import get_close_matches

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from oodleak_core.checks.case import Case
from oodleak_core.checks.evidence.outputs import read_outputs
from oodleak_core.checks.finding import Finding
from oodleak_core.checks.registry import check
from oodleak_core.checks.thresholds import LOGITS_AGREE, SIMILAR_NAME
from oodleak_core.sets.labels import is_number
from oodleak_core.sets.split import Split
from oodleak_core.support.wording import listing

GRAVITY = ("found", "inconclusive", "not_found", "not_checked")
FLATTERS = "That flatters the detectors, even with a clean fit set."


@check(
    "Training exposure",
    "whether the model was trained on an OOD class",
    "no sign that the model was trained on an OOD class",
    place=7,
)
def training_exposure(case: Case) -> Finding:
    split = case.split
    findings = [_by_list(split), _by_spare_classes(split), _by_logits(case), _by_features(case)]
    if split.repaired and not split.repaired.spared(split.model.trained_on, split.class_key):
        sentence = (
            "Leaked rows were removed from this split, but the model may have trained on them, which flatters the "
            "detectors. Retrain it without them and embed again, or supply the classes that it trained on."
        )
        findings.append(Finding("inconclusive", sentence))
    return min(filter(None, findings), key=lambda finding: GRAVITY.index(finding.status))


def _by_list(split: Split) -> Finding:
    model = split.model.name.capitalize()
    if split.model.trained_on is None:
        return Finding(
            "not_checked", "Nothing is known of what the model trained on. Supply its classes or its logits."
        )
    ood_classes = list(split.classes("ood_test") | split.classes("ood_val"))
    trained = set(map(split.class_key, split.model.trained_on))
    if (set_names := split.sets["ood_test"].sets) is not None:  # a set may be named for its class
        ood_classes += [
            name for name in pd.unique(set_names) if split.class_key(name) in trained and not is_number(name)
        ]
    if not ood_classes:
        return Finding("not_checked", "The OOD rows have no labels to compare with the training classes.")

    comparable = _comparable(split, ood_classes, trained)
    if seen := [name for name in comparable if split.class_key(name) in trained]:
        sentence = f"{model} was trained on {listing(seen)}, which this split calls OOD."
        return Finding(
            "found", sentence, {"classes": seen}, details=(FLATTERS,), class_statuses=dict.fromkeys(seen, "found")
        )
    if len(comparable) < len(ood_classes):
        return Finding("not_checked", "The class numbers may belong to different data sets. Supply class names.")
    id_classes = split.classes("fit") | split.classes("id_test")
    if id_classes and not trained & set(map(split.class_key, id_classes)):
        return Finding(
            "not_checked", "No ID class is among the training classes, so the list may spell them differently."
        )
    sentence = f"No OOD class is among those that {split.model.name} was trained on. Its pretraining is not covered."
    return Finding("not_found", sentence, {"classes": []})


def _by_spare_classes(split: Split) -> Finding | None:
    """A training class that is no ID class may be an OOD class that has no label, or is spelled another way."""
    trained = {split.class_key(name): name for name in split.model.trained_on or ()}
    id_keys = set(map(split.class_key, split.classes("fit") | split.classes("id_test")))
    if not id_keys & set(trained):
        return None
    spare, ood_classes = sorted(set(trained) - id_keys), split.classes("ood_test")
    if sum(map(len, ood_classes.values())) == len(split.ood_test) and (len(ood_classes) > 1 or split.one_dataset):
        keys = [split.class_key(name) for name in ood_classes if not is_number(name)]
        spare = sorted({match for key in keys for match in get_close_matches(key, spare, 1, SIMILAR_NAME)})
    if not spare:
        return None
    sentence = (
        f"{split.model.name.capitalize()} was trained on {listing([trained[key] for key in spare], 5)}, which no ID "
        "row has as its label. Label each OOD row with its class, spelled as in that list."
    )
    return Finding("inconclusive", sentence)


def _by_features(case: Case) -> Finding | None:
    """Features that have about a column for each class may be logits."""
    split, classes = case.split, case.split.classes("fit")
    width = split.fit.shape[1]
    if not 1 < len(classes) < width <= 2 * len(classes) or split.logits("id_test") is not None:
        return None
    shares = [np.bincount(split.fit[rows].argmax(1), minlength=width) / len(rows) for rows in classes.values()]
    if np.array(shares)[linear_sum_assignment(shares, maximize=True)].mean() < LOGITS_AGREE:
        return None
    sets = {role: replace(rows, logits=split.unscaled(role)) for role, rows in split.sets.items()}
    outputs = read_outputs(replace(split, sets=sets), fit_set_leaks=False)
    if outputs is None or not len(outputs.claimed):
        return None
    sentence = (
        f"The features look like logits, and the OOD rows claim column {listing(outputs.claimed, 5)} (counting from "
        "0), which no ID class uses. If they are logits, the model trained on an OOD class: give them as logits too."
    )
    return Finding("inconclusive", sentence)


def _comparable(split: Split, ood_classes: list[str], trained: set[str]) -> list[str]:
    """The OOD classes whose labels mean what they would mean in `trained_on`."""
    if split.one_dataset:
        return ood_classes
    numbers = {name for name in ood_classes if is_number(name)}
    trained_numbers = {name for name in trained if is_number(name)}
    # Two data sets both count from 0, so their numbers collide.
    if id_classes := set(split.classes("id_test") or split.classes("fit")):
        one_numbering = not numbers & id_classes
    else:
        one_numbering = numbers < trained_numbers or not numbers & trained_numbers
    numbers_compare, names_compare = bool(one_numbering and trained_numbers), bool(trained - trained_numbers)
    return [name for name in ood_classes if (numbers_compare if name in numbers else names_compare)]


def _by_logits(case: Case) -> Finding | None:
    split, model = case.split, case.split.model.name.capitalize()
    outputs = read_outputs(split, fit_set_leaks=len(case.finding("fit_set").removals) > 0)
    if outputs is None:
        return None
    classes = [name for name, rows in split.ood_classes.items() if np.isin(rows, outputs.ood_rows).mean() >= 0.5]
    evidence = {
        "classes": classes,
        "unused_outputs": outputs.unused.tolist(),
        "claimed_outputs": outputs.claimed.tolist(),
    }
    rows = f"{len(outputs.ood_rows):,} of the {len(split.ood_test):,} OOD rows"
    if classes:
        rows += f" ({listing(classes, 5)})"
    if len(outputs.claimed):
        sentence = (
            f"{model} was trained on an OOD class: no ID class uses its output {listing(outputs.claimed, 5)} "
            f"(counting from 0), and {rows} claim it."
        )
        return Finding("found", sentence, evidence, details=(FLATTERS,), class_statuses=dict.fromkeys(classes, "found"))
    if len(outputs.favoured):
        sentence = (
            f"No ID class uses output {listing(outputs.favoured, 5)} of {split.model.name} (counting from 0), and "
            f"{rows} go to it, though not firmly. Look up which class that output was trained on."
        )
        return Finding("inconclusive", sentence, evidence)
    sentence = (
        f"The OOD rows claim no output of their own among the {outputs.count:,} logits. Pretraining is not covered."
    )
    return Finding("not_found", sentence, evidence)
