"""An audit on a page, the same for a demo and for a visitor's own split."""

import pandas as pd
import streamlit as st

from oodleak_core.explorer.split_explorer import SplitExplorer
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.views import charts, frames
from oodleak_core.views.audit import Audit
from oodleak_core.views.maps import shared_maps
from oodleak_core.views.report import html
from oodleak_core.views.scene import Scene
from pages.parts import downloads, examples, links, previews
from pages.parts.frame import draw, heading, kept, own_folder, working
from pages.parts.questions import Own

PANELS_WIDTH = 470
ROC_HEIGHT = 120  # of a panel


def show_own_split(given: Own) -> Audit:
    """The verdict on a visitor's split, then the evidence for the whole of it or for one part."""
    with working(), st.spinner("Auditing"):
        probe = kept("probe", given.key, lambda: SplitExplorer(given.split))
    whole = probe.result
    st.html(html.verdict(whole))
    maps = shared_maps() if given.is_sample else own_folder()
    desk = downloads.Desk.open(given.key)
    downloads.offer_report(desk, whole)
    downloads.offer_repair(desk, whole)
    downloads.offer_split_page(desk, probe, maps, given.is_sample)

    st.divider()
    part = next(iter(probe.parts))
    if len(probe.parts) > 1:
        part = links.one_of(st.selectbox, "Look at", "part", {name: name for name in probe.parts}, part)
    colour = examples.choose_colour()
    with working():
        result = probe.audit(part)
    if result is not whole:
        st.html(html.verdict(result))
    scene = previews.added_to(probe.scene(part, maps), given.split, given.key)
    show_scene(scene, colour, frames.roc_frame(result))

    st.divider()
    with st.container(horizontal=True, gap="medium"):
        with st.container(key="beside_scores"):
            heading("Suspects", "The CSV has them all.", "suspects")
            st.html(html.suspects(result, 8))
        show_scores(result)
    st.divider()
    show_evidence(result)
    return whole


def show_scene(scene: Scene, colour: str, curves: pd.DataFrame) -> None:
    """The map. Beside it go the ROC curves, or the rows under its brush while there is one."""
    with st.container(horizontal=True, gap="medium"):
        with st.container(key="beside_panels", gap="xsmall"):
            brushed = examples.show_map(scene, colour)
        with st.container(width=PANELS_WIDTH, gap="xsmall"):
            if len(brushed):
                examples.show_brushed(scene, brushed)
            else:
                terms = ("ROC curve", "AUROC", *DETECTORS.values(), "OracleLDA")
                heading("ROC curves", "AUROC with its 95% interval. The diagonal is chance.", *terms)
                draw(curves, charts.roc, curves["condition"].nunique() > 1, charts.PANEL, ROC_HEIGHT, width="content")


def show_scores(result: Audit) -> None:
    with st.container(width=PANELS_WIDTH):
        heading("Scores", "A good detector moves OOD rows to the right.", "detector")
        draw(frames.histogram_frame(result), charts.histograms, width="content")


def show_evidence(result: Audit) -> None:
    heading("The evidence", "Each check, and each detector's figures.", "fit-set check", "FPR@95", "AUPR")
    st.html(html.evidence(result) + html.breakdown(result))
