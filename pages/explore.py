"""Explore: hold a class out of a bundle, switch the condition, and watch the leak."""

from dataclasses import replace

import streamlit as st

from oodleak_core.sets.conditions import CONDITIONS
from oodleak_core.views import charts, frames
from oodleak_core.views.report import html
from oodleak_core.views.text import CONDITION_NAMES
from pages.parts import controls, examples
from pages.parts.frame import draw, heading, open_page, plain, working
from pages.parts.repair import offer_repair

PANELS_WIDTH = 470

open_page("Explore")
st.sidebar.title("oodleak", anchor=False)
explorer = controls.choose_bundle()
bundle = explorer.bundle
with st.container(horizontal=True, vertical_alignment="center"):
    st.subheader("Does this OOD benchmark leak?", anchor=False)
    condition = controls.choose_condition()
setting = controls.choose_setting(bundle, condition)
conditions = [replace(setting, condition=name) for name in CONDITIONS]
colour = examples.choose_colour()
rule = controls.choose_rule()
previews = controls.previews_of(bundle)

with working():
    result = explorer.audit(setting, rule)
shown = examples.Examples(explorer, setting, result, previews)
st.html(html.verdict(result))
st.caption(plain(setting.describe(bundle.model)))

with st.container(horizontal=True, gap="medium"):
    with st.container():
        brushed = examples.show_map(shown, colour)
    roc_panel = st.container(width=PANELS_WIDTH)
with st.container():
    if len(brushed):
        examples.show_brushed(shown, brushed)
    examples.show_ood_and_suspects(shown)

with roc_panel:
    heading("ROC curves", "AUROC with its 95% interval. The diagonal is chance.")
    with working():
        curves = {CONDITION_NAMES[each.condition]: explorer.curves(each) for each in conditions}
        draw(frames.roc_frame(result, CONDITION_NAMES[condition], curves), charts.roc, width="content")

st.divider()
with st.container(horizontal=True, gap="medium"):
    with st.container():
        heading("The fingerprint plane", "Every class, held out in turn.")
        sweep, sweeping = explorer.sweep_settings(setting.features), (bundle.content_key, setting.features)
        if not explorer.is_stored(sweep) and st.session_state.get("sweeping") != sweeping:
            st.button(
                f"Add every class ({len(sweep)} audits)",
                on_click=st.session_state.update,
                kwargs={"sweeping": sweeping},
            )
            sweep = []
        with working():
            summaries = explorer.summaries(sweep + conditions, rule)
            draw(frames.plane_frame(summaries, summaries[-1]["held_out"], condition, rule), charts.plane)
    with st.container(width=PANELS_WIDTH):
        heading("Scores", "A good detector moves OOD rows to the right.")
        draw(frames.histogram_frame(result), charts.histograms, width="content")

st.divider()
heading("The evidence", "Each check, and each detector's figures.")
st.html(html.evidence(result))
offer_repair(explorer, setting, result)

st.divider()
heading("The dose curve", "The leaked condition, share by share. The band is the estimate's 95% interval.")
with working():
    doses = frames.dose_frame(explorer.summaries(explorer.dose_settings(setting), rule))
for column, chart in zip(st.columns(2, gap="medium"), (charts.dose_auroc, charts.dose_estimate), strict=True):
    with column:
        draw(doses, chart)
explorer.prepare(conditions)
