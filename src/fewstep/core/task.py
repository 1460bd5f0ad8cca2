"""What a learner may know about its task, and what it is told at each step."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from fewstep.core.actions import Actions, Levels
from fewstep.core.admissible import Admissible
from fewstep.core.arrays import Action, Flags, Floats, State
from fewstep.core.callback import Link
from fewstep.core.jit import jitable
from fewstep.core.model import Model
from fewstep.core.rng import Rng

_WIDE = 1e6  # Bounds this far apart may only be generous, so they give no scale.
NO_BOUND = 1e18  # The largest value of a type, such as 3.4e38, stands for infinity.


class Transition(NamedTuple):
    """One step. ``terminated`` ends the future; ``truncated`` only ends the episode."""

    state: State
    action: Action
    reward: float
    successor: State
    terminated: bool
    truncated: bool = False


@jitable
def rounded(step: Transition, levels: Levels) -> Transition:
    """The step with the nearest level for its action."""
    state, action, reward, successor, terminated, truncated = step
    return Transition(state, levels.nearest(action), reward, successor, terminated, truncated)


class Dynamics(Model, Protocol):
    """A compiled environment. It may also have ``admissible(state, action) -> bool``."""

    def start(self, rng: Rng) -> State:
        """The first state of an episode."""


@dataclass(frozen=True)
class Countable:
    """Observations that are the numbers 0 to ``size - 1``, row by row through ``shape``."""

    shape: tuple[int, ...]
    ordered: bool = False
    """Whether the space declares numbers, which may be quantities, and not just labels."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def example(self) -> State:
        return 0


@dataclass(frozen=True)
class Continuous:
    """Observations that are tuples of floats. A bound may be infinite."""

    low: Floats
    high: Floats

    @property
    def size(self) -> int:
        return len(self.low)

    @property
    def bounded(self) -> Flags:
        return (self.low > -NO_BOUND) & (self.high < NO_BOUND)

    @property
    def snug(self) -> Flags:
        """The dimensions whose bounds can be trusted to show the readings' scale."""
        return self.high < self.low + 2 * _WIDE

    @property
    def free(self) -> Flags:
        """The dimensions with no bound on either side, or with wide ones centred on zero."""
        centred: Flags = (self.low == -self.high) & ~self.snug
        return centred | ((self.low <= -NO_BOUND) & (self.high >= NO_BOUND))

    @property
    def example(self) -> State:
        return (0.0,) * self.size


class Codec(Protocol):
    """Translates between an environment's own observations or actions and compiled ones."""

    @property
    def encode(self) -> Callable[[Any], Any]: ...

    def decode(self, code: Any) -> Any: ...


@dataclass(frozen=True)
class Structure:
    """What an environment declares about itself for opposition's sake."""

    dynamics: Dynamics | None = None
    """Its own equation, compiled."""
    equation: Callable[[Any, Any, Any], tuple[Any, float, bool]] | None = None
    """Its own equation, when it is stepped through Gymnasium."""
    opposite_actions: tuple[int, ...] | None = None
    """For each action its opposite, if that is not simply the one at the other end."""
    peers: int | None = None
    """A disturbance tells only about the states in the same run of this many, such as a season."""
    symmetric: bool = False
    """Whether the opposite action in the opposite state leads to the opposite successor."""
    proven: bool = False
    """Whether that symmetry is known to hold, and so needs no checking against observed steps."""


@dataclass(frozen=True)
class Task:
    """The spaces that a learner is built for. It never holds an id or a reward threshold."""

    observations: Countable | Continuous
    admissible: Admissible
    action_space: Actions
    observation_codec: Codec
    action_codec: Codec
    structure: Structure = Structure()
    link: Link = field(default_factory=Link)

    @property
    def actions(self) -> int:
        """How many levels there are to choose from."""
        return self.admissible.actions

    @property
    def example(self) -> tuple[State, Action]:
        return self.observations.example, self.action_space.example
