"""Find out whether an out-of-distribution benchmark leaks. Start with `audit`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oodleak_core.api import Audit, audit, repair
    from oodleak_core.explorer import Explorer, Setting
    from oodleak_core.scoring.fingerprint import Rule
    from oodleak_core.sets.catalogue import open_bundle
    from oodleak_core.sets.errors import InputError
    from oodleak_core.sets.files import read_split

__all__ = [
    "Audit",
    "Explorer",
    "InputError",
    "Rule",
    "Setting",
    "audit",
    "open_bundle",
    "read_split",
    "repair",
]

# Loaded on first use, so that `oodleak --help` and the UMAP worker do not wait for scikit-learn.
_HOMES = ("sets.errors", "scoring.fingerprint", "sets.catalogue", "sets.files", "api", "explorer")


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in _HOMES:
            if hasattr(module := import_module(f"{__name__}.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
