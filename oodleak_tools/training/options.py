"""How a backbone is fine-tuned. It imports nothing heavy, so the command line can check it at once."""

from dataclasses import dataclass

from oodleak_core.support.errors import InputError


@dataclass(frozen=True)
class Training:
    blocks: int | None  # the last ones, which are trained; None trains the whole model
    epochs: int = 3
    learning_rate: float | None = None  # None lets the depth decide


def parse_blocks(word: str) -> int | None:
    if word.casefold() == "all":
        return None
    if not word.isdecimal() or not int(word):
        raise InputError(f"--train-blocks takes a count from 1, or 'all', not '{word}'.")
    return int(word)
