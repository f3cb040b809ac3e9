"""Splits with a known truth, cut from real embeddings. Every size and seed is fixed here."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier

from oodleak_core.explorer.head import train_head
from oodleak_core.sets.bundle import Bundle, read_bundle

SHARES = {"whole": 1.0, "quarter": 0.25, "tenth": 0.1}
SMALL_SIZES = (350, 250)  # train and test rows of the settings with more features than rows
SMALL_CLASSES = 6
MEMORISED_ROWS, MEMORISED_EPOCHS = 3000, 60
SUPERCLASSES = {  # Krizhevsky 2009
    "aquatic mammals": "beaver dolphin otter seal whale",
    "fish": "aquarium_fish flatfish ray shark trout",
    "flowers": "orchid poppy rose sunflower tulip",
    "food containers": "bottle bowl can cup plate",
    "fruit and vegetables": "apple mushroom orange pear sweet_pepper",
    "household electrical devices": "clock keyboard lamp telephone television",
    "household furniture": "bed chair couch table wardrobe",
    "insects": "bee beetle butterfly caterpillar cockroach",
    "large carnivores": "bear leopard lion tiger wolf",
    "large man-made outdoor things": "bridge castle house road skyscraper",
    "large natural outdoor scenes": "cloud forest mountain plain sea",
    "large omnivores and herbivores": "camel cattle chimpanzee elephant kangaroo",
    "medium-sized mammals": "fox porcupine possum raccoon skunk",
    "non-insect invertebrates": "crab lobster snail spider worm",
    "people": "baby boy girl man woman",
    "reptiles": "crocodile dinosaur lizard snake turtle",
    "small mammals": "hamster mouse rabbit shrew squirrel",
    "trees": "maple_tree oak_tree palm_tree pine_tree willow_tree",
    "vehicles 1": "bicycle bus motorcycle pickup_truck train",
    "vehicles 2": "lawn_mower rocket streetcar tank tractor",
}


@dataclass(frozen=True)
class Setting:
    case: str
    features: str
    held_out: str
    fit: Any  # features, or a whole Split and then no other sets
    id_test: Any
    ood_test: Any
    leaked: np.ndarray  # the truth: a mask of the fit rows
    labels: dict[str, Any] = field(default_factory=dict)  # and whatever else the audit is told


def load(folder: Path) -> Bundle:
    """Read a bundle, less the examples that its source files under two classes: those are real leaks.

    `NAME+superclasses` is the CIFAR-100 bundle NAME under its 20 coarse labels.
    """
    name, _, coarse = folder.name.partition("+")
    bundle = read_bundle(folder.with_name(name))
    keep = (bundle.rows.groupby("digest")["label"].transform("nunique") == 1).to_numpy()
    labels = bundle.labels[keep]
    if coarse:
        superclass = {fine: group for group, members in SUPERCLASSES.items() for fine in members.split()}
        labels = np.array([superclass[label] for label in labels])
    kept: dict[str, Any] = {"features": bundle.features[keep], "rows": bundle.rows[keep], "labels": labels}
    return replace(bundle, **kept, classes=tuple(np.unique(labels).tolist()), n_train=keep[: bundle.n_train].sum())


def class_settings(bundle: Bundle, held_out: str) -> Iterator[Setting]:
    """Leaked, clean and awkward splits for one class, on frozen features and on a trained head."""
    rng = np.random.default_rng(bundle.classes.index(held_out))
    rows, n = np.array(bundle.features, np.float32), bundle.n_train
    train, test, train_labels, test_labels = rows[:n], rows[n:], bundle.labels[:n], bundle.labels[n:]
    in_class, is_ood = train_labels == held_out, test_labels == held_out
    order = rng.permutation(np.flatnonzero(in_class))

    others = [name for name in bundle.classes if name != held_out]
    means = np.array([train[train_labels == name].mean(0) for name in others])
    rates = dict(zip(others, 10 ** rng.uniform(-1, 0, len(others)), strict=True))
    nearest = others[np.linalg.norm(means - train[in_class].mean(0), axis=1).argmin()]
    rates |= {nearest: 0.1}  # the worst case: the look-alike class is the rarest

    for case, share in (*SHARES.items(), ("clean", 0.0)):
        keep = ~in_class
        keep[order[: round(share * len(order))]] = True
        head = train_head(train[keep], train_labels[keep], seed=0)
        for features, fit, tests in (
            ("frozen", train[keep], test),
            ("trained", head.hidden(train[keep]), head.hidden(test)),
        ):
            id_test, ood_test, truth = tests[~is_ood], tests[is_ood], in_class[keep]
            yield Setting(case, features, held_out, fit, id_test, ood_test, truth)
            if case == "whole":
                labels = {"fit_labels": np.unique(train_labels, return_inverse=True)[1]}
                yield Setting("in ID test too", features, held_out, fit, *_halved(tests, is_ood), truth, labels)
            if case == "clean":
                kept = rng.random(len(id_test)) < [rates[name] for name in test_labels[~is_ood]]
                yield Setting("proportions", features, held_out, fit, id_test[kept], ood_test, truth)
                yield Setting("shifted", features, held_out, fit, _shifted(id_test, rng), ood_test, truth)
                few = rng.permutation(ood_test)[:20]
                yield Setting("20 OOD rows", features, held_out, fit, id_test, few, truth)
                labels = {"fit_labels": train_labels[keep], "id_test_labels": test_labels[~is_ood]}
                yield Setting("clean, labelled", features, held_out, fit, id_test, ood_test, truth, labels)

    few_classes = rng.permutation(others)[:SMALL_CLASSES]
    fit = rng.permutation(train[np.isin(train_labels, few_classes)])[: SMALL_SIZES[0]]
    id_test = rng.permutation(test[np.isin(test_labels, few_classes)])[: SMALL_SIZES[1]]
    yield Setting("wide", "frozen", held_out, fit, id_test, test[is_ood], np.zeros(len(fit), bool))


def memorised_settings(bundle: Bundle, held_out: str) -> Iterator[Setting]:
    """A deeper network, trained until its fit rows collapse onto their classes, as fine-tuning does."""
    rows, n = np.array(bundle.features, np.float32), bundle.n_train
    rows = (rows - rows.mean(0)) / rows.std()
    others = np.random.default_rng(0).permutation([name for name in bundle.classes if name != held_out])
    used = np.isin(bundle.labels, [held_out, *others[:9]])
    used[:n] &= np.cumsum(used[:n]) <= MEMORISED_ROWS
    in_class = bundle.labels == held_out
    for case, keep in (("whole", used), ("clean", used & ~in_class)):
        fit = np.flatnonzero(keep[:n])
        network = MLPClassifier((128, 64), alpha=0.05, learning_rate_init=3e-3, random_state=0)
        for _ in range(MEMORISED_EPOCHS):
            network.partial_fit(rows[fit], bundle.labels[fit], classes=np.unique(bundle.labels[fit]))
        hidden = rows
        for weights, bias in zip(network.coefs_[:2], network.intercepts_, strict=False):
            hidden = np.maximum(hidden @ weights + bias, 0)
        id_test, ood_test = hidden[n:][(used & ~in_class)[n:]], hidden[n:][in_class[n:]]
        yield Setting(case, "memorised", held_out, hidden[fit], id_test, ood_test, in_class[fit])


def many_class_settings(bundle: Bundle, seed: int) -> Iterator[Setting]:
    """Twenty OOD classes, with one of them leaked or none, with and without their labels."""
    rows, n = np.array(bundle.features, np.float32), bundle.n_train
    held_out = np.random.default_rng(seed).permutation(bundle.classes)[:20]
    is_ood = np.isin(bundle.labels, held_out)
    id_test, ood_test = rows[n:][~is_ood[n:]], rows[n:][is_ood[n:]]
    for case, leaked in (("one of 20", bundle.labels[:n] == held_out[0]), ("none of 20", np.zeros(n, bool))):
        keep = ~is_ood[:n] | leaked
        for suffix, labels in (("", {"ood_test_labels": bundle.labels[n:][is_ood[n:]]}), (", no labels", {})):
            yield Setting(case + suffix, "frozen", held_out[0], rows[:n][keep], id_test, ood_test, leaked[keep], labels)


def pair_setting(inside: Bundle, outside: Bundle) -> Setting:
    """One data set as ID and another as OOD, under the same backbone."""
    rows, n = np.array(inside.features, np.float32), inside.n_train
    ood_test = np.array(outside.features[outside.n_train :], np.float32)
    return Setting("pair", "frozen", outside.title, rows[:n], rows[n:], ood_test, np.zeros(n, bool))


def _halved(tests: np.ndarray, is_ood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    moved = is_ood & (np.cumsum(is_ood) % 2 == 0)
    return tests[~moved], tests[moved]


def _shifted(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What a corruption does to features: contrast fades, and all rows drift one way."""
    mean = rows.mean(0)
    return mean + 0.8 * (rows - mean) + 0.3 * (rows[rng.integers(len(rows))] - mean)
