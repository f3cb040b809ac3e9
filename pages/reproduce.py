"""Reproduce: the paper's studies, rerun on real data, beside its figures."""

import streamlit as st

from oodleak_core.support.wording import listing
from oodleak_core.views import charts
from oodleak_core.views.glossary import explained
from oodleak_core.views.report import html
from oodleak_core.views.text import VERDICTS
from oodleak_tools.studies import findings, records, study_charts
from pages.parts import links
from pages.parts.controls import link_to
from pages.parts.frame import draw, heading, open_page, plain, working

STUDIES = {
    "battery": "Known leaks and clean controls, on fine-tuned ResNet-50 and ViT-B/16.",
    "pairs": "Standard clean benchmarks, near and far, which should raise no alarm.",
    "protocol": "Each class leaked, taken out of the fit set, and left out of training.",
    "perturbation": "Detecting OOD from a model's response to masked attention heads (PRS).",
}

open_page("Reproduce")
with st.container(horizontal=True, vertical_alignment="center"):
    st.subheader("Does the paper hold?", anchor=False, help=explained("fingerprint", "decodability", "fit-set check"))
    names = {study: study.title() for study in STUDIES}
    study = links.one_of(st.segmented_control, "Study", "study", names, "battery", label_visibility="collapsed")
with working():
    record = records.stored(study)
rows = findings.plotted(record)
st.html(html.finding(findings.headline(record), STUDIES[study]))
st.html(html.table(findings.beside_published(record)))
st.sidebar.caption(findings.SOURCE)
st.sidebar.caption(plain(findings.method(record)))
st.sidebar.code(f"oodleak reproduce {study} --data DIR", language=None, wrap_lines=True)

titles = dict(enumerate(map(findings.title, rows)))


def pick(chart: str) -> None:
    for point in st.session_state[chart].selection.get("picked", []):
        links.put(**{study: titles[point["number"]]})


with st.container(horizontal=True, gap="medium"):
    left, right = st.container(key="beside_setting"), st.container(width=430)
with right:
    number = links.one_of(st.selectbox, "Setting", study, titles, 0)
    row = rows[number]
    st.markdown(f"**{findings.verdict(row)}.** {plain(row['reason'])}")
    if row.get("overlap"):
        rest = VERDICTS[row["without_overlap"]["verdict"]].lower()
        st.caption(plain(f"In WordNet, {listing(row['overlap'], 3)} Without those classes: {rest}."))
    if setting := study_charts.in_explore(record, row):
        link_to("explore", "Open this setting in Explore", row["dataset"], setting)
    heading("Where ours differs", "")
    st.caption("\n\n".join(map(plain, findings.DIFFERENCES[study])))
with left:
    if "spectrum" in row:
        heading("The whitened spectrum", "Why OracleLDA beats Mahalanobis on the signature.")
        draw(study_charts.spectrum_frame(row), study_charts.spectrum)
        st.markdown(study_charts.spectrum_sentence(row))
    heading("The fingerprint plane", "Every setting. Click one.", "fingerprint", "decodability")
    plane = study_charts.plane_frame(record, number)
    chart = f"plane-{links.widget_key(study)}"  # a new one after each click, so that the same point can be picked again
    draw(plane, charts.plane, study_charts.kind_colours(plane), True, key=chart, on_select=lambda: pick(chart))

with st.expander(f"All {len(rows)} settings"):
    st.dataframe(findings.settings_table(record).round(3))
