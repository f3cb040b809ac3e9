"""The lesson's steps. Each puts its control and words where it is called, and its picture in `picture`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.explorer.scenes import bundle_scene
from oodleak_core.sets.arrays import spread_sample
from oodleak_core.sets.demos import demos
from oodleak_core.sets.setting import Setting
from oodleak_core.views import charts, frames
from oodleak_core.views.report import html
from oodleak_core.views.scene import Scene
from oodleak_core.views.text import CONDITION_NAMES
from pages.lesson import lesson_charts, narration, toy
from pages.lesson.quiz import Quiz
from pages.parts import controls, links, previews
from pages.parts.examples import cards
from pages.parts.frame import draw, heading

HALF, WHOLE, BESIDE_THE_MAP = (215, 340), (480, 300), (165, 280)  # a panel's width and height
APART = 3.5  # where the toy's class starts


@dataclass(frozen=True)
class Step:
    title: str
    terms: tuple[str, ...]  # those that appear here first
    show: Callable[[DeltaGenerator], Setting | None]  # returns the real split on show, if there is one


def _demo() -> Explorer:
    return controls.explorer_of(demos()[narration.DEMO])


def _say(words: list[str]) -> None:
    st.markdown("\n\n".join(words))


def _scene(setting: Setting) -> Scene:
    return bundle_scene(_demo(), setting, _demo().audit(setting), previews.of_bundle(_demo().bundle))


def _draw_map(scene: Scene, height: int) -> None:
    draw(frames.map_frame(scene, narration.DETECTOR), charts.scatter, "set", "image", scene.map.method, height)


def _knn_curves(setting: Setting, compared: bool, size: tuple[int, int]) -> None:
    others = _demo().curves_by_condition(setting) if compared else None
    curves = frames.roc_frame(_demo().audit(setting), CONDITION_NAMES[setting.condition], others)
    draw(curves[curves["scorer"] == narration.DETECTOR], charts.roc, compared, *size, width="content")


def threshold(picture: DeltaGenerator) -> Setting:
    st.markdown("A model knows nine kinds of clothing. Its detector should flag a tenth kind: trousers.")
    result = _demo().audit(narration.CLEAN)
    low, high = narration.score_range(result)
    cut = links.slider("Move the threshold", "threshold", low, high, round((low + 2 * high) / 3, 2), 0.01)
    shown, bars = narration.threshold(result, cut)
    _say(shown.words)
    with picture.container(horizontal=True, gap="small"):
        draw(bars, charts.histograms, *HALF, width="content")
        draw(shown.table, charts.roc, False, *HALF, width="content")
    return narration.CLEAN


def swallow(picture: DeltaGenerator) -> None:
    distance = links.slider("Move the OOD class away", "distance", 0.0, 4.5, APART, 0.25, format="%.2f")
    leaked = links.toggle("Leak it into the fit set", "leaked", False)
    world = toy.toy(distance, float(leaked))
    _say(narration.toy_words(world.result, leaked))
    with picture:
        heading("A toy", "Made-up points with two features each.")
        draw(pd.concat([world.contours, world.points], ignore_index=True), lesson_charts.toy, toy.EXTENT)


def decodable(picture: DeltaGenerator) -> None:
    percent = links.slider("Share of the class that leaks", "leak", 0, 100, 100, 5, format="%d%%")
    shown = narration.decodable(toy.toy(APART, percent / 100).result)
    _say(shown.words)
    with picture:
        heading("The same toy", "Its orange class is tighter than the others.")
        draw(shown.table, charts.histograms, *HALF, width="content")


def real(picture: DeltaGenerator) -> Setting:
    leaked = links.toggle("Leak the trousers", "leaked", True)
    setting = replace(narration.CLEAN, condition="leaked") if leaked else narration.CLEAN
    scene = _scene(setting)
    ood = scene.rows["ood_test"]
    near = scene.nearest_fit_rows(ood, 4)
    _say(narration.real_words(scene.result, scene.labels[near], leaked))
    with picture:
        heading(scene.map_title, "Fashion-MNIST. Hover for the pictures.")
        _draw_map(scene, 380)
        strip = cards(scene, ood[:1]) + cards(scene, near[0])
        for card, caption in zip(strip, ["OOD test", *["nearest fit"] * 4], strict=True):
            card["caption"] = caption
        st.html(html.gallery([strip], True))
    return setting


def flatter(picture: DeltaGenerator) -> Setting:
    setting = replace(narration.CLEAN, condition=controls.choose_condition("fit-excluded", "fit"))
    _say(narration.conditions(_demo(), setting))
    scene = _scene(setting)
    with picture:
        heading(scene.map_title, "Watch the orange trousers.")
        with st.container(horizontal=True, gap="xsmall"):
            with st.container(key="beside_curve"):
                _draw_map(scene, 400)
            _knn_curves(setting, True, BESIDE_THE_MAP)
    return setting


def mislead(picture: DeltaGenerator) -> Setting:
    cases = {"clean": "The worst clean class", "leaked": "The best leaked class"}
    case = links.one_of(st.segmented_control, "Case", "case", cases, "clean", label_visibility="collapsed")
    shown, setting = narration.misleading(_demo(), case == "leaked")
    _say(shown.words)
    with picture:
        heading("Ten classes, leaked and clean", "The AUROC does not tell them apart. The count does.")
        draw(shown.table, lesson_charts.symptoms)
    return setting


def quiz(picture: DeltaGenerator) -> Setting | None:
    state = Quiz.of(links.get("quiz"))
    # Every run has the same three places, so that the last button keeps the keyboard's focus.
    words, guesses, onward = st.container(), st.container(), st.container()
    if state.is_over:
        words.markdown("\n\n".join(narration.ending(_demo(), state.guesses)))
        onward.button("Start again", key="onward", on_click=links.put, kwargs={"quiz": ""})
        with picture:
            heading("The five splits", "")
            st.html(html.table(narration.recap(_demo(), state.guesses)))
        return None

    setting = narration.QUIZ[state.number - 1]
    result = _demo().audit(setting)
    words.markdown("\n\n".join(narration.evidence(result, setting)))
    with guesses.container(horizontal=True):
        for label, says_leak in (("Leak", True), ("No leak", False)):
            kind: Literal["primary", "secondary"] = "primary" if state.guess == says_leak else "secondary"
            st.button(label, type=kind, key=label, on_click=links.put, kwargs={"quiz": state.answered(says_leak)})
    if state.guess is not None:
        right, why = narration.answer(result, state.guess)
        if right:
            guesses.success(f"Right. {why}")
        else:
            guesses.warning(f"Not so. {why}")
    label = "Another split" if state.number < len(narration.QUIZ) else "See your score"
    onward.button(label, key="onward", on_click=links.put, kwargs={"quiz": state.moved_on()})
    scene = _scene(setting)
    with picture:
        heading(f"Split {state.number} of {len(narration.QUIZ)}", f"Its OOD class is {setting.held_out[0]}.")
        _knn_curves(setting, False, WHOLE)
        st.html(html.gallery([cards(scene, spread_sample(scene.rows["ood_test"], 6))], False))
    return None if state.guess is None else setting


STEPS = (
    Step("What a detector does", ("ID", "OOD", "detector", "ROC curve", "AUROC"), threshold),
    Step("A leak swallows the class", ("fit set", "features", "kNN", "leak"), swallow),
    Step("Decodable, but not detectable", ("OracleLDA", "decodability", "fingerprint"), decodable),
    Step("The same on real data", ("map", "suspects"), real),
    Step("A clean fit set is not enough", ("fit-excluded", "leave-class-out", "head"), flatter),
    Step("Symptoms mislead", ("fit-set check",), mislead),
    Step("Leak or not?", (), quiz),
)
