"""Audit: drop your own files, and get the verdict, the evidence and a report."""

import streamlit as st

from oodleak_core.explorer.split_explorer import SplitExplorer
from oodleak_core.views import charts, frames
from oodleak_core.views.glossary import explained
from oodleak_core.views.maps import shared_maps
from oodleak_core.views.report import html
from pages.parts import examples, questions, results, uploads
from pages.parts.frame import draw, heading, kept, open_page, own_folder, plain, working

open_page("Audit")
st.subheader(
    "Does your own split leak?", anchor=False, help=explained("leak", "fit set", "ID test set", "OOD test set")
)
given = questions.settle(uploads.choose_files())
with working(), st.spinner("Auditing"):
    probe = kept("probe", given.key, lambda: SplitExplorer(given.split))
whole = probe.result

st.html(html.verdict(whole))
for note in whole.origin.notes:
    st.caption(plain(note))
results.offer_downloads(whole)
results.offer_repair(whole)

st.divider()
part = next(iter(probe.parts))
if len(probe.parts) > 1:
    part = st.selectbox("Look at", probe.parts, width=360)
colour = examples.choose_colour()
with working():
    result = probe.audit(part)
if result is not whole:
    st.html(html.verdict(result))
scene = probe.scene(part, shared_maps() if given.is_sample else own_folder())
with results.show_scene(scene, colour, "the features", galleries=False):
    draw(frames.roc_frame(result), charts.roc, False, width="content")

st.divider()
with st.container(horizontal=True, gap="medium"):
    with st.container(key="beside_scores"):
        heading("Suspects", "The CSV has them all.", "suspects")
        st.html(html.suspects(result, 8))
    results.show_scores(result)

st.divider()
results.show_evidence(result)
heading("For a paper or a rebuttal", "It claims no more than was checked.")
st.code(whole.paragraph, language=None, wrap_lines=True)
