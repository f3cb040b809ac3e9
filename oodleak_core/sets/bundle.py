"""A bundle: one labelled data set under one model. docs/formats.md describes the folder."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from oodleak_core.sets.arrays import blocks
from oodleak_core.sets.errors import InputError, listing

FORMAT_VERSION = 1
MANIFEST, FEATURES, ROWS = "manifest.json", "features.npy", "rows.parquet"
PREVIEWS, MAP, SWEEP = "previews.parquet", "map.npy", "sweep.json"


@dataclass(frozen=True, eq=False)
class Bundle:
    """Row `i` of `features` is row `i` of `rows`. Train rows come first, then test rows."""

    folder: Path
    manifest: dict[str, Any]
    features: np.ndarray
    rows: pd.DataFrame  # part, label, name, digest
    labels: np.ndarray
    classes: tuple[str, ...]
    n_train: int

    @property
    def provenance(self) -> dict[str, Any]:
        return self.manifest.get("provenance", {})

    @property
    def title(self) -> str:
        return str(self.manifest.get("title") or self.folder.name)

    @property
    def model(self) -> str:
        return str(self.provenance.get("model", "the backbone"))

    @cached_property
    def content_key(self) -> str:
        """Changes when the features, the labels or what the model trained on do."""
        content = xxhash.xxh3_128(repr((self.features.shape, self.n_train, self.provenance.get("trained_on"))).encode())
        for block in blocks(self.features):
            content.update(np.ascontiguousarray(self.features[block]).data)
        content.update(self.labels.tobytes())
        return content.hexdigest()

    @property
    def opening_class(self) -> str:
        return str(self.manifest.get("opening_class", self.classes[0]))

    def find_classes(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return the bundle's own spelling of each class, in the bundle's order."""
        loosely = {name.casefold(): name for name in self.classes}
        found = set()
        for name in names:
            if name not in self.classes and name.strip().casefold() not in loosely:
                raise InputError(f"'{name}' is not a class of this bundle. It has: {listing(self.classes, 30)}.")
            found.add(name if name in self.classes else loosely[name.strip().casefold()])
        return tuple(name for name in self.classes if name in found)


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8-sig"))
        version = int(manifest["format_version"])
    except FileNotFoundError:
        raise InputError(f"{folder} is not a bundle: it has no {MANIFEST}. `oodleak embed` makes one.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / MANIFEST} is not JSON with a format_version.") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{folder} has format version {version}, which needs a newer oodleak.")
    return dict(manifest)


def read_bundle(folder: Path) -> Bundle:
    manifest = read_manifest(folder)
    try:
        features = np.load(folder / FEATURES, mmap_mode="r", allow_pickle=False)
        rows = pd.read_parquet(folder / ROWS, columns=["part", "label", "name", "digest"])
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"The bundle {folder} is damaged: {error}") from None
    n_train = int((rows["part"] == "train").sum())
    if features.ndim != 2 or len(features) != len(rows):
        raise InputError(f"The bundle {folder} has {len(rows)} rows but features of shape {features.shape}.")
    if not 0 < n_train < len(rows) or (rows["part"].iloc[n_train:] != "test").any():
        raise InputError(f"The bundle {folder} must list its train rows, then its test rows.")
    labels = rows["label"].to_numpy(dtype=str)
    return Bundle(folder, manifest, features, rows, labels, tuple(np.unique(labels).tolist()), n_train)


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    """Write the manifest, which makes the folder a bundle: do it after the features and rows."""
    text = json.dumps({"format_version": FORMAT_VERSION, **manifest}, indent=2, ensure_ascii=False)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")
