"""From what the user typed as a model to its family's loader.

A family is imported only when it is needed, since each library takes seconds to import.
"""

import json
from http import HTTPStatus
from pathlib import Path
from typing import Any

from oodleak_core.support.errors import InputError
from oodleak_tools.backbones.checkpoints import Loaded, is_weights_file

TIMM_SOURCES = ("hf-hub:", "local-dir:")
PLAIN = "transformers:"  # before a sentence-transformers model, it asks for the transformer inside
OWN_MODEL = (
    "To audit a model of your own, build it in Python and call "
    "oodleak_core.audit_model(model, fit_loader, id_loader, ood_loader)."
)


def load_family(typed: str, is_text: bool, size: int | None) -> Loaded:
    name = typed.removeprefix(PLAIN)
    folder = model_folder(name)
    if timm_name := _timm_name(name, folder):
        if is_text:
            raise InputError(f"{name} is an image model, and the source holds text.")
        from oodleak_tools.backbones import timm_models

        return timm_models.load(timm_name, size)
    place = str(folder or name)
    if is_text and not typed.startswith(PLAIN) and (modules := _read_json(place, "modules.json")):
        from oodleak_tools.backbones import sentence_models

        return sentence_models.load(place, size, modules[0]["path"])
    return _load_transformers(place, is_text, size)


def _load_transformers(place: str, is_text: bool, size: int | None) -> Loaded:
    from transformers import AutoConfig

    from oodleak_tools.backbones import image_models, image_text_models, text_models

    config = AutoConfig.from_pretrained(place, trust_remote_code=False)
    if any(architecture.endswith("ForImageClassification") for architecture in config.architectures or ()):
        if is_text:
            raise InputError(f"{place} is an image model, and the source holds text.")
        return image_models.load_classifier(place, size)
    if kind := image_text_models.model_class(config):
        load = image_text_models.load_for_text if is_text else image_text_models.load_for_images
        return load(kind, place, size)
    return text_models.load(place, size) if is_text else image_models.load(place, size)


def model_folder(typed: str) -> Path | None:
    """The local model that a name stands for. It comes before a published model of the same name."""
    name = typed.removeprefix(PLAIN).removeprefix("local-dir:")
    path = Path(name).expanduser()
    if path.is_file() or is_weights_file(path):
        if path.is_file() and (path.parent / "config.json").is_file():
            raise InputError(f"{name} is one file of a model. Give its folder, {path.parent}. {OWN_MODEL}")
        raise InputError(f"{name} is a file, and weights alone do not say which model they belong to. {OWN_MODEL}")
    if (path / "config.json").is_file() or (path / "modules.json").is_file():
        return path
    if path.is_dir() and any(map(is_weights_file, path.iterdir())):
        raise InputError(f"{name} holds weights, but no config.json to say which model they belong to. {OWN_MODEL}")
    return None  # a folder that holds no model, such as the bundle being written, may share a model's name


def _timm_name(name: str, folder: Path | None) -> str | None:
    """What timm calls this model, if it is one of timm's."""
    if folder:
        return f"local-dir:{folder}" if _is_timm_config(str(folder)) else None
    if name.startswith(TIMM_SOURCES):
        return name
    import timm

    if timm.is_model(name.removeprefix("timm/")):
        return name.removeprefix("timm/")
    if Path(name).expanduser().is_dir():
        raise InputError(f"The folder {name} holds no model: it has no config.json.")
    if name.startswith((".", "~")) or Path(name).is_absolute():
        raise InputError(f"There is no folder {name}.")
    return f"hf-hub:{name}" if _is_timm_config(name) else None


def _is_timm_config(place: str) -> bool:
    """timm writes "architecture", and transformers "architectures"."""
    config = _read_json(place, "config.json") or {}
    return "architecture" in config and config.get("model_type") in (None, "timm_wrapper")


def _read_json(place: str, file: str) -> Any:
    """A file of a local or published model, or None if the model has none."""
    if Path(place).is_dir():
        path = Path(place, file)
        return json.loads(path.read_bytes()) if path.is_file() else None
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        return json.loads(Path(hf_hub_download(place, file)).read_bytes())
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.LocalEntryNotFoundError as error:
        cause = error.__cause__
        if isinstance(cause, errors.HfHubHTTPError) and cause.response.status_code == HTTPStatus.NOT_FOUND:
            return None  # a mirror's answer, which lacks the hub's own error code
        if try_to_load_from_cache(place, file) is not None:  # the cache remembers that the model has no such file
            return None
        raise InputError(
            f"Hugging Face did not answer for {place}, and its {file} is not in the cache. "
            "Check the name and the connection, or give the model's folder."
        ) from None
