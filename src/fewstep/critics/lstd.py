"""LSTD(λ) (Boyan, 2002)."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.core.jit import part
from fewstep.core.rng import Rng
from fewstep.core.settings import number, settings, whole
from fewstep.core.vectors import Accumulator, Vector, add, zeros_like_features
from fewstep.critics.base import Estimator, Sample
from fewstep.critics.linear_algebra import scaled_identity, solve_in_place

_EPSILON = float(np.finfo(float).eps)


@settings
class LSTD:
    """A += z d';  b += z r;  solve (A + I/ρ) w = b

    The ridge I/ρ makes this RLSTD with the same ρ. ``rho=math.inf`` leaves it out, as Boyan does.

    A solve costs the cube of the number of features n, so it is done once in ``every`` samples:
    by default each time up to 32 features, and once in n/8 beyond.
    """

    rho: float = 500.0
    every: int | None = None

    name: ClassVar[str] = "lstd"
    remedy: ClassVar[str] = "Lower rho."

    def __post_init__(self) -> None:
        if self.rho != math.inf:
            number("rho", self.rho, above=0)
        if self.every is not None:
            whole("every", self.every)

    def build(self, size: int, active: int) -> Estimator:
        a = scaled_identity(size, 1.0 / self.rho, "Use the iLSTD critic or fewer features.")
        every = int(self.every or (1 if size <= 32 else size // 8))
        w, b, d = np.zeros(size), np.zeros(size), zeros_like_features(size, active)
        system, samples = np.zeros((size, size + 1)), np.zeros(1, np.int64)
        return _LSTD(w, size, every, a, b, d, system, samples, self.rho == math.inf)


@part(saved=["weights", "a", "b", "samples"])
class _LSTD(NamedTuple):
    weights: Floats
    size: int
    every: int
    a: Floats
    b: Floats
    d: Accumulator
    system: Floats
    samples: Ints
    unregularised: bool

    def update(self, sample: Sample, z: Vector, share: float, t: int, rng: Rng) -> None:
        sample.write_difference(self.d)
        for k in range(z.entries()):
            i, eligibility = z.entry(k)
            add(self.a[i], share * eligibility, self.d)
        add(self.b, share * sample.reward, z)
        self.samples[0] += 1
        if self.samples[0] % self.every == 0:
            self.solve()

    def solve(self) -> None:
        for i in range(self.size):
            for j in range(self.size):
                self.system[i, j] = self.a[i, j]
            self.system[i, self.size] = self.b[i]
        if self.unregularised:
            self.break_singularity()
        solve_in_place(self.system, self.size, self.weights)

    def break_singularity(self) -> None:
        """A is singular until the samples span the features. Raising its diagonal by its own
        rounding error picks one of the solutions then, and changes nothing otherwise.
        """
        largest = 0.0
        for i in range(self.size):
            largest = max(largest, abs(self.a[i, i]))
        for i in range(self.size):
            self.system[i, i] += self.size * _EPSILON * largest

    def ready(self) -> bool:
        return True

    def check(self) -> None:
        """Any count of samples will do."""
