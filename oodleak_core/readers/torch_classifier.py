"""Any torch classifier as a function from a batch to its features and logits. Hooks find both."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing

INPUT_KEYS = ("data", "image", "images", "img", "input", "inputs", "pixel_values", "x")  # OpenOOD's is the first


class Call(NamedTuple):
    """One run of a module, with what went in and what came out as one row an example."""

    module: nn.Module
    given: Tensor
    made: Tensor
    is_flat: bool  # it made one row an example itself


class Classifier(nn.Module):
    """It returns the logits alone, whatever else the model does. An `example` batch shows where they are."""

    def __init__(self, model: nn.Module, layer: str | nn.Module | None, example: Any) -> None:
        super().__init__()
        self.model = _unwrapped(model)
        weighted = [module for module in self.model.modules() if isinstance(getattr(module, "weight", None), Tensor)]
        with torch.no_grad():
            output, calls = self._call(example, weighted)
        self.place, logits = _find_logits(output, calls)
        self.n_classes = logits.shape[1]
        heads = [call for call in calls if call.module.weight.ndim > 1 and call.made.shape == logits.shape]
        exact = [call for call in heads if _same(call.made, logits)]
        head = next(reversed(exact or heads), None)
        if head is None and layer is None:
            raise InputError(f"No layer of the model makes its {self.n_classes} logits. Name the features' `layer`.")
        self.head = None if head is None else head.module
        self.layer = None if layer is None else _find_layer(self.model, layer)
        self.is_squashed = head is not None and _is_squashed(logits, head.made)
        with torch.no_grad():
            features = self.features_and_logits(example)[0]
        self.head_takes_features = False
        if head is not None and head.is_flat and isinstance(self.head, nn.Linear) and _same(head.given, features):
            # A temperature may rescale the logits. Anything more, and this layer is not the whole head.
            self.head_takes_features = self.is_squashed or _same(head.made * logits.norm(), logits * head.made.norm())

    def forward(self, inputs: Any) -> Tensor:
        return self.features_and_logits(inputs)[1]

    def features_and_logits(self, inputs: Any) -> tuple[Tensor, Tensor]:
        output, calls = self._call(inputs, [module for module in (self.head, self.layer) if module is not None])
        last = {call.module: call for call in calls}
        if self.layer is not None and self.layer not in last:
            raise InputError("That `layer` does not run in the model's forward pass. Name one that does.")
        features = last[self.head].given if self.layer is None else last[self.layer].made
        if self.is_squashed:
            return features, last[self.head].made
        return features, [rows for rows in _outputs(output) if rows.shape[1] == self.n_classes][self.place]

    def prepared(self, inputs: Any) -> Any:
        return self._on_device(self._taken(inputs))

    def _on_device(self, inputs: Any) -> Any:
        """Inputs where the model is, and in its precision."""
        if isinstance(inputs, Mapping):
            return {key: self._on_device(value) for key, value in inputs.items()}
        if type(inputs) in (tuple, list):
            return type(inputs)(map(self._on_device, inputs))
        if isinstance(inputs, np.ndarray):
            inputs = torch.tensor(inputs)
        weight = next(self.model.parameters(), None)
        if weight is None or not isinstance(inputs, Tensor):
            return inputs
        return inputs.to(weight.device, weight.dtype if inputs.is_floating_point() else inputs.dtype)

    def _taken(self, inputs: Any) -> Any:
        """Of a dict, what the model takes. One tensor comes back bare."""
        if not isinstance(inputs, Mapping):
            return inputs
        parameters = list(inspect.signature(self.model.forward).parameters)
        named = {key: value for key, value in inputs.items() if key in parameters}
        if named:
            return named[parameters[0]] if list(named) == parameters[:1] else named
        usual = [key for key in INPUT_KEYS if key in inputs]
        if len(usual) != 1:
            raise InputError(
                f"A batch has {listing(inputs)}, and the model takes {listing(parameters)}. Name them alike."
            )
        return inputs[usual[0]]

    def _call(self, inputs: Any, watched: list[nn.Module]) -> tuple[Any, list[Call]]:
        inputs = self.prepared(inputs)
        mask = inputs.get("attention_mask") if isinstance(inputs, dict) else None
        calls: list[Call] = []

        def record(module: nn.Module, given: Any, made: Any) -> None:
            is_flat = isinstance(made, Tensor) and made.ndim == 2
            calls.append(Call(module, _pooled(given, module, mask), _pooled(made, module, mask), is_flat))

        with ExitStack() as hooks:
            for module in watched:
                hooks.enter_context(module.register_forward_hook(record))
            if isinstance(inputs, dict):
                return self.model(**inputs), calls
            return self.model(*inputs) if isinstance(inputs, tuple) else self.model(inputs), calls


def _unwrapped(model: Any) -> nn.Module:
    """The model inside DataParallel or torch.compile, either of which would hide it from hooks."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(model.module)
    if not isinstance(model, nn.Module) or isinstance(model, torch.jit.ScriptModule):
        raise InputError(f"The model must be an nn.Module written in Python, not a {type(model).__name__}.")
    return _unwrapped(model._orig_mod) if hasattr(model, "_orig_mod") else model


def _find_layer(model: nn.Module, layer: str | nn.Module) -> nn.Module:
    modules = dict(model.named_modules(remove_duplicate=False))
    if isinstance(layer, nn.Module):
        return layer
    if not layer or layer not in modules:
        outermost = sorted(filter(None, modules), key=lambda name: name.count("."))
        raise InputError(f"The model has no layer called {layer!r}. It has: {listing(outermost, 30)}.")
    return modules[layer]


def _tensors(values: Any) -> Iterator[Tensor]:
    if isinstance(values, Tensor):
        yield values
    elif isinstance(values, Mapping | tuple | list):
        for value in values.values() if isinstance(values, Mapping) else values:
            yield from _tensors(value)


def _outputs(output: Any) -> list[Tensor]:
    """What a model returned that could be logits. One logit a row may come as a vector."""
    named = output.get("logits", output) if isinstance(output, Mapping) else getattr(output, "logits", output)
    found = [values for values in _tensors(named) if values.ndim and values.is_floating_point()]
    return [values.reshape(len(values), -1) for values in found if set(values.shape[2:]) <= {1}]


def _find_logits(output: Any, calls: list[Call]) -> tuple[int, Tensor]:
    """The logits, and their place among the outputs of their width. What a layer goes on to read is not logits."""
    outputs = _outputs(output)
    final = [rows for rows in outputs if not any(_same(rows, call.given) for call in calls)] or outputs
    if len({rows.shape for rows in final}) != 1:
        shapes = listing(tuple(values.shape) for values in _tensors(output)) or type(output).__name__
        raise InputError(f"The model returns {shapes}. Wrap it in a module that returns one row of logits an example.")
    alike = [id(rows) for rows in outputs if rows.shape == final[0].shape]
    return alike.index(id(final[0])), final[0]


def _same(first: Tensor, second: Tensor) -> bool:
    precision = max(1e-4, 4 * torch.finfo(second.dtype).eps) if second.is_floating_point() else 0
    return first.shape == second.shape and torch.allclose(first.float(), second.float(), precision, 1e-6)


def _is_squashed(output: Tensor, logits: Tensor) -> bool:
    """Whether the model ends in a softmax or its like, which loses the size of the logits."""
    return any(_same(output, squashed) for squashed in (logits.softmax(1), logits.log_softmax(1), logits.sigmoid()))


def _pooled(values: Any, module: nn.Module, mask: Tensor | None) -> Tensor:
    """The mean over a map's positions or a sequence's tokens. It is a copy, since the next layer may work in place."""
    values = next(_tensors(values), torch.empty(0, 0))
    if values.ndim <= 2 or not values.is_floating_point():
        return values.clone()
    # Channels come before an image's positions and after a text's, unless the module's weights say otherwise.
    widths = {size for weight in module.parameters() for size in weight.shape[:2]}
    usual, other = (-1, 1) if values.ndim == 3 else (1, -1)
    channels = other if values.shape[other] in widths and values.shape[usual] not in widths else usual
    positions = values.movedim(channels, -1).flatten(1, -2)
    if mask is None or mask.shape != positions.shape[:2]:
        return positions.mean(1)
    return (positions * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
