"""Open a source: find its layout, and account for every file that the layout does not read."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import xxhash
from PIL import Image
from platformdirs import user_cache_path

from oodleak_core.readers.folders import DOCUMENT, why_no_data
from oodleak_core.readers.questions import IGNORED
from oodleak_core.readers.shards import missing_shards
from oodleak_core.readers.tables import SUFFIXES
from oodleak_core.sets.arrays import MIN_ROWS
from oodleak_core.sets.bundle import UNFINISHED, is_embedded
from oodleak_core.sets.ledger import Entry
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import files_below, user_path
from oodleak_core.support.wording import counted, listing
from oodleak_tools.sources import line_files, names
from oodleak_tools.sources.image_folder import read_image_folder
from oodleak_tools.sources.image_lists import is_image_list, read_image_lists
from oodleak_tools.sources.layout import Example, Reading, Source, names_path
from oodleak_tools.sources.pictures import picture_files
from oodleak_tools.sources.tables import read_tables
from oodleak_tools.sources.torchvision_sets import read_torchvision

TORCHVISION = "torchvision:"
UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)  # what Pillow raises
# Below the top folder these may be examples, of a kind that is not read.
PAGE_SUFFIXES = {".pdf", ".svg", ".htm", ".html", ".doc", ".docx"}
MOST_NAMED = 3  # more files of one kind are named together, as `*.xml`


def open_source(source: str, reading: Reading | None = None) -> Source:
    """Open a folder, a table, image lists or `torchvision:NAME`. `parts.assign_roles` says which set is which."""
    reading = reading or Reading()
    if source.startswith(TORCHVISION):
        root = reading.roots[0] if reading.roots else user_cache_path("oodleak") / "sources"
        return replace(read_torchvision(source.removeprefix(TORCHVISION), root), reading=reading)
    path = user_path(source)
    if not path.exists():
        raise InputError(f"{source} does not exist. Give a folder, a table or {TORCHVISION}NAME.")
    top, files = (path.parent, [path]) if path.is_file() else (path, files_below(path))
    unopened = {} if path.is_file() else _set_aside(top, files, reading)
    files = [file for file in files if file not in unopened]
    found, used, passed_over = _read_layout(path, top, files, reading)

    others = [file for file in files if file not in used and file not in passed_over]
    unread = {
        entry.source: f"{entry.source} is not a file that embed reads in this layout."
        for entry in _entries(top, dict.fromkeys(others, ""))
    }
    unread |= _missing_shards(top, used, unopened)
    still_to_apply = {
        pattern: role
        for pattern, role in reading.roles.items()
        if role != IGNORED or not any(_is_named(pattern, top, file) for file in unopened)
    }
    return replace(
        found,
        left_out=(*found.left_out, *_entries(top, unopened | passed_over)),
        unread={**found.unread, **unread},
        reading=replace(reading, roles=still_to_apply),
    )


def _read_layout(
    path: Path, top: Path, files: list[Path], reading: Reading
) -> tuple[Source, set[Path], dict[Path, str]]:
    """The examples, the files that they came from, and why some other files cannot be a set."""
    pictures, tables = picture_files(files), _table_files(files, is_named=path.is_file())
    if lists := [file for file in files if file.parent == top and is_image_list(file)]:
        found, listed = read_image_lists(lists, reading)
        named = {file.resolve() for file in listed} if pictures else set()
        unlisted = [file for file in pictures if file.resolve() not in named]
        return found, {*lists, *pictures}, dict.fromkeys(unlisted, "no list names them")
    if path.is_dir() and pictures and (len(pictures) >= MIN_ROWS or not tables):
        used, stems = set(pictures), {file.with_suffix("") for file in pictures}
        beside = [file for file in files if file not in used and file.with_suffix("") in stems]
        return read_image_folder(top, pictures, reading), used, dict.fromkeys(beside, "notes on a picture")
    if tables:
        used = {each for file in tables for each in line_files.with_files_beside(file)}
        return read_tables(top, tables, reading), used, dict.fromkeys(pictures, "too few pictures to be a set")
    raise InputError(f"{path} is not a folder of images, an image list or a table ({listing(SUFFIXES)}).")


def digest(example: Example) -> int:
    """Hash the pixels or words, so that any copy of a data set can supply a bundle's previews."""
    return xxhash.xxh3_64_intdigest(
        " ".join(example.split()).encode() if isinstance(example, str) else example.tobytes()
    )


def _set_aside(top: Path, files: list[Path], reading: Reading) -> dict[Path, str]:
    """The files that are not to be opened, and why."""
    folders = {file.parent for file in files}
    outputs = [
        folder
        for folder in folders | {folder.parent for folder in folders - {top}}
        if folder != top and (is_embedded(folder) or (folder / UNFINISHED / "job.json").exists())
    ]
    ignored = [pattern for pattern, role in reading.roles.items() if role == IGNORED]
    aside = {}
    for file in files:
        if any(file.is_relative_to(folder) for folder in outputs):
            aside[file] = "written by oodleak embed"
        elif any(_is_named(pattern, top, file) for pattern in ignored):
            aside[file] = "--ignore"
        elif reason := _why_no_examples(file, top):
            aside[file] = reason
    return aside


def _is_named(pattern: str, top: Path, file: Path) -> bool:
    """A pattern that is a file's name, or `*.xml`, holds at any depth. A folder's holds from the top."""
    name = file.relative_to(top).as_posix()
    return fnmatchcase(name, pattern) or names_path(pattern, name, anywhere="." in pattern)


def _why_no_examples(file: Path, top: Path) -> str | None:
    if file.suffix.lower() in PAGE_SUFFIXES and file.parent != top:
        return None
    return DOCUMENT if file.name.casefold() == "classes.txt" else why_no_data(file)


def _missing_shards(top: Path, used: Iterable[Path], unopened: Iterable[Path]) -> dict[str, str]:
    """Among the tables that are read. A shard that the user has left out is not missing."""

    def gaps(files: Iterable[Path]) -> dict[str, str]:
        return missing_shards(file.relative_to(top).as_posix() for file in files if file.suffix.lower() in SUFFIXES)

    among_used = gaps(used)
    return {name: text for name, text in gaps([*used, *unopened]).items() if name in among_used}


def _table_files(files: list[Path], is_named: bool) -> list[Path]:
    """In a folder a .txt file is a table only if it is named as a part, since most are notes."""
    tables = [file for file in files if file.name.lower().endswith((*SUFFIXES, line_files.TEXTS))]
    return [file for file in tables if is_named or file.suffix.lower() != ".txt" or names.has_role_word(file.stem)]


def _entries(top: Path, reasons: dict[Path, str]) -> list[Entry]:
    """The ledger's entries for files that are left out. Many of a kind share one."""
    kinds = defaultdict(list)
    for file, reason in reasons.items():
        kinds[reason, file.suffix].append(file.relative_to(top))
    entries = []
    for (reason, suffix), files in kinds.items():
        if len(files) <= MOST_NAMED or not suffix:
            entries += [Entry(file.as_posix(), None, reason) for file in files]
            continue
        shared = Path(os.path.commonpath([file.parent for file in files]))
        entries.append(Entry((shared / f"*{suffix}").as_posix(), None, f"{reason} ({counted(len(files), 'file')})"))
    return entries
