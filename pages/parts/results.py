"""An audit on a page, the same for a demo and for a visitor's own split."""

import numpy as np
import pandas as pd
import streamlit as st
import xxhash

from oodleak_core.explorer.split_explorer import WHOLE, SplitExplorer
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.sets.split import Split
from oodleak_core.views import charts, frames
from oodleak_core.views.audit import Audit
from oodleak_core.views.maps import shared_maps
from oodleak_core.views.report import html
from oodleak_core.views.scene import Scene
from pages.parts import downloads, examples, exhibits, links, previews
from pages.parts.frame import draw, heading, kept, own_folder, working
from pages.parts.questions import Own

PANELS_WIDTH = 470
ROC_HEIGHT = 116  # of a panel


def show_own_split(given: Own) -> None:
    """The verdict on a visitor's split, then the evidence for the whole of it or for one part."""
    with working(), st.spinner("Auditing"):
        probe = kept("probe", given.key, lambda: SplitExplorer(given.split))
    whole, label = probe.result, "A sample" if given.is_sample else ""
    st.html(html.verdict(whole, label))
    with st.container(horizontal=True, vertical_alignment="center"):
        downloads.offer_report(whole)
        part = _choose_part(probe)
    with working():
        result = probe.audit(part)
    if result is not whole:
        st.html(html.verdict(result, label))
    maps = shared_maps() if given.is_sample else own_folder()
    scene = previews.added_to(probe.scene(part, maps), given.split, given.key)
    show_scene(scene, examples.choose_colour(), frames.roc_frame(result))

    st.divider()
    ticks = exhibits.ticks_of(kept("rows", given.key, lambda: _rows_key(given.split)))
    show_evidence(scene, ticks, (given.key, part))
    desk = downloads.Desk.open(given.key)
    downloads.offer_repair(desk, whole, ticks)
    downloads.offer_split_page(desk, probe, maps, given.is_sample)

    st.divider()
    with st.container(horizontal=True, gap="medium"):
        with st.container(key="beside_scores"):
            heading("For a paper or a rebuttal", "It claims no more than was checked.")
            st.code(whole.paragraph, language=None, wrap_lines=True)
        show_scores(result)


def _choose_part(probe: SplitExplorer) -> str:
    if len(probe.parts) == 1:
        return WHOLE
    st.markdown("Look at", width="content")
    names = {name: name for name in probe.parts}
    return links.one_of(st.selectbox, "Look at", "part", names, WHOLE, label_visibility="collapsed")


def _rows_key(split: Split) -> tuple[str, ...]:
    """Ticks outlast a new class list or a changed answer, so long as the fit and OOD rows stay the same."""
    return tuple(xxhash.xxh3_64_hexdigest(np.ascontiguousarray(rows).data) for rows in (split.fit, split.ood_test))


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


def show_evidence(scene: Scene, ticks: exhibits.Ticks, key: object) -> None:
    heading("The evidence", "Each check, and each detector's figures.", "fit-set check", "FPR@95", "AUPR")
    st.html(html.evidence(scene.result) + html.breakdown(scene.result))
    with st.container():
        exhibits.show(scene, ticks, key)
