"""sentence-transformers' models. Their features are what `encode` gives: pooled, projected and scaled as they say."""

from typing import Any

import torch
from sentence_transformers import SentenceTransformer

from oodleak_core.support.errors import InputError
from oodleak_tools.backbones.checkpoints import Gaps, Inputs, Loaded, read_model, require_vocabulary
from oodleak_tools.backbones.text_models import count_positions, never_empty, set_up_batching


def load(name: str, size: int | None, subfolder: str) -> Loaded:
    """`subfolder` is where modules.json puts the first module."""
    encoder = SentenceTransformer(name, device="cpu", model_kwargs={"dtype": torch.float32})
    transformer = getattr(encoder[0], "auto_model", None)
    if transformer is None:
        raise InputError(
            f"{name} begins with a {type(encoder[0]).__name__} module, and embed runs only those that begin with a "
            "Transformer. Encode the texts with sentence-transformers, and pass the arrays to oodleak_core.audit."
        )
    require_vocabulary(encoder.tokenizer, name)
    set_up_batching(encoder.tokenizer, transformer)
    encoder.max_seq_length = min(size or encoder.max_seq_length, count_positions(transformer))
    prompt = encoder.prompts.get(encoder.default_prompt_name)
    # The prompt's length, for one, is the same for every batch.
    constants = {key: value for key, value in encoder.preprocess(["a"], prompt).items() if not torch.is_tensor(value)}

    def prepare(texts: list[str]) -> Inputs:
        inputs = encoder.preprocess(never_empty(texts), prompt)
        return {key: value for key, value in inputs.items() if key not in constants}

    def forward(modules: Any, **inputs: torch.Tensor) -> torch.Tensor:
        values = inputs | constants
        for module in modules.values():
            values = module(values)
        return values["sentence_embedding"][:, : encoder.truncate_dim]

    # The encoder is a Sequential, whose modules would be taken for the blocks to fine-tune.
    modules = torch.nn.ModuleDict(encoder.named_children())
    return Loaded(modules, prepare, forward, _gaps(transformer, name, subfolder))


def _gaps(transformer: Any, name: str, subfolder: str) -> Gaps:
    """sentence-transformers does not pass on what a checkpoint lacks, so the checkpoint is read once more."""
    _, gaps = read_model(type(transformer), name, subfolder=subfolder, config=transformer.config)
    return Gaps.of(transformer, gaps.missing, gaps.unused)
