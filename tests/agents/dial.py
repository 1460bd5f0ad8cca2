"""The one task on which the tests train networks, since JAX compiles for each shape."""

import gymnasium
import numpy as np
from gymnasium import spaces

SCALE, SHIFT = np.array([1e-3, 1e4]), np.array([1e5, -3e4])


class Dial(gymnasium.Env):
    """One step: turn a dial to a narrow peak at the first reading, and name the second's sign.

    The readings are in odd units, and the third gear, which would pay most, is always masked.
    """

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = spaces.Dict(dial=spaces.Box(0, 20, (1,), np.float64), gear=spaces.Discrete(3))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point = self.np_random.uniform(-1, 1, 2)
        return SHIFT + SCALE * self.point, {"action_mask": {"dial": None, "gear": [1, 1, 0]}}

    def step(self, action):
        assert self.action_space.contains(action)
        assert action["gear"] != 2
        return SHIFT + SCALE * self.point, reward(self.point, action), True, False, {}


def reward(point, action):
    peak = np.exp(-(((action["dial"][0] - 10 - 5 * point[0]) / 3) ** 2))
    return peak + 0.5 * (action["gear"] == (point[1] > 0))
