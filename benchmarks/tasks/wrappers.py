"""The same task as it might be presented by someone else."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Disguised(gymnasium.Wrapper):
    """Observations shuffled, flipped, scaled by 0.001 to 1,000 and shifted, with no bounds given.

    Rewards are multiplied by ``pay``.
    """

    def __init__(self, env, seed, pay):
        super().__init__(env)
        rng, size = np.random.default_rng(seed), env.observation_space.shape[0]
        self._order, self._pay = rng.permutation(size), pay
        self._scale = rng.choice([-1, 1], size) * 10 ** rng.uniform(-3, 3, size)
        self._shift = rng.uniform(-100, 100, size)
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,), np.float64)

    def _seen(self, observation):
        return (observation[self._order] + self._shift) * self._scale

    def reset(self, **settings):
        observation, info = self.env.reset(**settings)
        return self._seen(observation), info

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return self._seen(observation), self._pay * reward, *rest


class Distracted(gymnasium.ObservationWrapper):
    """With ``count`` more dimensions of noise, each keeping ``memory`` of its last value."""

    def __init__(self, env, count, memory=0.0):
        super().__init__(env)
        self._noise, self._memory = np.zeros(count), memory
        size = env.observation_space.shape[0] + count
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,), np.float64)

    def observation(self, observation):
        self._noise = self._memory * self._noise + self.np_random.normal(size=len(self._noise))
        return np.concatenate([observation, self._noise])


class Nested(gymnasium.ObservationWrapper):
    """A cart-pole's observation as a Dict that holds a Tuple, with a meaningless Discrete."""

    def __init__(self, env):
        super().__init__(env)
        one, two = (spaces.Box(-np.inf, np.inf, (size,)) for size in (1, 2))
        self.observation_space = spaces.Dict(
            cart=two, pole=spaces.Tuple([one, one]), lamp=spaces.Discrete(2)
        )

    def observation(self, observation):
        lamp = int(self.np_random.integers(2))
        return {"cart": observation[:2], "pole": (observation[2:3], observation[3:]), "lamp": lamp}


class Governed(gymnasium.Wrapper):
    """A mountain car that may not push left once it is far up the left slope."""

    def _masked(self, observation, info):
        self._mask = np.array([observation[0] > -0.9, 1, 1], np.int8)
        return info | {"action_mask": self._mask}

    def reset(self, **settings):
        observation, info = self.env.reset(**settings)
        return observation, self._masked(observation, info)

    def step(self, action):
        if not self._mask[action]:
            raise ValueError("A masked action was taken.")
        observation, *outcome, info = self.env.step(action)
        return observation, *outcome, self._masked(observation, info)
