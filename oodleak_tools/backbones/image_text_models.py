"""CLIP, SigLIP and their kin. Their features are the embedding that images and texts share, at its own length."""

from typing import Any

import torch
import transformers

from oodleak_tools.backbones.checkpoints import Inputs, Loaded, read_model, read_tokenizer
from oodleak_tools.backbones.image_models import image_inputs
from oodleak_tools.backbones.text_models import count_positions, never_empty, set_up_batching

TOWERS = ("clip_text_model", "clip_vision_model", "siglip_text_model", "siglip2_text_model")
PROJECTED_TOWERS = ("CLIPTextModelWithProjection", "CLIPVisionModelWithProjection")


def model_class(config: Any) -> Any:
    """The class that loads this model whole, or None if it is not of this family."""
    for architecture in config.architectures or ():
        if architecture in PROJECTED_TOWERS:
            return getattr(transformers, architecture)
    if config.model_type in TOWERS:
        return getattr(transformers, type(config).__name__.removesuffix("Config") + "Model")
    kind = transformers.MODEL_MAPPING.get(type(config), None)
    return kind if hasattr(kind, "get_image_features") and hasattr(kind, "get_text_features") else None


def load_for_images(kind: Any, name: str, size: int | None) -> Loaded:
    model, gaps = read_model(kind, name)
    method = _keep_one_tower(model, "get_image_features", drop="text_model")
    prepare, options = image_inputs(name, size, getattr(model, method))
    return Loaded(model, prepare, lambda model, **inputs: _embedding(model, method, inputs | options), gaps)


def load_for_text(kind: Any, name: str, size: int | None) -> Loaded:
    model, gaps = read_model(kind, name)
    method = _keep_one_tower(model, "get_text_features", drop="vision_model")
    tokenizer, positions = read_tokenizer(name), count_positions(model)
    tokens = min(size or positions, tokenizer.model_max_length, positions)
    if model.config.model_type.startswith("siglip"):  # it was trained on fully padded text, and reads the last place
        padding = {"padding": "max_length", "max_length": positions}
    else:
        set_up_batching(tokenizer, model)
        padding = {"padding": True}

    def prepare(texts: list[str]) -> Inputs:
        encoded = tokenizer(never_empty(texts), truncation=True, max_length=tokens)
        padded = tokenizer.pad(encoded, return_tensors="pt", **padding)
        return {key: padded[key] for key in ("input_ids", "attention_mask") if key in padded}

    return Loaded(model, prepare, lambda model, **inputs: _embedding(model, method, inputs), gaps)


def _keep_one_tower(model: Any, method: str, drop: str) -> str:
    """Drop the other tower, whose blocks must not be counted for fine-tuning. Returns the method to call."""
    if not hasattr(model, method):  # the checkpoint holds one tower alone
        return "forward"
    setattr(model, drop, None)
    return method


def _embedding(model: Any, method: str, inputs: Inputs) -> torch.Tensor:
    output = getattr(model, method)(**inputs)
    return next(output[key] for key in ("image_embeds", "text_embeds", "pooler_output") if key in output)
