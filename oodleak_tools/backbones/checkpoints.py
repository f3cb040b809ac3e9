"""Reading a checkpoint, and noting which of the model's weights it did not supply.

transformers and timm both leave such weights at their random first values, and at most log a remark.
"""

import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from oodleak_core.support.errors import InputError

Inputs = dict[str, Any]
WEIGHT_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".pkl", ".tar", ".onnx", ".h5", ".keras")
# A checkpoint must supply these buffers, which are learned. The model computes its other buffers itself.
LEARNED_BUFFERS = ("running_mean", "running_var")


@dataclass(frozen=True)
class Gaps:
    """Where a checkpoint and its model do not match."""

    missing: dict[str, torch.Tensor] = field(default_factory=dict)  # the model's own tensors, by name
    unused: tuple[str, ...] = ()  # names in the checkpoint

    @classmethod
    def of(cls, model: torch.nn.Module, missing: Collection[str], unused: Collection[str]) -> "Gaps":
        learned = dict(model.named_parameters(remove_duplicate=False))
        learned |= {name: values for name, values in model.named_buffers() if name.endswith(LEARNED_BUFFERS)}
        return cls({name: values for name, values in learned.items() if name in missing}, tuple(sorted(unused)))

    def refusal(self, name: str) -> InputError:
        first = next(iter(self.missing))
        problem = (
            f"The checkpoint of {name} does not fit its model. Weights that are absent or of another shape: "
            f"{len(self.missing):,}, such as {first}. They would be random."
        )
        for key in self.unused:
            if key.endswith(f".{first}"):
                return InputError(
                    f"{problem} The checkpoint has {key}, so it was saved from a wrapper. Save the model inside it."
                )
        return InputError(f"{problem} Save the model again with its library, together with its config.json.")


@dataclass(frozen=True)
class Loaded:
    """What every family's loader returns. The model is in float32, on the CPU."""

    model: Any
    prepare: Callable[[list[Any]], Inputs]  # from examples to tensors that have one row an example
    forward: Callable[..., torch.Tensor]  # from the model and those tensors to features
    gaps: Gaps


@contextmanager
def explaining(problem: str) -> Iterator[None]:
    """Report a library's error as bad input. Damaged and unsuitable models raise errors of many kinds."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{problem}: {str(error) or type(error).__name__}") from error


def quieten() -> None:
    """Keep transformers' loading bars and remarks on unused weights out of our progress."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():  # on a terminal they also show downloads
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def is_weights_file(path: Path) -> bool:
    return path.suffix.lower() in WEIGHT_SUFFIXES and not path.is_dir()


def read_model(kind: Any, name: str, **options: Any) -> tuple[Any, Gaps]:
    """A transformers model of the class `kind`, and its checkpoint's gaps."""
    model, report = kind.from_pretrained(
        name,
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,  # they count as missing, below
        trust_remote_code=False,
        **options,
    )
    missing = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    return model, Gaps.of(model, missing, report["unexpected_keys"])


def read_image_processor(name: str) -> Any:
    from transformers import AutoImageProcessor

    return AutoImageProcessor.from_pretrained(name, trust_remote_code=False)


def read_tokenizer(name: str) -> Any:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    require_vocabulary(tokenizer, name)
    return tokenizer


def require_vocabulary(tokenizer: Any, name: str) -> None:
    """Without a tokenizer's files, transformers makes an empty one, which reads every word as unknown."""
    ordinary_tokens = len(tokenizer) - len(set(tokenizer.all_special_ids))
    if ordinary_tokens <= 1:  # an empty SentencePiece vocabulary still has its space
        raise InputError(f"{name} has no tokenizer files. Save the tokenizer there too, with save_pretrained.")


def read_image_text_model(class_name: str, name: str) -> tuple[Any, Any, Any]:
    """A model that must have every one of its weights, with its image processor and its tokenizer."""
    quieten()
    import transformers

    path = Path(name).expanduser()
    if path.is_file() or is_weights_file(path):
        raise InputError(f"{name} is a file. Give a model's name, or the folder that save_pretrained wrote.")
    place = str(path) if path.is_dir() else name
    with explaining(f"The model {name} could not be loaded"):
        model, gaps = read_model(getattr(transformers, class_name), place)
        if gaps.missing:
            raise gaps.refusal(name)
        return model, read_image_processor(place), read_tokenizer(place)
