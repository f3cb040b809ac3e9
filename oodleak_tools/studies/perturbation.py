"""The perturbation-response signature (PRS): how a model's answer moves when an attention head is masked.

The paper's summaries do not give its form, so this one is a reconstruction. For each masked head it holds the
log of the features' cosine distance, the log of the prediction's KL divergence, and the change in the logit
margin of the predicted class.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import special

from oodleak_core.sets.arrays import lengths
from oodleak_core.support.errors import InputError
from oodleak_tools.backbones.loading import Inputs
from oodleak_tools.training.finetune import Tuned

# The layer that joins the heads, in timm and in transformers' BERT, DistilBERT and newer models.
JOINING_LAYER = re.compile(r"(attn\.proj|attention\.output\.dense|out_lin|o_proj|out_proj)$")
FLOOR = 1e-9  # the least value whose logarithm is taken
Head = tuple[torch.nn.Module, slice]


def attention_heads(model: torch.nn.Module, most: int | None) -> list[Head]:
    """Up to `most` heads, spread evenly over the model's blocks."""
    layers = [layer for name, layer in model.named_modules() if JOINING_LAYER.search(name)]
    counts = [layer.num_heads for layer in model.modules() if hasattr(layer, "num_heads")]
    if not layers:
        raise InputError("The perturbation signature needs a transformer, and this model has no attention heads.")
    count = counts[0] if counts else model.config.num_attention_heads
    width = layers[0].in_features // count
    heads = [(layer, slice(at * width, (at + 1) * width)) for layer in layers for at in range(count)]
    return [heads[at] for at in np.linspace(0, len(heads) - 1, min(most or len(heads), len(heads))).astype(int)]


def signature(tuned: Tuned, heads: list[Head], inputs: Inputs) -> np.ndarray:
    """Three numbers a head for each example."""
    tail = replace(tuned.tail, dtype=torch.float32)  # bfloat16's rounding would hide the effect of one head

    def answer() -> tuple[np.ndarray, np.ndarray]:
        features = tail.features(inputs).astype(float)
        return features / lengths(features)[:, None], special.log_softmax(features @ tuned.weight.T + tuned.bias, 1)

    def margin(log_probs: np.ndarray) -> np.ndarray:
        return log_probs[predicted] - special.logsumexp(log_probs, axis=1, b=~predicted)

    direction, log_probs = answer()
    predicted = np.eye(log_probs.shape[1], dtype=bool)[log_probs.argmax(1)]
    columns = []
    for head in heads:
        with _masking(*head):
            moved, moved_log_probs = answer()
        distance = 1 - np.vecdot(direction, moved)
        divergence = np.vecdot(np.exp(log_probs), log_probs - moved_log_probs)
        columns += [
            np.log(distance.clip(FLOOR)),
            np.log(divergence.clip(FLOOR)),
            margin(moved_log_probs) - margin(log_probs),
        ]
    return np.column_stack(columns)


@contextmanager
def _masking(layer: torch.nn.Module, columns: slice) -> Iterator[None]:
    def mask(_: Any, arguments: tuple[torch.Tensor]) -> torch.Tensor:
        masked = arguments[0].clone()
        masked[..., columns] = 0
        return masked

    with layer.register_forward_pre_hook(mask):
        yield
