"""The files that some paths stand for, and those among them that their names show to be no data."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path, PurePath, PurePosixPath

from oodleak_core.readers.formats import PICKLES, READERS
from oodleak_core.readers.naming import file_words, names_training_classes, role_of, words_of
from oodleak_core.readers.tables import open_zip
from oodleak_core.sets.bundle import MANIFEST, ROWS, SPLIT, SPLIT_ROWS
from oodleak_core.sets.ledger import Entry
from oodleak_core.support.errors import InputError, reading
from oodleak_core.support.paths import IMAGE_SUFFIXES, files_below, natural_order
from oodleak_core.support.wording import counted

MAX_FILES = 500
MAX_ZIP_MEMBERS = 20_000
MOST_FIGURES = 20  # more pictures than this in one folder could be a set that was not embedded
EMBED_FIRST = "Images and texts need embedding first: oodleak embed SOURCE --model NAME --out FOLDER."
DOCUMENTS = re.compile(
    r".*\.(md|rst|html?|pdf|svg|tex|bib|docx?|pptx?|py|pyc|ipynb|sh|r|m|log|ya?ml|toml|ini|cfg|lock|ckpt|sha256|md5)"
    r"|(readme|licen[cs]e|copying|notice|changelog|citation|makefile|requirements)([-_ ]\w+)*(\.txt)?"
    r"|(notes?|log|config|args|hparams|manifest|state|dataset_(info|infos|dict)|projector_config)\.(txt|json|pbtxt)"
    r"|thumbs\.db|desktop\.ini|~\$.*|events\.out\.tfevents.*"
)
SCRIPTS = (".py", ".pyc", ".ipynb", ".sh")
DOCUMENT, HIDDEN = "a document, a script or a setting", "hidden, and not named as data"
# What `oodleak split` and `oodleak embed` write beside a split.npz, by the file that shows which of them it was.
COMPANIONS = [
    (
        ["benchmark.json"],
        r"benchmark\.json|(train|test|ood|val|dropped|hashes)\.csv|imglist/.*",
        "the benchmark's own list",
    ),
    (
        [ROWS, SPLIT_ROWS],
        r"(manifest|sweep)\.json|(features|map|tuned-.*|pixel-hashes)\.npy|maps\.npz|(rows|split-rows|previews)\.parquet",
        "the bundle's own file",
    ),
]


def is_bundle(path: Path) -> bool:
    return (path / MANIFEST).is_file() and (path / ROWS).is_file()


def list_files(paths: list[Path], scratch: Path) -> dict[str, Path]:
    """Each file, in order, by a name with only the folders that tell it from the others. Zips unpack in `scratch`."""
    names: dict[Path, PurePosixPath] = {}
    for number, (label, path) in enumerate(labels_of(paths).items()):
        if path.is_file() and path.suffix.lower() == ".zip":
            path = _unpacked(path, scratch / str(number))
        if is_bundle(path) and not (path / SPLIT).exists():
            raise InputError(f"{label} is a bundle, with no OOD set. Open its folder alone, and hold a class out.")
        for file in files_below(path) if path.is_dir() else [path]:
            names[file] = label / file.relative_to(path).as_posix()
    shared = _shared_depth(names.values())
    files = {"/".join(name.parts[shared:]).encode(errors="replace").decode(): file for file, name in names.items()}
    return {name: files[name] for name in sorted(files, key=natural_order)}


def sort_out(files: dict[str, Path]) -> tuple[list[str], dict[str, str], list[Entry]]:
    """The files to read; what could be data but cannot be read, with the cause; and what is no data."""
    wanted, unread, passed_over = [], {}, []
    pictures: Counter[str] = Counter()
    for name, file in files.items():
        folder, _, inside = name.partition("/")
        if reason := _reason_to_pass_over(name, files):
            passed_over.append(Entry(name, None, reason))
        elif file.is_dir():
            unread[name] = f"{name} is named as a set, but hidden folders are not read. Rename it."
        elif file.suffix.lower() in IMAGE_SUFFIXES:
            pictures[f"{folder}/" if inside else f"*{file.suffix}"] += 1
        else:
            wanted.append(name)
    for name, count in pictures.items():
        if role_of(words_of(name)) or count > MOST_FIGURES or not wanted:
            unread[name] = f"{name} holds images, not features. {EMBED_FIRST}"
        else:
            passed_over.append(Entry(name, None, counted(count, "picture")))
    if len(wanted) > MAX_FILES:
        raise InputError(f"A split takes at most {MAX_FILES} files, not {len(wanted):,}. {EMBED_FIRST}")
    return wanted, unread, passed_over


def _reason_to_pass_over(name: str, files: dict[str, Path]) -> str | None:
    for markers, pattern, what in COMPANIONS:
        if SPLIT in files and any(marker in files for marker in markers) and re.fullmatch(pattern, name):
            return what
    return why_no_data(files[name]) if len(files) > 1 else None


def why_no_data(file: Path) -> str | None:
    """What its name shows a file to be, if that cannot be a set or the training classes."""
    words, suffix = file_words(file.name.lstrip(".")), file.suffix.lower()
    if names_training_classes(words) and suffix not in SCRIPTS:
        return None
    if DOCUMENTS.fullmatch(file.name.casefold()):
        return DOCUMENT
    if not file.name.startswith("."):
        return None
    if file.is_dir() or suffix in (".json", ".txt"):  # tools keep their settings in these
        return None if role_of(words) else HIDDEN
    return None if suffix in (*READERS, *PICKLES, ".zip", ".icloud") else HIDDEN  # iCloud's stands for an absent file


def labels_of(given: list[Path]) -> dict[PurePosixPath, Path]:
    """The paths that lie in no other, by the fewest last parts that tell them apart. The folders above are private."""
    whole = dict.fromkeys(Path(os.path.abspath(path)) for path in given)  # noqa: PTH100 (a link keeps its own name)
    paths = [path for path in whole if not any(folder in whole for folder in path.parents)]
    shared, depth = _shared_depth(paths), 1
    while len(labels := {PurePosixPath(*path.parts[shared:][-depth:]): path for path in paths}) < len(paths):
        depth += 1
    return labels


def _shared_depth(paths: Iterable[PurePath]) -> int:
    """How many folders they all lie in."""
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def _unpacked(path: Path, folder: Path) -> Path:
    """`extractall` makes no links, and keeps every member inside the folder."""
    with reading(path), open_zip(path) as archive:
        if len(archive.infolist()) > MAX_ZIP_MEMBERS:
            raise InputError(f"{path.name} must hold at most {MAX_ZIP_MEMBERS:,} files.")
        folder.mkdir()
        archive.extractall(folder)
        if sum(file.is_file() for file in folder.rglob("*")) < sum(not each.is_dir() for each in archive.infolist()):
            raise InputError(f"{path.name} has files that unpack to one name, as a.npy and ./a.npy do. Rename them.")
    return folder
