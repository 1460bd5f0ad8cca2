"""The directions in which a Gibbs actor can climb."""

from typing import NamedTuple, Protocol

import numpy as np

from fewstep.core.arrays import Floats, aligned_zeros
from fewstep.core.elementary import clip
from fewstep.core.jit import fixed_if_small, part
from fewstep.core.vectors import Dense, Vector, dot, squared_length
from fewstep.critics.linear_algebra import Inverse, inverse_from


@part
class Score(NamedTuple):
    """ψ = ∇ log π(a | s) = Σ_b (1[b = a] - π(b | s)) φ(s, b)"""

    x: Vector
    action: int
    policy: Floats
    actions: int
    features: int

    def coefficient(self, b: int) -> float:
        return float(1.0 * (b == self.action) - self.policy[b])

    def block(self, weights: Floats, b: int) -> Dense:
        return Dense(weights[np.uintp(b * self.features) :], self.features)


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
        for b in range(score.actions):
            score.block(theta, b).add(share * step * score.coefficient(b), score.x)


@part(saved_as={"fisher": "inverse_fisher"})
class NaturalGradient(NamedTuple):
    """θ += β δ G ψ, where G is the inverse of the summed Fisher information kI + Σψψ'
    (Kakade, 2002; Bhatnagar et al., 2009).

    The blocks of ψ sum to zero. So G is kept over orthonormal contrasts between them, of which
    there is one fewer: the same step, for a quarter of the work with two actions.
    """

    fisher: Inverse
    bound: float
    contrasts: Floats  # by contrast and action
    psi: Dense

    def climb(self, theta: Floats, score: Score, step: float, share: float) -> None:
        self.psi.clear()
        for k in range(len(self.contrasts)):
            amount = 0.0
            for b in range(score.actions):
                amount += self.contrasts[k, b] * score.coefficient(b)
            score.block(self.psi.amounts, k).add(amount, score.x)

        step *= self.fisher.include_square(self.psi, share)
        direction = self.fisher.gain.amounts
        change, most = abs(step * dot(self.psi, direction)), share * self.bound
        step *= most / change if change > most else 1.0
        for k in range(len(self.contrasts)):
            for b in range(score.actions):
                score.block(theta, b).add(step * self.contrasts[k, b], score.block(direction, k))


def natural_gradient(features: int, actions: int, damping: float, bound: float) -> NaturalGradient:
    count = max(actions - 1, 1)
    size = fixed_if_small(features * count)
    fisher = inverse_from(size, 1.0 / damping, "Use gradient='plain'.")
    contrasts = np.linalg.qr(np.eye(actions, count) - 1 / actions)[0].T.copy()
    return NaturalGradient(fisher, bound, contrasts, Dense(aligned_zeros(size), size))
