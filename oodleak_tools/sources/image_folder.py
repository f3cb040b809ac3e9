"""Pictures in folders: `CLASS/`, the same under `train/`, `test/` and `ood/`, or MVTec-AD's layout."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache
from pathlib import Path

import pandas as pd

from oodleak_core.readers.naming import words_of
from oodleak_core.readers.questions import IGNORED
from oodleak_core.sets.ledger import Entry
from oodleak_core.sets.split import OOD_ROLES
from oodleak_tools.sources import names
from oodleak_tools.sources.layout import Place, Reading, Source, names_path, stamp
from oodleak_tools.sources.pictures import open_image

Steps = tuple[str, ...]  # a folder, from the source's top
CONTAINERS = {"image", "images", "img", "imgs"}  # a folder of this name is no class
TRUTH_FOLDERS = {"ground truth", "groundtruth"}
MASK_FOLDERS = {"gt", "mask", "masks", *TRUTH_FOLDERS}
MASK_ENDING = re.compile(r"[_-](mask|gt)$", re.IGNORECASE)
PHASES = {"train", "training", "test", "testing", "val", "valid", "validation", "dev"}


def read_image_folder(top: Path, files: list[Path], reading: Reading) -> Source:
    all_folders = {file: file.relative_to(top).parts[:-1] for file in files}
    has_normal = any(names.means_normal(step) for folder in set(all_folders.values()) for step in folder)
    masks = _masks(all_folders) if has_normal else {}
    files = [file for file in files if file not in masks]
    folders = [all_folders[file] for file in files]

    tree = _Tree(set(folders), reading)
    if has_parts := tree.has_parts():
        places, by_folder = _with_parts(tree, has_normal)
    else:
        places, by_folder = {top.resolve().name: Place("", "")}, _classes_only(tree, top.resolve().name)
    rows = pd.DataFrame([by_folder[folder] for folder in folders], columns=["place", "label"])
    rows["name"] = [file.relative_to(top).as_posix() for file in files]
    # Masks show that this is an inspection set, so a defect is one even if it has strayed into the train folder.
    is_inspection = bool(masks) and has_parts
    defects = [label for label in rows["label"].dropna().unique() if is_inspection and not names.means_normal(label)]
    rows["is_ood"] = rows["label"].isin(defects)
    left_out = [Entry(name, None, "masks of the defects", count) for name, count in Counter(masks.values()).items()]
    return Source(rows, places, lambda row: open_image(files[row]), False, stamp(files), tuple(left_out))


def _masks(folders: dict[Path, Steps]) -> dict[Path, str]:
    """The masks, each with what the ledger calls it. `mask` may be a class, so its files must be named after others."""
    named = {}
    for file, steps in folders.items():
        depths = [depth for depth, step in enumerate(steps, 1) if _spelled(step) in MASK_FOLDERS]
        if depths:
            named[file] = "/".join(steps[: depths[0]])
        elif ending := MASK_ENDING.search(file.stem):
            named[file] = f"*{ending[0]}{file.suffix}"
    pictures = {file.stem for file in folders if file not in named}
    return {
        file: name
        for file, name in named.items()
        if MASK_ENDING.sub("", file.stem) in pictures or _spelled(Path(name).name) in TRUTH_FOLDERS
    }


@cache
def _spelled(step: str) -> str:
    return " ".join(words_of(step))


class _Tree:
    """The folders that hold pictures, and which steps on the way to them are parts such as `train`."""

    def __init__(self, folders: Collection[Steps], reading: Reading) -> None:
        self.folders = sorted(folders)
        self.children: dict[Steps, set[str]] = defaultdict(set)
        for folder in folders:
            for depth, step in enumerate(folder):
                self.children[folder[:depth]].add(step)
        self.given = [name for name, role in reading.roles.items() if role != IGNORED and role not in OOD_ROLES]

    def has_parts(self) -> bool:
        """`train` is a class of vehicles, unless it holds classes or a test part stands beside it."""
        for parent, steps in self.children.items():
            roles = {names.role_named(step) for step in steps}
            if "fit" in roles and roles & {"id_test", "id_val"}:
                return True
            if not parent and None not in roles and "fit" in roles:
                return True
            for step in steps:
                holds_classes = len(self.children.get((*parent, step), ())) > 1
                if holds_classes and names.is_only_role_words(step) and names.role_named(step) not in OOD_ROLES:
                    return True
        return any(names_path(name, step) for name in self.given for step in self.children[()])

    def part_of(self, folder: Steps) -> slice:
        """Which steps name the part, as `ood/val` does. Those before are a product, and those after a class."""
        starts = [depth for depth, step in enumerate(folder) if names.has_role_word(step)]
        has_plain_part = any(names.is_only_role_words(step) for step in folder)
        if not starts or (not has_plain_part and any(names_path(name, folder[0]) for name in self.given)):
            return slice(0, 1)
        # In `cifar10_train_test/train/cat`, the first folder only wraps the parts.
        start = next((depth for depth in starts if names.role_named(folder[depth])), starts[0])
        stop = start + 1
        while stop < len(folder) and self._continues_part(folder[:stop], folder[stop]):
            stop += 1
        return slice(start, stop)

    def _continues_part(self, part: Steps, step: str) -> bool:
        holds_folders = bool(self.children.get((*part, step)))
        if step == part[-1]:  # an archive unpacked into a folder of its own name
            return holds_folders
        if _spelled(step) in ("id", "ind") or ("ood" in words_of(step) and names.role_named(part[-1]) != "fit"):
            return True  # test/id and test/near_ood are no classes
        return names.is_only_role_words(step) and (holds_folders or PHASES.isdisjoint(words_of(part[-1])))


def _classes_only(tree: _Tree, place: str) -> dict[Steps, tuple[str, str | None]]:
    wrapping = 0
    while all(len(folder) > wrapping + 1 for folder in tree.folders) and _all_agree(tree.folders, wrapping):
        wrapping += 1
    return {folder: (place, folder[wrapping] if folder else None) for folder in tree.folders}


def _all_agree(folders: list[Steps], depth: int) -> bool:
    return len({folder[depth] for folder in folders}) == 1


def _with_parts(tree: _Tree, has_normal: bool) -> tuple[dict[str, Place], dict[Steps, tuple[str, str | None]]]:
    """The places, and each folder's place and label."""
    parts = {folder: tree.part_of(folder) for folder in tree.folders}
    titles = {folder: "/".join(folder[part]) for folder, part in parts.items()}
    below = {
        folder: [step for step in folder[part.stop :] if step.casefold() not in CONTAINERS]
        for folder, part in parts.items()
    }
    fitted = [folder for folder in tree.folders if names.role_named(titles[folder]) == "fit"]
    class_depth = max((len(below[folder]) for folder in fitted), default=0)
    products = {folder[: parts[folder].start] for folder in fitted}
    # Several data sets under one root are not one set, unless each is a product or a single class.
    if len(products) < 2 or (class_depth > 0 and not has_normal):
        products = set()

    places, by_folder = {}, {}
    for folder, part in parts.items():
        name, title, classes = "/".join(folder[: part.stop]) or ".", titles[folder], below[folder]
        if names.role_named(title) in OOD_ROLES and class_depth == 1 and len(classes) > 1:  # ood/SET/CLASS
            name, title, classes = "/".join(folder[: part.stop + 1]), f"{title}/{classes[0]}", classes[1:]
        is_product = folder[: part.start] in products
        label = [*folder[: part.start][-1:], *classes[:1]] if is_product else classes[:1]
        places[name] = Place(title, title if is_product else name)
        by_folder[folder] = name, "/".join(label) or None
    return places, by_folder
