"""The user's own detectors: functions, and scikit-learn, PyOD and pytorch-ood objects. Each is fitted on the fit set.

A score's direction follows from the kind of detector, and never from how well it does.
"""

import inspect
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from pytorch_ood import api as pytorch_ood
from sklearn.base import BaseEstimator, clone, is_classifier

from oodleak_core.comparison.inputs import NEEDS, Inputs
from oodleak_core.sets.arrays import as_array
from oodleak_core.sets.split import TESTS, Split
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing

BATCH_ROWS = 512
# What a function may ask for, by the names of its parameters, and what the split then needs.
ARGUMENTS: dict[str, tuple[str, Callable[[Split, Inputs], Any]]] = {
    "features": ("", lambda split, given: np.concatenate([split.unscaled(role) for role in TESTS])),
    "logits": ("logits", lambda split, given: given.logits["test"]),
    "fit": ("", lambda split, given: split.unscaled("fit")),
    "fit_labels": ("labels", lambda split, given: given.labels["fit"]),
    "fit_logits": ("fit_logits", lambda split, given: given.logits["fit"]),
    "head_weight": ("layer", lambda split, given: np.asarray(given.layer)[:, :-1]),
    "head_bias": ("layer", lambda split, given: np.asarray(given.layer)[:, -1]),
}
ALIASES = {"test": "features", "train": "fit", "fit_features": "fit", "labels": "fit_labels", "test_logits": "logits"}
BY_POSITION = {1: ["features"], 2: ["fit", "features"]}
Take = Callable[[str], np.ndarray]


def own_scores(name: str, detector: Any, split: Split, given: Inputs, seed: int) -> tuple[np.ndarray, str]:
    """A score for each ID test row and then each OOD test row, and a note on how the detector was used."""

    def take(argument: str) -> np.ndarray:
        need, value = ARGUMENTS[argument]
        if need and given.lacks((need,)):
            raise InputError(f"The detector {name} needs {NEEDS[need]}.")
        return np.array(value(split, given))  # a copy, since the user's code may work in place

    with torch.random.fork_rng():
        torch.manual_seed(seed)
        if inspect.isclass(detector):
            raise InputError(f"The detector {name} is a class. Give an object of it, as in {detector.__name__}().")
        if isinstance(detector, pytorch_ood.Detector):
            scores, how = _from_pytorch_ood(name, deepcopy(detector), take, "fit" in given.labels)
        elif isinstance(detector, BaseEstimator):
            scores, how = _from_scikit_learn(name, clone(detector), take, seed)
        else:
            scores, how = _from_function(name, detector, take)
    scores, n_rows = np.squeeze(as_array(scores)), len(given.features["test"])
    if scores.shape != (n_rows,):
        raise InputError(
            f"The detector {name} gave shape {scores.shape}, not one score for each of {n_rows} test rows."
        )
    return scores, f"Your {name} {how}."


def _from_function(name: str, function: Callable[..., Any], take: Take) -> tuple[Any, str]:
    every = inspect.signature(function).parameters.values()
    parameters = [each for each in every if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD]
    wanted = [ALIASES.get(each.name, each.name) for each in parameters]
    for at, usual in enumerate(BY_POSITION.get(len(wanted), ())):
        if wanted[at] not in ARGUMENTS:
            wanted[at] = usual
    if set(wanted) - set(ARGUMENTS) or len(set(wanted)) < len(wanted) or not {"features", "logits"} & set(wanted):
        raise InputError(
            f"The detector {name} must take the test rows as `features` or `logits`. "
            f"Name its parameters from: {listing(ARGUMENTS)}."
        )
    values = [
        torch.from_numpy(take(argument)) if "Tensor" in str(each.annotation) else take(argument)
        for argument, each in zip(wanted, parameters, strict=True)
    ]
    return function(*values), f"was called with ({', '.join(wanted)}), and a higher score counts as more OOD"


def _from_scikit_learn(name: str, estimator: Any, take: Take, seed: int) -> tuple[Any, str]:
    for key, value in estimator.get_params().items():
        if key.endswith("random_state") and value is None:
            estimator.set_params(**{key: seed})
        if key.endswith("novelty"):  # without it, LocalOutlierFactor scores only the rows that it was fitted on
            estimator.set_params(**{key: True})
    last_step = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    if any(kind.__module__.startswith("pyod.") for kind in type(last_step).__mro__):
        scores = estimator.fit(take("fit")).decision_function(take("features"))
        return scores, "is decision_function as it stands, since PyOD's is higher for outliers"
    if hasattr(estimator, "score_samples"):
        scores = -estimator.fit(take("fit")).score_samples(take("features"))
        return scores, "is score_samples negated, since scikit-learn's is higher for normal rows"
    if is_classifier(estimator) and hasattr(estimator, "predict_proba"):
        labels = take("fit_labels")
        estimator.fit(take("fit")[labels >= 0], labels[labels >= 0])
        return -estimator.predict_proba(take("features")).max(1), "is the largest of predict_proba, negated"
    raise InputError(
        f"The detector {name} has no score_samples or predict_proba. Wrap it in a function of (fit, test)."
    )


def cached_kind(detector: Any) -> str | None:
    """What a pytorch-ood detector can score in place of the model's inputs."""
    return next((kind for kind in ("logits", "features", "feature_maps") if hasattr(detector, f"predict_{kind}")), None)


def _from_pytorch_ood(name: str, detector: Any, take: Take, has_labels: bool) -> tuple[Any, str]:
    kind = cached_kind(detector)
    if kind is None:
        raise InputError(f"The detector {name} needs the model's inputs. Give it to compare_live.")

    def rows(as_logits: str, as_features: str) -> torch.Tensor:
        values = torch.from_numpy(take(as_logits if kind == "logits" else as_features))
        return values[..., None, None] if kind == "feature_maps" else values

    how = f"scores the split's {'logits' if kind == 'logits' else 'features'} in pytorch-ood's own direction"
    if detector.requires_fit:
        fit = rows("fit_logits", "fit")
        labels = torch.from_numpy(take("fit_labels")) if has_labels else torch.zeros(len(fit), dtype=torch.long)
        getattr(detector, f"fit_{kind}")(fit, labels)
        if not has_labels:
            how += ". Without labels, it was fitted as if on one class"
    predict = getattr(detector, f"predict_{kind}")
    return np.concatenate([as_array(predict(batch)) for batch in rows("logits", "features").split(BATCH_ROWS)]), how
