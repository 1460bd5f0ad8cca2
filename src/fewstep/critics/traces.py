"""Eligibility traces, for critics and for control alike."""

from typing import NamedTuple, Protocol

import numpy as np

from fewstep.core.arrays import Floats, Ints, aligned_zeros
from fewstep.core.jit import jitable, part
from fewstep.core.settings import one_of
from fewstep.core.vectors import Dense, Sparse, Vector, sparse_zeros

TRACE_KINDS = ("accumulating", "replacing")
_NEGLIGIBLE = 1e-10
_PRUNE_EVERY = 16


class Trace(Protocol):
    def fade(self, factor: float) -> None:
        """z ← factor z"""

    def visit(self, x: Vector) -> Vector:
        """Mark the features ``x`` as eligible, and return z."""

    def clear(self) -> None: ...


def trace_for(kind: str, size: int, dense: bool) -> Trace:
    """A trace over ``size`` weights. ``dense`` says that every visit touches them all."""
    replacing = one_of("trace", kind, TRACE_KINDS) == "replacing"
    if dense and not replacing:
        return _DenseTrace(Dense(aligned_zeros(size), size))
    return _LiveTrace(sparse_zeros(int(size)), replacing, np.zeros(1, np.int64))


@part
class NoTrace(NamedTuple):
    """λ = 0: only the latest features are eligible."""

    def fade(self, factor: float) -> None:
        pass

    def visit(self, x: Vector) -> Vector:
        return x

    def clear(self) -> None:
        pass


@part(saved_as={"z": ""})
class _DenseTrace(NamedTuple):
    z: Dense

    def fade(self, factor: float) -> None:
        _scale(self.z.amounts, self.z.size, factor)

    def visit(self, x: Vector) -> Vector:
        self.z.add(1.0, x)
        return self.z

    def clear(self) -> None:
        self.z.clear()


@part(saved=["visits"], saved_as={"z": ""})
class _LiveTrace(NamedTuple):
    """Lists only the entries that have not faded away, so the table's size costs nothing."""

    z: Sparse
    replacing: bool
    visits: Ints

    def fade(self, factor: float) -> None:
        _scale(self.z.amounts, self.z.entries(), factor)

    def visit(self, x: Vector) -> Vector:
        self.visits[0] += 1
        if self.visits[0] % _PRUNE_EVERY == 0:
            self.z.drop_below(_NEGLIGIBLE)
        for k in range(x.entries()):
            place, amount = x.entry(k)
            position = self.z.position(place)
            if not self.replacing:
                self.z.amounts[position] += amount
            elif abs(amount) > abs(self.z.amounts[position]):
                self.z.amounts[position] = amount
        return self.z

    def clear(self) -> None:
        self.z.clear()

    def check(self) -> None:
        """Any count of visits will do."""


@jitable
def _scale(amounts: Floats, size: int, factor: float) -> None:
    for k in range(size):
        amounts[k] *= factor
