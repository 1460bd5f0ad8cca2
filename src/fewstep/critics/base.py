"""What every critic provides, and the step that it learns from."""

from typing import NamedTuple, Protocol, runtime_checkable

from fewstep.core.arrays import Floats
from fewstep.core.jit import part
from fewstep.core.rng import Rng
from fewstep.core.vectors import Accumulator, Vector, dot


@part
class Sample(NamedTuple):
    """A step in feature space."""

    x: Vector
    reward: float
    discount: float  # γ, or zero after termination
    x_next: Vector

    def error(self, weights: Floats) -> float:
        """The TD error r - d'w."""
        return self.reward + self.discount * dot(self.x_next, weights) - dot(self.x, weights)

    def write_difference(self, d: Accumulator) -> None:
        """d = x - γx'"""
        d.clear()
        d.add(1.0, self.x)
        d.add(-self.discount, self.x_next)


class Estimator(Protocol):
    """The compiled half of a critic."""

    @property
    def weights(self) -> Floats: ...

    def update(self, sample: Sample, z: Vector, share: float, t: int, rng: Rng) -> None:
        """Learn from ``sample`` along the trace ``z``, counting it as ``share`` of a real step."""

    def ready(self) -> bool:
        """Whether there is room for another step. If it can be false, see ``Serviceable``."""


@runtime_checkable
class Critic(Protocol):
    """The settings of a critic."""

    @property
    def name(self) -> str: ...

    @property
    def remedy(self) -> str:
        """Which setting to change if it diverges."""

    def build(self, size: int, active: int) -> Estimator:
        """An estimator for ``size`` features, of which one vector lists ``active``."""
