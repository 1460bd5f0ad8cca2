"""A reward that the user wrote for one step, in the form that a replay takes."""

from typing import Any

import numpy as np
from gymnasium import spaces

from fewstep.core.arrays import Floats
from fewstep.training.bridge.asked import Reward
from fewstep.training.bridge.spaces import Space, Spaces, bounds_of


class KnownReward:
    """A ``RewardFormula``. Where ``x[0]`` is a number in a step, it is here an array of them."""

    def __init__(self, reward: Reward, seen: Spaces) -> None:
        self._reward, self._spaces = reward, seen

    def __call__(self, earlier: Floats, signals: Floats, successors: Floats) -> Floats:
        observed, actions = self._spaces.observation_space, self._spaces.action_space
        now, after = iter(np.moveaxis(signals, -1, 0)), iter(np.moveaxis(successors, -1, 0))
        paid = self._reward(_formed(observed, now), _formed(actions, now), _formed(observed, after))
        return np.asarray(paid, float).reshape(signals.shape[:-1])


def _formed(space: Space, columns: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _formed(inner, columns) for key, inner in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_formed(inner, columns) for inner in space.spaces)
    own = np.array([next(columns) for _ in bounds_of(space).low])
    return own.reshape(*(space.shape or ()), *own.shape[1:])
