"""A backbone cut in two: frozen layers, whose output can be cached, and a tail to train."""

from collections import Counter, defaultdict
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from oodleak_core.models.backbones import Backbone, Inputs
from oodleak_core.sets.errors import InputError

HIDDEN = "hidden"
LISTS = (nn.ModuleList, nn.Sequential)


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


def blocks_of(model: nn.Module) -> list[tuple[Any, nn.Module]]:
    """The model's repeated unit, in order, each with the list that holds it."""
    levels = defaultdict(list)
    for name, holder in model.named_modules():
        for block in holder if isinstance(holder, LISTS) else ():
            if not isinstance(block, LISTS) and any(True for _ in block.children()):
                levels[name.count(".")].append((holder, block))
    sizes = {at: sum(p.numel() for _, block in found for p in block.parameters()) for at, found in levels.items()}
    # Stages, blocks and a block's parts all hold most of the weights. The blocks lie in the innermost lists,
    # unless those are the parts, which differ in kind.
    heavy = [levels[at] for at in sorted(levels) if sizes[at] > 0.7 * max(sizes.values())]
    return max(heavy, key=lambda found: max(Counter(type(block) for _, block in found).values()), default=[])
