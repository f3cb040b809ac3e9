"""The lesson's steps. Each puts its control and words where it is called, and its picture in `picture`."""

from collections.abc import Callable
from dataclasses import dataclass, replace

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
from oodleak_core.views.text import CONDITION_NAMES
from pages.lesson import lesson_charts, narration, toy
from pages.parts import controls
from pages.parts.examples import cards
from pages.parts.frame import draw, heading

HALF, WHOLE = (185, 310), (430, 380)  # a panel's width and height, beside another or alone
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


def _knn_curves(setting: Setting, compared: bool, size: tuple[int, int]) -> None:
    others = _demo().curves_by_condition(setting) if compared else None
    curves = frames.roc_frame(_demo().audit(setting), CONDITION_NAMES[setting.condition], others)
    draw(curves[curves["scorer"] == narration.DETECTOR], charts.roc, compared, *size, width="content")


def threshold(picture: DeltaGenerator) -> Setting:
    st.markdown("A model knows nine kinds of clothing. Its detector should flag a tenth: trousers.")
    result = _demo().audit(narration.CLEAN)
    low, high = narration.score_range(result)
    shown, bars = narration.threshold(
        result, st.slider("Move the threshold", low, high, round((low + 2 * high) / 3, 2), 0.01)
    )
    _say(shown.words)
    with picture.container(horizontal=True, gap="small"):
        draw(bars, charts.histograms, *HALF, width="content")
        draw(shown.table, charts.roc, False, *HALF, width="content")
    return narration.CLEAN


def swallow(picture: DeltaGenerator) -> None:
    distance = st.slider("Move the OOD class away", 0.0, 4.5, APART, 0.25, format="%.1f")
    leaked = st.toggle("Leak it into the fit set")
    world = toy.toy(distance, float(leaked))
    _say(narration.toy_words(world.result, leaked))
    with picture:
        heading("A toy", "Made-up points with two features each.")
        draw(pd.concat([world.contours, world.points], ignore_index=True), lesson_charts.toy, toy.EXTENT)


def decodable(picture: DeltaGenerator) -> None:
    percent = st.slider("Share of the class that leaks", 0, 100, 100, 5, format="%d%%")
    shown = narration.decodable(toy.toy(APART, percent / 100).result)
    _say(shown.words)
    with picture:
        heading("The same toy", "Its orange class is tighter than the others.")
        draw(shown.table, charts.histograms, *HALF, width="content")


def real(picture: DeltaGenerator) -> Setting:
    setting = replace(narration.CLEAN, condition="leaked") if st.toggle("Leak the trousers", True) else narration.CLEAN
    scene = bundle_scene(_demo(), setting, _demo().audit(setting), controls.stored_previews(_demo().bundle))
    ood = scene.rows["ood_test"]
    near = scene.nearest_fit_rows(ood, 4)
    _say(narration.real_words(scene.result, scene.labels[near]))
    with picture:
        heading("Fashion-MNIST", "Real pictures. Hover over the map.")
        draw(frames.map_frame(scene, narration.DETECTOR), charts.scatter, "set", "image", scene.map.method, 340)
        strip = cards(scene, ood[:1]) + cards(scene, near[0])
        for card, caption in zip(strip, ["OOD test", *["nearest fit"] * 4], strict=True):
            card["caption"] = caption
        st.html(html.gallery([strip], True))
    return setting


def flatter(picture: DeltaGenerator) -> Setting:
    setting = replace(narration.CLEAN, condition=controls.choose_condition("fit-excluded", "fit"))
    _say(narration.conditions(_demo(), setting))
    with picture:
        _knn_curves(setting, True, WHOLE)
    return setting


def mislead(picture: DeltaGenerator) -> Setting:
    cases = ["The worst clean class", "The best leaked class"]
    case = st.segmented_control("Case", cases, default=cases[0], required=True, label_visibility="collapsed")
    shown, setting = narration.misleading(_demo(), case == cases[1])
    _say(shown.words)
    with picture:
        heading("Ten classes, leaked and clean", "Left to right they mix. Bottom to top they do not.")
        draw(shown.table, lesson_charts.symptoms)
    return setting


def quiz(picture: DeltaGenerator) -> Setting | None:
    number = st.session_state.setdefault("quiz", 0) % len(narration.QUIZ)
    setting = narration.QUIZ[number]
    result = _demo().audit(setting)
    _say(narration.evidence(result, setting))
    key = f"guess-{st.session_state['quiz']}"
    guess = st.segmented_control("Your verdict", ["Leak", "No leak"], key=key, label_visibility="collapsed")
    if guess:
        right, why = narration.answer(result, guess == "Leak")
        (st.success if right else st.warning)(f"{'Right' if right else 'Not so'}. {why}")
        st.button("Another split", on_click=st.session_state.update, kwargs={"quiz": st.session_state["quiz"] + 1})
    scene = bundle_scene(_demo(), setting, result, controls.stored_previews(_demo().bundle))
    with picture:
        heading(f"Split {number + 1} of {len(narration.QUIZ)}", f"Its OOD class is {setting.held_out[0]}.")
        _knn_curves(setting, False, (WHOLE[0], 250))
        st.html(html.gallery([cards(scene, spread_sample(scene.rows["ood_test"], 6))], False))
    return setting if guess else None


STEPS = (
    Step("What a detector does", ("ID", "OOD", "detector", "ROC curve", "AUROC"), threshold),
    Step("A leak swallows the class", ("fit set", "features", "kNN", "leak"), swallow),
    Step("Decodable, but not detectable", ("reader", "decodability", "fingerprint"), decodable),
    Step("The same on real data", ("map", "suspects"), real),
    Step("A clean fit set is not enough", ("fit-excluded", "leave-class-out", "head"), flatter),
    Step("Symptoms mislead", ("fit-set check",), mislead),
    Step("Leak or not?", (), quiz),
)
