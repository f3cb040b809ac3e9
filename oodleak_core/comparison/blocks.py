"""Find the blocks that a torch model repeats."""

from collections import Counter, defaultdict
from typing import Any

from torch import nn

LISTS = (nn.ModuleList, nn.Sequential)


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
