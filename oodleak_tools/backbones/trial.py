"""A trial of a loaded model on two made-up examples. It finds faults in any architecture, with no list of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image

from oodleak_core.support.errors import InputError
from oodleak_tools.backbones.checkpoints import Gaps

TEXTS = ["A short text.", "A second text, which is so much longer that the first is padded to match it."]
IMAGE_SHAPES = [(40, 48, 3), (56, 44, 3)]
TOLERANCE = 1e-3  # of a row's length. Between batches, float32's rounding moves it by about a millionth

Embed = Callable[[list[Any]], np.ndarray]


def examples(is_text: bool) -> list[Any]:
    if is_text:
        return TEXTS
    rng = np.random.default_rng(0)
    return [Image.fromarray(rng.integers(256, size=shape, dtype=np.uint8)) for shape in IMAGE_SHAPES]


def spoil_missing_weights(gaps: Gaps) -> None:
    """Many checkpoints lack weights that the features never use. As NaN, those that they do use will show."""
    with torch.no_grad():
        for weights in gaps.missing.values():
            weights.fill_(torch.nan)


def require_true_features(name: str, embed: Embed, is_text: bool, gaps: Gaps) -> None:
    """Each example must get one vector, made from the checkpoint's weights and from that example alone."""
    pair = examples(is_text)
    together = embed(pair)
    if not np.isfinite(together).all():
        if gaps.missing:
            raise gaps.refusal(name)
        raise InputError(f"{name} gives features that are not finite numbers. Its weights may be damaged.")
    if together.ndim != 2 or len(together) != len(pair) or not together.size:
        raise InputError(f"{name} does not give one vector for each example. Choose another model.")
    alone = embed(pair[:1])[0]
    if alone.shape != together[0].shape or np.linalg.norm(alone - together[0]) > TOLERANCE * np.linalg.norm(alone):
        raise InputError(
            f"{name} gives an example different features from one pass or batch to the next, "
            "so they cannot be compared. Choose another model."
        )
