"""Labelled images or texts, wherever they lie: folders, tables or torchvision."""

import inspect
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet
import xxhash
from PIL import Image, ImageOps
from platformdirs import user_cache_path

from oodleak_core.sets import tables
from oodleak_core.sets.errors import InputError, listing

Example = Image.Image | str
TORCHVISION = "torchvision:"
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".avif"}
TEST_NAMES = ("test", "validation", "valid", "val")  # the first one present is the test part
UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)  # what Pillow raises


@dataclass(frozen=True)
class Source:
    """`rows` has a `name`, a `label` and a `part` (train, test or empty) for each example."""

    rows: pd.DataFrame
    load: Callable[[int], Example]
    is_text: bool
    stamp: str  # changes when the examples do


def open_source(
    source: str, root: Path | None = None, text_column: str = "text", label_column: str = "label"
) -> Source:
    """Open an image folder, a table, a folder of tables or `torchvision:NAME` (kept under `root`)."""
    if source.startswith(TORCHVISION):
        return _torchvision(source.removeprefix(TORCHVISION), root or user_cache_path("oodleak") / "sources")
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{source} does not exist. Give a folder, a table or {TORCHVISION}NAME.")
    files = [path] if path.is_file() else _visible_files(path)
    if path.is_dir() and (images := [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]):
        return _image_folder(path, images)
    suffixes = [suffix for suffix in tables.SUFFIXES if path.is_file() or suffix != ".txt"]
    found = [file for file in files if file.suffix.lower() in suffixes]
    if not found:
        raise InputError(f"{source} holds no images and no table ({listing(suffixes)}).")
    return _tables(found, tables.column_key(text_column), tables.column_key(label_column))


def digest(example: Example) -> int:
    """Hash the pixels or words, so that any copy of a data set can supply a bundle's previews."""
    return xxhash.xxh3_64_intdigest(
        " ".join(example.split()).encode() if isinstance(example, str) else example.tobytes()
    )


def _visible_files(folder: Path) -> list[Path]:
    # glob("*") at each level follows links to folders, which rglob does not.
    entries = sorted(entry for entry in folder.glob("*") if not entry.name.startswith((".", "__MACOSX")))
    return [file for entry in entries for file in (_visible_files(entry) if entry.is_dir() else [entry])]


def _stamp(files: Sequence[Path]) -> str:
    return xxhash.xxh3_64_hexdigest(
        repr([(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]).encode()
    )


def _parts(names: pd.Series) -> pd.Series:
    """Map part names to train or test. Other parts become NaN; all are empty unless both exist."""
    keys = names.map(tables.column_key)
    test = next((name for name in TEST_NAMES if (keys == name).any()), None)
    if test is None or not (keys == "train").any():
        return pd.Series("", index=names.index)
    return keys.map({"train": "train", test: "test"})


def _rgb(file: Path | io.BytesIO) -> Image.Image:
    with Image.open(file) as image:
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I;16"):  # converting 16-bit grey straight to RGB clips it to white
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return upright.convert("RGB")


def _image_folder(folder: Path, files: list[Path]) -> Source:
    steps = [file.relative_to(folder).parts for file in files]
    tops = pd.Series([step[0] for step in steps])
    keys = tops.map(tables.column_key)
    depth = int(keys.isin(["train", *TEST_NAMES]).all() or (_parts(tops) != "").any())
    labels = [step[depth] if len(step) > depth + 1 else None for step in steps]
    rows = pd.DataFrame({"name": ["/".join(step) for step in steps], "label": labels, "part": _parts(tops)})
    return Source(rows, lambda row: _rgb(files[row]), is_text=False, stamp=_stamp(files))


def _tables(files: list[Path], text_column: str, label_column: str) -> Source:
    read = []
    for file in files:
        table = tables.read_table(file, label_column, [text_column, "split"])
        table[label_column] = _named_labels(file, table[label_column], label_column)
        stem = tables.column_key(file.stem).replace(".", "_").split("_")
        part = next((word for word in stem if word in ("train", *TEST_NAMES)), file.parent.name)
        origin = f"{file.name} row " + table.index.astype(str)
        read.append(table.assign(_name=origin, _part=table.get("split", part)))
    table = pd.concat(read, ignore_index=True)
    rows = pd.DataFrame({"name": table["_name"], "label": table[label_column], "part": _parts(table["_part"])})

    if image_column := next((name for name in ("image", "img") if name in table), None):
        cells = table[image_column].tolist()
        if any(isinstance(cell, dict) for cell in cells):

            def load(row: int) -> Example:
                if not isinstance(cells[row], dict) or not cells[row].get("bytes"):
                    raise ValueError("the row holds no image bytes")
                return _rgb(io.BytesIO(cells[row]["bytes"]))

            return Source(rows, load, is_text=False, stamp=_stamp(files))
    if text_column not in table:
        raise InputError(
            f"{files[0].name} has neither embedded images nor a '{text_column}' column. "
            f"Name the text with --text-column. It has: {listing(read[0].columns[:-2])}."
        )
    texts = table[text_column].fillna("").astype(str).tolist()
    return Source(rows, texts.__getitem__, is_text=True, stamp=_stamp(files))


def _named_labels(file: Path, labels: pd.Series, column: str) -> pd.Series:
    """Give integer labels the names that Hugging Face keeps in a Parquet file's schema."""
    metadata = pyarrow.parquet.read_schema(file).metadata if file.suffix.lower() == ".parquet" else None
    features = json.loads((metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    for name, feature in features.items():
        if tables.column_key(name) == column and "names" in feature:
            return labels.map(dict(enumerate(feature["names"])))
    return labels.convert_dtypes().astype("string").str.strip().replace("", None)


def _torchvision(name: str, root: Path) -> Source:
    from torchvision import datasets

    known = {entry.casefold(): entry for entry in datasets.__all__}
    if name.casefold() not in known:
        raise InputError(f"torchvision has no data set called '{name}'. Try CIFAR10 or FashionMNIST.")
    kind = getattr(datasets, known[name.casefold()])
    accepted = inspect.signature(kind).parameters
    options: list[dict[str, Any]] = [{}]
    if "train" in accepted:
        options = [{"train": True}, {"train": False}]
    elif "split" in accepted:
        options = [{"split": "train"}, {"split": "test"}]
    download = {"download": True} if "download" in accepted else {}
    try:
        parts = [kind(str(root), **option, **download) for option in options]
    except (RuntimeError, OSError, TypeError, ValueError) as error:
        raise InputError(f"torchvision could not open or download {name} under {root}: {error}") from None

    frames = []
    for part, word in zip(parts, ["train", "test"] if len(parts) == 2 else [""], strict=True):
        stored = [getattr(part, key) for key in ("targets", "labels", "_labels", "y") if hasattr(part, key)]
        targets = np.asarray(stored[0] if stored else [target for _, target in part]).tolist()
        names = getattr(part, "classes", None)
        labels = [str(names[target] if names else target) for target in targets]
        numbered = [f"{word} {number}".strip() for number in range(len(labels))]
        frames.append(pd.DataFrame({"name": numbered, "label": labels, "part": word}))

    def load(row: int) -> Example:
        first = len(frames[0])
        return (parts[0][row] if row < first else parts[1][row - first])[0].convert("RGB")

    return Source(pd.concat(frames, ignore_index=True), load, is_text=False, stamp=name)
