"""A timm or transformers model as a function from examples to feature rows."""

import inspect
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from oodleak_core.support.errors import InputError

Inputs = dict[str, Any]
# A ResNet's stem and first block. In bfloat16 they move resnet50.a1_in1k's features by 7%, and all the rest by 1.5%.
EXACT_CONVOLUTIONS = 5


@dataclass(frozen=True)
class Backbone:
    model: Any
    prepare: Callable[[list[Any]], Inputs]  # runs on the CPU, ahead of the model
    forward: Callable[..., torch.Tensor]  # of the model and the inputs
    device: torch.device
    dtype: torch.dtype  # of the arithmetic. Weights that are to be trained stay float32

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


def quieten() -> None:
    """Keep transformers' loading bars and remarks on unused weights out of our progress."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():  # on a terminal they also show downloads
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def load_backbone(
    name: str, is_text: bool, size: int | None, full_precision: bool = False, trainable: bool = False
) -> Backbone:
    """Load `name`. `size` is the image side in pixels or the most tokens; None is the model's own."""
    quieten()
    import timm

    loader = _text if is_text else _transformers_vision
    if name.startswith(("timm/", "hf-hub:", "local-dir:")) or timm.is_model(name):
        if is_text:
            raise InputError(f"{name} is an image model, and the source holds text.")
        loader = _timm
    try:
        model, prepare, forward = loader(name, size)
    except (OSError, RuntimeError, ValueError, ImportError) as error:
        kind = "text" if is_text else "images"
        raise InputError(f"The model {name} could not be loaded for {kind}: {error}") from None
    device = best_device()
    dtype = torch.float32 if full_precision else fast_dtype(device)
    model.eval().to(device, torch.float32, memory_format=torch.channels_last)
    rounded = [model]
    if any(isinstance(layer, torch.nn.BatchNorm2d) for layer in model.modules()):  # it magnifies rounding errors
        convolutions = [layer for layer in model.modules() if isinstance(layer, torch.nn.Conv2d)]
        for layer in convolutions[:EXACT_CONVOLUTIONS]:
            layer.forward = partial(_in_float32, layer)  # unlike a closure, it follows the layer into a deep copy
        rounded = convolutions[EXACT_CONVOLUTIONS:]
    for part in () if trainable else rounded:
        part.to(dtype)
    return Backbone(model, prepare, forward, device, dtype)


def _in_float32(layer: Any, values: torch.Tensor) -> torch.Tensor:
    with torch.autocast(values.device.type, enabled=False):
        return type(layer).forward(layer, values.float())


def _timm(name: str, size: int | None) -> tuple[Any, Any, Any]:
    import timm

    name = name.removeprefix("timm/")
    config = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
    resized = {"img_size": size} if size and config and config.fixed_input_size else {}
    model = timm.create_model(name, pretrained=True, num_classes=0, **resized)
    settings = timm.data.resolve_model_data_config(model)
    if size:
        settings |= {"input_size": (3, size, size), "crop_pct": 1.0}
    transform = timm.data.create_transform(**settings)
    return model, lambda images: {"x": torch.stack([transform(image) for image in images])}, lambda model, x: model(x)


def _transformers_vision(name: str, size: int | None) -> tuple[Any, Any, Any]:
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(name)
    model = AutoModel.from_pretrained(name)
    model = getattr(model, "vision_model", model)
    resized, options = {}, {}
    if size:
        sides = {key: size for key, value in dict(processor.size).items() if value}
        resized = {"size": sides, "crop_size": {"height": size, "width": size}}
        if "interpolate_pos_encoding" in inspect.signature(model.forward).parameters:
            options = {"interpolate_pos_encoding": True}
    has_class_token = any(key.endswith(("cls_token", "class_embedding")) for key in model.state_dict())

    def prepare(images: list[Any]) -> Inputs:
        return {"pixel_values": processor(images, return_tensors="pt", **resized)["pixel_values"]}

    def forward(model: Any, pixel_values: torch.Tensor) -> torch.Tensor:
        # Not pooler_output: classification checkpoints leave the pooler untrained.
        hidden = model(pixel_values=pixel_values, **options).last_hidden_state
        if hidden.ndim == 4:
            return hidden.mean((2, 3))
        return hidden[:, 0] if has_class_token else hidden.mean(1)

    return model, prepare, forward


def _text(name: str, size: int | None) -> tuple[Any, Any, Any]:
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = AutoModel.from_pretrained(name)
    model = model.get_encoder() if model.config.is_encoder_decoder else getattr(model, "text_model", model)
    tokens = min(size or 512, tokenizer.model_max_length)

    def prepare(texts: list[str]) -> Inputs:
        # A tokenizer without special tokens would turn an empty text into no tokens at all.
        texts = [text or " " for text in texts]
        options = {"padding": True, "truncation": True, "max_length": tokens, "return_attention_mask": True}
        encoded = tokenizer(texts, return_tensors="pt", **options)
        return {key: encoded[key] for key in ("input_ids", "attention_mask")}

    def forward(model: Any, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        hidden = model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state.float()
        weights = attention_mask.unsqueeze(-1)
        return (hidden * weights).sum(1) / weights.sum(1).clamp(min=1)

    return model, prepare, forward
