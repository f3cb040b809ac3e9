"""A split from the user's files."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from oodleak_core.readers import folders
from oodleak_core.readers.class_lists import training_classes_in
from oodleak_core.readers.formats import Saved, read_file
from oodleak_core.readers.interpreting import Reading, interpret
from oodleak_core.readers.joining import join
from oodleak_core.readers.labelled_data import bundle_of
from oodleak_core.readers.named_arrays import file_names
from oodleak_core.readers.questions import BY_CHOICE, IGNORED, MOST_ASKED, Interview, option_for
from oodleak_core.readers.shards import missing_shards
from oodleak_core.readers.training_classes import add_to_bundle, add_to_split, as_options, matched_to_split
from oodleak_core.sets.bundle import Bundle, write_manifest
from oodleak_core.sets.ledger import Entry
from oodleak_core.sets.split import SET_NAMES, Origin, Split, Treatment, make_split, scores_split
from oodleak_core.support.errors import InputError, OnlyScores
from oodleak_core.support.paths import user_path
from oodleak_core.support.progress import track
from oodleak_core.support.wording import as_sentence, listing


@dataclass(frozen=True, eq=False)
class Contents:
    """What some files hold, before anyone has said what is what. Each dict is by file name."""

    paths: dict[str, Path]
    saved: dict[str, Saved]
    unread: dict[str, str]  # with the cause, for what could be data
    passed_over: list[Entry]
    hashes: dict[str, str]  # SHA-256
    arguments: tuple[str, ...]  # the paths as a command would give them, from the folder that holds them

    def read(self, answers: Mapping[str, str] | None = None) -> Reading:
        """`answers` gives sets, files, arrays and columns a role, a kind, or "ignored"."""
        interview = Interview({own: answer for name, answer in (answers or {}).items() for own in self._own(name)})
        interview.left_out += self.passed_over
        for entry in self.passed_over:
            interview.answer_for(file_names(entry.source), [IGNORED])
        for name, cause in self.unread.items():
            if interview.answer_for(file_names(name), [IGNORED]):
                interview.leave_out(name, BY_CHOICE)
            else:
                interview.ask(name, cause)
        if interview.questions and not self.saved:  # leaving them out would leave nothing
            raise InputError("\n".join(each.text for each in list(interview.questions.values())[:MOST_ASKED]))
        reading = interpret(self.saved, interview)
        if not reading.all_sets and not reading.could_have_sets:
            raise InputError(f"There are no features in {listing(self.paths) or 'the folder'}. {folders.EMBED_FIRST}")
        return reading

    def split(
        self, reading: Reading, trained_on: Any = None, treat_as: Treatment | None = None, scores_alone: bool = False
    ) -> Split:
        reading.finish()
        if not reading.has_features and not scores_alone:
            raise OnlyScores(
                f"There are scores but no features in {listing(self.saved)}, and an audit needs features. "
                "`oodleak compare` can rank the scores."
            )
        sets, about = reading.joined()
        described = as_sentence("; ".join(f"{SET_NAMES[role]} set: {rows.source}" for role, rows in sets.items()))
        arguments = (*self._arguments(reading, trained_on), *(("--treat-as", treat_as) if treat_as else ()))
        hashes = {f"{name} (SHA-256)": digest for name, digest in self.hashes.items()}
        origin = Origin(described, arguments, hashes, inputs=reading.inputs)
        if not reading.has_features:
            return scores_split(sets, origin)
        about["treat_as"] = treat_as or about["treat_as"]
        split = make_split(sets, origin=origin, **about)
        for array in reading.shared:
            if list(self.saved[array.file]) == ["trained_on"]:  # a file of its own is refused as --trained-on's is
                try:
                    matched_to_split(split, array.values)
                except InputError as error:
                    raise InputError(f"{array.file}: {error}") from None
        return add_to_split(split, trained_on)

    def save_data_set(self, reading: Reading, folder: Path, trained_on: Any = None) -> Bundle:
        for found in reading.sets:
            spare = [array for array in found.beside if array.kind not in ("labels", "ids", "groups", "split")]
            found.beside = [array for array in found.beside if array not in spare]
            reading.unused.extend(replace(array, note="not used when classes are held out") for array in spare)
        reading.finish()
        provenance = {"source": listing(self.hashes), "trained_on": reading.about["model"].trained_on}
        provenance["arguments"] = self._arguments(reading, None)
        bundle = add_to_bundle(bundle_of(join(reading.sets), folder, provenance, reading.inputs), trained_on)
        write_manifest(folder, bundle.manifest)
        return bundle

    def _own(self, name: str) -> list[str]:
        """A path that the user typed stands for its file, or for the files in its folder."""
        path = Path(os.path.abspath(os.path.expanduser(name)))  # noqa: PTH100, PTH111 (it may be no path)
        inside = [own for own, file in self.paths.items() if path in file.parents]
        is_subfolder = 0 < len(inside) < len(self.paths)
        return inside if is_subfolder else [own for own, file in self.paths.items() if file == path] or [name]

    def _arguments(self, reading: Reading, trained_on: Any) -> tuple[str, ...]:
        options = [word for answer in reading.interview.answers.items() for word in option_for(*answer)]
        return (*self.arguments, *options, *as_options(trained_on))


def read_split(
    *paths: str | Path,
    roles: Mapping[str, str] | None = None,
    trained_on: Iterable[Any] | Path | None = None,
    treat_as: Treatment | None = None,
    scores_alone: bool = False,
) -> Split:
    """Read a split from files or folders. `roles` answers questions, as in {"svhn": "ood_test", "age": "features"}.

    With `scores_alone`, files that hold scores and no features give a split with no fit set.
    """
    contents = read_files(paths)
    return contents.split(contents.read(roles), trained_on, treat_as, scores_alone)


def read_files(paths: Iterable[str | Path]) -> Contents:
    given = [user_path(path) for path in paths]
    if not given:
        raise InputError("Give a file or a folder.")
    if missing := [path for path in given if not path.exists()]:
        raise InputError(f"{missing[0]} is not a file or a folder.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, ThreadPoolExecutor(1) as hasher:
        files = folders.list_files(given, Path(scratch))
        wanted, unread, passed_over = folders.sort_out(files)
        saved: dict[str, Saved] = {}
        hashes = {}
        for name in track(wanted, "Reading files"):
            try:
                classes = training_classes_in(files[name])
                saved[name] = {"trained_on": np.array(classes)} if classes else read_file(files[name])
                hashes[name] = hasher.submit(_sha256, files[name])
            except InputError as error:
                unread[name] = str(error).replace(files[name].name, name, 1)
        digests = {name: digest.result() for name, digest in hashes.items()}
    unread |= missing_shards(wanted)
    for name, arrays in saved.items():
        unread |= {f"{name}:{gap}": f"In {name}: {text}" for gap, text in missing_shards(arrays).items()}
    return Contents(files, saved, unread, passed_over, digests, tuple(map(str, folders.labels_of(given))))


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
