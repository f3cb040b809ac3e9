"""The two pictures that only the lesson has. Its others are Explore's."""

import altair as alt

from oodleak_core.views.charts import (
    BELOW,
    CONDITION_COLOURS,
    GUIDE,
    NO_DATA,
    SET_COLOURS,
    UNIT,
    Chart,
    colour_scale,
    once,
)

HEIGHT = 440


def toy(extent: tuple[float, float]) -> Chart:
    bare = alt.Axis(labels=False, ticks=False, grid=False)
    base = alt.Chart(NO_DATA, height=HEIGHT).encode(
        alt.X("x:Q", title="Feature 1", axis=bare, scale=alt.Scale(domain=[-extent[0], extent[0]], nice=False)),
        alt.Y("y:Q", title="Feature 2", axis=bare, scale=alt.Scale(domain=[-extent[1], extent[1]], nice=False)),
    )
    tone = CONDITION_COLOURS["Leave-class-out"]
    rings = base.transform_filter("isValid(datum.ring)").mark_line(
        fill=tone, fillOpacity=0.13, stroke=tone, strokeWidth=1
    )
    colours = {name: SET_COLOURS[name] for name in ("fit", "ID test", "OOD test")}
    points = base.transform_filter("isValid(datum.set)").mark_point(filled=True, size=34, opacity=0.75)
    shapes = alt.Scale(domain=list(colours), range=["circle", "circle", "triangle-up"])
    return rings.encode(detail="ring:N", order="step:Q") + points.encode(
        alt.Color("set:N", scale=colour_scale(colours), legend=BELOW), alt.Shape("set:N", scale=shapes, legend=BELOW)
    )


def symptoms() -> Chart:
    """Each class's AUROC against the fit-set check's count. Only the count parts leaked from clean."""
    colours = {name: CONDITION_COLOURS[name] for name in ("Leaked", "Leave-class-out")}
    title = "Extra OOD-looking rows in the fit set"
    base = alt.Chart(NO_DATA, height=HEIGHT)
    placed = base.encode(
        alt.X("auroc:Q", title="The detector's AUROC", scale=UNIT, axis=alt.Axis(tickCount=5)),
        alt.Y("estimate:Q", title=title, axis=alt.Axis(tickCount=5)),
        alt.Color("condition:N", scale=colour_scale(colours), legend=BELOW),
    )
    faded = {"opacity": alt.condition("datum.chosen", alt.value(1), alt.value(0.45))}
    points = placed.mark_point(filled=True).encode(
        alt.Shape("condition:N", scale=alt.Scale(domain=list(colours), range=["circle", "diamond"]), legend=BELOW),
        size=alt.condition("datum.chosen", alt.value(360), alt.value(90)),
        tooltip=["name:N", alt.Tooltip("auroc:Q", format=".2f"), "estimate:Q"],
        **faded,
    )
    intervals = placed.mark_rule().encode(alt.Y("low:Q", title=title), y2="high:Q", **faded)
    name = placed.transform_filter("datum.chosen").mark_text(dx=14, dy=-14, align="left", fontSize=16, fontWeight=700)
    chance = once(base).mark_rule(strokeDash=[3, 3], color=GUIDE).encode(x=alt.datum(0.5))
    return points + intervals + chance + name.encode(text="name:N")
