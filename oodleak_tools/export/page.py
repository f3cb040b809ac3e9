"""The exported page of a bundle or of a split, as HTML."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.explorer.split_explorer import SplitExplorer
from oodleak_core.sets.setting import Setting
from oodleak_core.support.errors import InputError
from oodleak_core.views import charts
from oodleak_core.views.frames import DRAWN_ROWS
from oodleak_core.views.report import STYLE, template
from oodleak_core.views.text import CONDITION_NAMES
from oodleak_tools.export.contents import Contents, packed
from oodleak_tools.export.views import MapMaker, bundle_views, class_choices, is_demo, split_views

MOST_BYTES = 5_000_000
MAPPED_IN_ALL = 250_000  # rows over all the classes' maps, at about 6 bytes each
TITLE = "Does this OOD benchmark leak?"


def bundle_page(
    explorer: Explorer,
    setting: Setting,
    rule: Rule = Rule(),
    only: Sequence[str] = (),
    previews: bool = False,
    title: str = "",
    make_map: MapMaker | None = None,
) -> str:
    """Each class held out under each condition, opening on `setting`. A map that is not made yet is a PCA."""
    bundle = explorer.bundle
    setting = replace(setting, held_out=explorer.canonical(setting).held_out)
    settings = [replace(setting, held_out=names) for names in class_choices(explorer, setting, only)]
    views = bundle_views(explorer, settings, rule, previews, make_map)
    contents = Contents(views, min(DRAWN_ROWS, MAPPED_IN_ALL // len(settings)))
    places = [(view["choice"], view["condition"]) for view in contents.views]
    opening = places.index((", ".join(setting.held_out), CONDITION_NAMES[setting.condition]))
    credit = f"{bundle.title}. {bundle.manifest.get('credit', '')}" if is_demo(bundle) else ""
    return _page(contents, opening, title=title or TITLE, picker="Held-out class", credit=credit, seed=explorer.seed)


def split_page(
    probe: SplitExplorer, folder: Path, previews: bool = False, title: str = "", make_map: MapMaker | None = None
) -> str:
    """The whole split and its parts. Its UMAP is looked for in `folder`."""
    contents = Contents(split_views(probe, folder, previews, make_map), DRAWN_ROWS)
    return _page(contents, 0, title=title or TITLE, picker="Look at", credit="", seed=probe.seed)


def _page(contents: Contents, opening: int, **words: Any) -> str:
    has_conditions = bool(contents.views[0]["condition"])
    methods = sorted({view["method"] for view in contents.views})
    specs = {
        "roc": charts.spec(charts.roc, has_conditions),
        "maps": {method: charts.spec(charts.scatter, "set", contents.preview_kind, method) for method in methods},
    }
    render = partial(
        template(__package__, "page.html").render,
        opening=contents.views[opening],
        choices=list(dict.fromkeys(view["choice"] for view in contents.views)),
        conditions=list(CONDITION_NAMES.values()) if has_conditions else [],
        style=STYLE + _own_file("page.css"),
        libraries=_libraries(),
        script=_own_file("page.js"),
        data=packed({**contents.data(), **specs, "opening": opening, "previewKind": contents.preview_kind}),
        preview_kind=contents.preview_kind,
        **words,
    )
    previews = contents.previews
    while True:  # only the previews can give way, and those of the rows drawn first stay
        is_cut = len(previews) < len(contents.previews)
        page = render(previews=packed(previews), is_cut=is_cut)
        if len(page.encode()) < MOST_BYTES:
            return page
        if not previews:
            raise InputError(f"The page would be over {MOST_BYTES / 1e6:.0f} MB. Export fewer classes or OOD sets.")
        previews = previews[: len(previews) * 4 // 5]


@cache
def _libraries() -> str:
    import vl_convert

    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")


def _own_file(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
