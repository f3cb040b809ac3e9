"""A seeded sample of each kind in the accuracy benchmark, on the demos' real features and on made-up tables."""

import numpy as np
import pytest

from benchmarks import kinds, table_kinds
from benchmarks.accuracy_tables import LEAKS, SOUND
from oodleak_core import audit, open_bundle

LEAKING, SOUND_CASES = ({case for cases in lines.values() for case in cases} for lines in (LEAKS, SOUND))
CALLED_A_LEAK = {
    "misfiled",
    "a quarter, misfiled",
    "an unused output",
    "one set scaled by 0.8",
    "table: anomalies in the fit set",
}
CLEARED = {
    "clean, with logits",
    "clean, several classes",
    "grouped rows",
    "augmented fit rows",
    "mild drift",
    "table: clean",
}


def assert_right(settings):
    verdicts = {}
    for setting in settings:
        result = audit(setting.fit, setting.id_test, setting.ood_test, **setting.labels, progress=False)
        assert result.verdict != ("no_leak_found" if setting.case in LEAKING else "leak"), (setting.case, result)
        verdicts[setting.case] = result.verdict
    assert verdicts and set(verdicts) <= LEAKING | SOUND_CASES
    assert all(verdicts[case] == "leak" for case in CALLED_A_LEAK & set(verdicts))
    assert all(verdicts[case] == "no_leak_found" for case in CLEARED & set(verdicts))


@pytest.fixture(autouse=True)
def small_draws(monkeypatch):
    monkeypatch.setattr(kinds, "TRAIN_ROWS", 2000)
    monkeypatch.setattr(kinds, "TEST_ROWS", 1200)


@pytest.mark.parametrize("seed", [0, 5], ids=["frozen", "trained"])
@pytest.mark.parametrize("kind", [kinds.misfiled, *kinds.ONE_CLASS])
def test_no_leak_is_cleared_and_no_sound_split_is_called_one(kind, seed):
    assert_right(kind(kinds.Draw.of(open_bundle("fashion-mnist"), seed, 0.3 if kind is kinds.misfiled else 0)))


@pytest.mark.parametrize("kind", [kinds.one_of_many, kinds.few_rows_a_class])
def test_kinds_of_many_classes(kind):
    assert_right(kind(open_bundle("cifar100"), seed=1))


def test_kinds_of_tables():
    rng, is_anomaly = np.random.default_rng(0), np.arange(2400) < 400
    sizes = np.exp(rng.normal(size=(2400, 8)) + 2.5 * is_anomaly[:, None] * (np.arange(8) < 4))
    assert_right(table_kinds.settings_of((sizes * 10.0 ** np.arange(8) / 20).round(1), is_anomaly, "sizes", seed=0))
