"""What draws an actor toward states that it has seldom seen.

A critic knows only the present policy's values, and that policy is at its worst where it has had
least practice. Left alone, the actor would learn to keep away from such states.
"""

import math
from typing import NamedTuple, Protocol

from fewstep.core.arrays import Floats
from fewstep.core.jit import part
from fewstep.core.vectors import Vector, add, dot, squared_length

_KNOWN, _ENOUGH_ENDS = 300.0, 3.0


class Curiosity(Protocol):
    def notice(self, x: Vector, terminated: bool) -> None:
        """Count a real visit to the state with these features."""

    def gain(self, x: Vector, x_next: Vector) -> float:
        """What the actor adds to the TD error of a step between these."""


@part
class Incurious(NamedTuple):
    def notice(self, x: Vector, terminated: bool) -> None:
        pass

    def gain(self, x: Vector, x_next: Vector) -> float:
        return 0.0


@part(saved=["visits", "terminations"])
class CountBonus(NamedTuple):
    """A state with a count n below N seems better by ``weight`` log(N / n).

    That is nothing once the states are known. It also fades as episodes terminate, or the states
    beside a good path would stay attractive for ever.
    """

    weight: float
    visits: Floats
    terminations: Floats

    def notice(self, x: Vector, terminated: bool) -> None:
        add(self.visits, 1.0, x)
        self.terminations[0] += terminated

    def gain(self, x: Vector, x_next: Vector) -> float:
        weight: float = self.weight / (1.0 + self.terminations[0] / _ENOUGH_ENDS)
        return weight * math.log(self.familiarity(x) / self.familiarity(x_next))

    def familiarity(self, x: Vector) -> float:
        return min(1.0 + abs(dot(x, self.visits)) / squared_length(x), _KNOWN)
