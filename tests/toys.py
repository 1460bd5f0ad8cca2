"""Small environments for the tests."""

from typing import NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

import fewstep as fs


class Scripted(gymnasium.Env):
    """Answers each action with ``respond(action)``, and remembers the actions."""

    def __init__(self, respond, observation_space=None, action_space=None, first=0, info=None):
        self.observation_space = observation_space or spaces.Discrete(1)
        self.action_space = action_space or spaces.Discrete(1)
        self.respond, self.first, self.info, self.actions = respond, first, info or {}, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.first, self.info

    def step(self, action):
        self.actions.append(action)
        return self.respond(action)


class Sampled(gymnasium.Env):
    """Random observations from any space, and a random end now and then."""

    def __init__(self, observation_space, action_space=None):
        self.observation_space = observation_space
        self.action_space = action_space or spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observation_space.sample(), 1.0, self.np_random.random() < 0.2, False, {}


class Corridor(gymnasium.Env):
    """Seven cells with an exit at each end. Its mirror image is itself unless the exits differ."""

    observation_space, action_space = spaces.Discrete(7), spaces.Discrete(2)

    def __init__(self, left_reward=1.0, slip=0.0):
        self.left_reward, self.slip = left_reward, slip

    def equation(self, cell, action, slipped):
        if cell in (0, 6):
            return cell, 0.0, True
        cell += 1 if (action == 1) != bool(slipped) else -1
        return cell, {0: self.left_reward, 6: 1.0}.get(cell, -0.1), cell in (0, 6)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 3
        return self.cell, {}

    def step(self, action):
        slipped = self.np_random.random() < self.slip
        self.cell, reward, done = self.equation(self.cell, action, slipped)
        return self.cell, reward, done, False, {"disturbance": slipped}


@fs.part
class Drift(NamedTuple):
    """A user's compiled environment: hold a drifting point near zero."""

    gain: float = 0.2

    def start(self, rng):
        return (rng.between(-0.5, 0.5),)

    def disturbance(self, state, rng):
        return 0.05 * rng.normal()

    def outcome(self, state, action, gust):
        scratch = np.zeros(1)  # A user's part may allocate.
        scratch[0] = 1.1 * state[0] + self.gain * (action - 1) + gust
        return (min(max(scratch[0], -1.0), 1.0),), -abs(scratch[0]), abs(scratch[0]) > 1.0


def drift():
    return fs.envs.Compiled(Drift(), spaces.Box(-1.0, 1.0, (1,)), actions=3, max_steps=50)


def same_run(one, other):
    """Whether two runs agree bit for bit."""
    pairs = zip(one.parameters, other.parameters, strict=True)
    return all(np.array_equal(a, b) for a, b in pairs) and one.episodes.equals(other.episodes)
