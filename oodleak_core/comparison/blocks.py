"""Find the blocks that a torch model repeats."""

from collections import Counter, defaultdict
from typing import Any

from torch import nn

LISTS = (nn.ModuleList, nn.Sequential)
HEAVY_SHARE = 0.7  # of the weights at the depth that has the most


def blocks_of(model: nn.Module) -> list[tuple[Any, nn.Module]]:
    """The model's repeated unit, in order, each with the list that holds it."""
    levels = defaultdict(list)
    for name, holder in model.named_modules():
        for block in holder if isinstance(holder, LISTS) else ():
            if not isinstance(block, LISTS) and list(block.children()):
                levels[name.count(".")].append((holder, block))
    sizes = {depth: sum(_size(block) for _, block in found) for depth, found in levels.items()}
    # Stages, blocks and a block's parts all hold most of the weights. The blocks lie in the innermost lists,
    # unless those are the parts, which differ in kind.
    heavy = [levels[depth] for depth in sorted(levels) if sizes[depth] > HEAVY_SHARE * max(sizes.values())]
    return max(heavy, key=_most_of_one_kind, default=[])


def _size(block: nn.Module) -> int:
    return sum(parameter.numel() for parameter in block.parameters())


def _most_of_one_kind(found: list[tuple[Any, nn.Module]]) -> int:
    return max(Counter(type(block) for _, block in found).values())
