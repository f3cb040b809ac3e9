"""The one error that is the user's to fix."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """Bad input. The message names the cause and, where there is one, the remedy."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    shown = [str(name) for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", …" if len(shown) > most else "")
