"""Two chains with known values, for testing critics. Neither leaves any choice of action."""

from functools import cached_property

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.errors import SettingError
from fewstep.core.settings import settings, whole
from fewstep.envs.tables import Tables, Tabular

_LONGEST = 1_000_000


@settings
class BoyanChain(Tabular):
    """Hop down a chain, one state or two at a time.

    Source: Boyan (2002).
    Spaces: the states 0 to ``length - 1``; one action.
    Start: the highest state.
    Reward and end: -3 a hop, and -2 from state 1 to the terminal state 0, so V(i) = -2i.
    """

    length: int = 13
    max_steps: int | None = None

    @cached_property
    def tables(self) -> Tables:
        length = whole("length", self.length, least=5, most=_LONGEST)
        if length % 4 != 1:
            raise SettingError(f"length must be one more than a multiple of 4, not {length}.")
        state = np.repeat(np.arange(length), 2)
        successor = np.maximum(state - np.tile([1, 2], length), 0)
        reward = np.select([state == 0, state == 1], [0.0, -2.0], -3.0)
        return _coin_tossed(state, successor, reward, successor == 0, start=length - 1)

    @property
    def features(self) -> Floats:
        """Boyan's features, which interpolate between every fourth state, the highest first."""
        peaks = np.arange(self.length - 1, -1, -4)
        return np.asarray(1.0 - np.abs(np.arange(self.length)[:, None] - peaks) / 4).clip(0.0)


@settings
class RandomWalk(Tabular):
    """Wander left or right until falling off one end.

    Source: Sutton and Barto (2018), example 7.1.
    Spaces: the states 1 to ``length`` between two terminal ones; one action.
    Start: the middle.
    Reward and end: -1 at the left end and 1 at the right, so V rises in a straight line.
    """

    length: int = 19
    max_steps: int | None = None

    @cached_property
    def tables(self) -> Tables:
        right = whole("length", self.length, most=_LONGEST) + 1
        state = np.repeat(np.arange(right + 1), 2)
        inside = (state > 0) & (state < right)
        successor = state + inside * np.tile([-1, 1], right + 1)
        reward = inside * (1.0 * (successor == right) - (successor == 0))
        return _coin_tossed(state, successor, reward, successor % right == 0, start=right // 2)


def _coin_tossed(state: Ints, successor: Ints, reward: Floats, ends: Flags, start: int) -> Tables:
    states = len(state) // 2
    even, first = np.full(len(state), 0.5), 1.0 * (np.arange(states) == start)
    return Tables(states, 1, state, even, successor, reward, ends, first)
