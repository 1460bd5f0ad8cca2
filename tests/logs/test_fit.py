"""Fitted policies and their estimates, against exact values and real episodes."""

import gymnasium
import numpy as np
import pandas as pd
import pytest

import fewstep as fs
from fewstep.logs.reading import read_log
from fewstep.logs.rows import Reading
from fewstep.models.markov import depending_on_the_past

SLIPPERY = {"size": 5, "slip": 0.2, "max_steps": 60}


def exact(run):
    grid = fs.envs.Grid(**SLIPPERY)
    return fs.policy_value(grid, run, 1, steps=run.assessment.horizon).start_value


def test_a_random_walk_gives_a_nearly_optimal_policy_and_its_value(logged):
    run = fs.fit(logged("fewstep/Grid-v0", 6000, **SLIPPERY))
    it = run.assessment
    assert exact(run) > fs.solve(fs.envs.Grid(**SLIPPERY), gamma=1).start_value - 0.5
    assert it.low < exact(run) < it.high < it.low + 4
    assert (it.verdict, it.horizon) == ("better", 60)
    assert it.coverage > 0.95


def test_an_experts_log_is_copied(logged):
    expert = fs.solve(fs.envs.Grid(**SLIPPERY)).policy.item
    log = logged("fewstep/Grid-v0", 1500, expert, **SLIPPERY)
    run = fs.fit(log)
    assert all(run.policy(state) == expert(state) for state in set(log.obs))
    assert run.assessment.low < exact(run) < run.assessment.high
    assert run.assessment.imitates
    assert run.assessment.verdict == "unclear"


def test_dropping_an_experts_random_actions_is_a_gain(logged):
    expert, rng = fs.solve(fs.envs.Grid(**SLIPPERY)).policy.item, np.random.default_rng(0)

    def clumsy(state):
        return rng.integers(4) if rng.random() < 0.3 else expert(state)

    run = fs.fit(logged("fewstep/Grid-v0", 2000, clumsy, **SLIPPERY))
    assert (run.assessment.verdict, run.assessment.imitates) == ("better", False)
    assert exact(run) > run.assessment.logged_return


def test_luck_is_not_reported_as_skill():
    """Every action pays zero on average, but the best of four looks good in any one log."""
    rng, values = np.random.default_rng(0), []
    for _ in range(6):
        log = pd.DataFrame(rng.integers([100, 4], size=(2000, 2)), columns=["state", "action"])
        it = fs.fit(log.assign(reward=rng.normal(size=2000), terminated=True)).assessment
        assert it.verdict != "better"
        values.append(it.value)
    assert abs(np.mean(values)) < 0.08  # In a model of the log itself, it is about 0.5.


def test_poor_coverage_is_called_poor(logged):
    it = fs.fit(logged("Taxi-v4", 300, fs.solve("Taxi-v4").policy.item)).assessment
    assert it.verdict == "unsupported"
    assert "poor" in it.in_words()["Coverage"]


def test_a_time_limit_does_not_cut_the_value(interpreted):
    steps = np.arange(300)
    log = {"state": steps % 3, "action": 0, "reward": 1.0, "next_state": (steps + 1) % 3}
    run = fs.fit(pd.DataFrame(log).assign(done=steps % 10 == 9), fs.agent("auto", gamma=0.9))
    assert run.value(0) == pytest.approx(10)
    assert run.assessment.value == pytest.approx(10)


def test_a_short_log_gets_no_estimate(interpreted):
    run = fs.fit(
        pd.DataFrame({"state": [0, 1, 0, 1], "action": [1, 0, 0, 1], "reward": [1, 0, 0, 0]})
    )
    assert run.policy(0) == 1
    assert np.isnan(run.assessment.value)
    assert run.assessment.verdict == "unsupported"


def test_falls_at_random_teach_balance_and_the_run_goes_on(logged, tmp_path, interpreted):
    name = "fewstep/InvertedPendulum-v0"
    run = fs.fit(logged(name, 1200), fs.agent("auto", effort=0.15), horizon=100)
    assert run.assessment.verdict == "better"
    assert run.assessment.low <= run.evaluate(5, env=name, max_steps=100).mean == 0
    run.save(tmp_path / "run")
    later = fs.load(tmp_path / "run", env=name).train(steps=10)
    assert later.evaluate(3, max_steps=100).mean_length == 100


@pytest.mark.parametrize("agent", ["auto", "lspi"])
def test_a_log_without_a_failure_is_copied(logged, agent, interpreted):
    def expert(x):
        return int(x @ [0.1, 0.3, 3, 1] > 0)

    log = logged("CartPole-v1", 1000, expert, max_episode_steps=50)
    run = fs.fit(log, fs.agent(agent, gamma=0.9))
    assert run.assessment.imitates
    assert "what a failure would cost" in run.assessment.notes[-1]
    assert run.evaluate(3, env="CartPole-v1", max_steps=100).mean == 100
    assert run.value(np.zeros(4)) == pytest.approx(10, rel=0.01)


def test_a_missing_reading_or_a_delay_is_found(logged):
    def hidden(frame):
        return list(depending_on_the_past(read_log(frame, Reading()), False).hidden)

    log = logged("CartPole-v1", 1200)
    assert hidden(log) == []
    assert hidden(log.drop(columns=["obs_1", "obs_3", "next_obs_1", "next_obs_3"])) == [
        "obs_0",
        "obs_2",
    ]
    assert hidden(log.assign(action=log.action.shift(-2, fill_value=0))) == ["obs_1", "obs_3"]


def test_a_recording_is_what_the_environment_did(interpreted):
    log = fs.train("Pendulum-v1", "sarsa", steps=250, record=True).log
    assert np.flatnonzero(log.truncated).tolist() == [199]
    assert (log.episode[200], log.step[200]) == (1, 0)
    env = gymnasium.make("Pendulum-v1").unwrapped
    for row in log.itertuples():
        env.state = np.array([np.arctan2(row.obs_1, row.obs_0), row.obs_2])
        after, reward, *_ = env.step([row.action_0])
        assert (after[2], reward) == pytest.approx((row.next_obs_2, row.reward), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agent": "sarsa"}, "only online"),
        ({"agent": fs.agent("auto", opposition="all")}, "cannot use opposition"),
        ({"rewrd": "x"}, "rewrd"),
        ({"observation": "TT*"}, "no column like"),
        ({"horizon": 0}, "horizon"),
        ({"env": "CartPole-v1"}, "has 1 numbers"),
        ({"action_space": gymnasium.spaces.Discrete(2)}, "is not in"),
    ],
)
def test_mistakes_are_named(logged, options, message):
    with pytest.raises(fs.FewstepError, match=message):
        fs.fit(logged("FrozenLake-v1", 50), **options)


def test_readings_by_name_may_come_in_any_order(tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.integers(2, size=(400, 3)), columns=["door", "lamp", "action"])
    log["reward"] = 1.0 * (log["action"] == log["door"])
    fs.fit(log).save(tmp_path / "run")
    run = fs.load(tmp_path / "run")
    assert run.policy(pd.Series({"lamp": 0, "door": 1})) == run.policy([1, 0]) == 1
    assert run.policy({"lamp": 1, "door": 0, "note": "spare"}) == 0
    with pytest.raises(fs.TaskError, match=r"lacks \['door'\]"):
        run.policy({"lamp": 1})


@pytest.mark.parametrize("tried", [1, 2])
def test_an_environment_gets_actions_in_its_own_precision(tried, interpreted):
    class Strict(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)
        action_space = gymnasium.spaces.Box(-2, 2, (1,), np.float32)

        def reset(self, *, seed=None, options=None):
            return np.zeros(1), {}

        def step(self, action):
            assert self.action_space.contains(action)
            return np.zeros(1), 1.0, True, False, {}

    log = pd.DataFrame({"x": np.linspace(0, 1, 20), "action": np.linspace(-tried, tried, 20)})
    assert fs.fit(log.assign(reward=0)).evaluate(1, env=Strict()).mean == 1
