"""transformers' image models. Their features are what the classifier reads, or else the model's own pooling."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
import transformers

from oodleak_core.support.errors import InputError
from oodleak_tools.backbones.checkpoints import Inputs, Loaded, read_image_processor, read_model


def load_classifier(name: str, size: int | None) -> Loaded:
    model, gaps = read_model(transformers.AutoModelForImageClassification, name)
    if not hasattr(model, "classifier"):  # it has two heads, or one that is part of a decoder
        return load(name, size)
    model.classifier = torch.nn.Identity()
    prepare, options = image_inputs(name, size, model.forward)
    return Loaded(model, prepare, lambda model, **inputs: model(**inputs, **options).logits.flatten(1), gaps)


def load(name: str, size: int | None) -> Loaded:
    model, gaps = read_model(transformers.AutoModel, name)
    model = getattr(model, "vision_model", model)
    prepare, options = image_inputs(name, size, model.forward)
    has_class_token = any(key.endswith(("cls_token", "class_embedding")) for key in model.state_dict())
    # ViT's and DeiT's pooler is a further dense layer, which their classifiers skip and many checkpoints lack.
    has_dense_pooler = hasattr(getattr(model, "pooler", None), "dense")
    masks_patches = model.config.model_type == "vit_mae"
    if masks_patches:
        model.config.mask_ratio = 0.0

    def forward(model: Any, **inputs: torch.Tensor) -> torch.Tensor:
        if masks_patches:
            inputs["noise"] = _patch_order(inputs["pixel_values"], model.config.patch_size)
        output = model(**inputs, **options)
        if output.get("pooler_output") is not None and not has_dense_pooler:
            return output.pooler_output.flatten(1)
        hidden = output.last_hidden_state
        if hidden.ndim == 4:
            return hidden.mean((2, 3))
        return hidden[:, 0] if has_class_token else hidden.mean(1)

    return Loaded(model, prepare, forward, gaps)


def image_inputs(
    name: str, size: int | None, method: Callable[..., Any]
) -> tuple[Callable[[list[Any]], Inputs], dict[str, Any]]:
    """The function that prepares images for a model's `method`, and the options that `method` needs at this size."""
    processor, accepted = read_image_processor(name), inspect.signature(method).parameters
    resized, options = {}, {}
    if size:
        sides = {key: size for key, value in dict(processor.size or {}).items() if value}
        if not sides or not processor.do_resize:
            raise InputError(f"{name} does not resize images to a side that can be chosen. Leave out --size.")
        resized = {"size": sides, "crop_size": {"height": size, "width": size}}
        if "interpolate_pos_encoding" in accepted:
            options = {"interpolate_pos_encoding": True}

    def prepare(images: list[Any]) -> Inputs:
        inputs = processor(images, return_tensors="pt", **resized)
        return {key: value for key, value in inputs.items() if key in accepted}

    return prepare, options


def _patch_order(pixels: torch.Tensor, patch: int) -> torch.Tensor:
    """ViT-MAE shuffles its patches by sorting random noise. Rising numbers in its place keep them in order."""
    count = (pixels.shape[2] // patch) * (pixels.shape[3] // patch)
    return torch.arange(count, device=pixels.device).expand(len(pixels), count)
