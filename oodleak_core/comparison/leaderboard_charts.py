"""The leaderboard, and how ranks move between conditions."""

import altair as alt

from oodleak_core.views.charts import BELOW, GUIDE, NO_DATA, SET_COLOURS, Chart, colour_scale, once

HEIGHT = 520
NAME_ROOM = alt.ExprRef("width / 4 - 6")
LEADERS = ["#cc3377", "#009988", "#8f86d9"]
TOOLTIP = [
    alt.Tooltip("title:N", title="detector"),
    alt.Tooltip("rank:Q"),
    alt.Tooltip("auroc:Q", title="AUROC", format=".3f"),
]


def leaderboard() -> Chart:
    colours = {"level with the leader": SET_COLOURS["ID test"], "behind it": GUIDE}
    base = alt.Chart(NO_DATA, height=HEIGHT)
    title = "AUROC, with its 95% interval"
    rows = base.encode(
        alt.Y(
            "title:N",
            title=None,
            sort=alt.EncodingSortField("rank", op="min"),
            axis=alt.Axis(labelOverlap=False, labelFlush=False, labelLimit=160),
        ),
        alt.Color("standing:N", scale=colour_scale(colours), legend=BELOW),
        tooltip=TOOLTIP,
    )
    across = alt.X("auroc:Q", title=title, scale=alt.Scale(zero=False, domainMax=1), axis=alt.Axis(tickCount=6))
    intervals = rows.mark_rule(strokeWidth=2).encode(alt.X("low:Q", title=title), x2="high:Q")
    chance = once(base).mark_rule(strokeDash=[3, 3], color=GUIDE).encode(x=alt.datum(0.5))
    return rows.mark_circle(size=80, opacity=1).encode(across) + intervals + chance


def ranks() -> Chart:
    conditions = alt.X(
        "condition:N",
        title=None,
        sort=alt.EncodingSortField("place", op="min"),
        scale=alt.Scale(type="point", padding=1.1),
        axis=alt.Axis(labelAngle=0, orient="top", labelFontWeight=600, labelOverlap=False),
    )
    base = alt.Chart(NO_DATA, height=HEIGHT).encode(
        conditions,
        alt.Y(
            "rank:Q",
            title="Rank",
            scale=alt.Scale(reverse=True, zero=False, nice=False, padding=10),
            axis=alt.Axis(values=[1, 5, 10, 15, 20, 25], grid=False),
        ),
        color=alt.condition(
            "datum.leader", alt.Color("leader:N", scale=alt.Scale(range=LEADERS), legend=None), alt.value(GUIDE)
        ),
        detail="title:N",
        tooltip=TOOLTIP,
    )
    lines = base.mark_line().encode(
        strokeWidth=alt.condition("datum.leader", alt.value(3), alt.value(1)),
        opacity=alt.condition("datum.leader", alt.value(1), alt.value(0.45)),
    )
    left = base.transform_filter("datum.place == 0").mark_text(align="right", dx=-8, limit=NAME_ROOM)
    right = base.transform_filter("datum.place == datum.last").mark_text(align="left", dx=8, limit=NAME_ROOM)
    return lines + base.mark_circle(opacity=1) + left.encode(text="title:N") + right.encode(text="title:N")
