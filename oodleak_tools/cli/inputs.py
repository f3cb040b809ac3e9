"""From a command's paths and options to a split."""

import atexit
import os
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.readers.class_lists import items_typed
from oodleak_core.readers.files import read_files
from oodleak_core.readers.folders import is_bundle
from oodleak_core.readers.naming import KINDS
from oodleak_core.readers.questions import ANSWERS, OPTIONS
from oodleak_core.readers.training_classes import add_to_bundle
from oodleak_core.sets.bundle import SPLIT, Bundle
from oodleak_core.sets.demos import demos, open_bundle
from oodleak_core.sets.setting import Setting
from oodleak_core.sets.split import SET_NAMES, Split, Treatment
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import user_path
from oodleak_core.support.wording import listing

SETTING_OPTIONS = {"hold_out": "held_out", "condition": "condition", "share": "share", "features": "features"}


@dataclass(frozen=True, eq=False)
class Opened:
    """A split from files, or a bundle."""

    source: Split | Bundle
    chosen: dict[str, Any]
    treat_as: Treatment | None = None

    @property
    def setting(self) -> Setting:
        bundle = self.source
        assert isinstance(bundle, Bundle)
        if "share" in self.chosen and self.chosen.get("condition", "leaked") != "leaked":
            raise InputError("--share is for the leaked condition: in the others, none of the class is in the fit set.")
        if "held_out" not in self.chosen and "opening_class" not in bundle.manifest:
            raise InputError(f"Name the OOD class with --hold-out. The classes are: {listing(bundle.classes, 30)}.")
        return Setting(**{"held_out": bundle.opening_class, "features": bundle.opening_features, **self.chosen})

    def split(self, seed: int) -> Split:
        split = self.source if isinstance(self.source, Split) else Explorer(self.source, seed).split(self.setting)
        return replace(split, treat_as=self.treat_as or split.treat_as)


def answers_in(options: dict[str, Any]) -> dict[str, str]:
    """What the options say each named set, file, array or column is."""
    said = [(name, role) for role, option in OPTIONS.items() for name in options[option[2:].replace("-", "_")] or ()]
    for text in options.get("use") or ():
        name, _, kind = text.rpartition("=")
        if not name or kind not in KINDS:
            raise InputError(f"--use takes NAME=KIND, where KIND is one of {listing(KINDS, 9)}. It got '{text}'.")
        said.append((name, kind))
    answers: dict[str, str] = {}
    for name, answer in said:
        if answers.setdefault(name, answer) != answer:
            raise InputError(f"{name} is given two parts: {ANSWERS[answers[name]]} and {ANSWERS[answer]}.")
    return answers


def paths_in(options: dict[str, Any]) -> list[str]:
    """The paths, and the files that the sets' options name. Without a path, those may name folders too."""
    paths = list(options["paths"] or ())
    is_input = os.path.isfile if paths else os.path.exists
    names = [name for name, answer in answers_in(options).items() if answer in SET_NAMES]
    return paths + [name for name in names if is_input(user_path(name)) and name not in paths]


def files_read(options: dict[str, Any]) -> list[str]:
    """Everything that the command reads, which no output may replace."""
    return [*paths_in(options), *(str(item) for item in items_typed(options["trained_on"]) if isinstance(item, Path))]


def open_input(options: dict[str, Any], needs_bundle: bool = False, scores_alone: bool = False) -> Opened:
    """`options` holds a command's parameters by name. With `scores_alone`, the split may have no fit set."""
    paths, answers = paths_in(options), answers_in(options)
    chosen = {key: options[name] for name, key in SETTING_OPTIONS.items() if options[name] not in (None, (), [])}
    trained_on, treat_as = items_typed(options["trained_on"]), options.get("treat_as")
    if not paths:
        raise InputError(f"Give a PATH: files of features, a bundle folder, or a demo ({listing(demos())}).")
    first, holds_out = user_path(paths[0]), bool(chosen) or needs_bundle
    wants_bundle = is_bundle(first) and (holds_out or not (first / SPLIT).exists())
    if len(paths) == 1 and (wants_bundle or not first.exists()):
        bundle = open_bundle(paths[0])
        if answers:
            raise InputError(f"{listing(answers)} names nothing in a bundle. Choose its OOD class with --hold-out.")
        return Opened(add_to_bundle(bundle, trained_on), chosen, treat_as)

    try:
        contents = read_files(paths)
        reading = contents.read(answers)
    except InputError as error:
        if paths[0].casefold() not in demos():
            raise
        raise InputError(f"{error}\nThis is your own {paths[0]}. For the demo, run from another folder.") from None
    if not holds_out:
        return Opened(contents.split(reading, trained_on, treat_as, scores_alone), chosen)
    if not reading.is_data_set:
        reading.finish()
        raise InputError(
            f"{listing(contents.hashes)} is one split. To hold classes out, give a bundle, "
            "or labelled features with no OOD set."
        )
    folder = tempfile.mkdtemp(prefix="oodleak-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Opened(contents.save_data_set(reading, Path(folder), trained_on), chosen, treat_as)
