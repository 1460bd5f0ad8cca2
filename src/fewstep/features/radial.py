"""Gaussian radial basis functions on a grid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Floats, State
from fewstep.core.elementary import exp
from fewstep.core.errors import SettingError
from fewstep.core.jit import fixed_if_small, part
from fewstep.core.settings import number, settings, whole
from fewstep.core.task import Continuous, Countable
from fewstep.features.base import Encoder
from fewstep.features.scaling import Scaler, Unscaled, dimensions_of, scaler_for
from fewstep.features.smooth import dense_encoder


@settings
class RadialBasis:
    """A constant, then exp(-|s - c|² / 2σ²) for each centre c of a grid.

    ``centres`` is either how many to spread over each dimension, with σ = ``width`` times their
    spacing, or equally long lists of their coordinates in each dimension, with σ = ``width``.
    """

    centres: int | Sequence[Sequence[float]] = 3
    width: float = 1.0

    def build(self, observations: Countable | Continuous) -> Encoder:
        dimensions, width = dimensions_of(observations), number("width", self.width, above=0)
        scaler: Scaler
        if np.isscalar(self.centres):
            count = whole("centres", self.centres, least=2, most=limits.DENSE_FEATURES)
            grid = np.tile(np.linspace(0.0, 1.0, count), (dimensions, 1))
            scaler, width = scaler_for(observations), width / (count - 1)
        else:
            grid, scaler = self._given_grid(observations), Unscaled()
        count = grid.shape[1]
        size = 1 + count**dimensions
        limits.refuse_past(limits.DENSE_FEATURES, size, "radial features", "Try 'fourier'.")
        gaussians = _Gaussians(
            fixed_if_small(dimensions),
            fixed_if_small(count),
            -0.5 / width**2,
            grid,
            np.zeros(count),
        )
        return dense_encoder(gaussians, size, scaler)

    def _given_grid(self, observations: Countable | Continuous) -> Floats:
        grid = np.array(self.centres, dtype=object)
        if isinstance(observations, Countable) or grid.ndim != 2 or len(grid) != observations.size:
            raise SettingError("centres needs one list, all as long, for each Box dimension.")
        return np.array([[number("centres", centre) for centre in row] for row in grid])


@part(rebuilt=["grid"])
class _Gaussians(NamedTuple):
    dimensions: int
    per_side: int
    sharpness: float
    grid: Floats
    factors: Floats

    def evaluate(self, state: State, scaler: Scaler, x: Floats) -> None:
        # A Gaussian is a product over dimensions, so k^d of them need only k d exponentials.
        x[0] = x[1] = 1.0
        products = 1
        for d in range(self.dimensions):
            position = scaler.scaled(state, d)
            for k in range(self.per_side):
                self.factors[k] = exp(self.sharpness * (position - self.grid[d, k]) ** 2)
            for done in range(products):
                source = products - 1 - done  # backwards, as the products spread out in place
                product = x[1 + source]
                for k in range(self.per_side):
                    x[1 + source * self.per_side + k] = product * self.factors[k]
            products *= self.per_side
