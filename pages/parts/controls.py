"""The controls that choose a bundle and a setting. Each keeps its value in the URL."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from oodleak_core.explorer import Explorer
from oodleak_core.scoring.fingerprint import Rule
from oodleak_core.sets.bundle import FEATURES, MANIFEST, ROWS, Bundle
from oodleak_core.sets.catalogue import demos, find_bundle, open_bundle
from oodleak_core.sets.conditions import CONDITIONS, Condition, Features, Setting
from oodleak_core.sets.places import OWN_BUNDLE
from oodleak_core.sets.previews import cached_previews, previews_file, read_previews, save_previews
from oodleak_core.sets.sources import open_source
from oodleak_core.views.text import CONDITION_NAMES
from pages.parts.frame import plain, working

IN_URL: dict[str, Any] = {"bind": "query-params"}
FEATURE_NAMES: dict[Features, str] = {"head": "Trained head", "frozen": "Frozen backbone"}


def choose_bundle() -> Explorer:
    own = [os.environ[OWN_BUNDLE]] if OWN_BUNDLE in os.environ else []
    name = st.sidebar.selectbox(
        "Demo or bundle",
        [*own, *demos()],
        key="demo",
        accept_new_options=True,
        help="To open your own bundle, type the path of its folder.",
        on_change=lambda: st.session_state.update(bundle_changed=True),
        **IN_URL,
    )
    with working():
        folder = find_bundle(name or next(iter(demos())))
        return _explorer(folder, _changed_at(*(folder / file for file in (MANIFEST, FEATURES, ROWS))))


def choose_condition() -> Condition:
    condition = st.segmented_control(
        "Condition",
        CONDITIONS,
        default="leaked",
        required=True,
        format_func=CONDITION_NAMES.__getitem__,
        key="condition",
        label_visibility="collapsed",
        **IN_URL,
    )
    return condition or "leaked"


def choose_setting(bundle: Bundle, condition: Condition) -> Setting:
    opening: list[str] | None = [bundle.opening_class]
    if st.session_state.pop("bundle_changed", False):
        st.session_state["class"], opening = opening, None  # Streamlit warns of a default beside a set value
    with st.sidebar:
        held_out = st.multiselect("Held-out classes", bundle.classes, opening, key="class", **IN_URL)
        percent = st.slider(
            "Share of the class that leaks",
            0,
            100,
            100,
            format="%d%%",
            key="leak",
            disabled=condition != "leaked",
            help="How much of the class stays in the fit set. The head trains on all of it.",
            **IN_URL,
        )
        features = st.radio(
            "Detectors score",
            list(FEATURE_NAMES),
            format_func=FEATURE_NAMES.__getitem__,
            key="features",
            **IN_URL,
        )
    return Setting(tuple(name for name in bundle.classes if name in held_out), condition, percent / 100, features)


def choose_rule() -> Rule:
    with st.sidebar:
        st.markdown("**The fingerprint fires when**")
        decodable = st.slider("Decodability is at least", 0.5, 1.0, Rule.decodable, 0.01, key="decodable", **IN_URL)
        detectable = st.slider(
            "and the best AUROC is under", 0.3, 1.0, Rule.detectable, 0.01, key="detectable", **IN_URL
        )
    return Rule(decodable, detectable)


def previews_of(bundle: Bundle) -> pd.DataFrame:
    """The bundle's previews. If it has none, the sidebar offers to take them from the source."""
    if previews_file(bundle) is None:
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
    file = previews_file(bundle)
    return _previews(bundle, bundle.content_key, file and (str(file), _changed_at(file)))


def _changed_at(*files: Path) -> tuple[int, ...]:
    return tuple(file.stat().st_mtime_ns for file in files if file.exists())


@st.cache_resource(max_entries=4, show_spinner=False)
def _explorer(folder: Path, changed_at: tuple[int, ...]) -> Explorer:
    return Explorer(open_bundle(folder))


@st.cache_resource(max_entries=4, show_spinner=False)
def _previews(_bundle: Bundle, content_key: str, version: object) -> pd.DataFrame:
    return read_previews(_bundle)
