"""Training exposure: did the model train on an OOD class? Its list of classes may say so, or its logits."""

import numpy as np

from oodleak_core.checks.case import Case
from oodleak_core.checks.evidence.outputs import read_outputs
from oodleak_core.checks.finding import Finding
from oodleak_core.checks.registry import check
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
    findings = [_by_list(split), _by_logits(case)]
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
    if not ood_classes:
        return Finding("not_checked", "The OOD rows have no labels to compare with the training classes.")

    trained = set(map(split.class_key, split.model.trained_on))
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


def _comparable(split: Split, ood_classes: list[str], trained: set[str]) -> list[str]:
    """The OOD classes whose labels mean what they would mean in `trained_on`."""
    if split.one_dataset:
        return ood_classes
    numbers = {name for name in ood_classes if is_number(name)}
    trained_numbers = {name for name in trained if is_number(name)}
    if id_classes := set(split.classes("id_test")):  # two data sets both count from 0, so their numbers collide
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
