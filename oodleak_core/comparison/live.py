"""compare_live(): the cached detectors, and those that need the model itself."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
import torch
from pytorch_ood import detector as ood
from torch import nn

from oodleak_core.comparison.blocks import blocks_of
from oodleak_core.comparison.leaderboard import Comparison
from oodleak_core.comparison.running import add, finished, groups_of
from oodleak_core.pipeline import audit_split
from oodleak_core.readers.from_arrays import split_from
from oodleak_core.sets.arrays import as_array, spread_sample
from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import track
from oodleak_core.support.terminal import showing_progress

TITLES = {"odin": "ODIN", "gram": "Gram", "mc_dropout": "MC-Dropout", "ensemble": "Ensemble"}
GRAM_LAYERS, GRAM_POWERS = 4, [1, 2, 3, 4, 5]  # the powers are OpenOOD's
DROPOUT_SAMPLES = 30
Scorer = Callable[[torch.Tensor], torch.Tensor]


def compare_live(
    model: nn.Module,
    fit: Iterable[Any],
    id_test: Iterable[Any],
    ood_test: Iterable[Any] | Mapping[str, Iterable[Any]],
    *,
    ensemble: Sequence[nn.Module] = (),
    gram_layers: Sequence[str] = (),
    near: Iterable[str] = (),
    far: Iterable[str] = (),
    seed: int = 0,
    progress: bool = True,
) -> Comparison:
    """Rank detectors with a classifier and its data loaders, which yield (inputs, class numbers).

    The features are the input of the model's last nn.Linear. `ensemble` holds further classifiers of the same
    classes. `gram_layers` names modules; by default a few are spread through the model. Models are not changed.
    """
    if iter(fit) is fit:
        raise InputError("The fit data is read twice, so it must be a DataLoader or a list, not an iterator.")
    model, others = deepcopy(model).eval(), [deepcopy(other).eval() for other in ensemble]
    named = dict(ood_test) if isinstance(ood_test, Mapping) else {"ood": ood_test}
    with showing_progress(progress), torch.random.fork_rng():
        torch.manual_seed(seed)
        trained, last = _read(model, fit, {}, "Reading the fit set")
        example = next(iter(fit))[0].to(last.weight.device)
        scorers = {
            "odin": ood.ODIN(model, eps=0.0014, temperature=1000).predict,
            "gram": _gram(model, fit, gram_layers, last.out_features),
            "mc_dropout": _dropout(model, example),
            "ensemble": partial(_ensemble, [model, *others]) if others else "It needs further models, as `ensemble`.",
        }
        usable = {key: scorer for key, scorer in scorers.items() if callable(scorer)}
        own = _read(model, id_test, usable, "Scoring the ID test set")[0]
        sets = {name: _read(model, loader, usable, f"Scoring {name}")[0] for name, loader in named.items()}

        parts: dict[str, Any] = {"head_weight": last.weight, "head_bias": last.bias}
        for key, ending in (("features", ""), ("logits", "_logits"), ("labels", "_labels")):
            parts |= {f"fit{ending}": trained.get(key), f"id_test{ending}": own.get(key)}
            if key != "labels":  # another data set's class numbers mean nothing here
                parts[f"ood_test{ending}"] = {name: each[key] for name, each in sets.items()}
        split = split_from(**parts)
        run = finished(split, audit_split(split, seed))
    for key, scorer in scorers.items():
        scores = [each.get(key) for each in (own, *sets.values())]
        add(run, key, TITLES[key], scorer if isinstance(scorer, str) else partial(np.concatenate, scores))
    return Comparison("", [run], groups_of(split, near, far))


def _read(
    model: nn.Module, loader: Iterable[Any], scorers: Mapping[str, Scorer], task: str
) -> tuple[dict[str, Any], Any]:
    """One pass, so that a shuffling loader cannot mix rows up. Also returns the last linear layer to run."""
    found = defaultdict(list)
    seen: dict[str, Any] = {}
    linears = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
    if not linears:
        raise InputError("The model has no nn.Linear layer to take the features from.")
    batches = iter(loader)
    steps = track(range(len(loader)), task) if hasattr(loader, "__len__") else repeat(0)  # type: ignore[arg-type]
    for _, batch in zip(steps, batches, strict=False):
        inputs, *labels = batch if isinstance(batch, tuple | list) else [batch]
        inputs = inputs.to(linears[-1].weight.device)
        with ExitStack() as hooks, torch.no_grad():
            for layer in linears:
                hooks.enter_context(
                    layer.register_forward_pre_hook(lambda layer, given: seen.update(last=layer, rows=given[0]))
                )
            outputs = {"logits": model(inputs), "features": seen["rows"], **dict(zip(["labels"], labels, strict=False))}
        if not isinstance(outputs["logits"], torch.Tensor):
            raise InputError("The model must return its logits as one tensor. Wrap it in a module that does.")
        for key, values in (outputs | {key: score(inputs) for key, score in scorers.items()}).items():
            found[key].append(as_array(values))
    if not found:
        raise InputError(f"{task} found no batches.")
    return {key: np.concatenate(values) for key, values in found.items()}, seen["last"]


class _HookedGram(ood.Gram):
    """pytorch-ood's Gram wants the model as a chain of stages. Hooks let it watch any model."""

    def _create_feature_list(self, data: torch.Tensor) -> tuple[torch.Tensor, list[torch.Tensor]]:
        maps: dict[nn.Module, torch.Tensor] = {}
        with ExitStack() as hooks, torch.no_grad():
            for layer in self.feature_layers:
                hooks.enter_context(
                    layer.register_forward_hook(lambda layer, _, out: maps.update({layer: out.double()}))
                )
            return self.head(data), [maps[layer] for layer in self.feature_layers]


def _gram(model: nn.Module, fit: Iterable[Any], names: Sequence[str], n_classes: int) -> Scorer | str:
    weighted = [layer for layer in model.modules() if isinstance(layer, nn.Linear | nn.modules.conv._ConvNd)]
    found = [block for _, block in blocks_of(model)] or weighted[:-1] or weighted
    try:
        layers = [model.get_submodule(name) for name in names]
        layers = layers or [found[at] for at in spread_sample(np.arange(len(found)), GRAM_LAYERS)]
        return _HookedGram(model, layers, n_classes, GRAM_POWERS).fit(fit).predict
    except (ValueError, AttributeError, KeyError, IndexError) as error:
        return f"It could not be fitted: {error}."


def _dropout(model: nn.Module, example: torch.Tensor) -> Scorer | str:
    if torch.equal(*(ood.MCD.run_mean(model, example, 1) for _ in range(2))):
        return "It needs a model with dropout."
    return ood.MCD(model, DROPOUT_SAMPLES, "mean").predict


def _ensemble(models: list[nn.Module], inputs: torch.Tensor) -> torch.Tensor:
    with torch.no_grad():
        return -torch.stack([model(inputs).double().softmax(1) for model in models]).mean(0).amax(1)
