"""The controls that choose a bundle and a setting. Each keeps its value in the URL."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.sets.bundle import FEATURES, MANIFEST, ROWS, Bundle
from oodleak_core.sets.demos import demos, find_bundle, open_bundle
from oodleak_core.sets.previews import cached_previews, previews_file, read_previews
from oodleak_core.sets.setting import CONDITIONS, Condition, Setting
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import OWN_BUNDLE
from oodleak_core.views.glossary import explained
from oodleak_core.views.text import CONDITION_NAMES, FEATURE_NAMES
from oodleak_tools.sources.previews import save_previews
from oodleak_tools.sources.source import open_source
from pages.parts.frame import is_local, plain, working

IN_URL: dict[str, Any] = {"bind": "query-params"}
YOURS = "Your data"


def choose_bundle() -> Explorer:
    """A demo, the bundle that the app was started with, or the visitor's own from the Audit page."""
    places: dict[str, Path] = {YOURS: st.session_state["own_bundle"]} if "own_bundle" in st.session_state else {}
    places |= {Path(folder).name: Path(folder) for folder in [os.environ.get(OWN_BUNDLE)] if folder}
    places |= {name: folder for name, folder in demos().items() if name not in places}
    name = st.sidebar.selectbox(
        "Demo or bundle",
        places,
        key="demo",
        accept_new_options=is_local(),
        help="To open your own bundle, type the path of its folder." if is_local() else None,
        on_change=lambda: st.session_state.update(bundle_changed=True),
        **IN_URL,
    )
    with working():
        if name == YOURS and name not in places:
            raise InputError("Uploaded data lasts as long as its browser tab. Upload it again, on the Audit page.")
        if name and name not in places and is_local():
            return explorer_of(find_bundle(name))
        return explorer_of(places.get(name or "", next(iter(places.values()))))


def explorer_of(folder: Path) -> Explorer:
    return _explorer(folder, _changed_at(*(folder / file for file in (MANIFEST, FEATURES, ROWS))))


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
    condition = st.segmented_control(
        "Condition",
        CONDITIONS,
        default=default,
        required=True,
        format_func=CONDITION_NAMES.__getitem__,
        key=key,
        label_visibility="collapsed",
        **IN_URL,
    )
    return condition or default


def choose_setting(explorer: Explorer, condition: Condition) -> Setting:
    bundle = explorer.bundle
    opening: list[str] | None = [bundle.opening_class]
    if st.session_state.pop("bundle_changed", False):
        st.session_state["class"], opening = opening, None  # Streamlit warns of a default beside a set value
    with st.sidebar:
        held_out = st.multiselect(
            "Held-out classes", bundle.classes, opening, key="class", help=explained("OOD", "ID"), **IN_URL
        )
        percent = st.slider(
            "Share of the class that leaks",
            0,
            100,
            100,
            format="%d%%",
            key="leak",
            disabled=condition != "leaked",
            help="How much of the class stays in the fit set. The model trains on all of it.\n\n"
            + explained("fit set"),
            **IN_URL,
        )
        features = st.radio(
            "Detectors score",
            explorer.feature_kinds,
            explorer.feature_kinds.index(bundle.opening_features),
            help=explained("features", "head"),
            format_func=FEATURE_NAMES.__getitem__,
            key="features",
            **IN_URL,
        )
    return Setting(tuple(name for name in bundle.classes if name in held_out), condition, percent / 100, features)


def choose_rule() -> Rule:
    with st.sidebar:
        st.markdown("**The fingerprint fires when**", help=explained("fingerprint", "decodability", "reader"))
        decodable = st.slider("Decodability is at least", 0.5, 1.0, Rule.decodable, 0.01, key="decodable", **IN_URL)
        detectable = st.slider(
            "and the best AUROC is under", 0.3, 1.0, Rule.detectable, 0.01, key="detectable", **IN_URL
        )
    return Rule(decodable, detectable)


def previews_of(bundle: Bundle) -> pd.DataFrame:
    """The bundle's previews. If it has none, the sidebar offers to take them from the source."""
    if previews_file(bundle) is None and is_local() and not bundle.manifest.get("temporary"):
        with st.sidebar.expander("Show pictures or text"), st.form("source", border=False):
            source = st.text_input(
                "Where is the source?",
                bundle.manifest.get("download", ""),
                help="A folder or table on this machine, or torchvision:NAME to download it.",
            )
            if st.form_submit_button("Load") and source.strip():
                with st.spinner("Opening the source"), working():
                    save_previews(bundle, open_source(source.strip()), cached_previews(bundle))
                st.rerun()
    if credit := bundle.manifest.get("credit"):
        st.sidebar.caption(plain(f"{bundle.title}. {credit}"))
    return stored_previews(bundle)


def stored_previews(bundle: Bundle) -> pd.DataFrame:
    file = previews_file(bundle)
    return _previews(bundle, bundle.content_key, file and (str(file), _changed_at(file)))


def _changed_at(*files: Path) -> tuple[int, ...]:
    return tuple(file.stat().st_mtime_ns for file in files if file.exists())


@st.cache_resource(max_entries=8, show_spinner=False)
def _explorer(folder: Path, changed_at: tuple[int, ...]) -> Explorer:
    return Explorer(open_bundle(folder))


@st.cache_resource(max_entries=4, show_spinner=False)
def _previews(_bundle: Bundle, content_key: str, version: object) -> pd.DataFrame:
    return read_previews(_bundle)
