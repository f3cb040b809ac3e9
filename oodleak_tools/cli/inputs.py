"""From a command's paths and options to a split."""

import atexit
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.readers.class_lists import classes_typed
from oodleak_core.readers.files import read_files
from oodleak_core.readers.roles import OPTIONS
from oodleak_core.sets.bundle import MANIFEST, SPLIT, Bundle
from oodleak_core.sets.demos import demos, open_bundle
from oodleak_core.sets.setting import Setting
from oodleak_core.sets.split import Split, Treatment
from oodleak_core.support.errors import InputError, NoFeatures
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


def roles_in(options: dict[str, Any]) -> dict[str, str]:
    roles: dict[str, str] = {}
    for role, option in OPTIONS.items():
        roles |= dict.fromkeys(options[option.strip("-").replace("-", "_")] or (), role)
    return roles


def paths_in(options: dict[str, Any]) -> list[str]:
    """The paths, and the files that options name beyond them."""
    paths = list(options["paths"] or ())
    return paths + [name for name in roles_in(options) if Path(name).is_file() and name not in paths]


def files_read(options: dict[str, Any]) -> list[str]:
    """Everything that the command reads, which no output may replace."""
    return [*paths_in(options), *(options["trained_on"] or ())]


def open_input(options: dict[str, Any], needs_bundle: bool = False) -> Opened:
    """`options` holds a command's parameters by name."""
    paths, roles = paths_in(options), roles_in(options)
    chosen = {key: options[name] for name, key in SETTING_OPTIONS.items() if options[name] not in (None, (), [])}
    trained_on = classes_typed(options["trained_on"])
    if not paths:
        raise InputError(f"Give a PATH: files of features, a bundle folder, or a demo ({listing(demos())}).")
    first = Path(paths[0]).expanduser()
    wants_its_split = (first / SPLIT).exists() and not chosen and not needs_bundle
    if len(paths) == 1 and not wants_its_split and ((first / MANIFEST).exists() or not first.exists()):
        if trained_on or roles:
            raise InputError("--trained-on and the sets' names are for files. A bundle's provenance says those things.")
        return Opened(open_bundle(paths[0]), chosen, options.get("treat_as"))

    try:
        contents = read_files(paths)
    except NoFeatures:  # a folder of raw data may share a demo's name. A folder of features is never passed over
        if len(paths) > 1 or paths[0].casefold() not in demos() or trained_on or roles:
            raise
        return Opened(open_bundle(paths[0]), chosen, options.get("treat_as"))
    assigned = contents.roles(roles)
    if not chosen and not needs_bundle:
        return Opened(replace(contents.split(roles, trained_on), treat_as=options.get("treat_as")), chosen)
    if not (as_data_set := contents.as_data_set(assigned)):
        raise InputError(
            f"{listing(contents.hashes)} is one split. To hold classes out, give a bundle, "
            "or labelled features with no OOD set."
        )
    folder = tempfile.mkdtemp(prefix="oodleak-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Opened(contents.save_data_set(as_data_set, Path(folder), trained_on), chosen, options.get("treat_as"))
