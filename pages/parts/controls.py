"""The controls that choose a bundle and a setting. Each keeps its value in the URL."""

import os
from pathlib import Path

import streamlit as st

from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.sets.bundle import FEATURES, MANIFEST, ROWS
from oodleak_core.sets.demos import demos, find_bundle, open_bundle
from oodleak_core.sets.setting import CONDITIONS, Condition, Setting
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import OWN_BUNDLE, user_path
from oodleak_core.support.wording import listing
from oodleak_core.views.glossary import explained
from oodleak_core.views.maps import MAP_NAMES
from oodleak_core.views.text import CONDITION_NAMES, FEATURE_NAMES
from pages.parts import links
from pages.parts.frame import kept, own_state, working
from pages.serving.gate import is_local, is_owner

YOURS = "Your data"


def choose_data(with_own_split: bool = False) -> str:
    """The name of a demo, of the bundle that the app was started with or of the visitor's data; or else a path."""
    names = list(_shared_bundles())
    default = names[0]
    if own_bundle() or (with_own_split and own_state().get("paths")):
        names.insert(0, YOURS)

    def draw(name: str) -> str:
        options = names if name in names else [*names, name]
        chosen = st.sidebar.selectbox(
            "Demo or bundle",
            options,
            options.index(name),
            key=links.widget_key("demo"),
            accept_new_options=is_owner(),
            help="To open your own bundle, type the path of its folder." if is_owner() else None,
        )
        return chosen or name

    def meant(typed: str) -> str:
        if typed in names or (is_owner() and os.path.isdir(typed)):  # noqa: PTH112, since Path's can raise
            return typed
        return next((name for name in names if typed.casefold() in name.casefold()), typed)

    name = links.free_text("demo", default, draw, meant)
    links.within(name, "class", "features")
    return name


def own_bundle() -> Path | None:
    """The labelled data set that the visitor opened from the Audit page."""
    return own_state().get("own_bundle")


def open_data(name: str) -> Explorer:
    """The bundle that `choose_data` named. Ends the run with a message if there is none for this visitor."""
    with working():
        if name == YOURS:
            if (folder := own_bundle()) is None:
                raise InputError("This link is to a visitor's own data, which it does not carry. Upload it on Audit.")
            return kept("explorer", (folder, _changed_at(folder)), lambda: Explorer(open_bundle(folder)))
        if name in (shared := _shared_bundles()):
            return explorer_of(shared[name])
        if not is_owner():
            raise InputError(f"There is no demo called {name}. The demos are: {listing(shared)}. {why_no_paths()}")
        return explorer_of(find_bundle(user_path(name)))


def choose_manifest() -> str:
    """The path that the owner typed, if any."""
    if is_owner():
        label, key = "A manifest on this machine", links.widget_key("manifest")
        return links.free_text("manifest", "", lambda path: st.sidebar.text_input(label, path, key=key)).strip()
    if links.get("manifest"):
        st.warning(f"The link names a manifest, but this page shows the demo. {why_no_paths()}")
    return ""


def why_no_paths() -> str:
    if is_local():
        return "To open files on this machine, follow the link that the app printed in its terminal."
    return "The app is open to a network, so it takes no paths."


def explorer_of(folder: Path) -> Explorer:
    return _explorer(folder, _changed_at(folder))


def link_to(page: str, label: str, demo: str, setting: Setting) -> None:
    query = {
        "demo": demo,
        "class": list(setting.held_out),
        "condition": CONDITION_NAMES[setting.condition],
        "leak": str(round(100 * setting.share)),
        "features": FEATURE_NAMES[setting.features],
    }
    st.page_link(f"pages/{page}.py", label=label, icon=":material/open_in_new:", query_params=query)


def choose_condition(default: Condition = "leaked", key: str = "condition") -> Condition:
    names = {condition: CONDITION_NAMES[condition] for condition in CONDITIONS}
    return links.one_of(st.segmented_control, "Condition", key, names, default, label_visibility="collapsed")


def choose_setting(explorer: Explorer, condition: Condition) -> Setting:
    bundle = explorer.bundle
    with st.sidebar:
        held_out = links.some_of(
            "Held-out classes", "class", bundle.classes, [bundle.opening_class], help=explained("OOD", "ID")
        )
        percent = links.slider(
            "Share of the class that leaks",
            "leak",
            low=0,
            high=100,
            default=100,
            step=1,
            format="%d%%",
            disabled=condition != "leaked",
            help="How much of the class stays in the fit set. The model trains on all of it.\n\n"
            + explained("fit set"),
        )
        kinds = {kind: FEATURE_NAMES[kind] for kind in explorer.feature_kinds}
        features = links.one_of(
            st.radio, "Detectors score", "features", kinds, bundle.opening_features, help=explained("features", "head")
        )
    return Setting(tuple(name for name in bundle.classes if name in held_out), condition, percent / 100, features)


def choose_backbone_map(setting: Setting) -> bool:
    """Whether to map the frozen backbone's features, and not those that the detectors score."""
    with st.sidebar:
        return links.one_of(st.radio, "The map shows", "map", MAP_NAMES, False, disabled=setting.features == "frozen")


def choose_rule() -> Rule:
    with st.sidebar:
        st.markdown("**The fingerprint fires when**", help=explained("fingerprint", "decodability", "OracleLDA"))
        decodable = links.slider("Decodability is at least", "decodable", 0.5, 1.0, Rule.decodable, 0.01)
        detectable = links.slider("and the best AUROC is under", "detectable", 0.3, 1.0, Rule.detectable, 0.01)
    return Rule(decodable, detectable)


def _shared_bundles() -> dict[str, Path]:
    """The demos, after the bundle that the app was started with. `--host` shares that one with every visitor."""
    places = {}
    if (folder := os.environ.get(OWN_BUNDLE)) and (is_owner() or not is_local()):
        places[Path(folder).name] = Path(folder)
    return places | {name: folder for name, folder in demos().items() if name not in places}


def _changed_at(folder: Path) -> tuple[int, ...]:
    files = [folder / name for name in (MANIFEST, FEATURES, ROWS)]
    return tuple(file.stat().st_mtime_ns for file in files if file.exists())


@st.cache_resource(max_entries=8, show_spinner=False)
def _explorer(folder: Path, changed_at: tuple[int, ...]) -> Explorer:
    return Explorer(open_bundle(folder))
