"""Taking in a visitor's own files, which stay in their session."""

import shutil
from functools import partial
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from pages.parts import samples
from pages.parts.frame import is_local, kept, own_folder


def choose_files() -> list[Path]:
    """The dropped files, or the path that was typed. Empty until there are some."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        uploads = st.file_uploader(
            "Features, and labels or scores if you have them",
            accept_multiple_files=True,
            help="NPZ, NPY, .pt, safetensors, Parquet, CSV or TSV: one file, or one for each set.",
        )
        with st.popover("Sample files"):
            for name, (about, make) in samples.FILES.items():
                st.download_button(name, make, name, on_click="ignore", help=about)
    typed = st.sidebar.text_input("Or a file or folder on this machine").strip().strip("\"'") if is_local() else ""
    if uploads:
        return kept("uploads", [upload.file_id for upload in uploads], partial(_saved, uploads))
    return [Path(typed).expanduser()] if typed else []


def _saved(uploads: list[UploadedFile]) -> list[Path]:
    shutil.rmtree(own_folder() / "uploads", ignore_errors=True)
    files: list[Path] = []
    for upload in uploads:
        folder = own_folder() / "uploads"
        while (file := folder / (Path(upload.name).name.strip(".") or "upload")) in files:
            folder /= "_"  # OpenOOD gives a set's features and its scores the same name
        folder.mkdir(parents=True, exist_ok=True)
        file.write_bytes(upload.getbuffer())
        files.append(file)
    return files
