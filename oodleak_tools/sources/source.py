"""Labelled images or texts, wherever they lie: folders, tables, image lists or torchvision."""

import inspect
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash
from PIL import Image, ImageOps
from platformdirs import user_cache_path

from oodleak_core.readers import tables
from oodleak_core.readers.label_names import named_labels
from oodleak_core.readers.naming import ROLE_WORDS, ood_name, role_of, set_words, words_of
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import IMAGE_SUFFIXES, visible_files
from oodleak_core.support.wording import listing

Example = Image.Image | str
TORCHVISION = "torchvision:"
OOD_PARTS = ("ood_test", "ood_val")
LISTED_IMAGE = re.compile(r"\s*(.+(\.\w+))\s+(-?\d+)\s*")  # a line of an OpenOOD image list
UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)  # what Pillow raises


@dataclass(frozen=True)
class Source:
    """`rows` has a `name`, a `label`, a `part` and a `set` for each example.

    The part is train, test or one of OOD_PARTS; empty if the source has no parts, and NaN for a part of
    no use. The set is the name of the file or folder that the part was read from.
    """

    rows: pd.DataFrame
    load: Callable[[int], Example]
    is_text: bool
    stamp: str  # changes when the examples do


def open_source(
    source: str, root: Path | None = None, text_column: str = "text", label_column: str = "label"
) -> Source:
    """Open an image folder, a table, image lists or `torchvision:NAME`, whose files lie under `root`."""
    if source.startswith(TORCHVISION):
        return _torchvision(source.removeprefix(TORCHVISION), root or user_cache_path("oodleak") / "sources")
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{source} does not exist. Give a folder, a table or {TORCHVISION}NAME.")
    files = [path] if path.is_file() else visible_files(path)
    if lists := [file for file in files if path in (file, file.parent) and _is_image_list(file)]:
        return _image_lists(lists, root or lists[0].parent)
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


def stamp(files: Sequence[Path]) -> str:
    return xxhash.xxh3_64_hexdigest(
        repr([(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]).encode()
    )


def _parts(names: pd.Series) -> pd.DataFrame:
    """The `part` and `set` of rows that lie in files or folders of these names."""
    roles = {name: role_of(words_of(name)) for name in names.unique()}
    test = next((role for role in ("id_test", "id_val") if role in roles.values()), None)
    if test is None or "fit" not in roles.values():
        return pd.DataFrame({"part": "", "set": names})
    parts = {"fit": "train", test: "test"} | {part: part for part in OOD_PARTS}
    sets = {name: ood_name(set_words(words_of(name))) for name in roles}
    return pd.DataFrame({"part": names.map(roles).map(parts), "set": names.map(sets)})


def open_image(file: Path | io.BytesIO) -> Image.Image:
    with Image.open(file) as image:
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I;16"):  # converting 16-bit grey straight to RGB clips it to white
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return upright.convert("RGB")


def _image_folder(folder: Path, files: list[Path]) -> Source:
    steps = [file.relative_to(folder).parts for file in files]
    tops = pd.Series([step[0] for step in steps])
    # `test tube` is a class, and so is `train` unless a test part stands beside it.
    plain = {top: role_of(words_of(top)) for top in tops.unique() if ROLE_WORDS.issuperset(set_words(words_of(top)))}
    parts = _parts(tops.where(tops.isin(list(plain)) | (tops.map(words_of).map(role_of).isin(OOD_PARTS)), ""))
    depth = int(
        (parts["part"] != "").any() or (len(plain) == tops.nunique() and not {None, *OOD_PARTS} & {*plain.values()})
    )
    labels = [step[depth] if len(step) > depth + 1 else None for step in steps]
    rows = pd.DataFrame({"name": ["/".join(step) for step in steps], "label": labels}).join(parts)
    return Source(rows, lambda row: open_image(files[row]), is_text=False, stamp=stamp(files))


def _is_image_list(file: Path) -> bool:
    if file.suffix.lower() != ".txt":
        return False
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        line = LISTED_IMAGE.fullmatch(next((line for line in stream if line.strip()), ""))
    return line is not None and line[2].lower() in IMAGE_SUFFIXES


def _image_lists(lists: list[Path], root: Path) -> Source:
    """OpenOOD's lists: a `relative/path label` a line, where the label −1 means OOD."""
    listed = []
    trained = [set(words_of(file.stem)) - ROLE_WORDS for file in lists if role_of(words_of(file.stem)) == "fit"]
    for file in lists:
        # Other labelled lists in a benchmark's folder are shifted copies of the ID data, not its test set.
        is_id = not trained or set(words_of(file.stem)) - ROLE_WORDS in trained
        for number, text in enumerate(file.read_text(encoding="utf-8-sig").splitlines(), 1):
            if line := LISTED_IMAGE.fullmatch(text):
                is_ood = line[3] == "-1" or role_of(words_of(file.stem)) in OOD_PARTS
                part = f"ood {file.stem}" if is_ood else file.stem * is_id
                listed.append((line[1].strip().replace("\\", "/"), None if line[3] == "-1" else line[3], part))
            elif text.strip():
                raise InputError(f"Line {number} of {file.name} is not an image's path followed by its label.")
    rows = pd.DataFrame(listed, columns=["name", "label", "list"])
    files = [root / name for name in rows["name"]]
    if not any(file.exists() for file in files[:100]):
        raise InputError(f"{files[0]} does not exist. Name the folder that the list's paths start from with --root.")
    return Source(rows.join(_parts(rows["list"])), lambda row: open_image(files[row]), False, stamp(lists))


def _tables(files: list[Path], text_column: str, label_column: str) -> Source:
    read = []
    for file in files:
        table = tables.read_table(file, (label_column, text_column, "split").__contains__)
        if label_column in table:
            table[label_column] = named_labels(file, table[label_column], label_column)
        part = file.stem if role_of(words_of(file.stem)) else file.parent.name
        origin = f"{file.name} row " + table.index.astype(str)
        read.append(table.assign(_name=origin, _part=table["split"].fillna("") if "split" in table else part))
    table = pd.concat(read, ignore_index=True)
    rows = pd.DataFrame({"name": table["_name"], "label": table.get(label_column)}).join(_parts(table["_part"]))

    if image_column := next((name for name in ("image", "img") if name in table), None):
        cells = table[image_column].tolist()
        if any(isinstance(cell, dict) for cell in cells):

            def load(row: int) -> Example:
                if not isinstance(cells[row], dict) or not cells[row].get("bytes"):
                    raise ValueError("the row holds no image bytes")
                return open_image(io.BytesIO(cells[row]["bytes"]))

            return Source(rows, load, is_text=False, stamp=stamp(files))
    if text_column not in table:
        raise InputError(
            f"{files[0].name} has neither embedded images nor a '{text_column}' column. "
            f"Name the text with --text-column. It has: {listing(read[0].columns[:-2])}."
        )
    texts = table[text_column].fillna("").astype(str).tolist()
    return Source(rows, texts.__getitem__, is_text=True, stamp=stamp(files))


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
        frames.append(pd.DataFrame({"name": numbered, "label": labels, "part": word, "set": word}))

    def load(row: int) -> Example:
        first = len(frames[0])
        return (parts[0][row] if row < first else parts[1][row - first])[0].convert("RGB")

    return Source(pd.concat(frames, ignore_index=True), load, is_text=False, stamp=name)
