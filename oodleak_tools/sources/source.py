"""Open a source: find its layout, and account for every file that the layout does not read."""

import os
from collections import defaultdict
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import xxhash
from PIL import Image
from platformdirs import user_cache_path

from oodleak_core.readers.naming import words_of
from oodleak_core.readers.tables import SUFFIXES
from oodleak_core.sets.arrays import MIN_ROWS
from oodleak_core.sets.bundle import UNFINISHED, is_embedded
from oodleak_core.sets.ledger import Entry
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import user_path, visible_files
from oodleak_core.support.wording import counted, listing
from oodleak_tools.sources import line_files, names
from oodleak_tools.sources.image_folder import read_image_folder
from oodleak_tools.sources.image_lists import is_image_list, read_image_lists
from oodleak_tools.sources.layout import IGNORED, Example, Reading, Source, names_path
from oodleak_tools.sources.pictures import picture_files
from oodleak_tools.sources.tables import read_tables
from oodleak_tools.sources.torchvision_sets import read_torchvision

TORCHVISION = "torchvision:"
UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)  # what Pillow raises
DOCUMENT_WORDS = {"readme", "license", "licence", "citation", "changelog", "copying", "notice", "classes"}
DOCUMENT_SUFFIXES = {".md", ".rst", ".bib", ".cff", ".py", ".sh", ".ipynb", ".yaml", ".yml", ".toml", ".ini"}
DOCUMENT_NAMES = {"thumbs.db", "dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}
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
    top, files = (path.parent, [path]) if path.is_file() else (path, visible_files(path))
    aside = {} if path.is_file() else _set_aside(top, files, reading)
    files = [file for file in files if file not in aside]

    pictures, tables = picture_files(files), _table_files(files, is_named=path.is_file())
    if lists := [file for file in files if file.parent == top and is_image_list(file)]:
        found, listed = read_image_lists(lists, reading)
        used, named = set(lists), set(map(os.path.realpath, listed)) if pictures else set()
        used |= {file for file in pictures if os.path.realpath(file) in named}
        aside |= {file: "no list names them" for file in pictures if file not in used}
    elif path.is_dir() and pictures and (len(pictures) >= MIN_ROWS or not tables):
        found, used = read_image_folder(top, pictures, reading), set(pictures)
        stems = {file.with_suffix("") for file in pictures}
        beside = [file for file in files if file not in used and file.with_suffix("") in stems]
        aside |= dict.fromkeys(beside, "notes on the pictures of the same name")
    elif tables:
        found = read_tables(top, tables, reading)
        used = {each for file in tables for each in line_files.with_files_beside(file)}
        aside |= dict.fromkeys(pictures, "too few pictures to be a set")
    else:
        raise InputError(f"{source} holds no images, no image list and no table ({listing(SUFFIXES)}).")

    others = dict.fromkeys((file for file in files if file not in used and file not in aside), "")
    unread = {
        entry.source: f"{entry.source} is not a file that embed reads in this layout."
        for entry in _entries(top, others)
    }
    left_out = (*found.left_out, *_entries(top, aside))
    ignored = [pattern for pattern, role in reading.roles.items() if role == IGNORED]
    spent = {pattern for pattern in ignored if any(_is_named(pattern, top, file) for file in aside)}
    reading = replace(reading, roles={name: role for name, role in reading.roles.items() if name not in spent})
    return replace(found, left_out=left_out, unread={**found.unread, **unread}, reading=reading)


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
        elif _is_document(file):
            aside[file] = "not data"
    return aside


def _is_named(pattern: str, top: Path, file: Path) -> bool:
    """A pattern that is a file's name, or `*.xml`, holds at any depth. A folder's holds from the top."""
    name = file.relative_to(top).as_posix()
    return fnmatchcase(name, pattern) or names_path(pattern, name, anywhere="." in pattern)


def _is_document(file: Path) -> bool:
    if file.suffix.lower() in DOCUMENT_SUFFIXES or file.name.casefold() in DOCUMENT_NAMES:
        return True
    return file.suffix.lower() in ("", ".txt", ".pdf", ".html") and not DOCUMENT_WORDS.isdisjoint(words_of(file.stem))


def _table_files(files: list[Path], is_named: bool) -> list[Path]:
    """In a folder a .txt file is a table only if it is named as a part, since most are notes."""
    tables = [file for file in files if file.name.lower().endswith((*SUFFIXES, ".json", line_files.TEXTS))]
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
