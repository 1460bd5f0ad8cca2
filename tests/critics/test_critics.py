import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewstep as fs
from fewstep.core.rng import seeded
from fewstep.core.vectors import Binary, Dense
from fewstep.critics import ILSTD, LSTD, RLSTD, TD, estimate
from fewstep.critics.base import Sample

pytestmark = pytest.mark.usefixtures("interpreted")


def steps(seed, count=40, size=4):
    rng = np.random.default_rng(seed)
    return (
        rng.random((count, size)),
        rng.normal(size=count),
        rng.random((count, size)),
        rng.random(count) < 0.2,
    )


def ridge_lstd(x, rewards, x_next, done, gamma, lam, rho, mu=1.0):
    a, b, z = np.eye(x.shape[1]) / rho, 0.0, 0.0
    for t in range(len(x)):
        z = gamma * lam * z + x[t]
        a, b = (
            mu * a + np.outer(z, x[t] - gamma * (not done[t]) * x_next[t]),
            mu * b + z * rewards[t],
        )
        z = z * (not done[t])
    return np.linalg.solve(a, b)


@given(
    st.integers(0, 1000),
    st.floats(0, 1),
    st.sampled_from([0.1, 500.0]),
    st.sampled_from([1.0, 0.95]),
)
def test_rlstd_is_ridge_lstd_with_or_without_forgetting(seed, lam, rho, mu):
    with fs.interpreted():
        weights = estimate(RLSTD(rho, mu), *steps(seed), gamma=0.7, lam=lam)
    np.testing.assert_allclose(
        weights, ridge_lstd(*steps(seed), 0.7, lam, rho, mu), rtol=1e-6, atol=1e-8
    )


@pytest.mark.parametrize("seed", range(5))
def test_lstd_solves_its_system(seed):
    weights = estimate(LSTD(3.0), *steps(seed), gamma=0.9, lam=0.6)
    np.testing.assert_allclose(weights, ridge_lstd(*steps(seed), 0.9, 0.6, 3.0), rtol=1e-9)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_lstd_without_a_ridge_is_the_same_in_any_units(scale):
    x, rewards, x_next, done = steps(0)
    weights = estimate(LSTD(np.inf), scale * x, rewards, scale * x_next, done, gamma=0.9, lam=0.6)
    exact = ridge_lstd(x, rewards, x_next, done, 0.9, 0.6, np.inf)
    np.testing.assert_allclose(scale * weights, exact, rtol=1e-9)


def test_lstd_without_a_ridge_copes_with_features_that_are_unused_or_repeated():
    x, rewards, x_next, done = steps(1)
    padding = np.eye(4, 6) + np.eye(4, 6, 5)
    weights = estimate(LSTD(np.inf), x @ padding, rewards, x_next @ padding, done, gamma=0.9)
    np.testing.assert_allclose(padding @ weights, ridge_lstd(*steps(1), 0.9, 0, np.inf), rtol=1e-9)


def test_td_by_hand():
    weights = estimate(
        TD(0.5, normalised=False),
        np.eye(2),
        [0, 2],
        [[0, 1], [9, 9]],
        [False, True],
        gamma=0.5,
        lam=0.5,
    )
    assert weights.tolist() == [0.25, 1.0]


@pytest.mark.parametrize("selection", ["greedy", "random"])
@pytest.mark.parametrize("size", [6, 600], ids=["dense", "sparse"])
def test_ilstd_keeps_u_equal_to_b_minus_aw(selection, size):
    critic, rng = ILSTD(m=30, selection=selection).build(size, 2), np.random.default_rng(0)
    a, b, z = np.zeros((size, size)), np.zeros(size), np.zeros(size)
    for t in range(25):
        here, there = (rng.choice(6, 2, replace=False) * (size // 6) for _ in range(2))
        x, x_next = (np.isin(np.arange(size), places) * 1.0 for places in (here, there))
        z, reward = 0.5 * z + x, rng.normal()
        a, b = a + np.outer(z, x - 0.9 * x_next), b + z * reward
        sample = Sample(Binary(here, 2), reward, 0.9, Binary(there, 2))
        critic.update(sample, Dense(z, size), 1.0, t, seeded(t))
        critic = critic if critic.ready() else critic.serviced(t)
        np.testing.assert_allclose(critic.u, b - a @ critic.weights, atol=1e-10)
    assert critic.weights.any()


def test_ilstd_stays_stable_under_a_step_that_would_outgrow_its_matrix():
    ones = np.ones((500, 1))
    assert estimate(ILSTD(alpha=0.5, m=1), ones, ones[:, 0], ones, gamma=0.5) == pytest.approx(2.0)


@pytest.mark.parametrize("critic", [TD(), LSTD(), RLSTD(), RLSTD(mu=0.2), ILSTD()], ids=repr)
@pytest.mark.parametrize("count", [2, 600], ids=["fewer samples than features", "many"])
def test_duplicated_and_dead_features_give_finite_and_right_values(critic, count):
    x = np.tile([1.0, 1.0, 0.0], (count, 1))
    weights = estimate(critic, x, np.ones(count), x, gamma=0.5)
    assert np.isfinite(weights).all()
    assert count == 2 or x[0] @ weights == pytest.approx(2.0, rel=1e-3)


def test_bad_arrays_are_refused():
    with pytest.raises(fs.SettingError, match="one row for each step"):
        estimate(TD(), np.eye(2), [1.0], np.eye(2), gamma=0.9)
    with pytest.raises(fs.SettingError, match="finite"):
        estimate(TD(), np.eye(2), [1.0, np.nan], np.eye(2), gamma=0.9)
