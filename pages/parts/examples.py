"""The map of a split, and the galleries of its rows."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st

from oodleak_core.api import Audit
from oodleak_core.checks.result import SCORERS
from oodleak_core.explorer import Explorer
from oodleak_core.sets.arrays import spread_sample
from oodleak_core.sets.conditions import Setting
from oodleak_core.views import charts, frames
from oodleak_core.views.maps import bundle_map
from oodleak_core.views.report import html
from pages.parts.controls import IN_URL
from pages.parts.frame import draw, heading

COLOURS = {"set": "Set", "label": "Class", **{name: f"{title} score" for name, title in SCORERS.items()}}
GALLERY = {"image": 6, "text": 4, None: 6}  # cards, by the kind of preview
BRUSHED_CARDS = 6


@dataclass(frozen=True)
class Examples:
    explorer: Explorer
    setting: Setting
    result: Audit
    previews: pd.DataFrame

    @property
    def kind(self) -> str | None:
        return next(iter(self.previews), None)

    def cards(self, rows: Any, caption: str) -> list[dict[str, Any]]:
        labels = self.explorer.bundle.labels
        return [{"label": labels[row], "caption": f"{caption} {row}", **self.previews.loc[row]} for row in rows]


def choose_colour() -> str:
    return st.sidebar.selectbox(
        "Colour the map by", list(COLOURS), format_func=COLOURS.__getitem__, key="colour", **IN_URL
    )


def show_map(examples: Examples, colour: str) -> pd.DataFrame:
    """Draw the map, and return the rows under its brush."""
    bundle = examples.explorer.bundle
    layout, sets = bundle_map(bundle), examples.explorer.rows(examples.setting)
    rows = frames.rows_frame(bundle, sets, examples.result, layout)
    drawn = frames.map_frame(bundle, rows, examples.previews, colour if colour in SCORERS else "knn")
    total = sum(examples.result.counts.values())
    sample = f"{len(drawn):,} of {total:,} rows. " * (len(drawn) < total)
    heading(f"{layout.method} of the frozen backbone", f"{sample}Hover, or drag a box.")
    options = ("score" if colour in SCORERS else colour, examples.kind, layout.method)
    event = draw(drawn, charts.scatter, *options, key=f"map-{bundle.content_key}-{layout.method}", on_select="rerun")
    if layout.state == "waiting":
        _await_umap(examples)
    elif layout.state == "failed":
        st.caption("The UMAP could not be computed, so this stays a PCA. The terminal has the cause.")
    box = event.selection.get("brush")
    return rows[rows["x"].between(*sorted(box["x"])) & rows["y"].between(*sorted(box["y"]))] if box else rows[:0]


@st.fragment(run_every=2)
def _await_umap(examples: Examples) -> None:
    if bundle_map(examples.explorer.bundle).state != "waiting":
        st.rerun()
    st.caption("The UMAP is being computed, and will replace this PCA. The first one takes a minute or two.")


def show_brushed(examples: Examples, brushed: pd.DataFrame) -> None:
    heading(
        f"{len(brushed):,} rows in the box",
        "Each row, then its nearest fit rows in the features that are scored.",
    )
    brushed = brushed.sort_values("knn", ascending=False)  # test rows first, the most OOD on top
    listed = brushed.head(frames.DRAWN_ROWS)
    near = examples.explorer.nearest_fit_rows(examples.setting, listed.index.to_numpy(), 4)
    strips = [
        examples.cards([row], f"{name}, row") + examples.cards(others[: 2 if examples.kind == "text" else None], "row")
        for row, name, others in zip(listed.index[:BRUSHED_CARDS], listed["set"], near, strict=False)
    ]
    labels = examples.explorer.bundle.labels
    nearest = [", ".join(f"{labels[row]} ({row})" for row in others) for others in near]
    table = listed[["set", "label"]].assign(**{"nearest fit rows": nearest}).rename_axis("row")
    with st.container(horizontal=True):
        st.html(html.gallery(strips, True), width="content")
        st.dataframe(table.rename(columns={"label": "class"}))


def show_ood_and_suspects(examples: Examples) -> None:
    """Side by side, so that a leak can be seen: the two galleries look the same."""
    sets, count = examples.explorer.rows(examples.setting), GALLERY[examples.kind]
    ood, suspects = sets["ood_test"], sets["fit"][examples.result.suspects]
    left, right = st.columns(2, gap="medium")
    with left:
        heading("OOD test rows", "What this split calls OOD.")
        st.html(html.gallery([examples.cards(spread_sample(ood, count), "row")], False))
    with right:
        caption = f"The first of {len(suspects):,}, most suspect first." if len(suspects) else "There are none."
        heading("Suspects in the fit set", caption)
        st.html(html.gallery([examples.cards(suspects[:count], "row")], False))
