"""The states that one step tells about: mirror one, draw one, or go through them."""

from typing import NamedTuple, Protocol

import numpy as np

from fewstep.core.arrays import Flags, Floats, State
from fewstep.core.jit import part, replaced
from fewstep.core.rng import Rng
from fewstep.core.task import Countable, Task


class Geometry(Protocol):
    @property
    def peers(self) -> int:
        """How many states ``peer`` can list."""

    def peer(self, state: State, k: int) -> State: ...

    def mirrored(self, state: State) -> State:
        """low + high - state"""

    def drawn(self, state: State, rng: Rng) -> State: ...


def geometry_for(task: Task) -> Geometry:
    space = task.observations
    if isinstance(space, Countable):
        return _Run(int(task.structure.peers or space.size), space.size)
    bounded = space.bounded
    low, high = np.where(bounded, space.low, 0.0), np.where(bounded, space.high, 0.0)
    return _Box(1, low, high, bounded, space.free)


@part
class _Run(NamedTuple):
    """Discrete states, in runs of ``peers`` that share what is not the agent's to vary."""

    peers: int
    states: int

    def peer(self, state: int, k: int) -> int:
        return k if self.peers == self.states else state - state % self.peers + k

    def mirrored(self, state: int) -> int:
        return 2 * self.peer(state, 0) + self.peers - 1 - state

    def drawn(self, state: int, rng: Rng) -> int:
        return self.peer(state, rng.below(self.peers))


@part
class _Box(NamedTuple):
    """A dimension with no bounds mirrors about zero. One with a single bound is left as it is."""

    peers: int
    low: Floats
    high: Floats
    bounded: Flags
    free: Flags

    def peer(self, state: State, k: int) -> State:
        return state

    def mirrored(self, state: State) -> State:
        for d in range(len(state)):
            if self.bounded[d] or self.free[d]:
                state = replaced(state, d, self.low[d] + self.high[d] - state[d])
        return state

    def drawn(self, state: State, rng: Rng) -> State:
        for d in range(len(state)):
            if self.bounded[d]:
                state = replaced(state, d, rng.between(self.low[d], self.high[d]))
            elif self.free[d]:
                state = replaced(state, d, state[d] * rng.between(-2.0, 2.0))
        return state
