"""What the compared detectors may draw on: features, labels, logits and the last linear layer."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from oodleak_core.explorer.head import train_linear
from oodleak_core.sets.arrays import spread_sample
from oodleak_core.sets.labels import class_key, class_keys
from oodleak_core.sets.model import apply_layer
from oodleak_core.sets.split import ALL_LOGITS_OR_NONE, SET_NAMES, Role, Split
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import series

ROLES: tuple[Role, ...] = ("fit", "id_test", "ood_test", "id_val")
LOGIT_SLACK = 0.02  # of the largest logit: room for features that were stored in half precision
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
    has_stand_in_head: bool  # there were no logits, so `layer` was fitted here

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


def _check_layer(split: Split, roles: list[Role]) -> None:
    """The last layer makes the logits that a set lacks. It must then be the one that made the others."""
    lacking = [SET_NAMES[role] for role in roles if split.sets[role].logits is None]
    for role in roles:
        if split.layer is None or not lacking or split.sets[role].logits is None:
            continue
        rows = spread_sample(np.arange(len(split.sets[role])))
        given, made = np.asarray(split.logits(role))[rows], apply_layer(split.layer, split.unscaled(role)[rows])
        if np.abs(made - given).max() > LOGIT_SLACK * np.abs(given).max():
            raise InputError(
                f"There are no logits for the {series(lacking, 'or')} set, and the last layer cannot stand in for "
                f"them, since it does not reproduce those of the {SET_NAMES[role]} set. {ALL_LOGITS_OR_NONE}"
            )


def gather(split: Split) -> Inputs:
    roles = [role for role in ROLES if role in split.sets]
    _check_layer(split, roles)
    layer = split.layer
    features: dict[str, np.ndarray] = {
        role: split.sets[role].features if layer is None else split.unscaled(role) for role in roles
    }
    logits: dict[str, np.ndarray] = {role: values for role in roles if (values := split.logits(role)) is not None}
    classes = pd.Index(list(dict.fromkeys(map(class_key, split.classes("fit") or split.classes("id_test")))))
    labels: dict[str, np.ndarray] = {}
    for role in roles if len(classes) > 1 else ():
        if (names := split.sets[role].labels) is not None:
            labels[role] = classes.get_indexer(class_keys(names))

    has_stand_in_head = not logits and "fit" in labels
    if has_stand_in_head:
        known = labels["fit"] >= 0
        layer = train_linear(features["fit"] if known.all() else features["fit"][known], labels["fit"][known])
        logits = {role: apply_layer(layer, rows) for role, rows in features.items()}
    guide = next((name for name in ("fit", "id_val", "id_test") if name in logits and name in labels), None)
    if guide:
        columns = _columns(labels[guide], logits[guide], list(classes))
        labels = {name: np.where(codes >= 0, columns[codes], -1) for name, codes in labels.items()}
    for by_set in (features, logits):
        if by_set:
            by_set["test"] = np.concatenate([by_set.pop("id_test"), by_set.pop("ood_test")])
    return Inputs(features, labels, logits, layer, has_stand_in_head)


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
