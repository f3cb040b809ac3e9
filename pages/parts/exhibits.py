"""The rows behind each finding, each beside its copy or its nearest rows, for a person to judge."""

import math
import uuid
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import streamlit as st

from oodleak_core.checks.finding import Exhibit
from oodleak_core.result import Result
from oodleak_core.sets.split import SET_NAMES, Role
from oodleak_core.support.wording import counted
from oodleak_core.views import evidence, text
from oodleak_core.views.report import macros
from oodleak_core.views.scene import Scene
from pages.parts.frame import heading, kept, own_state, working

LINES = 6  # at a time
NEAREST = {"image": 2, "text": 1, None: 2}  # rows beside each, by the kind of preview
TICK_WIDTH = 150
html = macros(__package__, "exhibits.html")


@dataclass
class Ticks:
    """A person's word on fit rows, which repair obeys."""

    words: dict[int, str] = field(default_factory=dict)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def rows(self, word: str) -> list[int]:
        return sorted(row for row, said in self.words.items() if said == word)

    def take(self, row: int, widget: str) -> None:
        self.words.pop(row, None)
        if word := st.session_state[widget]:
            self.words[row] = word

    def clear(self) -> None:
        self.words, self.token = {}, uuid.uuid4().hex


def ticks_of(rows_key: object) -> Ticks:
    """This visitor's, for the split whose fit and OOD rows `rows_key` names."""
    return own_state().setdefault("ticks", {}).setdefault(rows_key, Ticks())


def show(scene: Scene, ticks: Ticks, key: object) -> None:
    """`key` changes when the scene's result does."""
    if exhibits := _by_title(scene.result):
        st.divider()
        heading("The rows behind the findings", "Tick a fit row as leaked or fine, and repair obeys.", "suspects")
        with st.container(horizontal=True, vertical_alignment="center"):
            title = st.selectbox("Finding", exhibits, label_visibility="collapsed")
            exhibit, sheets = exhibits[title], math.ceil(len(exhibits[title].rows) / LINES)
            sheet = st.pagination(sheets, max_visible_pages=5, key=f"sheet-{title}") if sheets > 1 else 1
        with working():
            lines = kept("exhibit", (key, title, sheet, scene.preview_kind), lambda: _lines(scene, exhibit, sheet))
        with st.container(gap=None, key="exhibits"):
            for row, cards in lines:
                with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                    st.html(html.line(cards))
                    if exhibit.role == "fit":
                        _offer_tick(ticks, row)
    if ticks.words:
        with st.container(horizontal=True, vertical_alignment="center"):
            leaked, fine = ticks.rows("Leaked"), ticks.rows("Fine")
            st.text(f"You ticked {counted(len(leaked), 'row')} as leaked and {len(fine):,} as fine.")
            st.button("Clear the ticks", on_click=ticks.clear, type="tertiary")


def _by_title(result: Result) -> dict[str, Exhibit]:
    """Those of a leak come first. Two OOD sets' exhibits may be alike in all that a title says."""
    exhibits, seen = {}, Counter[str]()
    for check, finding in sorted(result.checks.items(), key=lambda entry: entry[1].status != "found"):
        for exhibit in finding.exhibits:
            if len(exhibit.rows):
                seen[title := _title(check, exhibit)] += 1
                exhibits[title if seen[title] == 1 else f"{title}, list {seen[title]}"] = exhibit
    return exhibits


def _title(check: str, exhibit: Exhibit) -> str:
    what = text.EXHIBIT_TITLES.get(exhibit.kind, exhibit.kind)
    title = f"{text.title(check)}: {what} in the {SET_NAMES[exhibit.role]} set ({len(exhibit.rows):,})"
    if exhibit.partner_role is None:
        return title
    partner = SET_NAMES[exhibit.partner_role]
    if exhibit.partners is None:
        return f"{title}, beside the nearest {partner} rows"
    return f"{title}, beside the matching {partner} rows"


def _lines(scene: Scene, exhibit: Exhibit, sheet: int) -> list[tuple[int, list[dict[str, Any]]]]:
    """One sheet's rows, each with its own card and then its partners'."""
    shown = slice((sheet - 1) * LINES, sheet * LINES)
    rows = exhibit.rows[shown]
    lines = [[card] for card in _cards(scene, exhibit.role, rows)]
    if exhibit.resembles is not None:
        for line, name in zip(lines, exhibit.resembles[shown], strict=True):
            line[0]["resembles"] = name
    if among := exhibit.partner_role:
        if exhibit.partners is None:
            partners = evidence.nearest_rows(scene.result, exhibit.role, rows, among, NEAREST[scene.preview_kind])
        else:
            partners = exhibit.partners[shown, None]
        for line, others in zip(lines, partners, strict=True):
            line += _cards(scene, among, others)
    return list(zip(rows.tolist(), lines, strict=True))


def _cards(scene: Scene, role: Role, rows: np.ndarray) -> list[dict[str, Any]]:
    """Rows are named as the downloads name them."""
    cards: list[Any] = scene.result.sets[role].describe(rows).to_dict("records")
    for card in cards:
        card["place"] = f"{SET_NAMES[role]} row {card['row']}"
        if card.get("file"):
            card["origin"] = f"row {card['file_row']} of {card['file']}"
        if role in scene.rows:  # a validation set is on no map, and has no previews
            card.update(scene.previews.loc[scene.rows[role][card["row"]]])
    return cards


def _offer_tick(ticks: Ticks, row: int) -> None:
    widget = f"tick-{ticks.token}-{row}"
    st.segmented_control(
        f"Fit row {row}",
        ("Leaked", "Fine"),
        default=ticks.words.get(row),
        key=widget,
        on_change=ticks.take,
        args=(row, widget),
        label_visibility="collapsed",
        width=TICK_WIDTH,
    )
