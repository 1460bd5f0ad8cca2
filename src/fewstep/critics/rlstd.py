"""Recursive least-squares TD(λ) (Xu, He and Hu, 2002)."""

from typing import ClassVar, NamedTuple

from fewstep.core.arrays import Floats, aligned_zeros
from fewstep.core.jit import part
from fewstep.core.rng import Rng
from fewstep.core.settings import number, settings
from fewstep.core.vectors import Accumulator, Unit, Vector, add, zeros_like_features
from fewstep.critics.base import Estimator, Sample
from fewstep.critics.linear_algebra import Inverse, inverse_from

_WIND_UP = 1e6


@settings
class RLSTD:
    """K = F z / (μ + d'F z);  w += K (r - d'w);  F ← (F - K d'F) / μ;  F starts as ρI

    This is LSTD without the solve. With ``mu`` below 1, old samples are forgotten.
    """

    rho: float = 500.0
    mu: float = 1.0

    name: ClassVar[str] = "rlstd"
    remedy: ClassVar[str] = "Lower rho, or bring mu closer to 1."

    def __post_init__(self) -> None:
        number("rho", self.rho, above=0)
        number("mu", self.mu, above=0, most=1)

    def build(self, size: int, active: int) -> Estimator:
        inverse = inverse_from(size, self.rho, "Use the iLSTD critic or fewer features.")
        d = zeros_like_features(size, active)
        return _RLSTD(aligned_zeros(size), float(self.mu), _WIND_UP * self.rho, inverse, d)


@part(saved=["weights", "inverse"])
class _RLSTD(NamedTuple):
    weights: Floats
    mu: float
    ceiling: float
    inverse: Inverse
    d: Accumulator

    def update(self, sample: Sample, z: Vector, share: float, t: int, rng: Rng) -> None:
        sample.write_difference(self.d)
        factor = self.inverse.include(z, self.d, share, self.mu)
        add(self.weights, factor * sample.error(self.weights), self.inverse.gain)
        if self.mu != 1.0:
            self.restrain()

    def restrain(self) -> None:
        """Forgetting also forgets the ridge, so F would overflow along a feature that is never
        excited. Such a feature gets its ridge back, centred on its present weight.
        """
        for i in range(self.inverse.size):
            if abs(self.inverse.column(i).amounts[i]) > self.ceiling:
                self.inverse.include(Unit(i), Unit(i), _WIND_UP / self.ceiling, 1.0)

    def ready(self) -> bool:
        return True
