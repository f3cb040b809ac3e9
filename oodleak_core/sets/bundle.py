"""A bundle: one labelled data set under one model. docs/formats.md describes the folder."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from oodleak_core.sets.arrays import blocks
from oodleak_core.sets.model import apply_layer
from oodleak_core.sets.setting import Features
from oodleak_core.support.errors import InputError
from oodleak_core.support.saving import replacing, save
from oodleak_core.support.wording import listing

FORMAT_VERSION = 1
MANIFEST, FEATURES, ROWS = "manifest.json", "features.npy", "rows.parquet"
PREVIEWS, MAP, SWEEP = "previews.parquet", "map.npy", "sweep.json"
PIXEL_HASHES = "pixel-hashes.npy"
SPLIT, SPLIT_ROWS = "split.npz", "split-rows.parquet"
UNFINISHED = "unfinished"
LOCAL_PATH = re.compile(r"[/~.\\]|[A-Za-z]:[/\\]|local-dir:|.*/.*/|.*\\")  # a hub's names are `name` or `owner/name`
ROW_COLUMNS = ["part", "label", "name", "digest"]
# Optional columns, in a bundle that was made of a user's own features: each with its field of RowSet and its type.
DETAIL_COLUMNS = {"source_file": ("source_files", object), "source_row": ("source_rows", int), "group": ("groups", str)}


@dataclass(frozen=True, eq=False)
class Variant:
    """The bundle's rows under a fine-tuned model, and that model's last layer."""

    features: np.ndarray
    layer: np.ndarray  # a row a class that it trained on, in order: the weights, then the bias


def variant_files(number: int) -> tuple[str, str]:
    return f"tuned-{number}.npy", f"tuned-{number}-layer.npy"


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
    variants: dict[tuple[str, ...], Variant]  # by the classes that were left out of training

    @property
    def provenance(self) -> dict[str, Any]:
        return self.manifest.get("provenance", {})

    @property
    def title(self) -> str:
        return str(self.manifest.get("title") or self.folder.name)

    @property
    def model(self) -> str:
        """The model's name, for reports. Older bundles stored a local model's whole path."""
        name = str(self.provenance.get("model", "the backbone"))
        return last_step(name) if LOCAL_PATH.match(name) else name

    @property
    def train_labels(self) -> np.ndarray:
        return self.labels[: self.n_train]

    @property
    def test_labels(self) -> np.ndarray:
        return self.labels[self.n_train :]

    @cached_property
    def names(self) -> np.ndarray:
        return self.rows["name"].to_numpy(dtype=object)

    def row_details(self, rows: np.ndarray) -> dict[str, Any]:
        """The fields of RowSet that the optional columns give for these rows."""
        return {
            field: self.rows[column].iloc[rows].to_numpy(dtype)
            for column, (field, dtype) in DETAIL_COLUMNS.items()
            if column in self.rows
        }

    @cached_property
    def pixel_hashes(self) -> np.ndarray | None:
        """The bytes of each picture's perceptual hash, if the bundle has them."""
        if not (file := self.folder / PIXEL_HASHES).exists():
            return None
        try:
            hashes = np.load(file, allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"The bundle {self.folder} is damaged: {error}") from None
        if hashes.ndim != 2 or len(hashes) != len(self.rows) or hashes.dtype != np.uint8:
            raise InputError(f"{file} must hold a row of bytes for each of the bundle's {len(self.rows):,} rows.")
        return hashes

    @cached_property
    def content_key(self) -> str:
        """Changes when the features, the labels or what the model trained on do."""
        content = xxhash.xxh3_128(repr((self.features.shape, self.n_train, self.provenance.get("trained_on"))).encode())
        for left_out in self.variants:
            content.update(repr(left_out).encode())
        for features in (self.features, *(variant.features for variant in self.variants.values())):
            for block in blocks(features):
                content.update(np.ascontiguousarray(features[block]).data)
        content.update(self.labels.tobytes())
        return content.hexdigest()

    @property
    def opening_class(self) -> str:
        return str(self.manifest.get("opening_class", self.classes[0]))

    @property
    def opening_features(self) -> Features:
        return "fine-tuned" if self.manifest.get("opening_features") == "fine-tuned" and self.variants else "head"

    def accuracy(self, left_out: tuple[str, ...], variant: Variant) -> float:
        """A fine-tuned model's, on the test rows of the classes that it trained on."""
        classes = np.setdiff1d(self.train_labels, left_out)
        return accuracy(variant.features[self.n_train :], self.test_labels, variant.layer, classes)

    def find_classes(self, names: Iterable[str]) -> tuple[str, ...]:
        return find_classes(names, self.classes)


def last_step(path: str) -> str:
    """A file's or folder's own name, on any system."""
    return PureWindowsPath(path.removeprefix("local-dir:")).name or path


def is_embedded(folder: Path) -> bool:
    """Whether `oodleak embed` wrote this folder: a bundle, a split, or both."""
    return (folder / SPLIT_ROWS).exists() or ((folder / MANIFEST).exists() and (folder / ROWS).exists())


def accuracy(features: np.ndarray, labels: np.ndarray, layer: np.ndarray, classes: np.ndarray) -> float:
    predicted = classes[apply_layer(layer, features).argmax(1)]
    return float((predicted == labels)[np.isin(labels, classes)].mean())


def find_classes(names: Iterable[str], classes: tuple[str, ...]) -> tuple[str, ...]:
    """Return each name as `classes` spells it, in their order."""
    loosely = {name.casefold(): name for name in classes}
    found = set()
    for name in names:
        if name not in classes and name.strip().casefold() not in loosely:
            raise InputError(f"'{name}' is not a class of this data set. It has: {listing(classes, 30)}.")
        found.add(name if name in classes else loosely[name.strip().casefold()])
    return tuple(name for name in classes if name in found)


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8-sig"))
        version = int(manifest["format_version"])
    except FileNotFoundError:
        if (folder / SPLIT).exists():
            raise InputError(f"{folder} holds one split, and no classes to hold out. Audit it as it is.") from None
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
        rows = _known_columns(pd.read_parquet(folder / ROWS))
        variants = {
            tuple(left_out): Variant(*(np.load(folder / file, "r", False) for file in variant_files(number)))
            for number, left_out in enumerate(manifest.get("fine_tuned_without", []))
        }
    except (OSError, ValueError, EOFError, TypeError, KeyError) as error:
        raise InputError(f"The bundle {folder} is damaged: {error}") from None
    n_train = int((rows["part"] == "train").sum())
    for array in (features, *(variant.features for variant in variants.values())):
        if array.ndim != 2 or len(array) != len(rows):
            raise InputError(f"The bundle {folder} has {len(rows)} rows but features of shape {array.shape}.")
    if not 0 < n_train < len(rows) or (rows["part"].iloc[n_train:] != "test").any():
        raise InputError(f"The bundle {folder} must list its train rows, then its test rows.")
    labels = rows["label"].to_numpy(dtype=str)
    return Bundle(folder, manifest, features, rows, labels, tuple(np.unique(labels).tolist()), n_train, variants)


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    """Write the manifest, which makes the folder a bundle: do it after the features and rows."""
    text = json.dumps({"format_version": FORMAT_VERSION, **manifest}, indent=2, ensure_ascii=False)
    save(folder / MANIFEST, text + "\n")


def write_features(file: Path, parts: list[np.ndarray], dtype: type[np.floating]) -> None:
    """Write the rows of `parts` as one .npy, a block at a time."""
    shape = (sum(map(len, parts)), parts[0].shape[1])
    with replacing(file) as draft, draft.open("wb") as stream, np.errstate(over="ignore"):
        np.lib.format.write_array_header_1_0(
            stream, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        )
        for values in (part[block].astype(dtype) for part in parts for block in blocks(part)):
            if not np.isfinite(values).all():
                raise InputError("The model's features overflow. Use --full-precision, and drop --half.")
            stream.write(values.tobytes())


def write_rows(file: Path, rows: pd.DataFrame) -> None:
    with replacing(file) as draft:
        _known_columns(rows).to_parquet(draft, index=False, compression="zstd")


def _known_columns(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[[*ROW_COLUMNS, *(column for column in DETAIL_COLUMNS if column in rows)]]
