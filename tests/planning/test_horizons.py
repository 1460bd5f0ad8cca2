"""A fixed number of steps, against every policy of small tasks, and tasks with a time limit."""

import itertools
import math

import gymnasium
import numpy as np
import pytest

import fewstep as fs
from fewstep.envs import Finite, Grid, Reservoir, ToyText

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def house(max_steps=5):
    """Take an offer of 1 to 10, or wait for the next. State 10 is sold."""
    moves, rewards = np.zeros((11, 2, 11)), np.zeros((11, 2))
    moves[:, 0, :10], moves[:, 1, 10], rewards[:10, 1] = 0.1, 1, range(1, 11)
    return Finite(moves, rewards, terminal=[10], start=[0.1] * 10 + [0], max_steps=max_steps)


def played_forwards(moves, rewards, plan, gamma):
    """The return from each state, by carrying the distribution of states along."""
    states, where, total = np.arange(len(rewards)), np.eye(len(rewards)), 0
    for step, actions in enumerate(plan):
        total += gamma**step * where @ rewards[states, actions]
        where = where @ moves[states, actions]
    return total


@pytest.mark.parametrize("seed", range(6))
def test_no_plan_beats_backward_induction(seed):
    rng, steps, gamma = np.random.default_rng(seed), 1 + seed % 3, (1, 0.8)[seed % 2]
    moves, rewards = rng.dirichlet([0.3] * 4, (4, 2)), rng.normal(size=(4, 2))
    moves[3], rewards[3] = np.eye(4)[3], 0
    admissible = np.array([[1, 1], [1, 1], [0, 1], [1, 0]], bool)
    env = Finite(moves, rewards, terminal=[3], admissible=admissible)
    rules = [*itertools.product(*map(np.flatnonzero, admissible))]
    plans = np.array([*itertools.product(rules, repeat=steps)])
    returns = np.array([played_forwards(moves, rewards, plan, gamma) for plan in plans])

    best = fs.solve(env, gamma, steps=steps)
    assert best.values == pytest.approx(returns.max(axis=0))
    assert best.values == pytest.approx(played_forwards(moves, rewards, best.policy, gamma))
    assert best.q[0] == pytest.approx([returns[plans[:, 0, 0] == a, 0].max() for a in (0, 1)])
    assert fs.policy_value(env, best, gamma).q == pytest.approx(best.q)
    k = rng.integers(len(plans))
    assert fs.policy_value(env, plans[k], gamma, steps=steps).values == pytest.approx(returns[k])


def test_a_seller_grows_less_choosy_as_time_runs_out():
    worth_of_waiting = [0.0]
    for _ in range(5):
        worth_of_waiting.append(np.maximum(np.arange(1, 11), worth_of_waiting[-1]).mean())
    plan = fs.solve(house(), gamma=1, steps=5)
    assert plan.start_value == pytest.approx(worth_of_waiting[5])
    assert round(plan.start_value, 3) == 8.241
    assert (1 + plan.policy[:, :10].argmax(axis=1)).tolist() == [8, 8, 7, 6, 1]
    for form in (plan, plan.policy, plan.epsilon_greedy(0)):
        assert fs.policy_value(house(), form, 1, steps=5).start_value == pytest.approx(8.241, 1e-4)
    assert fs.policy_value(house(), plan, 1, steps=1).start_value == pytest.approx(2.7)


def test_with_ample_steps_the_plan_is_the_unlimited_one():
    env = Grid(4, slip=0.2)
    plan, unlimited = fs.solve(env, 0.9, steps=100_000), fs.solve(env, 0.9)
    assert plan.values == pytest.approx(unlimited.values)
    assert fs.policy_value(env, plan.policy[0], 0.9).values == pytest.approx(unlimited.values)


def test_action_values_count_the_same_steps_as_values():
    up = [0] * 4
    assert fs.policy_value(Grid(2), up, 1, steps=7).q[0, 0] == -7
    assert not fs.policy_value(Grid(2), up, 1, steps=0).q.any()


@pytest.mark.parametrize(
    ("env", "gamma", "limit"),
    [
        (house(), 1, 5),
        (house(), 0.99, 5),
        ("FrozenLake-v1", 1, 100),
        (ToyText("FrozenLake-v1"), 0.99, 100),
        (gymnasium.make("Taxi-v4", max_episode_steps=12), 1, 12),
        (gymnasium.wrappers.TimeLimit(gymnasium.make("Taxi-v4"), 9), 1, 9),
        (gymnasium.make("fewstep/Grid-v0", size=4, max_steps=5), 1, 5),
        (gymnasium.make("fewstep/Grid-v0", size=4, max_steps=50, max_episode_steps=3), 1, 3),
        (Reservoir(capacity=4), 0.999, 600),
    ],
)
def test_a_time_limit_that_binds_is_never_ignored_in_silence(env, gamma, limit):
    best = fs.solve(env, gamma, steps=math.inf)
    assert fs.policy_value(env, best, gamma, steps=math.inf).values == pytest.approx(best.values)
    earned = fs.policy_value(env, best, gamma, steps=limit).start_value
    assert fs.solve(env, gamma, steps=limit).start_value >= earned - 1e-9
    said = f"earns {earned:.7g}. Give steps={limit} "
    with pytest.warns(UserWarning, match=said) as caught:
        assert fs.solve(env, gamma).start_value == best.start_value
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match=said):
        fs.policy_value(env, best, gamma)
    with pytest.warns(UserWarning, match=f"time limit of {limit} steps"):
        fs.solve(env, gamma, steps=2 * limit)


def test_a_limit_that_does_not_bind_draws_no_warning():
    assert fs.solve("Taxi-v4", gamma=1).start_value == pytest.approx(7.93)
    assert fs.solve(Grid(4, max_steps=6), gamma=1).start_value == -6
    assert fs.solve(Reservoir(capacity=4, max_steps=10**12), gamma=0.999).start_value < 0


def test_a_plan_is_not_stretched_past_its_steps():
    plan = fs.solve(env := Reservoir(capacity=4), steps=3)
    for steps in (4, math.inf):
        with pytest.raises(fs.SettingError, match="covers 3 steps"):
            fs.policy_value(env, plan, steps=steps)
    with pytest.raises(fs.SettingError, match="covers 3 steps"):
        fs.average_reward(env, plan)
    for steps in (0, 2.5, math.nan, "5"):
        with pytest.raises(fs.SettingError, match="steps"):
            fs.solve(env, steps=steps)
    with pytest.raises(fs.SettingError, match="each of the 9 states"):
        fs.policy_value(Grid(3), np.eye(4)[[1] * 9].T)  # Transposed, and not four steps' actions.
    with pytest.raises(fs.LimitError):
        fs.solve(env, steps=10**12)
