import numpy as np
import pytest

from fewstep.experiments import statistics


@pytest.mark.parametrize("seeds", [6, 20])
@pytest.mark.parametrize(
    "estimator", [statistics.mean, statistics.interquartile_mean, statistics.median]
)
def test_intervals_cover_the_truth_about_95_times_in_100(estimator, seeds):
    _, low, high = estimator(np.random.default_rng(1).normal(3, 2, (300, seeds)))
    assert 0.91 <= np.mean((low <= 3) & (high >= 3)) <= 0.995


def test_on_many_seeds_the_interval_is_the_normal_one():
    samples = np.random.default_rng(2).normal(size=400)
    _, low, high = statistics.mean(samples)
    assert high - low == pytest.approx(2 * 1.96 * samples.std() / 20, rel=0.06)


def test_a_rows_interval_does_not_depend_on_the_other_rows():
    samples = np.random.default_rng(3).normal(size=(500, 10))
    assert statistics.mean(samples).low[7] == pytest.approx(statistics.mean(samples[7]).low)


def test_many_differences_that_are_all_luck_give_no_discovery():
    luck = np.random.default_rng(4).normal(size=(200, 10))
    assert statistics.adjusted_p_values(luck).min() > 0.05
    assert statistics.adjusted_p_values(np.array([[0.0] * 6, [1.0] * 6])).tolist() == [1, 0]
