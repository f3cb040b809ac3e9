"""Every number against scikit-learn, scipy or pytorch-ood."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytorch_ood.detector import KNN
from sklearn.covariance import LedoitWolf
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from benchmarks.reference import script
from oodleak_core import audit, open_bundle
from oodleak_core.scoring.detectors import Pool
from oodleak_core.scoring.metrics import auroc_interval, measure, roc_points
from tests.toys import World

tied_scores = st.lists(st.integers(0, 12), min_size=1, max_size=60).map(np.array)


def assert_agrees(sets):
    metrics = audit(**sets, treat_as="embeddings").metrics
    assert {name: found.auroc for name, found in metrics.items()} == pytest.approx(script(**sets), abs=0.001)


@pytest.mark.parametrize("width", [3, 32, 600], ids=["narrow", "usual", "more features than rows"])
@pytest.mark.parametrize("leaked", [0, 60])
def test_aurocs_match_the_script(width, leaked):
    assert_agrees(World(1, width=width, spread=2 / width**0.5).split(leaked, train=60)[0])


def test_aurocs_match_with_dead_and_rare_units():
    sets = {name: np.maximum(rows - np.linspace(0, 6, 32), 0).astype("f") for name, rows in World().split()[0].items()}
    assert_agrees(sets)


def test_aurocs_match_on_real_features():
    demo = open_bundle("tobacco3482")
    train, test = np.split(np.array(demo.features, np.float32), [demo.n_train])
    is_ood = demo.labels[demo.n_train :] == "Memo"
    assert_agrees({"fit": train, "id_test": test[~is_ood], "ood_test": test[is_ood]})


@pytest.mark.parametrize("kept", [1, 0.8, 0.75, 0.2])
def test_removing_rows_from_a_pool_equals_fitting_without_them(kept):
    sets, labels = World().split()
    train, test = sets["fit"] + 50, sets["id_test"] + 50
    keep = np.arange(len(train)) < kept * len(train)
    scores = Pool(train, test, (labels["fit_labels"], labels["id_test_labels"])).fit(0, keep).scores
    wide = train[keep].astype(float)
    assert scores["mahalanobis"] ** 2 == pytest.approx(LedoitWolf().fit(wide).mahalanobis(test), rel=1e-3)
    theirs = KNN(None, k=50).fit_features(torch.tensor(wide), torch.zeros(len(wide), dtype=torch.long))
    assert scores["knn"] == pytest.approx(theirs.predict_features(torch.tensor(test).double()).numpy(), rel=1e-3)


@given(tied_scores, tied_scores)
def test_metrics_match_scikit_learn(inside, outside):
    found, scores = measure(inside, outside), np.r_[inside, outside]
    truth = np.arange(len(scores)) >= len(inside)
    assert 0 <= found.low <= found.auroc <= found.high <= 1
    assert found.auroc == pytest.approx(roc_auc_score(truth, scores))
    assert found.aupr == pytest.approx(average_precision_score(truth, scores))
    assert found.aupr_chance == pytest.approx(truth.mean())
    for ours, positive, signed in (
        (found.id_flagged_at_95_ood_caught, truth, scores),
        (found.ood_accepted_at_95_id_accepted, ~truth, -scores),
    ):
        false, true, _ = roc_curve(positive, signed, drop_intermediate=False)
        assert ours == pytest.approx(false[np.argmax(true >= 0.95 - 1e-12)])
    assert np.trapezoid(*roc_points(inside, outside, 200)[::-1]) == pytest.approx(found.auroc)


@pytest.mark.parametrize(("gap", "truth"), [(1, 0.76025), (3, 0.98305)])
def test_the_interval_covers_about_95_percent(gap, truth):
    rng = np.random.default_rng(0)
    bounds = np.array([auroc_interval(rng.normal(size=200), rng.normal(gap, size=40)) for _ in range(500)])
    assert 0.92 <= np.mean((bounds[:, 1] <= truth) & (truth <= bounds[:, 2])) <= 0.99
