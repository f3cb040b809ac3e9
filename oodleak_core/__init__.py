"""Find out whether an out-of-distribution benchmark leaks. Start with `audit`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oodleak_core.api import Audit as Audit
    from oodleak_core.api import audit as audit
    from oodleak_core.api import audit_files as audit_files
    from oodleak_core.experiments.comparison import compare as compare
    from oodleak_core.experiments.live import compare_live as compare_live
    from oodleak_core.explorer import Explorer as Explorer
    from oodleak_core.notebook import explore as explore
    from oodleak_core.repairs import repair as repair
    from oodleak_core.scoring.fingerprint import Rule as Rule
    from oodleak_core.sets.catalogue import open_bundle as open_bundle
    from oodleak_core.sets.conditions import Setting as Setting
    from oodleak_core.sets.errors import InputError as InputError
    from oodleak_core.sets.files import read_split as read_split

# Loaded on first use, so that `oodleak --help` and the UMAP worker do not wait for scikit-learn.
_HOMES = {
    "Audit": "api",
    "Explorer": "explorer",
    "InputError": "sets.errors",
    "Rule": "scoring.fingerprint",
    "Setting": "sets.conditions",
    "audit": "api",
    "audit_files": "api",
    "compare": "experiments.comparison",
    "compare_live": "experiments.live",
    "explore": "notebook",
    "open_bundle": "sets.catalogue",
    "read_split": "sets.files",
    "repair": "repairs",
}
__all__ = [name for name in _HOMES if name != "compare_live"]  # which `import *` would load torch for


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
