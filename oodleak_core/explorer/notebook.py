"""explore(): the class picker and the condition switch, as widgets for a notebook."""

import tempfile
import weakref
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.explorer.scenes import bundle_scene
from oodleak_core.readers.labelled_data import bundle_of
from oodleak_core.sets.demos import open_bundle
from oodleak_core.sets.row_set import RowSet
from oodleak_core.sets.setting import Setting
from oodleak_core.sets.split import Role
from oodleak_core.support.errors import InputError
from oodleak_core.views import charts, frames
from oodleak_core.views.audit import Audit
from oodleak_core.views.glossary import TERMS
from oodleak_core.views.maps import MAP_NAMES
from oodleak_core.views.report import STYLE, html, picture
from oodleak_core.views.text import CONDITION_NAMES, FEATURE_NAMES

MAP_ROWS = 1000  # each is an SVG node that the notebook stores


class Exploration(widgets.VBox):
    """`result` is the audit on show, or None while the controls ask for one that cannot be made."""

    result: Audit | None

    def __init__(self, explorer: Explorer) -> None:
        self.explorer = explorer
        bundle = explorer.bundle
        self.held_out = widgets.Dropdown(options=bundle.classes, value=bundle.opening_class, description="Hold out")
        self.condition = widgets.ToggleButtons(
            options=[(title, name) for name, title in CONDITION_NAMES.items()],
            tooltips=[TERMS[title.lower()] for title in CONDITION_NAMES.values()],
        )
        self.share = widgets.IntSlider(100, 0, 100, description="Leaked %", continuous_update=False)
        options = [(FEATURE_NAMES[name], name) for name in explorer.feature_kinds]
        self.features = widgets.Dropdown(options=options, value=bundle.opening_features, description="Score")
        self.backbone = widgets.Dropdown(options=[(title, key) for key, title in MAP_NAMES.items()], description="Map")
        self.view = widgets.HTML()
        controls = [self.held_out, self.condition, self.share, self.features, self.backbone]
        super().__init__([widgets.HBox(controls, layout={"flex_flow": "row wrap"}), self.view])
        for control in controls:
            control.observe(self._show, "value")
        self._show()

    def _show(self, _: object = None) -> None:
        setting = Setting(self.held_out.value, self.condition.value, self.share.value / 100, self.features.value)
        self.share.disabled = setting.condition != "leaked"
        self.result = None
        self.view.value = f"<div style='opacity: 0.4'>{self.view.value}</div>"
        try:
            self.result = self.explorer.audit(setting)
            scene = bundle_scene(self.explorer, setting, self.result, umap=False, backbone=self.backbone.value)
            # The other conditions' curves are drawn only where they cost nothing: one needs a head retrained.
            stored = self.explorer.is_stored(self.explorer.conditions(setting))
            curves = self.explorer.curves_by_condition(setting) if stored else None
        except InputError as error:
            self.view.value = html.message(error)
            return
        drawn = [
            picture(frames.map_frame(scene, "knn", MAP_ROWS), charts.scatter, "set", None, scene.map.method, 380, 420),
            picture(frames.roc_frame(self.result, CONDITION_NAMES[setting.condition], curves), charts.roc),
        ]
        self.view.value = html.exploration(self.result, STYLE, drawn)


def explore(data: Any, labels: Any = None, test: Any = None, test_labels: Any = None, *, seed: int = 0) -> Exploration:
    """Explore a demo, a bundle folder, or features with their labels.

    Without `test` and `test_labels`, a seeded third of each class is the test part.
    """
    if isinstance(data, str | Path):
        return Exploration(Explorer(open_bundle(data), seed))
    if labels is None or (test is None) != (test_labels is None):
        raise InputError("To hold classes out, give the labels of each set of features.")
    sets: dict[Role, RowSet] = {"fit": RowSet(data, labels, source="data")}
    if test is not None:
        sets["id_test"] = RowSet(test, test_labels, source="test")
    folder = tempfile.TemporaryDirectory(prefix="oodleak-", ignore_cleanup_errors=True)
    shown = Exploration(Explorer(bundle_of(sets, Path(folder.name), {}), seed))
    weakref.finalize(shown, folder.cleanup)
    return shown
