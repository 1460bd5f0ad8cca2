"""What a learner may know about its task, and what it is told at each step."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from fewstep.core.admissible import Admissible
from fewstep.core.arrays import Flags, Floats, State
from fewstep.core.callback import Link
from fewstep.core.model import Model
from fewstep.core.rng import Rng

_FAR = 1e6  # A bound this far out stands for "none", as ±3.4e38 does.


class Transition(NamedTuple):
    """One step. ``terminated`` ends the future; ``truncated`` only ends the episode."""

    state: State
    action: int
    reward: float
    successor: State
    terminated: bool
    truncated: bool = False


class Dynamics(Model, Protocol):
    """A compiled environment. It may also have ``admissible(state, action) -> bool``."""

    def start(self, rng: Rng) -> State:
        """The first state of an episode."""


@dataclass(frozen=True)
class Countable:
    """Observations that are the numbers 0 to ``size - 1``, row by row through ``shape``."""

    shape: tuple[int, ...]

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
        return self.high < self.low + 2 * _FAR

    @property
    def free(self) -> Flags:
        """The dimensions with no bound on either side."""
        return (self.low <= -_FAR) & (self.high >= _FAR)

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
    action_shape: tuple[int, ...]
    """The levels of each action dimension. Actions are numbered row by row through them."""
    observation_codec: Codec
    action_codec: Codec
    continuous_actions: tuple[bool, ...]
    """Which action dimensions are a continuum that has been cut into levels."""
    structure: Structure = Structure()
    link: Link = field(default_factory=Link)

    @property
    def actions(self) -> int:
        return self.admissible.actions
