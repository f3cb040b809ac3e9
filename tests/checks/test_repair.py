"""Repair against the known truth, never against a second audit."""

import numpy as np
import pytest

from benchmarks.reference import script
from oodleak_core import repair
from oodleak_core.readers.from_arrays import split_from
from tests.toys import World, named


@pytest.mark.parametrize("seed", range(3))
def test_by_score_it_is_close_and_marked_approximate(seed):
    sets, _ = World(seed).split(200, test=150)
    repaired = repair(split_from(**sets))
    rows = repaired.removed["row"]
    assert repaired.approximate
    assert (rows < 200).sum() >= 190
    assert (rows >= 200).sum() <= 15
    truth = script(**{**sets, "fit": sets["fit"][200:]})
    for name in ("mahalanobis", "knn"):
        assert repaired.auroc_after[name] == pytest.approx(truth[name], abs=0.02)
    assert repaired.needs_retraining is None


@pytest.mark.parametrize("spell", [named, dict], ids=["names", "numbers"])
def test_by_label_it_is_exact(spell):
    sets, labels = World(spread=0.6).split(200)
    split = split_from(**{**sets, **spell(labels)})
    repaired = repair(split)
    assert repaired.removed["row"].tolist() == list(range(200))
    assert set(repaired.removed["by"]) == {"label"}
    assert np.array_equal(repaired.split.fit, sets["fit"][200:])
    assert repaired.split.ood_test is split.ood_test
    assert len(split.fit) == 1200


def test_copies_are_removed_by_row():
    sets, _ = World().split()
    sets["fit"][[5, 700]] = sets["ood_test"][:2]
    assert repair(split_from(**sets)).removed[["row", "by"]].values.tolist() == [[5, "copy"], [700, "copy"]]


@pytest.mark.parametrize(("trained_on", "retrain"), [(None, False), (["ant", "bee"], True)])
def test_a_clean_fit_set_loses_nothing(trained_on, retrain):
    sets, labels = World().split()
    repaired = repair(split_from(**{**sets, **named(labels), "trained_on": trained_on}))
    assert repaired.removed.empty
    assert repaired.needs_retraining is retrain
