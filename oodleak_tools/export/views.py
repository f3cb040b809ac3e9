"""The audits that a page switches between, with nothing in them that says whose data they are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.explorer.scenes import bundle_scene
from oodleak_core.explorer.split_explorer import SplitExplorer
from oodleak_core.sets.bundle import Bundle
from oodleak_core.sets.demos import demos
from oodleak_core.sets.previews import read_previews
from oodleak_core.sets.setting import Setting
from oodleak_core.sets.split import REQUIRED
from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import track
from oodleak_core.views import frames
from oodleak_core.views.maps import Atlas
from oodleak_core.views.scene import Scene
from oodleak_core.views.text import CONDITION_NAMES, counts_line

MOST_CLASSES = 200  # of a bundle; more would leave too few bytes for each one's map
MOST_SPLIT_CLASSES = 30  # a split with more is offered by OOD set only, and its classes are in a table
MapMaker = Callable[[Atlas], None]


@dataclass(frozen=True, eq=False)
class View:
    """What the page shows for one place of its controls."""

    choice: str  # in the picker
    condition: str  # empty for a split, which has no switch
    about: str
    scene: Scene
    curves: pd.DataFrame


def is_demo(bundle: Bundle) -> bool:
    return bundle.folder.resolve() in {folder.resolve() for folder in demos().values()}


def opening_class(explorer: Explorer, only: Sequence[str]) -> str:
    """The bundle's own opening class if the picker offers it, or else the picker's first."""
    offered = _offered_classes(explorer, only)
    return explorer.bundle.opening_class if explorer.bundle.opening_class in offered else offered[0]


def class_choices(explorer: Explorer, opening: Setting, only: Sequence[str]) -> list[tuple[str, ...]]:
    """The held-out classes of each entry in the picker. The opening ones are always among them."""
    choices: list[tuple[str, ...]] = [(name,) for name in _offered_classes(explorer, only)]
    if len(choices) > MOST_CLASSES:
        raise InputError(
            f"A page has room for {MOST_CLASSES} classes, and this one would have {len(choices):,}. "
            "Name the ones to show with --only."
        )
    return choices if opening.held_out in choices else [opening.held_out, *choices]


def bundle_views(
    explorer: Explorer, settings: list[Setting], rule: Rule, previews: bool, make_map: MapMaker | None
) -> Iterator[View]:
    """Each of the settings, under every condition that the bundle has a model for."""
    bundle = explorer.bundle
    model = bundle.model if is_demo(bundle) else "the backbone"  # a user's model may be a path, or name their lab
    shown = read_previews(bundle) if previews else None
    for setting in track(settings, "Exporting classes"):
        results = {each: explorer.audit(each, rule) for each in explorer.conditions(setting)}
        curves = {CONDITION_NAMES[each.condition]: result.curves for each, result in results.items()}
        for each, result in results.items():
            scene = bundle_scene(explorer, each, result, shown, umap=False)
            if make_map:
                make_map(scene.atlas)
            if not previews:
                scene = _anonymous(scene, np.arange(len(bundle.labels)))
            condition = CONDITION_NAMES[each.condition]
            frame = frames.roc_frame(result, condition, curves)
            yield View(", ".join(each.held_out), condition, explorer.describe(each, model), scene, frame)


def split_views(probe: SplitExplorer, folder: Path, previews: bool, make_map: MapMaker | None) -> Iterator[View]:
    """The whole split, each OOD set, and each OOD class if there are few."""
    parts = list(probe.parts)
    before_classes = 1 + len(probe.split.ood_sets)
    if len(parts) - before_classes > MOST_SPLIT_CLASSES:
        parts = parts[:before_classes]
    numbers = np.concatenate([np.arange(len(probe.split.sets[role])) for role in REQUIRED])
    for part in track(parts, "Exporting OOD sets"):
        scene = replace(probe.scene(part, folder), umap=False)
        if make_map:
            make_map(scene.atlas)
        if not previews:
            scene = _anonymous(scene, numbers)
        yield View(part, "", counts_line(scene.result), scene, frames.roc_frame(scene.result))


def _offered_classes(explorer: Explorer, only: Sequence[str]) -> list[str]:
    if only:
        return list(explorer.bundle.find_classes(only))
    return [setting.held_out[0] for setting in explorer.sweep_settings("frozen", ["leaked"])]


def _anonymous(scene: Scene, numbers: np.ndarray) -> Scene:
    """The scene with numbers for its rows' ids, and without their pictures or texts."""
    return replace(scene, names=numbers, previews=scene.previews[[]])
