"""A backbone cut in two: frozen layers, whose output can be cached, and a tail to train."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from oodleak_core.comparison.blocks import blocks_of
from oodleak_core.support.errors import InputError
from oodleak_tools.backbones.loading import Backbone, Inputs

HIDDEN = "hidden"


class _Reached(Exception):
    """Ends a forward pass at the cut."""


class Cut:
    """`depth` is the number of last blocks in the tail; None puts the whole model there."""

    def __init__(self, backbone: Backbone, depth: int | None, example: Inputs) -> None:
        self.backbone, self.depth = backbone, depth
        self.blocks = [block for _, block in blocks_of(backbone.model)]
        # The tail still runs the model's first layer and discards the result, so one image will do.
        self.stand_in = {key: value[:1] for key, value in example.items() if value.is_floating_point()}
        if depth is None:
            return
        if depth > len(self.blocks):
            raise InputError(f"The model has {len(self.blocks)} blocks, not {depth}. Use --train-blocks all.")
        with suppress(RuntimeError, TypeError, IndexError, KeyError):
            whole, joined = backbone.features(example), self.tail().features(self.frozen(example))
            if abs(whole - joined).max() <= 0.05 * abs(whole).max():
                return
        raise InputError("This model's last blocks cannot be run on their own. Use --train-blocks all.")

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
        first, stand_in = found[-self.depth][1], self.backbone.moved(self.stand_in)

        def forward(model: nn.Module, hidden: torch.Tensor, **inputs: torch.Tensor) -> torch.Tensor:
            with first.register_forward_pre_hook(lambda _, arguments: (hidden, *arguments[1:])):
                return self.backbone.forward(model, **stand_in, **inputs)

        return replace(self.backbone, model=model, forward=forward)
