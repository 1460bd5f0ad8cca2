"""TD(λ) (Sutton, 1988)."""

from typing import ClassVar, NamedTuple

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.jit import part
from fewstep.core.rng import Rng
from fewstep.core.settings import settings
from fewstep.core.vectors import Vector, add, squared_length
from fewstep.critics.base import Estimator, Sample
from fewstep.schedules import Rate, Schedule, rate


@settings
class TD:
    """w += α (r - d'w) z

    If ``normalised``, α is divided by x'x, so that it means the same for any features.
    """

    alpha: Schedule = 0.1
    normalised: bool = True

    name: ClassVar[str] = "td"
    remedy: ClassVar[str] = "Lower alpha."

    def __post_init__(self) -> None:
        rate("alpha", self.alpha)

    def build(self, size: int, active: int) -> Estimator:
        return _TD(np.zeros(size), rate("alpha", self.alpha), bool(self.normalised))


@part(saved=["weights"])
class _TD(NamedTuple):
    weights: Floats
    alpha: Rate
    normalised: bool

    def update(self, sample: Sample, z: Vector, share: float, t: int, rng: Rng) -> None:
        alpha = self.alpha.at(t) / (squared_length(sample.x) if self.normalised else 1.0)
        add(self.weights, alpha * share * sample.error(self.weights), z)

    def ready(self) -> bool:
        return True
