"""The summaries that a bundle keeps in its sweep.json. They go stale when its content or the method changes."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import xxhash

from oodleak_core.sets.bundle import SWEEP, Bundle
from oodleak_core.sets.setting import Setting
from oodleak_core.support.saving import save

Summary = dict[str, Any]
PACKAGE = Path(__file__).parents[1]
METHOD_FILES = (
    "checks/**/*.py",
    "scoring/*.py",
    "sets/holdout.py",
    "explorer/head.py",
    "explorer/spaces.py",
    "explorer/bundle_explorer.py",
    "pipeline.py",
)


@cache
def method_key() -> str:
    """A hash of the code that a summary depends on."""
    files = sorted((file for pattern in METHOD_FILES for file in PACKAGE.glob(pattern)), key=Path.as_posix)
    return xxhash.xxh3_64_hexdigest("".join(file.read_text(encoding="utf-8") for file in files).encode())


class StoredSweep:
    """Its settings are canonical ones."""

    def __init__(self, bundle: Bundle, seed: int) -> None:
        self.file = bundle.folder / SWEEP
        self.stamp = {"content": f"{bundle.content_key}-{seed}", "method": method_key()}
        try:
            stored = json.loads(self.file.read_text(encoding="utf-8"))
        except (FileNotFoundError, ValueError):  # it only saves time, so a damaged one is as good as none
            stored = {}
        is_current = all(stored.get(key) == value for key, value in self.stamp.items())
        self.summaries: dict[str, Summary] = stored["settings"] if is_current else {}

    def get(self, setting: Setting) -> Summary | None:
        return self.summaries.get(_key(setting))

    def add(self, summaries: dict[Setting, Summary]) -> None:
        self.summaries |= {_key(setting): summary for setting, summary in summaries.items()}
        save(self.file, json.dumps({**self.stamp, "settings": self.summaries}, separators=(",", ":")))


def _key(setting: Setting) -> str:
    return json.dumps(list(vars(setting).values()))
