"""The Fourier basis (Konidaris, Osentoski and Thomas, 2011)."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Floats, State
from fewstep.core.elementary import sin_cos
from fewstep.core.formula import Formula
from fewstep.core.jit import fixed_if_small, part
from fewstep.core.settings import settings, whole
from fewstep.core.task import Continuous, Countable
from fewstep.features.base import Encoder
from fewstep.features.scaling import Scaler, dimensions_of, scaler_for
from fewstep.features.smooth import dense_encoder


@settings
class Fourier:
    """cos(π c's) for whole frequencies c from 0 to ``order``.

    A feature couples at most ``span`` dimensions, or all of them by default.
    """

    order: int = 3
    span: int | None = None

    def size(self, dimensions: int) -> int:
        order = whole("order", self.order)
        return sum(math.comb(dimensions, k) * order**k for k in self._couplings(dimensions))

    def build(self, observations: Countable | Continuous) -> Encoder:
        dimensions = dimensions_of(observations)
        size = self.size(dimensions)
        limits.refuse_past(limits.DENSE_FEATURES, size, "Fourier features", "Lower order or span.")
        terms = (
            (list(coupled), frequencies)
            for k in self._couplings(dimensions)
            for coupled in itertools.combinations(range(dimensions), k)
            for frequencies in itertools.product(range(1, int(self.order) + 1), repeat=k)
        )
        waves = np.zeros((dimensions, size))
        for feature, (coupled, frequencies) in enumerate(terms):
            waves[coupled, feature] = frequencies
        cosines = _Cosines(fixed_if_small(dimensions), math.pi * waves)
        return dense_encoder(cosines, size, scaler_for(observations))

    def _couplings(self, dimensions: int) -> range:
        span = dimensions if self.span is None else whole("span", self.span)
        return range(min(span, dimensions) + 1)


@part
class _Cosines(NamedTuple):
    dimensions: int
    waves: Floats

    def evaluate(self, state: State, scaler: Scaler, x: Floats) -> None:
        for k in range(len(x)):
            x[k] = 0.0
        for d in range(self.dimensions):
            position = scaler.scaled(state, d)
            for k in range(len(x)):
                x[k] += self.waves[d, k] * position
        for k in range(len(x)):
            x[k] = sin_cos(x[k])[1]

    def formula(self) -> Formula:
        return {"features": "fourier", "waves": self.waves}
