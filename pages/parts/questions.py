"""From a visitor's files to a split: what was understood, and what is still to be asked."""

import re
import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from oodleak_core.readers.class_lists import typed_classes
from oodleak_core.readers.files import Contents, read_files
from oodleak_core.readers.folders import is_bundle
from oodleak_core.readers.interpreting import Reading
from oodleak_core.readers.questions import ANSWERS, IGNORED, OPTIONS, Question
from oodleak_core.readers.training_classes import add_to_bundle
from oodleak_core.sets import ledger
from oodleak_core.sets.bundle import MANIFEST, ROWS, SPLIT, read_bundle, write_manifest
from oodleak_core.sets.split import SET_NAMES, Split, Treatment
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import files_below
from oodleak_core.support.wording import counted, listing
from pages.parts import samples
from pages.parts.controls import YOURS
from pages.parts.frame import kept, own_folder, own_state, plain, working

TREATMENTS: dict[str, Treatment | None] = {"Automatic": None, "Embeddings": "embeddings", "A table's columns": "table"}
MOST_QUESTIONS = 20  # at a time


@dataclass(frozen=True, eq=False)
class Own:
    key: object  # changes when the split does
    split: Split
    is_sample: bool


@dataclass
class Said:
    """What the visitor has said of one lot of files. It is kept apart from the widgets, which a page change resets."""

    answers: dict[str, str] = field(default_factory=dict)
    questions: dict[str, Question] = field(default_factory=dict)  # those that were answered, to be changed again
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def take(self, question: Question, widget: str) -> None:
        self.answers.pop(question.name, None)
        self.questions.pop(question.name, None)
        if answer := st.session_state[widget]:
            self.answers[question.name], self.questions[question.name] = answer, question


def settle(paths: list[Path], scores_alone: bool = False) -> Own:
    """The visitor's split, or else a sample. Ends the run while something is still to be answered."""
    typed = _lasting(
        "typed_classes",
        "",
        lambda value, **more: st.sidebar.text_area("Classes that the model trained on", value, **more),
    )
    treat_as = TREATMENTS[_lasting("treatment", "Automatic", _treatment_box)]
    with working(), st.spinner("Reading the files"):
        trained_on = frozenset(typed_classes(typed))  # in a list, a name such as a.txt would open the server's file
        bundle_copy = _bundle_among(paths, trained_on)
        key = [(file, file.stat().st_mtime_ns) for path in paths for file in _inside(path)] or paths
        if not bundle_copy:
            contents = kept("contents", key, lambda: read_files(paths or [samples.write_opening(own_folder())]))
    if bundle_copy:
        _offer_explore(bundle_copy)
    said = kept("said", key, Said)
    reading, table = _interview(contents, said, is_sample=not paths)
    if reading.is_data_set:
        _offer_explore(lambda folder: contents.save_data_set(contents.read(said.answers), folder, trained_on).folder)
    if missing := [SET_NAMES[role] for role in reading.missing]:
        st.info(f"There is no {' and no '.join(missing)} set yet. Add its file, or say above which set it is.")
        st.stop()
    with working():
        choices = (key, dict(said.answers), trained_on, treat_as, scores_alone and not reading.has_features)
        split = kept("split", choices, lambda: contents.split(reading, trained_on, treat_as, scores_alone))
    table.html(ledger.as_html(split.origin.inputs))
    return Own(choices, split, not paths)


def _interview(contents: Contents, said: Said, is_sample: bool) -> tuple[Reading, Any]:
    """Show the questions and the ledger, and return the ledger's place too. An open question ends the run."""
    with working():
        try:
            reading = _read(contents, said)
        except InputError:
            for question in said.questions.values():  # an answer may be the cause, so it must stay in reach
                _ask(question, said)
            raise
    waiting = reading.interview.questions
    left_out = ledger.left_out(reading.inputs)
    title = f"{counted(len(reading.sets), 'set')} in {counted(len(contents.paths), 'file')}"
    title += plain(f". Left out: {listing((entry.source for entry in left_out), 4)}") if left_out else ""
    title = f"A sample, until you drop your own: {title}" if is_sample else f"What was understood: {title}"
    with st.expander(
        "Which set is which? The names do not say" if waiting else title,
        expanded=bool(waiting or reading.missing),
    ):
        asked = said.questions | dict(list(waiting.items())[:MOST_QUESTIONS])
        for name in sorted(asked):
            _ask(asked[name], said)
        if len(waiting) > MOST_QUESTIONS:
            st.caption(f"{counted(len(waiting) - MOST_QUESTIONS, 'more question')} will follow.")
        table = st.empty()
        table.html(ledger.as_html(reading.inputs) or "<p></p>")
        with st.popover("Change which set is which"):
            _offer_changes(reading, said, set(asked))
    if waiting:
        st.stop()
    return reading, table


def _read(contents: Contents, said: Said) -> Reading:
    def read() -> Reading:
        return kept("reading", (said.token, dict(said.answers)), lambda: contents.read(said.answers))

    if stale := read().interview.unheard:  # another answer has done away with what they named
        said.answers = {name: answer for name, answer in said.answers.items() if name not in stale}
        said.questions = {name: said.questions[name] for name in said.answers}
    return read()


def _ask(question: Question, said: Said) -> None:
    is_fault = question.answers == (IGNORED,) and question.name not in said.answers
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _select(question, said, said.answers.get(question.name))
        if is_fault:
            st.error(plain(question.text), icon=":material/error:")
        elif question.text:
            st.caption(plain(question.text))


def _select(question: Question, said: Said, current: str | None) -> None:
    widget = f"answer-{said.token}-{question.name}"
    options = list(dict.fromkeys(filter(None, (*question.answers, current))))
    st.session_state[widget] = current  # with no default of its own, the box can be cleared again
    is_inert = re.fullmatch(r"(?!www)[^\W_][\w.]*", question.name)  # a screen reader would read out the escapes
    st.selectbox(
        question.name if is_inert else plain(question.name),
        options,
        None,
        ANSWERS.__getitem__,
        key=widget,
        on_change=said.take,
        args=(question, widget),
        width=240,
    )


def _offer_changes(reading: Reading, said: Said, asked: set[str]) -> None:
    """Any set may be given another part, and any array or column may be left out."""
    sets = {found.name: found.role for found in reading.all_sets}
    for name in [name for name in sets if name not in asked][: 5 * MOST_QUESTIONS]:
        _select(Question(name, "", tuple(OPTIONS)), said, sets[name])
    widget = f"leave-out-{said.token}-{len(said.answers)}"

    def leave_out() -> None:
        name = st.session_state[widget]
        said.answers[name], said.questions[name] = IGNORED, Question(name, "", (IGNORED,))

    names = [name for name in reading.names if name not in sets and name not in asked]
    st.selectbox("Leave out an array or a column", names, None, key=widget, on_change=leave_out, width=240)


def _lasting(name: str, default: str, widget: Callable[..., Any]) -> str:
    """A widget whose value is the same on every page."""
    key = f"{name}-widget"

    def take() -> None:
        own_state()[name] = st.session_state[key]

    widget(own_state().get(name, default), key=key, on_change=take)
    return str(own_state().get(name, default))


def _treatment_box(value: str, **more: Any) -> None:
    about = "A model's embeddings share one scale. A table's columns each have their own."
    st.sidebar.selectbox("Treat the features as", list(TREATMENTS), list(TREATMENTS).index(value), help=about, **more)


def _bundle_among(paths: list[Path], trained_on: frozenset[str]) -> Callable[[Path], Path] | None:
    """If the paths are a bundle's folder or its files, what puts it where Explore can open it."""
    if len(paths) == 1 and is_bundle(paths[0]) and not (paths[0] / SPLIT).exists():
        if not trained_on:
            return lambda _: paths[0]
        paths = [file for file in paths[0].iterdir() if file.is_file()]  # the classes go into a copy's manifest
    names = {path.name for path in paths}
    return partial(_copied_bundle, paths, trained_on) if {MANIFEST, ROWS} <= names and SPLIT not in names else None


def _offer_explore(make_bundle: Callable[[Path], Path]) -> None:
    st.info("This is a labelled data set with no OOD set. Explore can hold its classes out, one by one.")
    if st.button("Open it in Explore", type="primary"):
        with working():
            own_state()["own_bundle"] = make_bundle(own_folder() / uuid.uuid4().hex)
        st.switch_page("pages/explore.py", query_params={"demo": YOURS})
    st.stop()


def _copied_bundle(files: list[Path], trained_on: frozenset[str], folder: Path) -> Path:
    folder.mkdir()
    for file in files:
        shutil.copy(file, folder)
    write_manifest(folder, add_to_bundle(read_bundle(folder), trained_on).manifest | {"temporary": True})
    return folder


def _inside(path: Path) -> list[Path]:
    return [file for file in (files_below(path) if path.is_dir() else [path]) if file.exists()]
