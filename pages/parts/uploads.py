"""A visitor's own files. They last through a change of page and a reload, and every page works on the same ones."""

import threading
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from oodleak_core.support.paths import user_path
from pages.parts import controls, links, questions, samples
from pages.parts.frame import last_views, own_folder, own_state, plain, visitor, working
from pages.serving.gate import is_local, is_owner

LONGEST_NAME = 200  # bytes. File systems take 255
FORMATS = "NPZ, NPY, .pt, safetensors, HDF5, MATLAB, Parquet, Arrow, Excel, CSV, JSON or a zip of a folder"
SAMPLE = "A sample that comes with the app, not your data: Fashion-MNIST, with boots and bags as the OOD sets."


def paths() -> list[Path]:
    """The dropped files, or the path that was typed. Empty until there are some."""
    return own_state().get("paths", [])


def choose_files() -> list[Path]:
    with st.container(horizontal=True, vertical_alignment="center"):
        # The box only takes files in. It is emptied at once, since it would forget them on the next page.
        dropped = st.file_uploader(
            "Features, and labels or scores if you have them",
            accept_multiple_files=True,
            label_visibility="collapsed",
            key=links.widget_key("files"),
        )
        with st.popover("Sample files"):
            for name, (about, make) in samples.FILES.items():
                st.download_button(name, make, name, on_click="ignore", help=about)
    if dropped:
        with working():
            _add_once(dropped)
        links.put(files="")
        st.rerun()
    _offer_path()
    with st.container(gap="xsmall"):
        _list_files()
    return paths()


def settled(files: list[Path], scores_alone: bool = False) -> questions.Own:
    """The split in these files, or a sample that says what it is. Ends the run while a question is open."""
    given = questions.settle(files, scores_alone)
    if not given.is_sample:
        return given
    return replace(given, split=replace(given.split, origin=replace(given.split.origin, about=SAMPLE)))


def _offer_path() -> None:
    if not is_owner():
        if is_local():
            st.sidebar.caption(controls.why_no_paths())
        return
    before = own_state().get("typed", "")
    typed = st.sidebar.text_input("Or a file or folder on this machine", before, key=links.widget_key("path"))
    if typed.strip() != before:
        with working():
            _use([user_path(typed)] if typed.strip() else [], typed.strip())
        st.rerun()


def _list_files() -> None:
    if not paths():
        st.caption(
            "Drop your features, with labels or scores if you have them: one file, or one for each set.",
            help=f"{FORMATS}.",
            width="content",
        )
        return
    newest = [file for file in own_state().get("newest", []) if file in paths()]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="files"):
        for file in paths():
            others = [other for other in paths() if other != file]
            label = plain(str(file.relative_to(_folder())) if _uploaded() else file.name or str(file))
            st.button(label, f"remove-{hash(file)}", "Remove", _use, (others,), icon=":material/close:")
        if len(paths()) > 1:
            st.button("Remove all", on_click=_use, args=([],), type="tertiary")
    if 0 < len(newest) < len(paths()):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.caption("These files are read together, so a fault in an earlier one still counts.", width="content")
            st.button("Keep only the last upload", on_click=_use, args=(newest,), type="tertiary")


def _uploaded() -> list[Path]:
    return [] if own_state().get("typed") else paths()


def _folder() -> Path:
    return own_folder() / "uploads"


def _add_once(dropped: list[UploadedFile]) -> None:
    """A click starts a second run of the page while the first may still be saving the same files."""
    with own_state().setdefault("saving", threading.Lock()):
        taken = own_state().setdefault("taken", set())
        if fresh := [upload for upload in dropped if upload.file_id not in taken]:
            taken.update(upload.file_id for upload in fresh)
            _add(fresh)


def _add(dropped: list[UploadedFile]) -> None:
    """Files that share a name go in numbered folders, the first of them too, so that a question can tell them apart."""
    files = list(_uploaded())
    for upload in dropped:
        file = _folder() / _safe_name(upload.name)
        if file in files:
            files[files.index(file)] = file.rename(_numbered(file.name))
        if file.exists() or file.name in (other.name for other in files):
            file = _numbered(file.name)
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(upload.getbuffer())
        files.append(file)
    own_state()["newest"] = files[-len(dropped) :]
    _use(files)


def _numbered(name: str) -> Path:
    file = next(file for number in count(1) if not (file := _folder() / f"upload {number}" / name).exists())
    file.parent.mkdir(exist_ok=True)
    return file


def _safe_name(given: str) -> str:
    """A long name loses its middle, since its start names the set and its end the format."""
    name = (Path(given).name.strip(".") or "upload").encode(errors="replace")
    if len(name) > LONGEST_NAME:
        name = name[: LONGEST_NAME // 2] + name[-LONGEST_NAME // 2 :]
    return name.decode(errors="ignore")


def _use(files: list[Path], typed: str = "") -> None:
    """From now on these are the visitor's files. Uploads that are not among them are deleted."""
    for file in set(_uploaded()) - set(files):
        with suppress(OSError):  # Windows keeps a file that is still open, until the whole folder goes
            file.unlink()
    visitor().brought_data = True
    own_state().update(paths=files, typed=typed, own_bundle=None, groups={})
    last_views()["Explore"] = {"demo": [controls.YOURS]} if files else {}
    last_views()["Compare"] = {"benchmark": ["Your own split"]} if files else {}
    links.put(path="", part="")
