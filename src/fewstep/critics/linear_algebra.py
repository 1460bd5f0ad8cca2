"""The small, allocation-free pieces of linear algebra that run inside the per-step loop."""

from typing import NamedTuple

import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Floats
from fewstep.core.jit import jitable, part
from fewstep.core.vectors import Dense, Vector, add, dot, fill

_SINGULAR = 1e-12
_SHORT = 16  # A row this short is quicker to add than to test for being needed.


def scaled_identity(size: int, scale: float, remedy: str) -> Floats:
    limits.refuse_past(limits.MATRIX_SIDE, size, "features in a dense square matrix", remedy)
    matrix = np.zeros((size, size))
    np.fill_diagonal(matrix, scale)
    return matrix


@part
class Inverse(NamedTuple):
    """The inverse F of a growing sum of outer products, kept by Sherman and Morrison's formula."""

    size: int
    matrix: Floats  # row by row
    gain: Floats
    left: Floats

    def row(self, i: int) -> Dense:
        return Dense(self.matrix[np.uintp(i * self.size) :], self.size)

    def include(self, z: Vector, d: Floats, share: float, memory: float) -> Dense:
        """F⁻¹ ← memory F⁻¹ + share z d'. Return the gain, which is share F z for the new F."""
        fill(self.left, self.size, 0.0)
        for i in range(self.size):
            self.gain[i] = dot(z, self.row(i).amounts)
            if self.size <= _SHORT or d[i] != 0.0:
                add(self.left, d[i], self.row(i))
        return self.subtract(d, share, memory)

    def include_square(self, z: Dense, share: float) -> Dense:
        """The same for d = z and full memory, where F stays symmetric and so z'F is F z."""
        for i in range(self.size):
            self.left[i] = self.gain[i] = dot(z, self.row(i).amounts)
        return self.subtract(z.amounts, share, 1.0)

    def subtract(self, d: Floats, share: float, memory: float) -> Dense:
        """Given F z in ``gain`` and d'F in ``left``, F ← (F - K d'F) / memory."""
        denominator = memory + share * dot(Dense(self.gain, self.size), d)
        # The sum may be singular at this very step; leaving the step out keeps F finite.
        scale = share / denominator if abs(denominator) > _SINGULAR else 0.0
        for i in range(self.size):
            self.gain[i] *= scale
            if self.size <= _SHORT or self.gain[i] != 0.0:
                add(self.row(i).amounts, -self.gain[i], Dense(self.left, self.size))
        if memory != 1.0:
            for k in range(len(self.matrix)):
                self.matrix[k] *= 1.0 / memory
        return Dense(self.gain, self.size)


def inverse_from(size: int, scale: float, remedy: str) -> Inverse:
    """F = scale I"""
    matrix = scaled_identity(size, scale, remedy).ravel()
    return Inverse(size, matrix, np.zeros(size), np.zeros(size))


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
