"""The pictures or texts of a bundle's or a split's rows, and the form that fetches them from their source."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import streamlit as st

from oodleak_core.sets.bundle import Bundle, is_embedded
from oodleak_core.sets.demos import demos
from oodleak_core.sets.previews import cached_previews, previews_file, read_previews, split_previews
from oodleak_core.sets.split import REQUIRED, Split
from oodleak_core.views.scene import Scene
from oodleak_tools.sources.layout import Reading
from oodleak_tools.sources.previews import remembered_source, save_previews
from oodleak_tools.sources.source import open_source
from pages.parts.frame import kept, own_folder, own_state, working
from pages.serving.gate import is_owner


def of_bundle(bundle: Bundle) -> pd.DataFrame:
    """If there are none, the sidebar offers to take them from the source."""
    if (version := _version(bundle.folder)) is None:
        if not bundle.manifest.get("temporary"):
            _offer_source(bundle.folder, bundle.manifest.get("download", ""))
        return pd.DataFrame(index=bundle.rows.index)
    if _is_uploaded(bundle.folder):
        return kept("previews", version, lambda: read_previews(bundle))
    return _shared(bundle, version)


def added_to(scene: Scene, split: Split, key: object) -> Scene:
    """The scene of the visitor's split, with previews if its files lie in a folder that `oodleak embed` wrote."""
    paths = own_state().get("paths") or [demos()["fashion-mnist"]]  # which the sample is cut from
    folders = {path if path.is_dir() else path.parent for path in paths}
    if len(folders) != 1 or not is_embedded(folder := folders.pop()):
        return scene
    if (version := _version(folder)) is None:
        _offer_source(folder)
        return scene

    def read() -> pd.DataFrame:
        by_set = split_previews(split, folder)
        return pd.concat([by_set[role] for role in REQUIRED], ignore_index=True)

    return replace(scene, previews=kept("previews", (key, version), read))


def _version(folder: Path) -> tuple[Path, int] | None:
    """Of the previews that this visitor may see. Those in the cache are the owner's, whoever uploads the same rows."""
    with working():
        file = previews_file(folder)
    if file is None or (_is_uploaded(folder) and not _is_uploaded(file) and not is_owner()):
        return None
    return file, file.stat().st_mtime_ns


def _is_uploaded(path: Path) -> bool:
    return path.is_relative_to(own_folder())


def _offer_source(folder: Path, download: str = "") -> None:
    if not is_owner():
        return
    last_source, last_reading = remembered_source(folder) or (download, Reading())
    with st.sidebar.expander("Show pictures or text"), st.form(f"source-{folder}", border=False):
        hint = "A folder or table on this machine, or torchvision:NAME to download it."
        source = st.text_input("Where is the source?", last_source, help=hint).strip()
        if st.form_submit_button("Load") and source:
            reading = last_reading if source == last_source else Reading()
            with st.spinner("Opening the source"), working():
                save_previews(folder, open_source(source, reading), cached_previews(folder))
            st.rerun()


@st.cache_resource(max_entries=4, show_spinner=False)
def _shared(_bundle: Bundle, version: tuple[Path, int]) -> pd.DataFrame:
    return read_previews(_bundle)
