"""Which actions may be taken where. Every choice, maximum and softmax goes through these."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from fewstep.core.arrays import Flags, Floats, State
from fewstep.core.jit import jitable, part


class Admissible(Protocol):
    @property
    def actions(self) -> int:
        """How many actions there are in all."""

    def allows(self, state: State, action: int) -> bool: ...


@jitable
def restrict(scores: Floats, admissible: Admissible, state: State) -> None:
    """Give each action that is not admissible in ``state`` the score minus infinity."""
    for action in range(admissible.actions):
        if not admissible.allows(state, action):
            scores[action] = -math.inf


def forbidden_in(admissible: Admissible, state: State) -> Flags:
    """Python only."""
    if isinstance(admissible, OneMask):
        return admissible.forbidden
    return np.array([not admissible.allows(state, level) for level in range(admissible.actions)])


@part
class AnyAction(NamedTuple):
    actions: int

    def allows(self, state: State, action: int) -> bool:
        return True


@part
class MaskTable(NamedTuple):
    """A mask for each discrete state: declared up front, or the latest one seen there."""

    actions: int
    forbidden: Flags

    def allows(self, state: State, action: int) -> bool:
        return not self.forbidden[state, action]


@part
class OneMask(NamedTuple):
    """The mask that came with the latest observation, for states that no table can list."""

    actions: int
    forbidden: Flags

    def allows(self, state: State, action: int) -> bool:
        return not self.forbidden[action]


@part
class Ruled(NamedTuple):
    """Asks a compiled environment's own ``admissible`` method."""

    actions: int
    dynamics: Any

    def allows(self, state: State, action: int) -> bool:
        return bool(self.dynamics.admissible(state, action))
