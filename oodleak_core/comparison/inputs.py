"""What the compared detectors may draw on: features, labels, logits and the last linear layer."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from oodleak_core.explorer.head import train_linear
from oodleak_core.sets.labels import class_key, class_keys
from oodleak_core.sets.model import apply_layer
from oodleak_core.sets.split import TESTS, Role, Split

ROLES: tuple[Role, ...] = ("fit", "id_test", "ood_test", "id_val")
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
    roles = [role for role in ROLES if role in split.sets]
    layer, notes = split.layer, []
    features: dict[str, np.ndarray] = {
        role: split.sets[role].features if layer is None else split.unscaled(role) for role in roles
    }
    logits: dict[str, np.ndarray] = {role: values for role in roles if (values := split.logits(role)) is not None}
    if not set(TESTS) <= set(logits):  # they are of use only if both test sets have them
        logits = {}
    classes = pd.Index(list(dict.fromkeys(map(class_key, split.classes("fit") or split.classes("id_test")))))
    labels: dict[str, np.ndarray] = {}
    for role in roles if len(classes) > 1 else ():
        if (names := split.sets[role].labels) is not None:
            labels[role] = classes.get_indexer(class_keys(names))

    if not logits and "fit" in labels:
        known = labels["fit"] >= 0
        layer = train_linear(features["fit"] if known.all() else features["fit"][known], labels["fit"][known])
        logits = {role: apply_layer(layer, rows) for role, rows in features.items()}
        notes.append("There were no logits, so a linear head was fitted to the fit set's labels.")
    if both := [name for name in ("fit", "id_val", "id_test") if name in logits and name in labels]:
        columns = _columns(labels[both[0]], logits[both[0]], list(classes))
        labels = {name: np.r_[columns, -1][codes] for name, codes in labels.items()}
    for by_set in (features, logits):
        if by_set:
            by_set["test"] = np.concatenate([by_set.pop("id_test"), by_set.pop("ood_test")])
    return Inputs(features, labels, logits, layer, notes)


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
