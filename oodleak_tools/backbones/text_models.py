"""transformers' text models, which have no pooling of their own. Their features are the last layer's mean."""

import inspect
from typing import Any

import torch
import transformers

from oodleak_tools.backbones.checkpoints import Inputs, Loaded, read_model, read_tokenizer

DEFAULT_TOKENS = 512


def load(name: str, size: int | None) -> Loaded:
    model, gaps = read_model(transformers.AutoModel, name)
    if hasattr(model, "encoder") and hasattr(model, "decoder"):
        model = model.encoder
    model = getattr(model, "text_model", model)
    tokenizer = read_tokenizer(name)
    set_up_batching(tokenizer, model)
    tokens = min(size or DEFAULT_TOKENS, tokenizer.model_max_length, count_positions(model))
    accepted = inspect.signature(model.forward).parameters

    def prepare(texts: list[str]) -> Inputs:
        options = {"padding": True, "truncation": True, "max_length": tokens, "return_attention_mask": True}
        encoded = tokenizer(never_empty(texts), return_tensors="pt", **options)
        return {key: value for key, value in encoded.items() if key in accepted or key == "attention_mask"}

    def forward(model: Any, **inputs: torch.Tensor) -> torch.Tensor:
        hidden = model(**inputs).last_hidden_state.float()
        weights = inputs["attention_mask"].unsqueeze(-1)
        return (hidden * weights).sum(1) / weights.sum(1).clamp(min=1)

    return Loaded(model, prepare, forward, gaps)


def set_up_batching(tokenizer: Any, model: Any) -> None:
    # Padding on the left would move a text's positions by the length of the longest text in its batch.
    tokenizer.padding_side = "right"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token or tokenizer.unk_token
    model.config.use_cache = False  # it serves only to generate text


def count_positions(model: Any) -> float:
    """The most tokens that the model can take. A tokenizer does not always know."""
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    if not positions or positions < 0:
        return float("inf")
    for name, layer in model.named_modules():
        if name.endswith("position_embeddings") and getattr(layer, "padding_idx", None) is not None:
            return positions - layer.padding_idx - 1  # RoBERTa and its kin count from the one after the padding's
    return positions


def never_empty(texts: list[str]) -> list[str]:
    """A tokenizer without special tokens would turn an empty text into no tokens at all."""
    return [text or " " for text in texts]
