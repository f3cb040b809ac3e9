"""OpenOOD's image lists: a `relative/path label` a line, where the label −1 means OOD."""

import os
import re
from pathlib import Path

import pandas as pd

from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import IMAGE_SUFFIXES
from oodleak_tools.sources.layout import Place, Reading, Source, read_lines, stamp
from oodleak_tools.sources.pictures import open_image

LISTED_IMAGE = re.compile(r"\s*(.+(\.\w+))\s+(-?\d+)\s*")
OPENOOD_ROOTS = ("images_classic", "images_largescale")  # they lie beside benchmark_imglist
LINES_TRIED = 100


def is_image_list(file: Path) -> bool:
    if file.suffix.lower() != ".txt":
        return False
    with file.open("rb") as stream:
        start = stream.read(2**12).replace(b"\0", b"").decode("ascii", "replace")  # UTF-16 pads ASCII with zeros
    line = LISTED_IMAGE.fullmatch(next(iter(start.strip().splitlines()), ""))
    return line is not None and line[2].lower() in IMAGE_SUFFIXES


def read_image_lists(lists: list[Path], reading: Reading) -> tuple[Source, list[Path]]:
    """The source, and the pictures that it names."""
    roots = _roots(reading.roots, lists[0].resolve().parent)
    tables, places, files = [], {}, []
    for file in lists:
        table = _read_list(file)
        root = _root_of(file, table["name"].tolist(), roots)
        files += [root / name for name in table["name"]]
        title = f"ood {file.stem}" if table["is_ood"].all() else file.stem
        places[file.name] = Place(title, file.stem)
        tables.append(table.assign(place=file.name))
    rows = pd.concat(tables, ignore_index=True)
    rows["name"] = _without_local_folders(rows["name"].tolist())
    present = [file for file in files if file.is_file()]
    return Source(rows, places, lambda row: open_image(files[row]), False, stamp([*lists, *present])), present


def _read_list(file: Path) -> pd.DataFrame:
    listed = []
    for number, text in enumerate(read_lines(file), 1):
        if line := LISTED_IMAGE.fullmatch(text):
            is_ood = line[3] == "-1"
            listed.append((line[1].strip().replace("\\", "/"), None if is_ood else line[3], is_ood))
        elif text.strip():
            raise InputError(f"Line {number} of {file.name} is not an image's path followed by its label.")
    return pd.DataFrame(listed, columns=["name", "label", "is_ood"])


def _roots(given: tuple[Path, ...], folder: Path) -> list[Path]:
    beside = [root.resolve().parent for root in given] + [folder.parent.parent]
    return [*(given or [folder]), *(parent / name for parent in beside for name in OPENOOD_ROOTS)]


def _root_of(file: Path, paths: list[str], roots: list[Path]) -> Path:
    """The root that holds the most of a list's pictures."""
    tried = paths[:: max(1, len(paths) // LINES_TRIED)]
    found = {root: sum((root / path).is_file() for path in tried) for root in roots}
    if not any(found.values()):
        raise InputError(
            f"{file.name} lists {paths[0]}, which is not under {roots[0]}. Name the folder that its paths start "
            f"from with --root, which can be repeated, or leave the list out with --ignore {file.name}."
        )
    return max(found, key=found.__getitem__)


def _without_local_folders(paths: list[str]) -> list[str]:
    """Names reach reports, so absolute ones lose the folders that they all share."""
    absolute = {path for path in paths if Path(path).is_absolute()}
    shared = os.path.commonpath([Path(path).parent for path in absolute]) if absolute else ""
    return [Path(path).relative_to(shared).as_posix() if path in absolute else path for path in paths]
