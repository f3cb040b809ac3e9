"""pytorch-ood's detectors behind one adapter: each is a function from Inputs to a score for every test row.

All score OOD rows higher. Settings are the papers' own or OpenOOD's, and none is tuned on a test set.
To add a detector, write one function here; the contract test finds it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pytorch_ood import detector as ood
from scipy.special import logsumexp

from oodleak_core.comparison.inputs import Inputs
from oodleak_core.comparison.openmax import openmax_scores
from oodleak_core.scoring.class_distances import class_distances
from oodleak_core.scoring.neighbours import search
from oodleak_core.sets.arrays import allocate, lengths
from oodleak_core.sets.model import apply_layer

BATCH_VALUES = 2**24  # DICE and GradNorm make a matrix for each test row


@dataclass(frozen=True)
class Method:
    title: str
    needs: tuple[str, ...]
    score: Callable[[Inputs], Any]


METHODS: dict[str, Method] = {}


def method(title: str, *needs: str) -> Callable[[Callable[[Inputs], Any]], None]:
    return lambda score: METHODS.update({score.__name__: Method(title, needs, score)})


def _logits(given: Inputs, name: str = "test") -> torch.Tensor:
    return torch.tensor(given.logits[name], dtype=torch.float64)  # a float32 softmax saturates into ties


def _tensor(values: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.require(values, requirements="W"))


def _fit(given: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
    """For detectors that take labels only to leave out rows labelled −1."""
    return _tensor(given.features["fit"]), torch.zeros(len(given.features["fit"]), dtype=torch.long)


def _head(given: Inputs, classes: Any = slice(None)) -> Any:
    assert given.layer is not None
    layer = torch.tensor(given.layer[classes], dtype=torch.float32)
    head = torch.nn.utils.skip_init(torch.nn.Linear, layer.shape[1] - 1, len(layer))
    head.load_state_dict({"weight": layer[:, :-1], "bias": layer[:, -1]})
    return head


def _batched(predict: Callable[[torch.Tensor], torch.Tensor], given: Inputs, values_a_row: int) -> torch.Tensor:
    batches = _tensor(given.features["test"]).split(max(1, BATCH_VALUES // values_a_row))
    return torch.cat([predict(batch).detach() for batch in batches])


def _shaped(make: Callable[..., Any], given: Inputs, **options: Any) -> torch.Tensor:
    """ReAct, ASH and SCALE take feature maps, which pooled features are at 1 × 1."""
    head = _head(given).double()
    detector = make(None, lambda maps: head(maps.flatten(1)), **options)
    if detector.requires_fit:
        detector.fit_feature_maps(*_fit(given))
    # The offset keeps a row of zeros from dividing 0 by 0.
    return _batched(lambda rows: detector.predict_feature_maps(rows.double()[..., None, None] + 1e-30), given, 8192)


@method("MSP", "logits")
def msp(given: Inputs) -> Any:
    return ood.MaxSoftmax.score(_logits(given))


@method("MLS", "logits")
def mls(given: Inputs) -> Any:
    return ood.MaxLogit.score(_logits(given))


@method("Energy", "logits")
def energy(given: Inputs) -> Any:
    return ood.EnergyBased.score(_logits(given))


@method("Entropy", "logits")
def entropy(given: Inputs) -> Any:
    return ood.Entropy.score(_logits(given))


@method("GEN", "logits")
def gen(given: Inputs) -> Any:
    return ood.GEN.score(_logits(given), gamma=0.1, M=100)


@method("Temperature scaling", "logits", "labels", "calibration")
def temperature_scaling(given: Inputs) -> Any:
    name = given.calibration
    detector = ood.TemperatureScaling(None).fit_logits(_logits(given, name), _tensor(given.labels[name]))
    return detector.predict_logits(_logits(given))


@method("KL matching", "logits", "calibration")
def kl_matching(given: Inputs) -> Any:
    logits = _logits(given, "id_val" if "id_val" in given.logits else "fit")
    return ood.KLMatching(None).fit_logits(logits, logits.argmax(1)).predict_logits(_logits(given))


@method("MDS", "labels")
def mds(given: Inputs) -> Any:
    """pytorch-ood's does not shrink the covariance, and so breaks with dead units or more features than rows."""
    return class_distances(given.features["fit"], given.labels["fit"], given.features["test"])


@method("RMDS", "labels")
def rmds(given: Inputs) -> Any:
    return class_distances(given.features["fit"], given.labels["fit"], given.features["test"], relative=True)


@method("NNGuide", "layer")
def nnguide(given: Inputs) -> Any:
    """Energy, times the mean of the 10 largest products of a unit row with the fit rows, each scaled to its energy.

    One more column gives every fit row the same length. The largest products are then the nearest neighbours, which
    the audit's search finds faster than pytorch-ood's does.
    """
    assert given.layer is not None
    fit, test = given.features["fit"], given.features["test"]
    fit_energy, test_energy = (logsumexp(apply_layer(given.layer, rows), axis=1) for rows in (fit, test))
    longest, bank = np.abs(fit_energy).max(), allocate(len(fit), fit.shape[1] + 1)
    np.multiply(fit, (fit_energy / lengths(fit))[:, None], out=bank[:, :-1])
    bank[:, -1] = np.sqrt(longest**2 - np.where(fit.any(1), fit_energy, 0) ** 2)
    distances = search(np.pad(test, ((0, 0), (0, 1))), bank, 10).distances
    guidance = np.where(test.any(1), longest * (1 - distances**2 / 2).mean(1), 0)
    return -guidance * test_energy


@method("ViM", "layer")
def vim(given: Inputs) -> Any:
    (count, width), head = given.features["fit"].shape, _head(given)
    principal = width // 2
    if width >= 768:
        principal = 1000 if width > 1500 else 512
    detector = ood.ViM(None, min(principal, count // 2), head.weight, head.bias).fit_features(*_fit(given))
    return _batched(detector.predict_features, given, width)


@method("SHE", "layer", "labels")
def she(given: Inputs) -> Any:
    """It needs a rightly predicted fit row for every class, so classes without one leave the head."""
    right = given.logits["fit"].argmax(1) == given.labels["fit"]
    classes, codes = np.unique(given.labels["fit"][right], return_inverse=True)
    detector = ood.SHE(None, _head(given, classes)).fit_features(_tensor(given.features["fit"][right]), _tensor(codes))
    return _batched(detector.predict_features, given, given.features["fit"].shape[1])


@method("DICE", "layer")
def dice(given: Inputs) -> Any:
    head = _head(given)
    detector = ood.DICE(None, head.weight, head.bias, p=0.9).fit_features(*_fit(given))
    return _batched(detector.predict_features, given, head.weight.numel())


@method("ReAct", "layer")
def react(given: Inputs) -> Any:
    return _shaped(ood.ReAct, given, percentile=0.9)


@method("ASH", "layer")
def ash(given: Inputs) -> Any:
    return _shaped(ood.ASH, given, variant="ash-s", percentile=0.9)


@method("SCALE", "layer")
def scale(given: Inputs) -> Any:
    return _shaped(ood.SCALE, given, percentile=0.85)


@method("GradNorm", "layer")
def gradnorm(given: Inputs) -> Any:
    head = _head(given)
    detector = ood.GradNorm(head, lambda name: name == "weight", micro_batch_size=BATCH_VALUES)
    return _batched(detector.predict, given, head.weight.numel())


@method("OpenMax", "logits", "labels", "fit_logits")
def openmax(given: Inputs) -> Any:
    return openmax_scores(given.logits["fit"].astype(float), given.labels["fit"], given.logits["test"].astype(float))
