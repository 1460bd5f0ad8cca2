"""Gaussian radial basis functions on a grid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Floats, State
from fewstep.core.elementary import exp
from fewstep.core.errors import SettingError
from fewstep.core.formula import Formula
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
            np.zeros(grid.size),
        )
        return dense_encoder(gaussians, size, scaler)

    def _given_grid(self, observations: Countable | Continuous) -> Floats:
        grid = np.array(self.centres, dtype=object)
        if isinstance(observations, Countable) or grid.ndim != 2 or len(grid) != observations.size:
            raise SettingError("centres needs one list, all as long, for each Box dimension.")
        return np.array([[number("centres", centre) for centre in row] for row in grid])


@part
class _Gaussians(NamedTuple):
    dimensions: int
    per_side: int
    sharpness: float
    grid: Floats
    factors: Floats

    def evaluate(self, state: State, scaler: Scaler, x: Floats) -> None:
        # A Gaussian is a product over dimensions, so k^d of them need only k d exponentials.
        side = self.per_side
        for d in range(self.dimensions):
            position = scaler.scaled(state, d)
            for k in range(side):
                self.factors[d * side + k] = self.sharpness * (position - self.grid[d, k]) ** 2
        for k in range(self.dimensions * side):
            self.factors[k] = exp(self.factors[k])

        x[0] = 1.0
        last, products = (self.dimensions - 1) * side, side
        for k in range(side):
            x[1 + k] = self.factors[last + k]
        for d in range(self.dimensions - 2, -1, -1):
            for k in range(side - 1, -1, -1):  # backwards, as the first block is the source
                for known in range(products):
                    x[1 + k * products + known] = self.factors[d * side + k] * x[1 + known]
            products *= side

    def formula(self) -> Formula:
        return {"features": "radial", "grid": self.grid, "sharpness": self.sharpness}
