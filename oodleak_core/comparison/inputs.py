"""What the compared detectors may draw on: features, labels, logits and the last linear layer."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from oodleak_core.explorer.head import last_layer, train_linear
from oodleak_core.sets.arrays import as_array, check_features
from oodleak_core.sets.labels import class_key
from oodleak_core.sets.split import Split
from oodleak_core.support.errors import InputError

NEEDS = {
    "labels": "fit labels of two or more classes",
    "logits": "logits, the last layer, or fit labels to train a linear head on",
    "fit_logits": "the fit set's logits",
    "calibration": "the logits of the fit set or of a labelled ID validation set",
    "layer": "the last linear layer, as head_weight and head_bias",
}


@dataclass(frozen=True, eq=False)
class Inputs:
    """Each dict is by set: fit, test (the ID test rows, then the OOD test rows), and perhaps id_val."""

    features: dict[str, np.ndarray]
    labels: dict[str, np.ndarray]  # columns of the logits, or class numbers without logits; −1 if unknown
    logits: dict[str, np.ndarray]
    layer: np.ndarray | None  # a row a class: the weights, then the bias
    notes: list[str] = field(default_factory=list)

    def lacks(self, needs: tuple[str, ...]) -> str | None:
        has = {"labels": "fit" in self.labels, "logits": bool(self.logits), "layer": self.layer is not None}
        has |= {"fit_logits": "fit" in self.logits, "calibration": self.calibration in self.logits}
        return next((f"It needs {NEEDS[need]}." for need in needs if not has[need]), None)

    @property
    def calibration(self) -> str:
        """The set that temperature scaling and KL matching are fitted on. It is never a test set."""
        return "id_val" if "id_val" in self.logits and "id_val" in self.labels else "fit"

    @property
    def accuracy(self) -> float | None:
        if not self.logits or "id_test" not in self.labels:
            return None
        truth = self.labels["id_test"]
        return float(np.mean(self.logits["test"][: len(truth)].argmax(1) == truth))


def gather(split: Split) -> Inputs:
    names = [name for name in ("fit", "id_test", "ood_test", "id_val") if name in split.sets]
    layer, notes = _layer(split), []
    features = {name: split.sets[name] for name in names}
    if layer is not None:  # the audit may have rescaled them, and the layer takes them as they came
        features = check_features({name: split.parts[name] for name in names}, rescale=False)
    logits = _given_logits(split, names)
    classes = pd.Index(list(dict.fromkeys(map(class_key, split.classes("fit") or split.classes("id_test")))))
    keys = {
        name: pd.Categorical(split.labels[name]).map(class_key, na_action=None)
        for name in names
        if name in split.labels
    }
    labels = (
        {name: classes.get_indexer(np.asarray(values)) for name, values in keys.items()} if len(classes) > 1 else {}
    )

    if layer is None and not logits and "fit" in labels:
        known = labels["fit"] >= 0
        layer = train_linear(features["fit"] if known.all() else features["fit"][known], labels["fit"][known])
        notes.append("There were no logits, so a linear head was fitted to the fit set's labels.")
    if layer is not None:
        logits |= {name: rows @ layer[:, :-1].T + layer[:, -1] for name, rows in features.items() if name not in logits}
    if both := [name for name in ("fit", "id_val", "id_test") if name in logits and name in labels]:
        columns = _columns(labels[both[0]], logits[both[0]], list(classes))
        labels = {name: np.r_[columns, -1][codes] for name, codes in labels.items()}
    for by_set in (features, logits):
        if by_set:
            by_set["test"] = np.concatenate([by_set.pop("id_test"), by_set.pop("ood_test")])
    return Inputs(features, labels, logits, layer, notes)


def _given_logits(split: Split, names: list[str]) -> dict[str, np.ndarray]:
    """By set. They are of use only if both test sets have them."""
    given = {key: split.parts[key] for name in names if (key := f"{name}_logits") in split.parts}
    if not {"id_test_logits", "ood_test_logits"} <= set(given):
        return {}
    logits = {key.removesuffix("_logits"): values for key, values in check_features(given, rescale=False).items()}
    for name, values in logits.items():
        if len(values) != len(split.sets[name]):
            raise InputError(f"{name}_logits has {len(values)} rows for {len(split.sets[name])} examples.")
    return {name: np.hstack([-rows, rows]) / 2 if rows.shape[1] == 1 else rows for name, rows in logits.items()}


def _layer(split: Split) -> np.ndarray | None:
    if "head_weight" not in split.parts:
        return None
    weight, width = np.atleast_2d(as_array(split.parts["head_weight"])), split.fit.shape[1]
    weight = weight.T if weight.shape[1] != width else weight  # Keras and JAX store it the other way round
    bias = as_array(split.parts.get("head_bias", np.zeros(len(weight)))).ravel()
    if weight.shape != (len(bias), width) or not (np.isfinite(weight).all() and np.isfinite(bias).all()):
        raise InputError(f"head_weight must hold {width} finite numbers for each entry of head_bias.")
    return last_layer(weight, bias)


def _columns(codes: np.ndarray, logits: np.ndarray, names: list[str]) -> np.ndarray:
    """Each fit class's column of the logits: its own number if that fits, or else the column that predicts it."""
    agreement = np.zeros((len(names), logits.shape[1]))
    np.add.at(agreement, (codes[codes >= 0], logits.argmax(1)[codes >= 0]), 1)
    columns = np.full(len(names), -1)
    classes, matched = linear_sum_assignment(agreement, maximize=True)
    columns[classes] = matched
    if all(name.isdecimal() and int(name) < logits.shape[1] for name in names):
        own = np.array(list(map(int, names)))
        if agreement[range(len(names)), own].sum() >= 0.9 * agreement[classes, matched].sum():
            return own
    return columns
