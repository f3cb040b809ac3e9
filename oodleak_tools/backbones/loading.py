"""A pretrained model as a function from examples to feature rows. docs/models.md says what those are."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from oodleak_core.support.errors import InputError
from oodleak_tools.backbones import trial
from oodleak_tools.backbones.checkpoints import Inputs, explaining, quieten
from oodleak_tools.backbones.families import load_family
from oodleak_tools.backbones.precision import forbid_tf32, round_weights


@dataclass(frozen=True)
class Backbone:
    model: Any
    prepare: Callable[[list[Any]], Inputs]  # runs on the CPU, ahead of the model
    forward: Callable[..., torch.Tensor]  # of the model and the inputs
    device: torch.device
    dtype: torch.dtype  # of the arithmetic. Weights that are to be trained stay float32

    def embed(self, examples: list[Any]) -> np.ndarray:
        return self.features(self.prepare(examples))

    def features(self, inputs: Inputs) -> np.ndarray:
        with torch.inference_mode():
            return self.run(inputs).cpu().numpy()

    def run(self, inputs: Inputs) -> torch.Tensor:
        mixed = self.dtype != self._stored
        with torch.autocast(self.device.type, self.dtype) if mixed else nullcontext():
            return self.forward(self.model, **self.moved(inputs)).float()

    def moved(self, inputs: Inputs) -> Inputs:
        return {
            key: value.to(
                self.device,
                self._stored if value.is_floating_point() else None,
                memory_format=torch.channels_last if value.ndim == 4 else torch.preserve_format,
            )
            for key, value in inputs.items()
        }

    @property
    def _stored(self) -> torch.dtype:
        return next(self.model.parameters()).dtype


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def describe(device: torch.device) -> str:
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type


def load_backbone(
    name: str, is_text: bool, size: int | None, full_precision: bool = False, trainable: bool = False
) -> Backbone:
    """Load `name`, or refuse it. `size` is the image side in pixels or the most tokens; None is the model's own."""
    quieten()
    forbid_tf32()
    use = "text" if is_text else "images"
    if size:
        use += f" at --size {size}"
    with explaining(f"The model {name} could not be loaded for {use}"):
        loaded = load_family(name, is_text, size)
    trial.spoil_missing_weights(loaded.gaps)
    device = best_device()
    loaded.model.eval().to(device, torch.float32, memory_format=torch.channels_last)
    exact = Backbone(loaded.model, loaded.prepare, loaded.forward, device, torch.float32)
    with explaining(f"The model {name} could not be run on {use}"):
        trial.require_true_features(name, exact.embed, is_text, loaded.gaps)
    if full_precision or fast_dtype(device) == torch.float32:
        return exact

    fast = replace(exact, dtype=fast_dtype(device))
    round_weights(fast.model, fast.dtype, trainable)
    advice = f"The model {name} needs --full-precision, since it fails in bfloat16"
    with explaining(advice):
        if not np.isfinite(fast.embed(trial.examples(is_text)[:1])).all():
            raise InputError(f"{advice}: its features are not finite numbers.")
    return fast
