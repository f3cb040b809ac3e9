"""Find out whether an out-of-distribution benchmark leaks. Start with `audit`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oodleak_core.api import audit as audit
    from oodleak_core.api import audit_files as audit_files
    from oodleak_core.api import audit_model as audit_model
    from oodleak_core.api import repair as repair
    from oodleak_core.comparison.live import compare_live as compare_live
    from oodleak_core.comparison.pooling import compare_runs as compare_runs
    from oodleak_core.comparison.running import compare as compare
    from oodleak_core.diagnosis.fingerprint import Rule as Rule
    from oodleak_core.explorer.bundle_explorer import Explorer as Explorer
    from oodleak_core.explorer.notebook import explore as explore
    from oodleak_core.readers.files import read_split as read_split
    from oodleak_core.sets.demos import open_bundle as open_bundle
    from oodleak_core.sets.setting import Setting as Setting
    from oodleak_core.sets.split import Split as Split
    from oodleak_core.support.errors import InputError as InputError
    from oodleak_core.views.audit import Audit as Audit

# Loaded on first use, so that `oodleak --help` and the UMAP worker do not wait for scikit-learn.
_HOMES = {
    "Audit": "views.audit",
    "Explorer": "explorer.bundle_explorer",
    "InputError": "support.errors",
    "Rule": "diagnosis.fingerprint",
    "Setting": "sets.setting",
    "Split": "sets.split",
    "audit": "api",
    "audit_files": "api",
    "audit_model": "api",
    "compare": "comparison.running",
    "compare_runs": "comparison.pooling",
    "compare_live": "comparison.live",
    "explore": "explorer.notebook",
    "open_bundle": "sets.demos",
    "read_split": "readers.files",
    "repair": "api",
}
__all__ = [name for name in _HOMES if name != "compare_live"]  # which `import *` would load torch for


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
