"""A leaderboard that fills as results arrive."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import streamlit as st

from oodleak_core.comparison import leaderboard_charts, leaderboard_text
from oodleak_core.comparison.leaderboard import Comparison, Run
from oodleak_core.comparison.leaderboard_html import html
from oodleak_core.comparison.running import groups_of
from oodleak_core.sets.split import Split
from pages.parts.frame import draw, heading, own_state, plain, working

REDRAW_SECONDS = 0.5
GROUPS = ("near", "far")


class Board:
    def __init__(self, about: str, wide: bool = False) -> None:
        self.standing = st.empty()
        st.caption(about)
        with st.container(horizontal=True, gap="medium"):
            self.chart = st.container(key="beside_ranks").empty()
            if not wide:
                self.beside = st.container(key="beside_board")
        self.table = st.empty()

    def show(self, found: dict[str, Any], caption: str) -> None:
        self.standing.html(html.standing(found))
        with self.chart.container():
            heading("The leaderboard", caption)
            draw(leaderboard_text.board_frame(found), leaderboard_charts.leaderboard)

    def follow(self, growing: Iterator[Run]) -> Run:
        due = 0.0
        for run in growing:
            if time.monotonic() > due:
                self.show(Comparison("", [run]).to_dict(), f"{len(run.scores)} detectors so far.")
                due = time.monotonic() + REDRAW_SECONDS
        return run

    def finish(self, found: dict[str, Any]) -> None:
        self.show(found, f"{len(found['detectors'])} detectors. None votes on the leak verdict.")
        with self.table.container():
            st.html(html.board(found))
            with st.container(horizontal=True):
                st.download_button("Download CSV", leaderboard_text.csv(found), "leaderboard.csv", on_click="ignore")
                st.download_button(
                    "Download LaTeX", leaderboard_text.latex(found), "leaderboard.tex", on_click="ignore"
                )

    def show_ranks(self, compute: Callable[[], dict[str, Comparison]]) -> None:
        with self.beside:
            heading("What the leak does to the ranking", "", "leaked", "fit-excluded", "leave-class-out")
            with working(), st.spinner("Ranking under the other conditions"):
                conditions = {name: each.to_dict() for name, each in compute().items()}
            if conditions:
                draw(leaderboard_text.ranks_frame(conditions), leaderboard_charts.ranks)
            st.markdown(plain(leaderboard_text.ranks_sentence(conditions)))


def choose_groups(split: Split) -> dict[str, list[str]]:
    """Which of several OOD sets are near, and which far. Their names decide until the visitor does."""
    named = {name: group for group, names in groups_of(split).items() for name in names}
    chosen = own_state().setdefault("groups", {})
    if split.ood_sets:
        st.sidebar.markdown("**Near and far OOD sets**")
    for name in split.ood_sets:
        chosen[name] = st.sidebar.segmented_control(
            plain(name),
            (*GROUPS, "neither"),
            default=chosen.get(name, named.get(name, "neither")),
            required=True,
            format_func=str.title,
            key=f"group-{name}",
        )
    groups = {group: [name for name in split.ood_sets if chosen[name] == group] for group in GROUPS}
    return {group: names for group, names in groups.items() if names}
