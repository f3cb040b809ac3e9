"""The map of a split, and the galleries of its rows."""

from typing import Any

import pandas as pd
import streamlit as st

from oodleak_core.result import SCORERS
from oodleak_core.sets.arrays import spread_sample
from oodleak_core.support.wording import counted
from oodleak_core.views import charts, frames
from oodleak_core.views.report import html
from oodleak_core.views.scene import Scene
from pages.parts import links
from pages.parts.frame import draw, heading

COLOURS = {"set": "Set", "label": "Class", **{name: f"{title} score" for name, title in SCORERS.items()}}
GALLERY = {"image": 6, "text": 4, None: 6}  # cards, by the kind of preview
MAP_HEIGHT = 350
NEAREST = {"image": 4, "text": 1, None: 4}  # fit rows beside a brushed row


def cards(scene: Scene, rows: Any, opening: str = "") -> list[dict[str, Any]]:
    names = [f"row {name}" if str(name).isdecimal() else name for name in scene.names[rows]]
    return [
        {"label": scene.labels[row], "caption": f"{opening}{name}", **scene.previews.loc[row]}
        for row, name in zip(rows, names, strict=True)
    ]


def choose_colour() -> str:
    return links.one_of(st.sidebar.selectbox, "Colour the map by", "colour", COLOURS, "set")


def show_map(scene: Scene, colour: str) -> pd.DataFrame:
    """Draw the map, and return the points under its brush."""
    drawn = frames.map_frame(scene, colour if colour in SCORERS else "knn")
    total, method = sum(map(len, scene.rows.values())), scene.map.method
    sample = f"{len(drawn):,} of {total:,} rows. " if len(drawn) < total else ""
    heading(scene.map_title, f"{sample}Drag a box.", "map", "fit set", "ID test set", "OOD test set")
    options = ("score" if colour in SCORERS else colour, scene.preview_kind, method, MAP_HEIGHT)
    event = draw(drawn, charts.scatter, *options, key=f"map-{scene.atlas.content_key}-{method}", on_select="rerun")
    if scene.map.state == "waiting":
        _await_umap(scene)
    elif scene.map.state == "failed":
        st.caption("The UMAP could not be computed, so this stays a PCA. The terminal has the cause.")
    if not (box := event.selection.get("brush")):
        return pd.DataFrame()
    return drawn[drawn["x"].between(*sorted(box["x"])) & drawn["y"].between(*sorted(box["y"]))]


@st.fragment(run_every=2)
def _await_umap(scene: Scene) -> None:
    if scene.atlas.map().state != "waiting":
        st.rerun()
    st.caption("The UMAP is being computed, and will replace this PCA. The first one takes a minute or two.")


def show_brushed(scene: Scene, brushed: pd.DataFrame) -> None:
    heading(f"{counted(len(brushed), 'point')} in the box", "Click outside it for the ROC curves.")
    listed = brushed.sort_values("score", ascending=False)  # test rows first, the most OOD on top
    near = scene.nearest_fit_rows(listed.index.to_numpy(), NEAREST[None])
    first = cards(scene, listed.index[:1], f"{listed['set'].iloc[0]}, ")
    st.html(html.gallery([first + cards(scene, near[0][: NEAREST[scene.preview_kind]], "fit, ")], True))
    table = listed[["row", "set", "label"]].rename(columns={"label": "class"})
    table["its nearest fit rows"] = [", ".join(dict.fromkeys(scene.labels[rows])) for rows in near]
    st.dataframe(table, hide_index=True, height=220)


def show_ood_and_suspects(scene: Scene) -> None:
    """Side by side, so that a leak can be seen: the two galleries look the same."""
    count, suspects = GALLERY[scene.preview_kind], scene.rows["fit"][scene.result.suspects]
    left, right = st.columns(2, gap="medium")
    with left:
        heading("OOD test rows", "What this split calls OOD.")
        st.html(html.gallery([cards(scene, spread_sample(scene.rows["ood_test"], count))], False))
    with right:
        caption = f"The first of {len(suspects):,}, most suspect first." if len(suspects) else "There are none."
        heading("Suspects in the fit set", caption, "suspects")
        st.html(html.gallery([cards(scene, suspects[:count])], False))
