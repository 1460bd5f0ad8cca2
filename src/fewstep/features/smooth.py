"""The frame that dense feature maps share."""

from typing import NamedTuple, Protocol

import numpy as np

from fewstep.core.arrays import Floats, State
from fewstep.core.formula import Formula, formula_of
from fewstep.core.jit import fixed_if_small, part
from fewstep.core.vectors import Dense
from fewstep.features.base import SLOTS, Encoder
from fewstep.features.scaling import Scaler


class Basis(Protocol):
    def evaluate(self, state: State, scaler: Scaler, x: Floats) -> None:
        """Write the value of every basis function at ``state`` into ``x``."""


def dense_encoder(basis: Basis, size: int, scaler: Scaler) -> Encoder:
    """The encoder for a basis of ``size`` functions."""
    size = fixed_if_small(size)
    return _DenseEncoder(size, size, basis, scaler, np.zeros((SLOTS, size)))


@part(saved=["scaler", "slots"])
class _DenseEncoder(NamedTuple):
    size: int
    active: int
    basis: Basis
    scaler: Scaler
    slots: Floats

    def encode(self, state: State, slot: int) -> Dense:
        self.basis.evaluate(state, self.scaler, self.slots[slot])
        return self.recall(state, slot)

    def recall(self, state: State, slot: int) -> Dense:
        return Dense(self.slots[slot], self.size)

    def notice(self, state: State) -> bool:
        return self.scaler.notice(state)

    def formula(self) -> Formula:
        return formula_of(self.basis) | formula_of(self.scaler)
