"""A backbone cut in two: frozen layers, whose output can be cached, and a tail to train."""

from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from oodleak_core.comparison.blocks import blocks_of
from oodleak_core.support.errors import InputError
from oodleak_tools.backbones.loading import Backbone, Inputs

HIDDEN = "hidden"
TOLERANCE = 1e-3  # of the largest feature, between the whole model and its two halves in float32


class _Reached(Exception):
    """Ends a forward pass at the cut."""


class Cut:
    """A trainable backbone, cut before its last `depth` blocks. A depth of None puts the whole model in the tail."""

    def __init__(self, backbone: Backbone, depth: int | None, example: Inputs) -> None:
        self.backbone, self.depth = backbone, depth
        self.blocks = [block for _, block in blocks_of(backbone.model)]
        # The tail still runs the model's first layer and discards the result, so one image will do.
        self.stand_in = {key: value[:1] for key, value in example.items() if value.is_floating_point()}
        if depth is None:
            return
        if depth > len(self.blocks):
            raise InputError(f"The model has {len(self.blocks)} blocks, not {depth}. Use --train-blocks all.")
        if not self._halves_make_the_whole(example):
            raise InputError("This model's last blocks cannot be run on their own. Use --train-blocks all.")

    def _halves_make_the_whole(self, example: Inputs) -> bool:
        """Tried in float32, so that a real difference cannot pass for rounding."""
        exact = copy(self)
        exact.backbone = replace(self.backbone, dtype=torch.float32)
        whole = exact.backbone.features(example)
        try:
            joined = exact.tail().features(exact.frozen(example))
        except (RuntimeError, TypeError, IndexError, KeyError, ValueError):
            return False
        return bool(abs(whole - joined).max() <= TOLERANCE * abs(whole).max())

    def frozen(self, inputs: Inputs) -> Inputs:
        """What the tail needs of these examples."""
        if self.depth is None:
            return inputs
        needed = {key: value for key, value in inputs.items() if key not in self.stand_in}

        def stop(_: nn.Module, arguments: tuple[Any, ...]) -> None:
            needed[HIDDEN] = arguments[0]
            raise _Reached

        with self.blocks[-self.depth].register_forward_pre_hook(stop), suppress(_Reached):
            self.backbone.features(inputs)
        return needed

    def tail(self) -> Backbone:
        """A fresh copy of the tail, which takes what `frozen` gives."""
        model = deepcopy(self.backbone.model)
        if self.depth is None:
            return replace(self.backbone, model=model)
        found = blocks_of(model)
        for holder, block in found[: -self.depth]:
            del holder[list(holder).index(block)]
        _keep_last_layer_types(model, len(found), self.depth)
        first, stand_in = found[-self.depth][1], self.backbone.moved(self.stand_in)

        def forward(model: nn.Module, hidden: torch.Tensor, **inputs: torch.Tensor) -> torch.Tensor:
            with first.register_forward_pre_hook(lambda _, arguments: (hidden, *arguments[1:])):
                return self.backbone.forward(model, **stand_in, **inputs)

        return replace(self.backbone, model=model, forward=forward)


def _keep_last_layer_types(model: nn.Module, count: int, depth: int) -> None:
    """Some transformers look up a block's kind of attention, local or global, by its place in the list."""
    for module in model.modules():
        config: Any = getattr(module, "config", None)
        if len(getattr(config, "layer_types", None) or ()) == count:
            config.layer_types = config.layer_types[-depth:]
