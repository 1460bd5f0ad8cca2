"""Values from the literature and from algebra."""

import math

import gymnasium
import numpy as np
import pytest

import fewstep as fs
from fewstep.envs import BoyanChain, Finite, Grid, RandomWalk, Reservoir, Seasonal, ToyText
from fewstep.planning.methods import METHODS


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("env", "optimum"),
    [
        (Grid.cliff_walking(), -13),
        ("CliffWalking-v1", -13),  # Its goal is not absorbing: only the flag ends the episode.
        (Grid.windy(), -15),
        (gymnasium.make("fewstep/Grid-v0", size=7), -12),
        (gymnasium.make("Taxi-v4"), 7.93),
        (ToyText("FrozenLake-v1"), 14 / 17),
        ("FrozenLake8x8-v1", 1),
    ],
)
def test_undiscounted_optima_are_attained(env, optimum, method):
    solution = fs.solve(env, gamma=1, steps=math.inf, method=method)
    earned = fs.policy_value(env, solution, gamma=1, steps=math.inf)
    assert [solution.start_value, earned.start_value] == pytest.approx([optimum] * 2, abs=1e-8)


@pytest.mark.parametrize(
    ("env", "expected", "digits"), [(Grid.cliff_walking(), -50.80, 2), (Grid.windy(), -17.053, 3)]
)
def test_exploring_on_the_optimal_values(env, expected, digits):
    policy = fs.solve(env, gamma=1).epsilon_greedy(0.1)
    assert round(fs.policy_value(env, policy, gamma=1).start_value, digits) == expected


def test_chains():
    assert fs.solve(BoyanChain(), gamma=1).values == pytest.approx(-2 * np.arange(13))
    assert fs.solve(RandomWalk(), gamma=1).values[1:-1] == pytest.approx(np.arange(-9, 10) / 10)


def test_a_chain_too_slow_for_sweeps():
    solution = fs.solve(RandomWalk(length=19_999), gamma=1)
    assert solution.values[1:-1] == pytest.approx(np.arange(-9_999, 10_000) / 10_000, abs=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_ties_stop_on_an_open_grid(method):
    distance = np.add.outer(np.arange(12), np.arange(12)).ravel()[::-1]
    solution = fs.solve(Grid(12), gamma=0.9, method=method, max_iterations=30)
    assert solution.values == pytest.approx(-(1 - 0.9**distance) / 0.1)
    assert solution.q[0] == pytest.approx(-1 + 0.9 * solution.values[[0, 1, 12, 0]])
    assert solution.epsilon_greedy(0)[0] == pytest.approx([0, 0.5, 0.5, 0])


def test_no_discount_at_all_takes_the_best_reward():
    assert fs.solve(Finite(), gamma=0).values.tolist() == [1, 0]


@pytest.mark.parametrize("method", METHODS)
def test_seasons_wrap_round(method):
    """Storing costs 1 in the wet season and earns 3 in the dry one."""
    store, sell = [[[1, 0], [0, 1]]] * 2, [[[1, 0], [1, 0]]] * 2
    rewards = [[[0, -1], [0, -1]], [[0, 9], [0, 3]]]
    env = Seasonal([store, sell], rewards, admissible=[np.ones((2, 2)), [[1, 0], [1, 1]]])
    solution = fs.solve(env, gamma=0.9, method=method)
    assert solution.start_value == pytest.approx((-1 + 0.9 * 3) / (1 - 0.9**2))
    assert solution.policy.reshape(env.shape).tolist() == [[1, 1], [0, 1]]
    assert solution.q[2, 1] == -np.inf
    assert fs.average_reward(env, solution) == pytest.approx(1)


def test_the_reservoir_with_hardly_any_discount():
    env = Reservoir(capacity=50, admissible="pessimistic")
    solution = fs.solve(env, gamma=1 - 1e-7, steps=math.inf, max_iterations=100)
    assert not env.forbidden[np.arange(env.states), solution.policy].any()
    assert fs.average_reward(env, solution) == pytest.approx(1e-7 * solution.start_value, rel=1e-4)


def test_resting_for_nothing_beats_paying_to_end():
    env = Finite([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[0, -1], [0, 0]], terminal=[1])
    solution = fs.solve(env, gamma=1)
    assert (solution.start_value, solution.policy[0]) == (0, 0)


@pytest.mark.parametrize("method", METHODS)
def test_a_prize_that_must_be_paid_back_is_not_counted(method):
    """Value iteration from zero would wait, take 2 at the last moment, and never pay the 1."""
    moves = np.eye(3)[[[0, 1], [2, 2], [2, 2]]]
    solution = fs.solve(Finite(moves, [[0, 2], [-1, -1], [0, 0]]), gamma=1, method=method)
    assert (solution.start_value, solution.policy[0]) == (1, 1)


def test_a_walled_in_cell_is_hopeless_but_does_no_harm():
    solution = fs.solve(Grid(map=["S.G", "###", "..#"]), gamma=1)
    assert solution.start_value == -2
    assert solution.values[[6, 7]].tolist() == [-np.inf] * 2
    assert not np.isnan(solution.q).any()
