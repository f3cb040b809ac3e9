"""The button that repairs a split, and what it hands back."""

import io

import streamlit as st

from oodleak_core.api import Audit, repair
from oodleak_core.explorer import Explorer
from oodleak_core.sets.conditions import Setting
from oodleak_core.sets.files import parts_of, write_without
from oodleak_core.views.report import html
from oodleak_core.views.text import spreadsheet_csv
from pages.parts.frame import plain, working


@st.fragment
def offer_repair(explorer: Explorer, setting: Setting, result: Audit) -> None:
    if not st.button("Repair this split", icon=":material/build:"):
        return
    with working():
        split = explorer.split(setting)
        repaired = repair(split, result, explorer.seed)

    def npz() -> bytes:
        write_without(parts_of(split), repaired.removed["row"].to_numpy(), file := io.BytesIO())
        return file.getvalue()

    st.markdown(plain(" ".join(repaired.sentences)))
    st.html(html.table(repaired.auroc_table), width=480)
    with st.container(horizontal=True):
        st.download_button("Download the repaired split", npz, "repaired.npz", on_click="ignore")
        removed = spreadsheet_csv(repaired.removed)
        st.download_button("Download the list of removed rows", removed, "repaired.removed.csv", on_click="ignore")
