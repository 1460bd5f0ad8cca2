"""The directions in which a Gibbs actor can climb."""

from typing import NamedTuple, Protocol

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.elementary import clip
from fewstep.core.jit import fixed_if_small, part
from fewstep.core.vectors import Dense, Paired, Vector, add, dot, fill, squared_length
from fewstep.critics.linear_algebra import Inverse, inverse_from


@part
class Score(NamedTuple):
    """ψ = ∇ log π(a | s) = Σ_b (1[b = a] - π(b | s)) φ(s, b)"""

    x: Vector
    action: int
    policy: Floats
    actions: int

    def add_to(self, weights: Floats, scale: float) -> None:
        for b in range(self.actions):
            surprise = 1.0 * (b == self.action) - self.policy[b]
            add(weights, scale * surprise, Paired(self.x, b, self.actions))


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
    psi: Floats

    def climb(self, theta: Floats, score: Score, step: float, share: float) -> None:
        fill(self.psi, self.fisher.size, 0.0)
        score.add_to(self.psi, 1.0)
        direction = self.fisher.include_square(Dense(self.psi, self.fisher.size), share)
        change, most = abs(step * dot(direction, self.psi)), share * self.bound
        add(theta, step * (most / change if change > most else 1.0), direction)


def natural_gradient(weights: int, damping: float, bound: float) -> NaturalGradient:
    fisher = inverse_from(fixed_if_small(weights), 1.0 / damping, "Use gradient='plain'.")
    return NaturalGradient(fisher, bound, np.zeros(weights))
