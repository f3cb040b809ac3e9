"""Which of a model's numbers may be rounded to bfloat16, and which must stay exact."""

import re
from functools import partial
from typing import Any

import torch

# A ResNet's stem and first block. In bfloat16 they move resnet50.a1_in1k's features by 7%, and all the rest by 1.5%.
EXACT_CONVOLUTIONS = 5
ROTARY_LAYER = re.compile("Rotary|Rope|RoPE")


def forbid_tf32() -> None:
    """By default, CUDA rounds a float32 convolution's inputs to 10 bits.

    This holds for the whole process, so that it covers a backward pass too.
    """
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False


def round_weights(model: torch.nn.Module, dtype: torch.dtype, trainable: bool) -> None:
    """Store in `dtype` what can bear it. A model that keeps float32 weights runs under autocast instead."""
    if any(isinstance(layer, torch.nn.BatchNorm2d) for layer in model.modules()):  # it magnifies rounding errors
        convolutions = [layer for layer in model.modules() if isinstance(layer, torch.nn.Conv2d)]
        for layer in convolutions[:EXACT_CONVOLUTIONS]:
            layer.forward = partial(_in_float32, layer)  # unlike a closure, it follows the layer into a deep copy
        rounded = convolutions[EXACT_CONVOLUTIONS:]
    elif _has_position_tables(model):
        rounded = []
    else:
        rounded = [model]
    if not trainable:
        for part in rounded:
            part.to(dtype)


def _has_position_tables(model: torch.nn.Module) -> bool:
    """Rotary frequencies are multiplied by a token's position, and so is any error in them."""
    has_buffers = any(buffer.is_floating_point() for buffer in model.buffers())
    return has_buffers or any(ROTARY_LAYER.search(type(layer).__name__) for layer in model.modules())


def _in_float32(layer: Any, values: torch.Tensor) -> torch.Tensor:
    with torch.autocast(values.device.type, enabled=False):
        return type(layer).forward(layer, values.float())
