"""Incremental least-squares TD(λ) (Geramifard, Bowling, Zinkevich and Sutton, 2007)."""

from typing import ClassVar, NamedTuple

import numpy as np

from fewstep.core.arrays import Floats, Ints, check_saved
from fewstep.core.jit import jitable, part
from fewstep.core.rng import Rng
from fewstep.core.settings import one_of, settings, whole
from fewstep.core.vectors import Accumulator, Vector, add, zeros_like_features
from fewstep.critics.base import Estimator, Sample
from fewstep.critics.matrices import Columns, zero_matrix
from fewstep.schedules import Rate, Schedule, rate

_INDEX = 2**27 - 1  # holds any place in a table within the limit
_MAGNITUDE = 2**63 - 1 - _INDEX


@settings
class ILSTD:
    """A += z d';  u += z (r - d'w);  then m times, for one i: c = α uᵢ;  wᵢ += c;  u -= c A[:, i]

    So u = b - Aw throughout. ``selection`` takes i with the largest |uᵢ| (``"greedy"``) or at
    ``"random"``. A is a growing sum, under which any fixed schedule turns unstable, so α is capped
    at 1 / Σⱼ|Aⱼᵢ|.
    """

    alpha: Schedule = 1.0
    m: int = 4
    selection: str = "greedy"

    name: ClassVar[str] = "ilstd"
    remedy: ClassVar[str] = "Lower alpha or m."

    def __post_init__(self) -> None:
        rate("alpha", self.alpha)
        whole("m", self.m, most=10_000)
        one_of("selection", self.selection, ("greedy", "random"))

    def build(self, size: int, active: int) -> Estimator:
        return _ILSTD(
            np.zeros(size),
            rate("alpha", self.alpha),
            int(self.m),
            self.selection == "greedy",
            zero_matrix(size, active),
            np.zeros(size),
            zeros_like_features(size, active),
            8 * active,  # for x and x', of the real step and three others
            np.array([active]),
        )


@part(saved=["weights", "a", "u", "longest_trace"])
class _ILSTD(NamedTuple):
    weights: Floats
    alpha: Rate
    m: int
    greedy: bool
    a: Columns
    u: Floats
    d: Accumulator
    columns_per_step: int
    longest_trace: Ints

    def update(self, sample: Sample, z: Vector, share: float, t: int, rng: Rng) -> None:
        sample.write_difference(self.d)
        for k in range(self.d.entries()):
            column, amount = self.d.entry(k)
            self.a.add_to(column, share * amount, z)
        self.longest_trace[0] = max(self.longest_trace[0], z.entries())
        add(self.u, share * sample.error(self.weights), z)

        for _ in range(self.m):
            i = _largest(self.u) if self.greedy else rng.below(len(self.u))
            self.descend(i, self.alpha.at(t))

    def descend(self, i: int, alpha: float) -> None:
        column = self.a.read(i)
        weight = _absolute_sum(column)
        change = self.u[i] * (alpha if alpha * weight < 1.0 else 1.0 / weight)
        self.weights[i] += change
        add(self.u, -change, column)

    def ready(self) -> bool:
        return self.a.has_room(self.columns_per_step, self.longest_trace[0])

    def serviced(self, t: int) -> _ILSTD:
        return self._replace(a=self.a.grown(self.columns_per_step, int(self.longest_trace[0])))

    def check(self) -> None:
        check_saved(0 <= self.longest_trace[0] <= len(self.u), "trace length")


@jitable(reorder=True)
def _absolute_sum(x: Vector) -> float:
    total = 0.0
    for k in range(x.entries()):
        total += abs(x.entry(k)[1])
    return total


@jitable
def _largest(u: Floats) -> int:
    """The i with the largest |uᵢ|, compared to seven digits.

    Magnitudes order as their bits do. With i in the last bits, one integer maximum finds it, and
    that vectorises.
    """
    bits, best = u.view(np.int64), 0
    for i in range(len(bits)):
        best = max(best, bits[i] & _MAGNITUDE | i)
    return best & _INDEX
