"""From a visitor's files to a split: what was understood, and what is still to be asked."""

import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import streamlit as st

from oodleak_core.readers.class_lists import typed_classes
from oodleak_core.readers.files import Contents, read_files
from oodleak_core.readers.roles import ROLE_NAMES
from oodleak_core.sets.bundle import MANIFEST, SPLIT, read_manifest, write_manifest
from oodleak_core.sets.split import REQUIRED, SET_NAMES, Split
from oodleak_core.support.paths import visible_files
from oodleak_core.views.report import html
from pages.parts import samples
from pages.parts.controls import YOURS
from pages.parts.frame import kept, own_folder, plain, working


@dataclass(frozen=True, eq=False)
class Own:
    key: object  # changes when the split does
    split: Split
    is_sample: bool


def settle(paths: list[Path]) -> Own:
    """The visitor's split, or else a sample. Ends the run while something is still to be answered."""
    typed = st.sidebar.text_area("Classes that the model trained on", placeholder="One a line", height=68)
    trained_on = typed_classes(typed)
    if paths and (paths[0] / MANIFEST).exists() and not (paths[0] / SPLIT).exists():
        _offer_explore(lambda _: paths[0])
    if MANIFEST in (path.name for path in paths):
        _offer_explore(partial(_copied_bundle, paths[0].parent))
    with working(), st.spinner("Reading the files"):
        key = [(file, file.stat().st_mtime_ns) for path in paths for file in _inside(path)] or paths
        contents = kept("contents", key, lambda: read_files(paths or [samples.write_opening(own_folder())]))
    chosen = _ask_roles(contents, is_sample=not paths)
    roles = contents.roles(chosen)
    if as_data_set := contents.as_data_set(roles):
        _offer_explore(lambda folder: contents.save_data_set(as_data_set, folder, trained_on).folder)
    if None in roles.values():
        st.stop()
    if missing := [SET_NAMES[role] for role in REQUIRED if role not in roles.values()]:
        st.info(f"There is no {' and no '.join(missing)} set yet. Add its file, or say above which set it is.")
        st.stop()
    with working():
        choices = (key, chosen, trained_on)
        return Own(choices, kept("split", choices, lambda: contents.split(chosen, trained_on)), not paths)


def _offer_explore(make_bundle: Callable[[Path], Path]) -> None:
    st.info("This is a labelled data set with no OOD set. Explore can hold its classes out, one by one.")
    if st.button("Open it in Explore", type="primary"):
        with working():
            st.session_state["own_bundle"] = make_bundle(own_folder() / uuid.uuid4().hex)
        st.switch_page("pages/explore.py", query_params={"demo": YOURS})
    st.stop()


def _copied_bundle(source: Path, folder: Path) -> Path:
    shutil.copytree(source, folder)
    write_manifest(folder, read_manifest(folder) | {"temporary": True})
    return folder


def _inside(path: Path) -> list[Path]:
    return visible_files(path) if path.is_dir() else [path] * path.exists()


def _ask_roles(contents: Contents, is_sample: bool) -> dict[str, str]:
    guessed = contents.roles()
    unsure = None in guessed.values() and not contents.as_data_set(guessed)
    counted = f"{len(guessed)} sets in {len(contents.hashes)} file{'s' * (len(contents.hashes) > 1)}"
    title = f"A sample, until you drop your own: {counted}" if is_sample else f"What was understood: {counted}"
    chosen = {}
    with st.expander("Which set is which? The names do not say" if unsure else title, expanded=not is_sample):
        table = st.empty()
        with st.container(horizontal=True) if unsure else st.popover("Change which set is which"):
            for name, role in guessed.items():
                answer = st.selectbox(
                    plain(name),
                    list(ROLE_NAMES),
                    list(ROLE_NAMES).index(role) if role else None,
                    ROLE_NAMES.__getitem__,
                    key=f"role-{name}-{hash(tuple(contents.hashes.values()))}",
                    width=200,
                )
                if answer and answer != role:
                    chosen[name] = answer
        table.html(html.table(contents.table(contents.roles(chosen))))
    return chosen
