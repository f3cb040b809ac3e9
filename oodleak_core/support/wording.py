"""Small pieces of sentences: lists, counts and intervals."""

from collections.abc import Iterable, Sequence
from itertools import islice


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    shown = [str(name) for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", …" if len(shown) > most else "")


def series(phrases: Sequence[str], conjunction: str = "and") -> str:
    """`a, b and c`."""
    if len(phrases) < 2:
        return "".join(phrases)
    return f"{', '.join(phrases[:-1])} {conjunction} {phrases[-1]}"


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}es" if noun.endswith("s") else f"{count:,} {noun}s"


def as_sentence(phrase: str) -> str:
    return f"{phrase[:1].upper()}{phrase[1:]}."


def with_interval(value: float, low: float, high: float, form: str = ".3f") -> str:
    """`0.812 (0.790–0.833)`."""
    return f"{value:{form}} ({low:{form}}–{high:{form}})"
