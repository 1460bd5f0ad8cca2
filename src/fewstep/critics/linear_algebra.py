"""The small, allocation-free pieces of linear algebra that run inside the per-step loop."""

from typing import NamedTuple

import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Floats
from fewstep.core.jit import jitable, part
from fewstep.core.vectors import Dense, Vector, add, dot, fill

_SINGULAR = 1e-12


def scaled_identity(size: int, scale: float, remedy: str) -> Floats:
    limits.refuse_past(limits.MATRIX_SIDE, size, "features in a dense square matrix", remedy)
    matrix = np.zeros((size, size))
    np.fill_diagonal(matrix, scale)
    return matrix


@part
class Inverse(NamedTuple):
    """The inverse F of a growing sum of outer products, kept by Sherman and Morrison's formula."""

    size: int
    matrix: Floats
    gain: Floats
    row: Floats

    def include(self, z: Vector, d: Floats, share: float, memory: float) -> Dense:
        """F⁻¹ ← memory F⁻¹ + share z d'. Return the gain, which is share F z for the new F."""
        f, size, gain, row = self.matrix, self.size, self.gain, self.row
        fill(row, size, 0.0)
        for i in range(size):
            gain[i] = dot(z, f[i])
            if d[i] != 0.0:
                add(row, d[i], Dense(f[i], size))
        denominator = memory + share * dot(Dense(gain, size), d)
        # The sum is singular at this very step; leaving the step out keeps F finite.
        scale = share / denominator if abs(denominator) > _SINGULAR else 0.0
        for i in range(size):
            gain[i] *= scale
            if gain[i] != 0.0:
                add(f[i], -gain[i], Dense(row, size))
        if memory != 1.0:
            for i in range(size):
                for j in range(size):
                    f[i, j] *= 1.0 / memory
        return Dense(gain, size)


def inverse_from(size: int, scale: float, remedy: str) -> Inverse:
    """F = scale I"""
    return Inverse(size, scaled_identity(size, scale, remedy), np.zeros(size), np.zeros(size))


@jitable
def solve_in_place(system: Floats, size: int, solution: Floats) -> None:
    """Gaussian elimination with row pivoting on [A | b]. A singular A leaves ``solution`` as is."""
    for column in range(size):
        pivot = column
        for i in range(column + 1, size):
            if abs(system[i, column]) > abs(system[pivot, column]):
                pivot = i
        if system[pivot, column] == 0.0:
            return
        for j in range(column, size + 1):
            system[column, j], system[pivot, j] = system[pivot, j], system[column, j]
        leading = Dense(system[column, column:], size + 1 - column)
        for i in range(column + 1, size):
            if system[i, column] != 0.0:
                add(system[i, column:], -system[i, column] / system[column, column], leading)
    for i in range(size - 1, -1, -1):
        known = dot(Dense(system[i, i + 1 :], size - 1 - i), solution[i + 1 :])
        solution[i] = (system[i, size] - known) / system[i, i]
