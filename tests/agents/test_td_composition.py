"""A new TD learner is a target or an update. These two are checked against exact answers."""

from typing import NamedTuple

import gymnasium
import numpy as np
import pytest

import fewstep as fs
from fewstep.agents import TDControl
from fewstep.core.learner import NO_ACTION
from fewstep.core.vectors import add, dot

pytestmark = pytest.mark.usefixtures("interpreted")


@fs.part
class Uniform(NamedTuple):
    """Expected Sarsa's target for the policy that takes all actions alike."""

    def bootstrap(self, x, values, actions, explorer, t, rng):
        return values.mean(), NO_ACTION

    def follows(self, values, actions, action):
        return True


@fs.part
class Differential(NamedTuple):
    """The update for the average reward."""

    average: np.ndarray

    def apply(self, weights, backup, z, t, rng):
        error = backup.reward - self.average[0] + backup.future - dot(backup.x, weights)
        self.average[0] += 0.05 * error
        add(weights, 0.2 * error, z)
        return error

    def parameters(self):
        return ()


class ExpectedSarsa(TDControl):
    def build_target(self):
        return Uniform()


def ring():
    """Action 0 stays and pays 1. Action 1 moves on, and pays 9 from the last of three states."""
    moves = np.stack([np.eye(3), np.roll(np.eye(3), 1, axis=1)], axis=1)
    return fs.envs.Finite(moves, np.array([[1.0, 0], [1, 0], [1, 9]]))


def test_another_target_learns_the_value_of_another_policy():
    explore = fs.agents.EpsilonGreedy(1.0)
    agent = ExpectedSarsa(gamma=0.5, alpha=1.0, exploration=explore)
    exact = fs.policy_value(ring(), np.full((3, 2), 0.5), gamma=0.5).q
    np.testing.assert_allclose(fs.train(ring(), agent, steps=600).parameters[0], exact.ravel())


def test_another_update_learns_the_best_average_reward():
    update, explore = Differential(np.zeros(1)), fs.agents.EpsilonGreedy(1.0)

    class DifferentialQ(TDControl):
        def build_update(self, size, actions):
            return update

    fs.train(ring(), DifferentialQ(exploration=explore), steps=3000)
    assert update.average[0] == pytest.approx(3.0)


def test_another_target_serves_continuous_actions_too():
    """With one state, the value is the mean reward of the levels over one minus gamma."""
    box, explore = gymnasium.spaces.Box(0.0, 2.0), fs.agents.EpsilonGreedy(1.0)
    agent = ExpectedSarsa(gamma=0.5, alpha=1.0, exploration=explore)
    run = fs.online(gymnasium.spaces.Discrete(1), box, agent)
    action = run.start(0)
    for _ in range(600):
        action = run.step(0, float(action[0]))
    assert run.parameters[0].mean() == pytest.approx(2.0)
