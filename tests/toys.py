"""Made-up splits and bundles with a known truth."""

import numpy as np
import pandas as pd

from oodleak_core.sets import bundle

NAMES = np.array(["ant", "bee", "cat", "dog", "eel", "fox"])
HOSTILE = "<b>x</b> *y* =1+1"


class World:
    """Gaussian classes. Class 0 is the one that the tests call OOD."""

    def __init__(self, seed=0, classes=6, width=32, spread=1.0):
        self.rng = np.random.default_rng(seed)
        self.centres = self.rng.normal(scale=spread, size=(classes, width))

    def draw(self, counts):
        labels = np.repeat(np.arange(len(counts)), counts)
        noise = self.rng.normal(size=(len(labels), self.centres.shape[1]))
        return (self.centres[labels] + noise).astype(np.float32), labels

    def split(self, leaked=0, train=200, test=80):
        """The three sets and their labels. The first `leaked` fit rows are the leak."""
        others = len(self.centres) - 1
        counts = {"fit": [leaked] + [train] * others, "id_test": [0] + [test] * others, "ood_test": [test]}
        drawn = {name: self.draw(sizes) for name, sizes in counts.items()}
        return {name: d[0] for name, d in drawn.items()}, {f"{name}_labels": d[1] for name, d in drawn.items()}


def two_ood_sets():
    """Class 0 leaks, as the first 150 fit rows, and class 6 does not."""
    world = World(classes=7)
    (fit, fit_labels), (id_test, id_labels) = world.draw([150] + [200] * 5), world.draw([0] + [80] * 5)
    ood = {"leaky": world.draw([80])[0], "clean": world.draw([0] * 6 + [80])[0]}
    return {"fit": fit, "id_test": id_test, "ood_test": ood}, {"fit": fit_labels, "id_test": id_labels}


def named(labels):
    return {key: NAMES[values] for key, values in labels.items()}


def write_bundle(folder, names=NAMES, seed=0, **provenance):
    world = World(seed, len(names))
    (train, train_labels), (test, test_labels) = world.draw([120] * len(names)), world.draw([60] * len(names))
    folder.mkdir(exist_ok=True)
    np.save(folder / bundle.FEATURES, np.vstack([train, test]))
    parts = ["train"] * len(train) + ["test"] * len(test)
    labels = np.array(names)[np.r_[train_labels, test_labels]]
    pd.DataFrame({"part": parts, "label": labels, "name": "", "digest": 0}).to_parquet(folder / bundle.ROWS)
    bundle.write_manifest(folder, {"provenance": provenance})
    return bundle.read_bundle(folder)
