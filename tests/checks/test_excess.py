import numpy as np
import pytest
from scipy.stats import hypergeom

from oodleak_core.checks.evidence.excess import Tally, power_bound, ramp


def tally(rng, leaked=0, gap=3.0, n_fit=3000, n_id=1000, n_ood=200):
    fit = np.r_[rng.normal(gap, size=leaked), rng.normal(size=n_fit)]
    strata = np.zeros(len(fit), int), np.zeros(n_id, int)
    return Tally.of(fit, rng.normal(size=n_id), rng.normal(gap, size=n_ood), strata)


@pytest.mark.parametrize("leaked", [10, 25, 60])
def test_p_value_matches_the_hypergeometric_test(leaked):
    counts, step = tally(np.random.default_rng(0), leaked), ramp(5, 6)
    pooled = (counts.fit + counts.id_test)[0]
    exact = hypergeom.cdf(counts.id_test[0] @ step, pooled.sum(), pooled @ step, 1000)
    assert counts.p_value(step) == pytest.approx(exact, rel=0.15)


@pytest.mark.parametrize("gap", [0, 1, 3, 8])
def test_clean_sets_keep_the_error_rate(gap):
    rng = np.random.default_rng(gap)
    tallies = [tally(rng, gap=gap) for _ in range(400)]
    assert np.mean([counts.p_value(counts.best_weights(0.05)) < 0.05 for counts in tallies]) <= 0.07


def test_many_unequal_strata_keep_the_error_rate():
    rng = np.random.default_rng(0)
    strata = np.repeat(np.arange(60), 100), np.repeat(np.arange(60), rng.integers(3, 60, 60))
    means = np.r_[2.5, 2, rng.normal(0, 0.5, 58)]
    draws = [Tally.of(*(rng.normal(means[s]) for s in strata), rng.normal(3, size=80), strata) for _ in range(600)]
    assert 0.01 <= np.mean([counts.p_value(counts.best_weights(0.05)) < 0.05 for counts in draws]) <= 0.07


@pytest.mark.parametrize("gap", [2, 3, 8])
def test_the_smallest_catch_is_caught_about_80_percent_of_the_time(gap):
    rng = np.random.default_rng(gap)
    tallies = [tally(rng, tally(rng, gap=gap).smallest_catch(0.01), gap) for _ in range(150)]
    assert 0.72 <= np.mean([counts.p_value(counts.best_weights(0.01)) < 0.01 for counts in tallies]) <= 0.97


def test_the_interval_covers_the_truth():
    rng = np.random.default_rng(0)
    found = [tally(rng, 300).leaked_rows() for _ in range(200)]
    assert np.mean([rows.low <= 300 <= rows.high for rows in found]) >= 0.93
    assert np.median([rows.estimate for rows in found]) == pytest.approx(300, rel=0.03)


def test_power_bound_for_cifar_and_imagenet():
    assert np.ceil([power_bound(50_000, 10_000, 0.01), power_bound(1_281_167, 50_000, 0.01)]).tolist() == [26, 121]
