"""Features of discrete states."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.jit import fixed_if_small, part
from fewstep.core.settings import settings
from fewstep.core.task import Continuous, Countable
from fewstep.core.vectors import Dense, Unit
from fewstep.features.base import Encoder


@settings
class OneHot:
    """One feature for each state, which makes a linear learner a tabular one."""

    def build(self, observations: Countable | Continuous) -> Encoder:
        return _OneHot(_count("one-hot", observations), 1)


@settings
class Lookup:
    """Features of your own for discrete states: row ``s`` of ``matrix`` is φ(s)."""

    matrix: ArrayLike

    def build(self, observations: Countable | Continuous) -> Encoder:
        states, matrix = _count("lookup", observations), np.array(self.matrix, float, order="C")
        if matrix.ndim != 2 or len(matrix) != states or not np.isfinite(matrix).all():
            raise SettingError(f"matrix needs a row of finite numbers for each of {states} states.")
        size = fixed_if_small(matrix.shape[1])
        return _Lookup(size, size, matrix)


def _count(name: str, observations: Countable | Continuous) -> int:
    if not isinstance(observations, Countable):
        raise SettingError(f"{name} features need discrete observations; try features='tiles'.")
    return observations.size


@part
class _OneHot(NamedTuple):
    size: int
    active: int

    def encode(self, state: int, slot: int) -> Unit:
        return Unit(state)

    def recall(self, state: int, slot: int) -> Unit:
        return Unit(state)

    def notice(self, state: int) -> bool:
        return True


@part
class _Lookup(NamedTuple):
    size: int
    active: int
    matrix: Floats

    def encode(self, state: int, slot: int) -> Dense:
        return Dense(self.matrix[state], self.size)

    def recall(self, state: int, slot: int) -> Dense:
        return self.encode(state, slot)

    def notice(self, state: int) -> bool:
        return True
