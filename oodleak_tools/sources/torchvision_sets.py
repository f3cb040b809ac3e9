"""torchvision's data sets, as `torchvision:NAME` or `torchvision:NAME/VARIANT`."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.sets.ledger import Entry
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing
from oodleak_tools.sources.layout import Example, Place, Source
from oodleak_tools.sources.pictures import as_rgb

# The labelled train and test parts, where torchvision does not call them train and test.
SPLITS = {
    "Places365": ("train-standard", "val"),
    "OxfordIIITPet": ("trainval", "test"),
    "FGVCAircraft": ("trainval", "test"),
    "ImageNet": ("train", "val"),
    "Imagenette": ("train", "val"),
}
FURTHER_SPLITS = {
    "Places365": "test",
    "STL10": "unlabeled",
    "SVHN": "extra",
    "Country211": "valid",
    **dict.fromkeys(("DTD", "Flowers102", "PCAM", "RenderedSST2"), "val"),
}
VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "EMNIST": {name: {"split": name} for name in ("balanced", "byclass", "bymerge", "digits", "letters", "mnist")},
    "Places365": {"": {}, "small": {"small": True}},
    "Imagenette": {"": {}, "320px": {"size": "320px"}, "160px": {"size": "160px"}},
}


def read_torchvision(given: str, root: Path) -> Source:
    name, parts = _open(given, root)
    frames = []
    for word, part in parts.items():
        labels = _labels(part)
        numbered = [f"{word} {number}".strip() for number in range(len(labels))]
        frames.append(pd.DataFrame({"name": numbered, "label": labels, "place": word or name, "is_ood": False}))
    addresses = [(part, number) for part in parts.values() for number in range(len(part))]

    def load(row: int) -> Example:
        part, number = addresses[row]
        return as_rgb(part[number][0])

    places = {word or name: Place(word, word) for word in parts}
    further = (
        [Entry(FURTHER_SPLITS[name], None, "only the train and test parts are read")] if name in FURTHER_SPLITS else []
    )
    return Source(
        pd.concat(frames, ignore_index=True), places, load, False, f"{given} {root.resolve()}", tuple(further)
    )


def _open(given: str, root: Path) -> tuple[str, dict[str, Any]]:
    from torchvision import datasets

    asked, _, variant = given.partition("/")
    known = {entry.casefold(): entry for entry in datasets.__all__}
    if (name := known.get(asked.casefold())) is None:
        raise InputError(f"torchvision has no data set called '{asked}'. Try CIFAR10 or FashionMNIST.")
    variants = VARIANTS.get(name, {"": {}})
    if variant.casefold() not in variants:
        choices = listing(f"torchvision:{name}/{each}".rstrip("/") for each in variants)
        raise InputError(f"Which {name} is meant? Give one of {choices}.")
    kind = getattr(datasets, name)
    accepted = inspect.signature(datasets.MNIST if name in ("EMNIST", "QMNIST") else kind).parameters
    options: dict[str, dict[str, Any]] = {"": {}}
    if "train" in accepted:
        options = {"train": {"train": True}, "test": {"train": False}}
    elif "split" in accepted:
        train, test = SPLITS.get(name, ("train", "test"))
        options = {"train": {"split": train}, "test": {"split": test}}
    shared = variants[variant.casefold()] | ({"download": True} if "download" in accepted else {})
    try:
        return name, {word: kind(str(root), **option, **shared) for word, option in options.items()}
    except (RuntimeError, OSError, TypeError, ValueError) as error:
        raise InputError(f"torchvision could not open or download {name} under {root}: {error}") from None


def _labels(part: Any) -> list[str]:
    """Read from where the data set keeps them, since iterating over it would decode every picture."""
    stored = [getattr(part, key) for key in ("targets", "labels", "_labels", "y") if hasattr(part, key)]
    targets = np.asarray(stored[0] if stored else [target for _, target in getattr(part, "_samples", part)])
    targets = targets[:, 0] if type(part).__name__ == "QMNIST" else targets
    classes = getattr(part, "classes", None) or getattr(part, "categories", None)
    if not classes:
        return [str(target) for target in targets.tolist()]
    # ImageNet has a tuple of synonyms for each class, and calls two classes `crane`.
    firsts = pd.Series([entry[0] if isinstance(entry, tuple) else str(entry) for entry in classes])
    class_names = firsts.mask(firsts.duplicated(), firsts + " " + firsts.index.astype(str))
    return list(class_names.to_numpy()[targets])
