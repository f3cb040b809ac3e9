"""The lesson's words must be true wherever its controls stand."""

import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors

from oodleak_core import Explorer, Setting, open_bundle
from oodleak_core.explorer.scenes import bundle_scene
from pages.lesson import narration, toy

DEMO = Explorer(open_bundle(narration.DEMO))


@given(st.floats(0, 1))
def test_the_dot_the_curve_and_the_words_agree(place):
    result = DEMO.audit(narration.CLEAN)
    cut = np.interp(place, [0, 1], narration.score_range(result))
    shown, _ = narration.threshold(result, cut)
    flagged, caught = (np.mean(side >= cut) for side in result.sides("knn"))
    assert re.findall(r"\*\*(\d+%)", shown.words[0]) == [f"{caught:.0%}", f"{flagged:.0%}"]
    assert shown.table.iloc[-1][["flagged", "caught", "marked"]].tolist() == [flagged, caught, True]
    assert shown.table["caught"].is_monotonic_increasing


@pytest.mark.parametrize(("distance", "share"), [(0, 0), (1, 1), (3.5, 0), (3.5, 0.3), (3.5, 1), (4.5, 1)])
def test_the_toy_is_plain_knn_and_its_words_follow(distance, share):
    world = toy.toy(distance, share)
    points = {name: rows[["x", "y"]].to_numpy() for name, rows in world.points.groupby("set")}
    plane = NearestNeighbors(n_neighbors=50).fit(points["fit"]).kneighbors(points["OOD test"])[0][:, -1]
    assert world.result.sides("knn")[1] * toy.HEIGHT == pytest.approx(plane, rel=0.02)
    found, words = world.result.metrics["knn"], " ".join(narration.decodable(world.result).words)
    assert (f"{found.auroc:.2f}**, below chance" in words) == (found.high < 0.5)
    assert ("fingerprint" in words) == (distance > 0 and share == 1)


def test_the_trousers_island_forms_and_melts_into_the_dresses():
    def shore(condition):
        """How far the map puts a trouser from the nearest picture of another class, and that picture's class."""
        setting = Setting(narration.CLASS, condition)
        scene = bundle_scene(DEMO, setting, DEMO.audit(setting), umap=False)
        points, others = scene.map.points, scene.rows["id_test"]
        gaps, nearest = NearestNeighbors(n_neighbors=5).fit(points[others]).kneighbors(points[scene.rows["ood_test"]])
        return np.median(gaps[:, -1]), Counter(scene.labels[others[nearest]].ravel()).most_common(1)[0][0]

    (island, _), (melted, neighbour) = shore("leaked"), shore("retrained")
    assert (island > 0.3, melted < 0.1, neighbour) == (True, True, "Dress")


def test_the_examples_show_what_their_steps_say():
    assert "did not leak, yet" in (words := narration.misleading(DEMO, False)[0].words[0]) and "below chance" in words
    assert "did leak, yet" in (words := narration.misleading(DEMO, True)[0].words[0]) and "above chance" in words
    for setting in narration.QUIZ:
        assert narration.answer(DEMO.audit(setting), said_leak=setting.condition != "retrained")[0]
