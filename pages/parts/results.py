"""An audit on a page, the same for a demo and for a visitor's own split."""

import io
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from oodleak_core.api import repair
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.views import charts, frames
from oodleak_core.views.audit import Audit
from oodleak_core.views.report import PICTURES, html, report_page
from oodleak_core.views.scene import Scene
from oodleak_core.views.text import spreadsheet_csv
from pages.parts import examples
from pages.parts.frame import draw, heading, plain, working

PANELS_WIDTH = 470
CHART_NAMES = {"roc": "ROC curves", "scores": "Score histograms"}
download = partial(st.download_button, on_click="ignore")


def show_scene(scene: Scene, colour: str, of: str, galleries: bool = True) -> DeltaGenerator:
    """Draw the map and the galleries. Returns the place beside the map, for the ROC curves."""
    with st.container(horizontal=True, gap="medium"):
        with st.container(key="beside_panels"):
            brushed = examples.show_map(scene, colour, of)
        roc_panel = st.container(width=PANELS_WIDTH)
    with st.container():
        if len(brushed):
            examples.show_brushed(scene, brushed)
        if galleries:
            examples.show_ood_and_suspects(scene)
    with roc_panel:
        terms = ("ROC curve", "AUROC", *DETECTORS.values(), "reader")
        heading("ROC curves", "AUROC with its 95% interval. The diagonal is chance.", *terms)
    return roc_panel


def show_scores(result: Audit) -> None:
    with st.container(width=PANELS_WIDTH):
        heading("Scores", "A good detector moves OOD rows to the right.", "detector")
        draw(frames.histogram_frame(result), charts.histograms, width="content")


def show_evidence(result: Audit) -> None:
    heading("The evidence", "Each check, and each detector's figures.", "fit-set check", "FPR@95", "AUPR")
    st.html(html.evidence(result) + html.breakdown(result))


def offer_downloads(result: Audit) -> None:
    """Each file is made when its button is pressed."""
    with st.container(horizontal=True):
        icon = ":material/description:"
        download("Download the report", lambda: report_page(result), "audit.html", type="primary", icon=icon)
        with st.popover("Other downloads"):
            download("JSON", result.to_json, "audit.json")
            download("Scores, CSV", lambda: spreadsheet_csv(result.scores_table()), "scores.csv")
            download("Suspects, CSV", lambda: spreadsheet_csv(result.suspects_table()), "suspects.csv")
            for name, title in CHART_NAMES.items():
                for kind in ("svg", "png"):
                    drawing = partial(PICTURES[name], result, png=kind == "png")
                    download(f"{title}, {kind.upper()}", drawing, f"{name}.{kind}")


@st.fragment
def offer_repair(result: Audit) -> None:
    if not st.button("Repair this split", icon=":material/build:"):
        return
    with working():
        repaired = repair(result)

    def npz() -> bytes:
        repaired.write(file := io.BytesIO())
        return file.getvalue()

    st.markdown(plain(" ".join(repaired.sentences)))
    st.html(html.table(repaired.auroc_table), width=480)
    with st.container(horizontal=True):
        download("Download the repaired split", npz, "repaired.npz")
        download("Download the list of removed rows", spreadsheet_csv(repaired.removed), "repaired.removed.csv")
