"""A manifest's pictures, and the chart of purity against yield."""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import altair as alt
import pandas as pd

from oodleak_core.sets.previews import data_url
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import APP_FOLDER
from oodleak_core.views.charts import BELOW, CONDITION_COLOURS, NO_DATA, UNIT, Chart
from oodleak_core.views.report import macros
from oodleak_tools.screening.corpus import Corpus
from oodleak_tools.screening.effects import audited_purity_curve
from oodleak_tools.screening.manifest import BOX, Manifest
from oodleak_tools.sources.previews import thumbnail
from oodleak_tools.sources.source import UNREADABLE

html = macros("oodleak_tools.screening", "gallery.html")
DEMO = APP_FOLDER / "data" / "screening"
MEASURED = APP_FOLDER / "data" / "studies" / "screening.json"


def open_images(manifest: Manifest) -> Corpus:
    if manifest.images is None:
        raise InputError("The manifest's .about.json file, which says where its images are, is missing.")
    corpus = Corpus(manifest.images)
    if len(corpus.labels) != len(manifest.rows):
        raise InputError(
            f"{manifest.images} now has {len(corpus.labels):,} images, and the manifest lists {len(manifest.rows):,}."
        )
    return corpus


def cards(manifest: Manifest, corpus: Corpus, rows: Collection[int], pixels: int) -> list[dict[str, Any]]:
    """Each row of the manifest with its picture, and its box as shares of the picture from the top left."""
    pictures = {}
    for candidate in corpus.read(set(rows)):
        if manifest.rows.at[candidate.row, "path"].lstrip("' ") != candidate.path.lstrip("' "):  # a CSV guards formulas
            raise InputError(f"The images have changed since they were screened: {candidate.path} is out of place.")
        with suppress(*UNREADABLE):
            pictures[candidate.row] = data_url(thumbnail(candidate.image(), pixels))
    found = []
    for row, entry in manifest.rows.loc[list(rows)].iterrows():
        x, y, width, height = entry[BOX]
        box = None if pd.isna(x) else (x - width / 2, y - height / 2, width, height)
        found.append({**entry, "image": pictures.get(row), "box": box})  # type: ignore[call-overload]
    return found


def purity_frame(manifest: Manifest) -> pd.DataFrame:
    curves = {
        "Your audited sample": audited_purity_curve(manifest),
        **json.loads(MEASURED.read_text(encoding="utf-8"))["trade"],
    }
    return pd.DataFrame({"set": name, **point} for name, points in curves.items() for point in points)


def purity_chart() -> Chart:
    share = alt.Axis(format=".0%", tickCount=5)
    title = "Purity: kept images that are clean"
    base = alt.Chart(NO_DATA, height=330).encode(
        alt.X("yield:Q", title="Yield: images kept", scale=UNIT, axis=share),
        alt.Color("set:N", scale=alt.Scale(range=list(CONDITION_COLOURS.values())[::-1]), legend=BELOW),
    )
    band = base.mark_area(opacity=0.13).encode(alt.Y("low:Q", title=title), y2="high:Q")
    tooltip = ["set:N", "threshold:Q", *(alt.Tooltip(f"{name}:Q", format=".0%") for name in ("yield", "purity"))]
    return band + base.mark_line(point=True).encode(
        alt.Y("purity:Q", title=title, scale=UNIT, axis=share), tooltip=tooltip
    )
