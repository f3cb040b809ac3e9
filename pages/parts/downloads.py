"""What a visitor can take away: the report, a repaired split, an offline page and a new benchmark."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from oodleak_core.api import repair
from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.explorer.split_explorer import SplitExplorer
from oodleak_core.sets.setting import Setting
from oodleak_core.views.audit import Audit
from oodleak_core.views.report import PICTURES, html, report_page
from oodleak_core.views.text import spreadsheet_csv
from oodleak_tools.export.page import bundle_page, split_page
from oodleak_tools.new_benchmark.folder import Benchmark, named
from pages.parts.exhibits import Ticks
from pages.parts.frame import kept, own_state, plain, working

T = TypeVar("T")
CHART_NAMES = {"roc": "ROC curves", "scores": "Score histograms"}
MOST_EXPORTED_CLASSES = 20  # by default, since each costs three audits
download = partial(st.download_button, on_click="ignore")


@dataclass(frozen=True)
class Desk:
    """A row of buttons, and below it what they made. That stays until the split, which `key` names, changes."""

    key: object
    buttons: DeltaGenerator
    below: DeltaGenerator

    @classmethod
    def open(cls, key: object) -> "Desk":
        return cls(key, st.container(horizontal=True), st.container())

    def made(self, name: str, is_pressed: bool, make: Callable[[], T], *options: object) -> T | None:
        """What `make` gives, once its button has been pressed. It is made again when `options` change."""
        asked = own_state().setdefault("asked", {})
        if is_pressed:
            asked[name] = self.key
        if asked.get(name) != self.key:
            return None
        with self.below, working(ends_run=False):
            return kept(name, (self.key, *options), make)
        return None


def offer_report(result: Audit) -> None:
    """Each file is made when its button is pressed."""
    icon = ":material/description:"
    download("Download the report", lambda: report_page(result), "audit.html", type="primary", icon=icon)
    with st.popover("Other downloads"):
        download("JSON", result.to_json, "audit.json")
        download("Scores, CSV", lambda: spreadsheet_csv(result.scores_table()), "scores.csv")
        download("Suspects, CSV", lambda: spreadsheet_csv(result.suspects_table()), "suspects.csv")
        download("Evidence, CSV", lambda: spreadsheet_csv(result.evidence_table()), "evidence.csv")
        for name, title in CHART_NAMES.items():
            for kind in ("svg", "png"):
                drawing = partial(PICTURES[name], result, png=kind == "png")
                download(f"{title}, {kind.upper()}", drawing, f"{name}.{kind}")


def offer_repair(desk: Desk, result: Audit, ticks: Ticks) -> None:
    leaked, fine = ticks.rows("Leaked"), ticks.rows("Fine")
    is_pressed = desk.buttons.button("Repair this split", icon=":material/build:")
    repaired = desk.made("repair", is_pressed, lambda: repair(result, leaked=leaked, fine=fine), leaked, fine)
    if repaired is None:
        return

    def npz() -> bytes:
        repaired.write(file := io.BytesIO())
        return file.getvalue()

    with desk.below.container(border=True):
        st.markdown(plain(" ".join(repaired.sentences)))
        if not repaired.removed.empty:
            st.html(html.table(repaired.auroc_table), width=480)
            with st.container(horizontal=True):
                download("Download the repaired split", npz, "repaired.npz")
                removed = spreadsheet_csv(repaired.removed)
                download("Download the list of removed rows", removed, "repaired.removed.csv")


def offer_benchmark(desk: Desk, explorer: Explorer, setting: Setting) -> None:
    about = "Lists to train from, with the held-out classes as OOD, and without copies or misfiled rows."
    is_pressed = desk.buttons.button("New benchmark", icon=":material/add:", help=about)
    bundle = explorer.bundle
    made = desk.made(
        "benchmark", is_pressed, lambda: Benchmark.make(bundle, named(bundle, setting.held_out), explorer.seed)
    )
    if made is None:
        return
    with desk.below.container(border=True):
        summary = plain(" ".join(made.sentences))
        if made.is_cleared:
            st.markdown(f"**A new benchmark, in which no leak was found.** {summary}")
        else:
            st.warning(summary)
        download("Download the benchmark", made.zipped, "benchmark.zip")


def offer_bundle_page(desk: Desk, explorer: Explorer, setting: Setting, rule: Rule, has_previews: bool) -> None:
    count = len(explorer.bundle.classes)
    with desk.buttons.popover("Offline page", icon=":material/ios_share:"):
        st.caption("One HTML file with the class picker, the conditions, the verdict, the map and the ROC curves.")
        every_class = st.checkbox(f"All {count:,} classes", count <= MOST_EXPORTED_CLASSES)
        previews = has_previews and st.checkbox("With the rows' pictures or texts")
        make = partial(bundle_page, explorer, setting, rule, () if every_class else setting.held_out, previews)
        _offer_page(desk.key, make, rule, every_class, previews)


def offer_split_page(desk: Desk, probe: SplitExplorer, maps: Path, is_sample: bool) -> None:
    with desk.buttons.popover("Offline page", icon=":material/ios_share:"):
        st.caption("One HTML file with the OOD set picker, the verdict, the map and the ROC curves.")
        with_ids = st.checkbox("With the rows' ids, which may be paths")
        title = "A sample: does this split leak?" if is_sample else ""
        _offer_page(desk.key, partial(split_page, probe, maps, with_ids, title), with_ids)


def _offer_page(key: object, make: Callable[[], str], *options: object) -> None:
    desk = Desk.open((key, *options))  # other options need another press, since a page can take minutes
    if page := desk.made("page", desk.buttons.button("Make the page"), make):
        with desk.buttons:
            download(f"Download it ({len(page) / 1e6:.1f} MB)", lambda: page, "oodleak.html", type="primary")
