"""compare_live(): the cached detectors, and those that need the model itself."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch
from pytorch_ood import detector as ood
from pytorch_ood.api import Detector
from torch import nn

from oodleak_core.comparison.blocks import blocks_of
from oodleak_core.comparison.leaderboard import Comparison
from oodleak_core.comparison.own_detectors import cached_kind
from oodleak_core.comparison.running import compare
from oodleak_core.readers.from_model import Scorer, Session, opened
from oodleak_core.readers.torch_classifier import Classifier
from oodleak_core.sets.arrays import spread_sample
from oodleak_core.support.errors import InputError
from oodleak_core.support.terminal import showing_progress

TITLES = {"odin": "ODIN", "gram": "Gram", "mc_dropout": "MC-Dropout", "ensemble": "Ensemble"}
GRAM_LAYERS, GRAM_POWERS = 4, [1, 2, 3, 4, 5]  # the powers are OpenOOD's
DROPOUT_SAMPLES = 30


def compare_live(
    model: nn.Module,
    fit: Any,
    id_test: Any,
    ood_test: Any,
    *,
    layer: str | nn.Module | None = None,
    detectors: Mapping[str, Any] | None = None,
    baseline: str | None = None,
    ensemble: Sequence[nn.Module] = (),
    gram_layers: Sequence[str] = (),
    near: Iterable[str] = (),
    far: Iterable[str] = (),
    seed: int = 0,
    progress: bool = True,
    **known: Any,
) -> Comparison:
    """Rank detectors with a classifier and its data loaders, which are read as `audit_model` reads them.

    `detectors` and `baseline` are as for `compare`, and a pytorch-ood object that holds a model runs on the inputs.
    `ensemble` holds further classifiers of the same classes. `gram_layers` names modules; by default a few are spread
    through the model. Models are not changed.
    """
    if isinstance(fit, Iterator):
        raise InputError("The fit data is read twice, so it must be a DataLoader or a list, not an iterator.")
    model, layer, ensemble, own = deepcopy((model, layer, ensemble, dict(detectors or {})))
    with showing_progress(progress):
        with opened(model, fit, id_test, ood_test, layer, seed) as session:
            scorers = _scorers(session, ensemble, gram_layers)
            usable = {key: scorer for key, scorer in scorers.items() if callable(scorer)}
            live = [name for name, detector in own.items() if _runs_on_inputs(detector)]
            usable |= {f"your {name}": own[name].fit(_Pairs(session)).predict for name in live}
            split, scores = session.read(usable, known)
        own |= {name: np.split(scores[f"your {name}"], [len(split.id_test)]) for name in live}
        found = compare(split, detectors=own, near=near, far=far, seed=seed, progress=False)
    for key, scorer in scorers.items():
        found.runs[0].add(key, TITLES[key], scorer if isinstance(scorer, str) else partial(scores.get, key))
    return found.against(baseline)


def _runs_on_inputs(detector: Any) -> bool:
    has_model = any(getattr(detector, name, None) is not None for name in ("model", "encoder", "backbone"))
    return isinstance(detector, Detector) and (has_model or cached_kind(detector) is None)


def _scorers(session: Session, ensemble: Sequence[nn.Module], gram_layers: Sequence[str]) -> dict[str, Scorer | str]:
    """Each detector's function of a batch's inputs, or else why it cannot run."""
    model = session.classifier
    example = model.prepared(session.example)
    others = [Classifier(other.eval(), None, session.example) for other in ensemble]
    scorers: dict[str, Scorer | str] = dict.fromkeys(TITLES, "It needs a model whose input is one tensor.")
    scorers["ensemble"] = partial(_ensemble, [model, *others]) if others else "It needs further models, as `ensemble`."
    if isinstance(example, torch.Tensor):
        odin = ood.ODIN(model, eps=0.0014, temperature=1000).predict
        scorers["odin"] = odin if example.is_floating_point() else "It needs inputs that have a gradient."
        scorers["gram"] = _gram(session, gram_layers)
        has_dropout = not torch.equal(*(ood.MCD.run_mean(model, example, 1) for _ in range(2)))
        dropout = ood.MCD(model, DROPOUT_SAMPLES, "mean").predict
        scorers["mc_dropout"] = dropout if has_dropout else "It needs a model with dropout."
    return scorers


class _Pairs:
    """The fit set as pytorch-ood reads a loader."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def __len__(self) -> int:
        return len(self.session.fit)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        for inputs, labels in self.session.fit:
            if labels is None:
                raise InputError("the fit loader gives no labels")
            yield self.session.classifier.prepared(inputs), labels


class _HookedGram(ood.Gram):
    """pytorch-ood's Gram wants the model as a chain of stages. Hooks let it watch any model."""

    def predict(self, inputs: torch.Tensor) -> torch.Tensor:
        return self._score(*self._create_feature_list(inputs))

    def _create_feature_list(self, data: torch.Tensor) -> tuple[torch.Tensor, list[torch.Tensor]]:
        maps: dict[nn.Module, torch.Tensor] = {}

        def keep(layer: nn.Module, given: Any, made: Any) -> None:
            maps[layer] = _doubled(made[0] if isinstance(made, tuple) else made)

        with ExitStack() as hooks, torch.no_grad():
            for layer in self.feature_layers:
                hooks.enter_context(layer.register_forward_hook(keep))
            return _doubled(self.head(data)), [maps[layer] for layer in self.feature_layers]


def _gram(session: Session, names: Sequence[str]) -> Scorer | str:
    classifier, model = session.classifier, session.classifier.model
    weighted = [layer for layer in model.modules() if isinstance(layer, nn.Linear | nn.modules.conv._ConvNd)]
    found = [block for _, block in blocks_of(model)] or weighted[:-1] or weighted
    try:
        layers = [model.get_submodule(name) for name in names]
        layers = layers or [found[at] for at in spread_sample(np.arange(len(found)), GRAM_LAYERS)]
        return _HookedGram(classifier, layers, classifier.n_classes, GRAM_POWERS).fit(_Pairs(session)).predict
    except (ValueError, AttributeError, KeyError, IndexError, RuntimeError) as error:
        return f"It could not be fitted: {error}."


def _ensemble(models: list[Classifier], inputs: Any) -> torch.Tensor:
    with torch.no_grad():
        return -torch.stack([model(inputs).cpu().double().softmax(1) for model in models]).mean(0).amax(1)


def _doubled(values: torch.Tensor) -> torch.Tensor:
    """In float64, which Apple's GPUs do not have."""
    return (values.cpu() if values.is_mps else values).double()
