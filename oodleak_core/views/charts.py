"""Altair charts without data, each drawing one table of `frames`.

A chart that holds no data is built once, and a click sends the browser only the new table.
"""

from collections.abc import Callable
from functools import cache
from itertools import cycle
from typing import Any

import altair as alt
import pandas as pd

from oodleak_core.result import READER, SCORERS
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.views.frames import SUSPECT
from oodleak_core.views.text import CONDITION_NAMES

# Okabe–Ito and Tol colours: safe for colour-blind readers, and legible on white and on black.
SET_COLOURS = {"fit": "#9aa3ad", "ID test": "#2b8cd6", "OOD test": "#f0a000", SUSPECT: "#cc3377"}
CONDITION_COLOURS = dict(zip(CONDITION_NAMES.values(), ("#cc3377", "#8f86d9", "#009988"), strict=True))
GUIDE = "#8a8f98"
PALETTE = ("#8f86d9", "#009988", "#b8873a", "#2b8cd6", "#cc3377", "#999933")
SCORER_COLOURS = {**dict(zip(DETECTORS.values(), cycle(PALETTE))), SCORERS[READER]: GUIDE}
PANEL = 180  # pixels a side
UNIT = alt.Scale(domain=[0, 1])
BELOW = alt.Legend(orient="bottom", title=None, offset=6, symbolOpacity=1, labelFontSize=12, columnPadding=10)
STACKED_BELOW = alt.Legend(**BELOW.to_dict(), direction="vertical")
HEADER = alt.Header(title=None, labelFontSize=12, labelFontWeight=600, labelPadding=3)
LESSON_HEADER = alt.Header(title=None, labelFontSize=16, labelFontWeight=600)
NO_DATA = alt.NamedData("table")
Chart = alt.TopLevelMixin


@cache
def spec(chart: Callable[..., Chart], *options: Any) -> dict[str, Any]:
    """The Vega-Lite specification of a chart, to which the caller adds `data`."""
    built = chart(*options).to_dict(validate=False)
    built["usermeta"] = {"embedOptions": {"renderer": "canvas"}}  # thousands of SVG nodes repaint slowly
    return {key: value for key, value in built.items() if key not in ("data", "config")}


def with_data(table: pd.DataFrame, chart: Callable[..., Chart], *options: Any) -> Chart:
    """An Altair chart that stands alone, for a notebook."""
    return chart(*options).properties(data=table)


def colour_scale(colours: dict[str, str]) -> alt.Scale:
    return alt.Scale(domain=list(colours), range=list(colours.values()))


def once(base: alt.Chart) -> alt.Chart:
    """For a guide, which would otherwise be drawn again for every row."""
    return base.transform_sample(1)


def _is_for_lesson(width: int) -> bool:
    """Only the lesson chooses a panel's width. Its panels have large titles, and show its threshold."""
    return width != PANEL


def _panels(chart: Any, width: int, height: int) -> alt.FacetChart:
    header = LESSON_HEADER if _is_for_lesson(width) else HEADER
    panel = alt.Facet("panel:N", sort=alt.EncodingSortField("order", op="min"), header=header)
    return chart.properties(width=width, height=height).facet(
        panel, columns=2, spacing={"row": 16, "column": 22}, data=NO_DATA
    )


def roc(compared: bool = True, width: int = PANEL, height: int = PANEL - 38) -> Chart:
    """A row with a true `marked` gets a dot."""
    ticks = alt.Axis(values=[0, 0.5, 1], format=".0%", grid=False)
    base = alt.Chart()
    chance = once(base).mark_rule(strokeDash=[3, 3], color=GUIDE)
    place = (
        alt.X("flagged:Q", title="ID rows flagged", scale=UNIT, axis=ticks),
        alt.Y("caught:Q", title="OOD rows caught", scale=UNIT, axis=ticks),
    )
    curves = base.mark_line(strokeJoin="round", color=SET_COLOURS["ID test"]).encode(
        *place,
        order="step:Q",
        detail="condition:N",
        tooltip=["condition:N", alt.Tooltip("auroc:Q", title="AUROC", format=".3f")],
        strokeWidth=alt.condition("datum.chosen", alt.value(3.2), alt.value(1.2)),
    )
    if compared:
        legend = BELOW if width >= PANEL else STACKED_BELOW
        curves = curves.encode(alt.Color("condition:N", scale=colour_scale(CONDITION_COLOURS), legend=legend))
    corners = {"x": alt.datum(0), "y": alt.datum(0), "x2": alt.datum(1), "y2": alt.datum(1)}
    dot = base.transform_filter("datum.marked").mark_circle(size=160, opacity=1, color=SET_COLOURS[SUSPECT])
    layers = curves + chance.encode(**corners)
    return _panels(layers + dot.encode(*place) if _is_for_lesson(width) else layers, width, height)


def histograms(width: int = PANEL, height: int = 92) -> Chart:
    """A `threshold` column draws a line."""
    colours = {name: SET_COLOURS[name] for name in ("ID test", "OOD test")}
    bars = alt.Chart().mark_area(interpolate="step-after", opacity=0.6)
    title = "Score (higher is more OOD)"
    bars = bars.encode(
        alt.X("score:Q", title=title, axis=alt.Axis(tickCount=4), scale=alt.Scale(zero=False)),
        alt.Y("share:Q", title="Share of set", stack=None, axis=alt.Axis(format=".0%", tickCount=3, grid=False)),
        alt.Color("set:N", scale=colour_scale(colours), legend=BELOW),
    )
    line = (
        once(alt.Chart()).mark_rule(strokeWidth=3, color=SET_COLOURS[SUSPECT]).encode(alt.X("threshold:Q", title=title))
    )
    return _panels(bars + line if _is_for_lesson(width) else bars, width, height).resolve_scale(x="independent")


def scatter(colour: str, preview: str | None, method: str, height: int = 440, width: int | None = None) -> Chart:
    """The map. `colour` is set, label or score; `preview` names the previews' column, if any."""
    colours: dict[str, Any] = {
        "set": alt.Color("set:N", scale=colour_scale(SET_COLOURS), legend=BELOW),
        "label": alt.Color(
            "label:N",
            scale=alt.Scale(scheme="tableau20"),
            legend=alt.Legend(title=None, symbolLimit=20, symbolOpacity=1, labelFontSize=12, rowPadding=1, offset=4),
        ),
        "score": alt.condition(
            "isValid(datum.score)",
            alt.Color(
                "score:Q",
                scale=alt.Scale(scheme="viridis", domain=[0, 100]),
                legend=alt.Legend(orient="bottom", title="Score, as a percentile of ID test rows", titleLimit=300),
            ),
            alt.value(SET_COLOURS["fit"] + "55"),
        ),
    }
    tooltip = [alt.Tooltip("label:N", title="class"), alt.Tooltip("set:N"), alt.Tooltip("row:N")]
    bare = alt.Axis(labels=False, ticks=False, grid=False, domain=False)
    frame = alt.Scale(domain=[-0.02, 1.02], nice=False)
    is_ood = "datum.set == 'OOD test'"
    return (
        alt.Chart(NO_DATA, height=height, width=width or alt.Undefined)
        .mark_point(filled=True, invalid=None, aria=False)
        .encode(
            alt.X("x:Q", title=f"{method} 1", axis=bare, scale=frame),
            alt.Y("y:Q", title=f"{method} 2", axis=bare, scale=frame),
            color=colours[colour],
            shape=alt.condition(is_ood, alt.value("triangle-up"), alt.value("circle")),
            size=alt.condition(is_ood, alt.value(56), alt.value(22)),
            opacity=alt.condition("datum.set == 'fit'", alt.value(0.45), alt.value(0.85)),
            tooltip=[alt.Tooltip(f"{preview}:N"), *tooltip] if preview else tooltip,
        )
        .add_params(alt.selection_interval(name="brush"))
    )


def plane(colours: tuple[tuple[str, str], ...] = tuple(CONDITION_COLOURS.items()), pick: bool = False) -> Chart:
    """`colours` pairs each value of `condition` with its colour. With `pick`, a click selects a row's `number`."""
    base = alt.Chart(NO_DATA, height=390)
    across = alt.X(
        "best_unsupervised:Q",
        title="Best unsupervised AUROC",
        scale=alt.Scale(zero=False, domainMax=1),
        axis=alt.Axis(tickCount=5),
    )
    up = alt.Y(
        "decodability:Q",
        title="Decodability",
        scale=alt.Scale(zero=False, domainMax=1),
        axis=alt.Axis(tickCount=5),
    )
    zone = once(base).mark_rect(color=CONDITION_COLOURS["Leaked"], opacity=0.12)
    zone = zone.encode(x="detectable:Q", x2=alt.value(0), y="decodable:Q", y2=alt.datum(1))
    # Above the plot, where no point can cover it.
    zone_name = once(base).mark_text(align="left", baseline="bottom", color=CONDITION_COLOURS["Leaked"], fontWeight=600)
    zone_name = zone_name.encode(x=alt.value(0), y=alt.value(-10), text=alt.value("Alarm zone"))
    chance = once(base).mark_rule(strokeDash=[3, 3], color=GUIDE).encode(x=alt.datum(0.5))
    conditions = dict(colours)
    points = base.mark_point(filled=True).encode(
        across,
        up,
        alt.Color("condition:N", scale=colour_scale(conditions), legend=BELOW),
        alt.Shape(
            "condition:N",
            scale=alt.Scale(domain=list(conditions), range=["circle", "square", "diamond", "triangle-up"]),
            legend=BELOW,
        ),
        size=alt.condition("datum.same_class", alt.value(190), alt.value(55)),
        opacity=alt.condition("datum.same_class", alt.value(1), alt.value(0.55)),
        tooltip=[
            alt.Tooltip("held_out:N", title="held out"),
            "condition:N",
            "verdict:N",
            alt.Tooltip("decodability:Q", format=".3f"),
            alt.Tooltip("best_unsupervised:Q", title="best unsupervised", format=".3f"),
        ],
    )
    if pick:
        points = points.add_params(alt.selection_point(name="picked", fields=["number"], toggle=False))
    name = base.transform_filter("datum.chosen").mark_text(dy=17, fontWeight=700, fontSize=12, color=GUIDE)
    # The zone lies under the points, or it would take their tooltips.
    return zone + zone_name + chance + points + name.encode(across, up, text="held_out:N")


def _share_axis() -> alt.X:
    return alt.X("share:Q", title="Share of the class in the fit set", axis=alt.Axis(format=".0%", tickCount=5))


def dose_auroc() -> Chart:
    base = alt.Chart(NO_DATA, height=340)
    lines = base.mark_line(point=True).encode(
        _share_axis(),
        alt.Y("auroc:Q", title="AUROC", scale=UNIT),
        alt.Color("scorer:N", scale=colour_scale(SCORER_COLOURS), legend=BELOW),
        tooltip=["scorer:N", alt.Tooltip("auroc:Q", title="AUROC", format=".3f"), "fingerprint:N"],
    )
    alarms = base.transform_filter("datum.fingerprint == 'fires' && datum.scorer == 'kNN'")
    alarms = alarms.mark_text(
        text="fingerprint fires",
        angle=270,
        align="left",
        dy=-7,
        color=CONDITION_COLOURS["Leaked"],
        fontWeight=600,
    )
    chance = once(base).mark_rule(strokeDash=[3, 3], color=GUIDE).encode(y=alt.datum(0.5))
    return lines + chance + alarms.encode(_share_axis(), y=alt.datum(0.01))


def dose_estimate() -> Chart:
    base = alt.Chart(NO_DATA, height=340).transform_filter("datum.scorer == 'kNN'").encode(_share_axis())
    colours = {"estimate": SET_COLOURS[SUSPECT], "truth": GUIDE}
    band = base.mark_area(opacity=0.15, color=colours["estimate"]).encode(
        alt.Y("low:Q", title="Leaked rows"), y2="high:Q"
    )
    lines = base.transform_fold(list(colours)).mark_line(point=True)
    return band + lines.encode(
        alt.Y("value:Q", title="Leaked rows"),
        alt.Color("key:N", scale=colour_scale(colours), legend=BELOW),
        tooltip=["truth:Q", "estimate:Q", "low:Q", "high:Q"],
    )
