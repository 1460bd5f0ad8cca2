"""The directions in which a Gibbs actor can climb."""

from typing import NamedTuple, Protocol

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.elementary import clip
from fewstep.core.jit import fixed_if_small, part
from fewstep.core.vectors import Dense, Vector, add, dot, squared_length
from fewstep.critics.linear_algebra import Inverse, inverse_from


@part
class Score(NamedTuple):
    """ψ = ∇ log π(a | s) = Σ_b (1[b = a] - π(b | s)) φ(s, b)"""

    x: Vector
    action: int
    policy: Floats
    actions: int
    features: int

    def add_to(self, weights: Floats, scale: float) -> None:
        for b in range(self.actions):
            surprise = 1.0 * (b == self.action) - self.policy[b]
            add(weights[np.uintp(b * self.features) :], scale * surprise, self.x)


class Gradient(Protocol):
    def climb(self, theta: Floats, score: Score, step: float, share: float) -> None:
        """Move θ by ``step``, which is βδ, for a sample that counts as ``share`` of a real one."""


@part
class PlainGradient(NamedTuple):
    """θ += β δ ψ"""

    normalised: bool
    bound: float

    def climb(self, theta: Floats, score: Score, step: float, share: float) -> None:
        if self.normalised:
            step = clip(step, self.bound) / squared_length(score.x)
        score.add_to(theta, share * step)


@part
class NaturalGradient(NamedTuple):
    """θ += β δ G ψ, where G is the inverse of the summed Fisher information kI + Σψψ'."""

    fisher: Inverse
    bound: float
    psi: Dense

    def climb(self, theta: Floats, score: Score, step: float, share: float) -> None:
        self.psi.clear()
        score.add_to(self.psi.amounts, 1.0)
        direction, factor = self.fisher.gain, self.fisher.include_square(self.psi, share)
        change, most = abs(factor * step * dot(direction, self.psi.amounts)), share * self.bound
        add(theta, factor * step * (most / change if change > most else 1.0), direction)


def natural_gradient(weights: int, damping: float, bound: float) -> NaturalGradient:
    fisher = inverse_from(fixed_if_small(weights), 1.0 / damping, "Use gradient='plain'.")
    return NaturalGradient(fisher, bound, Dense(np.zeros(weights), fisher.size))
