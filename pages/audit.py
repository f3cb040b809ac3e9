"""Audit: drop your own files, and get the verdict, the evidence and a report."""

import streamlit as st

from oodleak_core.views.glossary import explained
from pages.parts import results, uploads
from pages.parts.frame import open_page

open_page("Audit")
st.subheader(
    "Does your own split leak?", anchor=False, help=explained("leak", "fit set", "ID test set", "OOD test set")
)
results.show_own_split(uploads.settled(uploads.choose_files()))
