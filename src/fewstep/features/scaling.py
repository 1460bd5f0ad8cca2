"""Bringing each dimension of an observation onto [0, 1]."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from fewstep.core.arrays import Floats, State
from fewstep.core.formula import Formula
from fewstep.core.jit import part
from fewstep.core.task import Continuous, Countable

_CALIBRATION, _OUTGROWN = 50, 4.0


class Scaler(Protocol):
    def scaled(self, state: State, dimension: int) -> float: ...

    def notice(self, state: State) -> bool: ...


def dimensions_of(observations: Countable | Continuous) -> int:
    return len(observations.shape) if isinstance(observations, Countable) else observations.size


def scaler_for(observations: Countable | Continuous) -> Scaler:
    if isinstance(observations, Countable):
        levels = observations.shape
        strides = tuple(math.prod(levels[d + 1 :]) for d in range(len(levels)))
        return _Coordinates(levels, strides)
    bounded = observations.snug
    low, high = np.where(bounded, observations.low, 0.0), np.where(bounded, observations.high, 0.0)
    width = np.where(bounded, np.where(high > low, high - low, 1.0), math.inf)
    return _UnitBox(low, 1.0 / width, np.zeros((3, len(low))), np.zeros((2, len(low))))


@part
class Unscaled(NamedTuple):
    """For centres that are given in the observation's own units."""

    def scaled(self, state: State, dimension: int) -> float:
        return float(state[dimension])

    def notice(self, state: State) -> bool:
        return True

    def formula(self) -> Formula:
        return {}


@part
class _Coordinates(NamedTuple):
    """A discrete state as a point: its row and column on a grid, say."""

    levels: tuple[int, ...]
    strides: tuple[int, ...]

    def scaled(self, state: int, dimension: int) -> float:
        levels = self.levels[dimension]
        return (state // self.strides[dimension] % levels + 0.5) / levels

    def notice(self, state: int) -> bool:
        return True


@part(saved=["moments", "adopted"])
class _UnitBox(NamedTuple):
    """Bounded dimensions are stretched and clipped. Unbounded ones are standardised and squashed.

    Learned weights go stale when a scale moves, so it is fixed from the first few observations,
    and moves again only if later ones far outgrow it.
    """

    low: Floats
    stretch: Floats  # zero where there is no bound
    moments: Floats  # rows: the count, mean and summed squared deviation of all observations
    adopted: Floats  # rows: the mean and variance in use

    def scaled(self, state: State, dimension: int) -> float:
        if self.stretch[dimension] > 0.0:
            unit = (state[dimension] - self.low[dimension]) * self.stretch[dimension]
        else:
            offset, variance = (
                state[dimension] - self.adopted[0, dimension],
                self.adopted[1, dimension],
            )
            unit = 0.5 + 0.5 * offset / math.sqrt(offset * offset + 9.0 * variance + 1e-300)
        return float(min(unit, 1.0)) if unit > 0.0 else 0.0

    def notice(self, state: State) -> bool:
        count, mean, squares = self.moments[0], self.moments[1], self.moments[2]
        fixed = True
        for d in range(len(state)):
            if self.stretch[d] == 0.0:
                offset = state[d] - mean[d]
                count[d] += 1.0
                mean[d] += offset / count[d]
                squares[d] += offset * (state[d] - mean[d])
                spread = squares[d] / count[d] + (mean[d] - self.adopted[0, d]) ** 2
                if count[d] <= _CALIBRATION or spread > _OUTGROWN**2 * self.adopted[1, d]:
                    self.adopted[0, d], self.adopted[1, d] = mean[d], squares[d] / count[d]
                fixed = fixed and count[d] > _CALIBRATION
        return fixed

    def formula(self) -> Formula:
        mean, variance = self.adopted
        return {"low": self.low, "stretch": self.stretch, "mean": mean, "variance": variance}
