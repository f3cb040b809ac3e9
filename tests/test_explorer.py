import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oodleak_core import Explorer, InputError, Setting, open_bundle
from oodleak_core.explorer import spaces, stored_sweep
from oodleak_core.pipeline import audit_split
from oodleak_core.sets.demos import demos
from oodleak_core.sets.setting import CONDITIONS
from oodleak_core.support.paths import APP_FOLDER
from tests.toys import NAMES, write_bundle


@pytest.fixture
def toy(tmp_path):
    return Explorer(write_bundle(tmp_path))


@pytest.mark.parametrize("features", ["head", "frozen"])
@pytest.mark.parametrize("condition", CONDITIONS)
def test_cached_answers_equal_a_cold_audit(toy, condition, features):
    setting = Setting(("cat", "ant"), condition, 0.4, features)
    live, cold = toy.audit(setting), audit_split(toy.split(setting))
    assert (live.verdict, live.leaked_rows, live.counts) == (cold.verdict, cold.leaked_rows, cold.counts)
    for name, scores in cold.scores.items():
        assert live.scores[name] == pytest.approx(scores, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(
    ("condition", "features", "found"),
    [
        ("leaked", "head", ["fit_set", "class_twins", "training_exposure"]),
        ("fit-excluded", "head", ["training_exposure"]),
        ("retrained", "head", []),
        ("fit-excluded", "frozen", []),
    ],
)
def test_each_condition_has_its_true_meaning(toy, condition, features, found):
    setting = Setting("ant", condition, features=features)
    assert toy.audit(setting).judgement.found == found
    assert "ant" not in toy.split(setting).sets["id_test"].labels


def test_the_retrained_head_never_sees_the_class(toy, tmp_path):
    other = write_bundle(tmp_path / "other")
    features = np.array(other.features)
    features[:120] *= -3  # the ants' train rows
    np.save(other.folder / "features.npy", features)
    other = Explorer(open_bundle(other.folder))
    for condition, same in (("retrained", True), ("fit-excluded", False)):
        ours, theirs = (each.split(Setting("ant", condition)).ood_test for each in (toy, other))
        assert np.array_equal(ours, theirs) == same


def test_retraining_the_head_does_not_clear_a_fine_tuned_backbone(tmp_path):
    result = Explorer(write_bundle(tmp_path, trained_on=["Ant"])).audit(Setting("ant", "retrained"))
    assert "The backbone was trained on ant" in result.reason


def test_one_id_class_is_enough_and_none_is_not(toy):
    assert toy.audit(Setting(NAMES[1:], "retrained")).counts["fit"] == 120
    with pytest.raises(InputError, match="leave at least one"):
        toy.audit(Setting(NAMES))


def test_threads_share_one_training(tmp_path, monkeypatch):
    calls, train = [], spaces.train_head
    monkeypatch.setattr(spaces, "train_head", lambda *arguments: calls.append(1) or train(*arguments))
    bundle = write_bundle(tmp_path, seed=77)
    with ThreadPoolExecutor(4) as pool:
        verdicts = set(pool.map(lambda name: Explorer(bundle).audit(Setting(name)).verdict, NAMES))
    assert (verdicts, len(calls)) == ({"leak"}, 1)


def test_a_stored_sweep_is_dropped_when_the_features_change(toy):
    settings = toy.sweep_settings("frozen", ["leaked"])[:2]
    toy.store(settings)
    assert Explorer(open_bundle(toy.bundle.folder)).is_stored(settings)
    assert not Explorer(write_bundle(toy.bundle.folder, seed=1)).is_stored(settings)


def test_a_stored_sweep_is_dropped_when_the_method_changes(toy, tmp_path, monkeypatch):
    settings = toy.sweep_settings("frozen", ["leaked"])[:1]
    toy.store(settings)
    copy = shutil.copytree(stored_sweep.PACKAGE, tmp_path / "code")
    monkeypatch.setattr(stored_sweep, "PACKAGE", copy)
    monkeypatch.setattr(stored_sweep, "method_key", stored_sweep.method_key.__wrapped__)
    assert Explorer(toy.bundle).is_stored(settings)
    with (copy / "checks" / "thresholds.py").open("a") as file:
        file.write("POWER = 0.9")
    assert not Explorer(toy.bundle).is_stored(settings)


def test_two_users_with_the_same_features_each_get_their_own_ids(tmp_path):
    for name in ("ann", "bob"):
        rows = write_bundle(tmp_path / name).rows
        rows.assign(name=[f"{name} {row}" for row in rows.index]).to_parquet(tmp_path / name / "rows.parquet")
        result = Explorer(open_bundle(tmp_path / name)).audit(Setting("ant"))
        assert {text.split()[0] for text in result.to_dict()["suspect_ids"]} == {name}


@pytest.mark.parametrize("name", demos())
def test_a_demo_stores_what_the_code_computes(name):
    demo = Explorer(open_bundle(name))
    assert all(demo.is_stored(demo.sweep_settings(features)) for features in demo.feature_kinds)
    for setting in (
        Setting(demo.bundle.opening_class, "fit-excluded", features=features) for features in demo.feature_kinds
    ):
        (stored,), live = demo.summaries([setting]), demo.audit(setting)
        assert stored["verdict"] == live.verdict
        # Training amplifies rounding, which differs between processors.
        assert stored["auroc"]["knn"] == pytest.approx(live.metrics["knn"].auroc, abs=0.02)


def test_the_demos_fit_their_budget():
    assert next(iter(demos())) == "fashion-mnist"
    assert sum(file.stat().st_size for file in (APP_FOLDER / "data").rglob("*")) < 45e6
