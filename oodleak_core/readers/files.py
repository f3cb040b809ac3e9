"""A split from the user's files."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from oodleak_core.readers.class_lists import classes_in
from oodleak_core.readers.joining import join
from oodleak_core.readers.labelled_data import bundle_of
from oodleak_core.readers.named_arrays import SUFFIXES, Piece, read_pieces
from oodleak_core.readers.roles import OPTIONS, ROLE_NAMES, Found, Roles, assign_roles, group, question
from oodleak_core.sets.bundle import MANIFEST, SPLIT, Bundle
from oodleak_core.sets.labels import class_list
from oodleak_core.sets.model import Model
from oodleak_core.sets.repair_record import RepairRecord
from oodleak_core.sets.split import SET_NAMES, Origin, Split, Treatment, make_split
from oodleak_core.support.errors import InputError, NoFeatures
from oodleak_core.support.paths import IMAGE_SUFFIXES, visible_files
from oodleak_core.support.progress import track
from oodleak_core.support.wording import listing

MAX_FILES = 500
EMBED_FIRST = "Images and texts need embedding first: oodleak embed SOURCE --model NAME --out FOLDER."


@dataclass(frozen=True, eq=False)
class Contents:
    """What some files hold, before anyone has said which set is which."""

    sets: list[Found]
    loose: list[Piece]
    hashes: dict[str, str]  # SHA-256, by file name
    arguments: tuple[str, ...]  # the paths as a command would give them, from the folder that holds them

    def roles(self, chosen: Mapping[str, str] | None = None) -> Roles:
        if wrong := set((chosen or {}).values()) - set(OPTIONS):
            raise InputError(f"A set's role is one of {listing(OPTIONS)}, not {listing(wrong)}.")
        return assign_roles(self.sets, chosen or {})

    def as_data_set(self, roles: Roles) -> Roles | None:
        """The roles under which these files are one labelled data set with no OOD set, if they are."""
        roles = dict.fromkeys(roles, "fit") if len(roles) == 1 else roles
        kept = [found for found in self.sets if roles[found.name] in ("fit", "id_test")]
        labelled = all(any(piece.field == "labels" for piece in found.beside) for found in kept)
        plain = "fit" in roles.values() and not {None, "ood_test"} & set(roles.values())
        return roles if labelled and plain else None

    def split(self, chosen: Mapping[str, str] | None = None, trained_on: Iterable[Any] | None = None) -> Split:
        roles = self.roles(chosen)
        if unanswered := question(self.sets, roles):
            hint = " Or hold a class out of this labelled data set, with --hold-out CLASS."
            raise InputError(unanswered + hint * bool(self.as_data_set(roles)))
        joined, classes = join(self.sets, self.loose, roles), class_list(trained_on)
        trained = classes or class_list(joined.shared.get("trained_on")) or None
        model = Model(trained, weight=joined.shared.get("head_weight"), bias=joined.shared.get("head_bias"))
        options = [(OPTIONS[role], Path(name).name) for name, role in (chosen or {}).items()]
        options += [("--trained-on", name) for name in classes]
        about = "; ".join(f"{SET_NAMES[role]} set: {rows.source}" for role, rows in joined.sets.items())
        arguments = (*self.arguments, *(word for option in options for word in option))
        hashes = {f"{name} (SHA-256)": digest for name, digest in self.hashes.items()}
        repaired = RepairRecord.from_arrays(joined.shared)
        origin = Origin(f"{about[0].upper()}{about[1:]}.", arguments, hashes, tuple(joined.notes))
        return make_split(joined.sets, model=model, repaired=repaired, origin=origin, unused=joined.unused)

    def save_data_set(self, roles: Roles, folder: Path, trained_on: Iterable[str] | None = None) -> Bundle:
        joined = join(self.sets, self.loose, roles)
        classes = class_list(trained_on) or class_list(joined.shared.get("trained_on"))
        provenance = {"source": listing(self.hashes), "trained_on": classes or None}
        return bundle_of(joined.sets, folder, {**provenance, "arguments": self.arguments})

    def table(self, roles: Roles) -> pd.DataFrame:
        """What was understood, one row a set."""
        names, unknown = ROLE_NAMES, "the data set" if self.as_data_set(roles) else "?"
        return pd.DataFrame(
            {
                "set": found.name,
                "is": names.get(roles[found.name] or "", unknown),
                "from": found.features.origin,
                "shape": " × ".join(f"{size:,}" for size in found.features.values.shape),
                "with": ", ".join(dict.fromkeys(piece.field for piece in found.beside if piece.field != "other")),
            }
            for found in self.sets
        ).set_index("set")


def read_split(
    *paths: str | Path,
    roles: Mapping[str, str] | None = None,
    trained_on: Iterable[Any] | Path | None = None,
    treat_as: Treatment | None = None,
) -> Split:
    """Read a split from files or folders. `roles` says what a set is, as in {"svhn": "ood_test"}."""
    return replace(read_files(paths).split(roles, classes_in(trained_on)), treat_as=treat_as)


def read_files(paths: Iterable[str | Path]) -> Contents:
    given = [Path(path).expanduser() for path in paths]
    files = _files(given)
    with ThreadPoolExecutor(1) as hasher:
        pieces, hashes = [], {}
        for name in track(list(files), "Reading files"):
            pieces += read_pieces(files[name], name)
            hashes[name] = hasher.submit(_sha256, files[name])
        sets, loose = group(pieces)
    if not sets:
        seen = listing(dict.fromkeys(name for piece in pieces for name in (piece.key, *piece.unused) if name))
        raise NoFeatures(f"There are no features in {listing(files)}{f', only {seen}' * bool(seen)}. {EMBED_FIRST}")
    arguments = (given[0].resolve().name,) if len(given) == 1 else tuple(files)
    return Contents(sets, loose, {name: digest.result() for name, digest in hashes.items()}, arguments)


def _files(paths: list[Path]) -> dict[str, Path]:
    """Each file by a name that holds the folders which tell it from the others, and none above those."""
    files = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} is not a file or a folder.")
        inside = visible_files(path) if path.is_dir() else [path]
        if (path / MANIFEST).exists() and not (inside := list(path.glob(SPLIT))):
            raise InputError(f"{path} is a bundle, with no OOD set. Open it with open_bundle(), and hold a class out.")
        readable = [file for file in inside if path.is_file() or file.suffix.lower() in SUFFIXES]
        readable = [file for file in readable if path.is_file() or file.stem.casefold() not in ("readme", "license")]
        if any(file.suffix.lower() in IMAGE_SUFFIXES for file in (readable or inside)):
            raise NoFeatures(f"{path.name} holds images, not features. {EMBED_FIRST}")
        if not readable:
            raise NoFeatures(f"{path} holds no file that oodleak reads: {listing(SUFFIXES)}.")
        files += [Path(os.path.abspath(file)) for file in readable]  # noqa: PTH100 (a link keeps its own name)
    if not 0 < len(files) <= MAX_FILES:
        raise InputError(f"A split takes from 1 to {MAX_FILES} files, not {len(files):,}.")
    names = [file.name for file in dict.fromkeys(files)]
    if len(set(names)) == len(names) and all(path.is_file() for path in paths):
        return {file.name: file for file in files}
    top = os.path.commonpath([file.parent for file in files])
    return {file.relative_to(top).as_posix(): file for file in files}


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
