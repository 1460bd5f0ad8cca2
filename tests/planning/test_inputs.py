"""The forms that tasks and policies come in, and what is refused."""

import _thread
import dataclasses
import threading

import gymnasium
import numpy as np
import pytest
from scipy import sparse

import fewstep as fs
from fewstep.envs import Finite, Grid, RandomWalk, Reservoir, Seasonal

RIGHT, DOWN = 1, 2


@pytest.mark.parametrize(
    "policy",
    [
        [RIGHT, DOWN, 0, 0],
        np.eye(4)[[RIGHT, DOWN, 0, 0]],
        {0: RIGHT, 1: DOWN, 2: 0, 3: 0},
        lambda state: DOWN if state else RIGHT,
        lambda state: [0, 0, 1, 0] if state else [0, 1, 0, 0],
    ],
)
def test_every_form_of_policy(policy):
    scored = fs.policy_value("fewstep/Grid-v0", policy, gamma=1, env_options={"size": 2})
    assert scored.start_value == -2
    assert scored.values[2] < -2


def test_a_run_is_scored_as_sampling_would_score_it():
    with fs.interpreted():
        run = fs.train(env := Grid(3, max_steps=50), "q-learning", steps=1_000)
        scored = fs.policy_value(env, run, gamma=1, steps=50)
        assert scored.start_value == run.evaluate(1).mean == -4


def test_a_policy_that_takes_a_mask_gets_one():
    env = Reservoir(capacity=4, admissible="pessimistic")
    most = (~env.forbidden).sum(axis=1) - 1
    masked = fs.average_reward(env, lambda state, mask: np.flatnonzero(mask)[-1])
    assert masked == fs.average_reward(env, most)
    with pytest.raises(fs.SettingError, match="not admissible"):
        fs.average_reward(env, lambda state: 10)


@pytest.mark.parametrize("policy", [[0, 1], [0, 1, 2, 4], np.ones((4, 4)), {0: 1}, "up", None])
def test_misshapen_policies_are_refused(policy):
    with pytest.raises(fs.SettingError, match="each of the 4 states"):
        fs.policy_value(Grid(2), policy)


def test_a_policy_that_never_finishes():
    assert fs.policy_value(Grid(2), [0] * 4, gamma=1).start_value == -np.inf
    assert fs.policy_value(Grid(2), [0] * 4, gamma=1, steps=7).start_value == -7
    assert fs.policy_value("FrozenLake-v1", [3] * 16, gamma=1).start_value == 0
    swap = [[[0, 1]], [[1, 0]]]
    assert fs.policy_value(Finite(swap, [[2], [-1]]), [0, 0], gamma=1).start_value == np.inf
    with pytest.raises(fs.ConvergenceError, match="no limit"):
        fs.policy_value(Finite(swap, [[1], [-1]]), [0, 0], gamma=1)


@pytest.mark.parametrize(
    "setting",
    [{"gamma": 1.5}, {"method": "simplex"}, {"tolerance": 0}, {"max_iterations": 0}],
)
def test_bad_settings_are_refused_by_name(setting):
    with pytest.raises(fs.SettingError, match=next(iter(setting))):
        fs.solve(Grid(2), **setting)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("CartPole-v1", "does not list its outcomes"),
        ("fewstep/MountainCar-v0", "does not list its outcomes"),
        (gymnasium.wrappers.ClipReward(gymnasium.make("Taxi-v4"), -1, 1), "wrapper"),
    ],
)
def test_tasks_without_true_tables_are_refused(env, message):
    with pytest.raises(fs.TaskError, match=message):
        fs.solve(env)


def test_unsound_tables_are_refused():
    tables = Grid(2).tables
    with pytest.raises(fs.SettingError, match="rising order"):
        fs.solve(dataclasses.replace(tables, pair=tables.pair[::-1]))
    with pytest.raises(fs.SettingError, match="not a matrix"):
        Finite(sparse.csr_array(([1.0], [7], [0, 1]), shape=(1, 1)), [[0.0]])
    with pytest.raises(fs.SettingError, match=r"season 1: .* sum to 0\.5"):
        Seasonal([[[[1.0]]], [[[0.5]]]], [[[0.0]], [[0.0]]])
    with pytest.raises(fs.SettingError, match="one table per season"):
        Seasonal([[[[1.0]]]], [[[0.0]], [[0.0]]])


def test_an_episodic_task_has_no_average_reward():
    with pytest.raises(fs.TaskError, match="can end"):
        fs.average_reward(RandomWalk(), lambda state: 0)


def test_running_out_of_iterations_or_of_precision_is_an_error():
    with pytest.raises(fs.ConvergenceError, match="After 3 iterations"):
        fs.solve(Grid(10), method="value-iteration", max_iterations=3)
    with pytest.raises(fs.ConvergenceError, match="rounding"):
        fs.solve(Grid(10), tolerance=1e-20)
    with pytest.raises(fs.ConvergenceError, match="overflow"):
        fs.solve(Finite([[[1.0]]], [[1e308]]))


@pytest.mark.parametrize("method", ["auto", "value-iteration", "policy-iteration"])
def test_endless_undiscounted_returns_are_an_error(method):
    with pytest.raises(fs.ConvergenceError, match="sure to end"):
        fs.solve(Reservoir(capacity=4), gamma=1, method=method)
    with pytest.raises(fs.ConvergenceError, match="collected for ever"):
        fs.solve(Grid(3, step_reward=1), gamma=1, method=method)


def test_ctrl_c_stops_a_long_solve():
    env = RandomWalk(length=9_999)
    fs.solve(env, gamma=0.5)
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        fs.solve(env, gamma=1 - 1e-9, method="value-iteration", max_iterations=10**9)
