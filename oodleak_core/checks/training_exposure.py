"""Training exposure: does provenance say that the model trained on an OOD class?"""

from oodleak_core.checks.finding import Finding
from oodleak_core.checks.registry import Case, check
from oodleak_core.sets.labels import class_key, is_number
from oodleak_core.sets.split import Split
from oodleak_core.support.wording import listing


@check(
    "Training exposure",
    "whether the model was trained on an OOD class",
    "no OOD class among the stated training classes",
    place=4,
)
def training_exposure(case: Case) -> Finding:
    split = case.split
    if split.model.trained_on is None:
        return Finding("not_checked", "Nothing is known of the classes that the model trained on.")
    ood_classes = list(split.classes("ood_test") | split.classes("ood_val"))
    if not ood_classes:
        return Finding("not_checked", "The OOD rows have no labels to compare with the training classes.")

    trained = {class_key(name) for name in split.model.trained_on}
    comparable = _comparable(split, ood_classes, trained)
    if seen := [name for name in comparable if class_key(name) in trained]:
        sentence = f"{split.model.name.capitalize()} was trained on {listing(seen)}, which this split calls OOD."
        return Finding("found", sentence, {"classes": seen}, class_statuses=dict.fromkeys(seen, "found"))
    if len(comparable) < len(ood_classes):
        return Finding("not_checked", "Class numbers may belong to different data sets: give class names.")
    return Finding(
        "not_found",
        f"{split.model.name.capitalize()} was not trained on any OOD class. "
        "What a backbone saw in pretraining is not covered.",
        {"classes": []},
    )


def _comparable(split: Split, ood_classes: list[str], trained: set[str]) -> list[str]:
    """The OOD classes whose labels mean what they would mean in `trained_on`."""
    if split.one_dataset:
        return ood_classes
    numbers = {name for name in ood_classes if is_number(name)}
    trained_numbers = {name for name in trained if is_number(name)}
    id_classes = set(split.classes("id_test"))
    if id_classes:  # two data sets both count from 0, so their numbers collide
        one_numbering = not numbers & id_classes
    else:
        one_numbering = numbers < trained_numbers or not numbers & trained_numbers
    return [
        name
        for name in ood_classes
        if (one_numbering and trained_numbers if name in numbers else trained - trained_numbers)
    ]
