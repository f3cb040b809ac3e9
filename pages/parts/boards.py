"""A leaderboard that fills as results arrive."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import streamlit as st

from oodleak_core.comparison import leaderboard_charts, leaderboard_text
from oodleak_core.comparison.leaderboard import Comparison
from oodleak_core.comparison.leaderboard_html import html
from oodleak_core.comparison.run import Run
from oodleak_core.comparison.running import after_repair, groups_of, running
from oodleak_core.pipeline import audit_split
from oodleak_core.sets.split import Split
from pages.parts.frame import draw, heading, kept, own_state, plain, working
from pages.parts.questions import Own

REDRAW_SECONDS = 0.5
TABLES = {
    "CSV": ("csv", leaderboard_text.csv),
    "LaTeX": ("tex", leaderboard_text.latex),
    "Markdown": ("md", leaderboard_text.markdown),
}
CHART_MARGINS, ROW_HEIGHT, FEWEST_ROWS = 90, 18, 7  # a leaderboard is as tall as its detectors need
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
        self.height = CHART_MARGINS + ROW_HEIGHT * max(len(found["detectors"]), FEWEST_ROWS)
        self.standing.html(html.standing(found))
        with self.chart.container():
            heading("The leaderboard", caption)
            draw(leaderboard_text.board_frame(found), leaderboard_charts.leaderboard, height=self.height)

    def follow(self, growing: Iterator[Run]) -> Run:
        due = 0.0
        for run in growing:
            if time.monotonic() > due:
                self.show(Comparison("", [run]).to_dict(), f"{len(run.scores)} detectors so far.")
                due = time.monotonic() + REDRAW_SECONDS
        return run

    def finish(self, found: dict[str, Any]) -> None:
        self.show(found, f"{len(found['detectors'])} detectors. None of them decides the verdict.")
        with self.table.container():
            st.html(html.board(found))
            with st.container(horizontal=True):
                for kind, (suffix, write) in TABLES.items():
                    st.download_button(f"Download {kind}", write(found), f"leaderboard.{suffix}", on_click="ignore")

    def show_ranks(self, compute: Callable[[], dict[str, Comparison]]) -> None:
        with self.beside:
            heading("What the leak does to the ranking", "", "leaked", "fit-excluded", "leave-class-out")
            with working(), st.spinner("Ranking under the other conditions"):
                conditions = {name: each.to_dict() for name, each in compute().items()}
            if conditions:
                draw(leaderboard_text.ranks_frame(conditions), leaderboard_charts.ranks, height=self.height)
            st.markdown(plain(leaderboard_text.ranks_sentence(conditions)))


def rank_own_split(given: Own) -> None:
    """Files that hold only scores are ranked as they are, with nothing audited or repaired."""
    split, has_features = given.split, "fit" in given.split.sets
    board = Board(plain(split.origin.about), wide=not has_features)

    def rank() -> Run:
        return board.follow(running(split, audit_split(split))) if has_features else Run.of(split, None)

    with working():
        found = Comparison(split.origin.about, [kept("run", given.key, rank)], _choose_groups(split))
    board.finish(found.to_dict())
    if has_features:
        board.show_ranks(lambda: kept("ranks", given.key, lambda: after_repair(split, found)))


def _choose_groups(split: Split) -> dict[str, list[str]]:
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
