"""The states that one step tells about: mirror one, draw one, or go through them."""

from typing import NamedTuple, Protocol

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints, State
from fewstep.core.jit import part, replaced
from fewstep.core.rng import Rng
from fewstep.core.task import Continuous, Countable, Task
from fewstep.models.symmetry import Reflection


class Geometry(Protocol):
    @property
    def peers(self) -> int:
        """How many states ``peer`` can list."""

    def peer(self, state: State, k: int) -> State: ...

    def mirrored(self, state: State, /) -> State:
        """low + high - state"""

    def drawn(self, state: State, rng: Rng) -> State: ...


def geometry_for(task: Task) -> Geometry:
    space = task.observations
    if isinstance(space, Countable):
        return _Run(int(task.structure.peers or space.size), space.size)
    return _box(space)


def reflection_for_actions(task: Task) -> Reflection:
    actions = task.action_space
    if actions.is_vector:
        return _box(Continuous(actions.low, actions.high))
    return _Paired(opposite_levels(task))


def opposite_levels(task: Task) -> Ints:
    """What the environment declares, or else the level at the other end."""
    return np.array(task.structure.opposite_actions or range(task.actions - 1, -1, -1), np.int64)


def _box(space: Continuous) -> _Box:
    bounded = space.bounded & ~space.free
    low, high = np.where(bounded, space.low, 0.0), np.where(bounded, space.high, 0.0)
    return _Box(1, low, high, bounded, space.free)


@part
class _Paired(NamedTuple):
    opposites: Ints

    def mirrored(self, action: int) -> int:
        return int(self.opposites[action])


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
