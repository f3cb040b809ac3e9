"""timm's models. Their features are what the classifier reads: timm's own output with `num_classes=0`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import timm
import torch
from torch.nn.modules.module import register_module_module_registration_hook

from oodleak_tools.backbones.checkpoints import Gaps, Inputs, Loaded


def load(name: str, size: int | None) -> Loaded:
    """`name` is in timm's registry, or begins with `hf-hub:` or `local-dir:`."""
    options = {"img_size": size} if size and _has_fixed_size(name) else {}
    model, gaps = _create(name, options)
    settings = timm.data.resolve_model_data_config(model)
    channels = settings["input_size"][0]
    if size:
        settings |= {"input_size": (channels, size, size), "crop_pct": 1.0}
    transform = timm.data.create_transform(**settings)

    def prepare(images: list[Any]) -> Inputs:
        if channels == 1:
            images = [image.convert("L") for image in images]
        return {"x": torch.stack([transform(image) for image in images])}

    return Loaded(model, prepare, lambda model, x: model(x), gaps)


def _has_fixed_size(name: str) -> bool:
    """Such a model must be built for another size, and timm then resamples its position embeddings."""
    source, place = timm.models.parse_model_name(name)
    if source == "local-dir":
        config = json.loads((Path(place) / "config.json").read_bytes())
        return bool(config.get("pretrained_cfg", config).get("fixed_input_size"))
    if source == "hf-hub":
        return bool(timm.models.load_model_config_from_hf(place)[0].get("fixed_input_size"))
    config = timm.get_pretrained_cfg(name)
    return bool(config and config.fixed_input_size)


def _create(name: str, options: dict[str, Any]) -> tuple[Any, Gaps]:
    """Without a classifier, timm loads leniently and keeps torch's report to itself. So each module passes it on."""
    missing: set[str] = set()
    unused: set[str] = set()

    def note(_: torch.nn.Module, report: Any) -> None:
        missing.update(report.missing_keys)
        unused.update(report.unexpected_keys)

    with ExitStack() as hooks:

        def watch(parent: torch.nn.Module, *_: Any) -> None:
            hooks.enter_context(parent.register_load_state_dict_post_hook(note))

        hooks.enter_context(register_module_module_registration_hook(watch))
        model = timm.create_model(name, pretrained=True, num_classes=0, **options)
    return model, Gaps.of(model, missing, unused)
