"""What TD control bootstraps from. This is the whole difference between Q-learning and Sarsa."""

from typing import NamedTuple, Protocol

from fewstep.agents.td.exploration import Explorer
from fewstep.core.arrays import Floats
from fewstep.core.choice import highest
from fewstep.core.jit import part
from fewstep.core.learner import NO_ACTION
from fewstep.core.rng import Rng
from fewstep.core.vectors import Vector


class Target(Protocol):
    def bootstrap(
        self, x: Vector, values: Floats, actions: int, explorer: Explorer, t: int, rng: Rng
    ) -> tuple[float, int]:
        """Q̂ of a successor with features ``x``, and any action that this commits to."""

    def follows(self, values: Floats, actions: int, action: int) -> bool:
        """Whether the policy being learned would take ``action``, so that the trace may go on."""


@part
class Greedy(NamedTuple):
    """max Q(s', ·), with traces cut at an exploratory action (Watkins, 1989)."""

    def bootstrap(
        self, x: Vector, values: Floats, actions: int, explorer: Explorer, t: int, rng: Rng
    ) -> tuple[float, int]:
        return highest(values, actions), NO_ACTION

    def follows(self, values: Floats, actions: int, action: int) -> bool:
        return bool(values[action] == highest(values, actions))


@part
class OnPolicy(NamedTuple):
    """Q(s', a') for the action a' that will be taken (Rummery and Niranjan, 1994)."""

    def bootstrap(
        self, x: Vector, values: Floats, actions: int, explorer: Explorer, t: int, rng: Rng
    ) -> tuple[float, int]:
        action = explorer.choose(values, actions, t + 1, rng)
        return values[action], action

    def follows(self, values: Floats, actions: int, action: int) -> bool:
        return True


@part
class Expected(NamedTuple):
    """Σ π(a' | s') Q(s', a') for the exploring policy π (van Seijen et al., 2009)."""

    def bootstrap(
        self, x: Vector, values: Floats, actions: int, explorer: Explorer, t: int, rng: Rng
    ) -> tuple[float, int]:
        return explorer.expected(values, actions, t + 1), NO_ACTION

    def follows(self, values: Floats, actions: int, action: int) -> bool:
        return True
