"""Explore: hold a class out of a bundle, switch the condition, and watch the leak."""

import streamlit as st

from oodleak_core.explorer.scenes import bundle_scene
from oodleak_core.views import charts, frames
from oodleak_core.views.glossary import explained
from oodleak_core.views.report import html
from oodleak_core.views.text import CONDITION_NAMES
from pages.parts import controls, downloads, examples, exhibits, previews, results, uploads
from pages.parts.frame import draw, heading, open_page, plain, working

open_page("Explore")
name = controls.choose_data(with_own_split=True)
if name == controls.YOURS and uploads.paths() and not controls.own_bundle():
    st.subheader("Does your own split leak?", anchor=False, help=explained("leak"))
    results.show_own_split(uploads.settled(uploads.paths()))
    st.stop()

explorer = controls.open_data(name)
bundle = explorer.bundle
with st.container(horizontal=True, vertical_alignment="center"):
    st.subheader(
        "Does this OOD benchmark leak?",
        anchor=False,
        help=explained("leak", "leaked", "fit-excluded", "leave-class-out"),
    )
    condition = controls.choose_condition()
setting = controls.choose_setting(explorer, condition)
backbone_map = controls.choose_backbone_map(setting)
colour = examples.choose_colour()
rule = controls.choose_rule()
shown = previews.of_bundle(bundle)
if credit := bundle.manifest.get("credit"):
    st.sidebar.caption(plain(f"{bundle.title}. {credit}"))

with working():
    result = explorer.audit(setting, rule)
conditions = explorer.conditions(setting)
st.html(html.verdict(result))
st.caption(plain(result.origin.about))
scene = bundle_scene(explorer, setting, result, shown, backbone=backbone_map)
with working():
    curves = frames.roc_frame(result, CONDITION_NAMES[condition], explorer.curves_by_condition(setting))
results.show_scene(scene, colour, curves)
examples.show_ood_and_suspects(scene)

st.divider()
with st.container(horizontal=True, gap="medium"):
    with st.container(key="beside_scores"):
        heading("The fingerprint plane", "Every class, held out in turn.", "fingerprint", "decodability")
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
    results.show_scores(result)

st.divider()
ticks = exhibits.ticks_of((explorer.content_key, setting.held_out, setting.share_in_fit))
results.show_evidence(scene, ticks, (explorer.content_key, setting))
desk = downloads.Desk.open((explorer.content_key, setting))
with desk.buttons:
    downloads.offer_report(result)
downloads.offer_repair(desk, result, ticks)
downloads.offer_bundle_page(desk, explorer, setting, rule, has_previews=scene.preview_kind is not None)
downloads.offer_benchmark(desk, explorer, setting)

st.divider()
heading(
    "The dose curve", "The leaked condition, share by share. The band is the estimate's 95% interval.", "fit-set check"
)
with working():
    doses = frames.dose_frame(explorer.summaries(explorer.dose_settings(setting), rule))
for column, chart in zip(st.columns(2, gap="medium"), (charts.dose_auroc, charts.dose_estimate), strict=True):
    with column:
        draw(doses, chart)
explorer.prepare(conditions)
