"""The small, allocation-free pieces of linear algebra that run inside the per-step loop."""

from typing import NamedTuple

import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Floats, aligned_zeros
from fewstep.core.jit import jitable, part
from fewstep.core.vectors import Dense, Vector, add, dot

_SINGULAR = 1e-12
_SHORT = 16  # A column this short is quicker to add than to test for being needed.


@jitable
def _padded(size: int) -> int:
    """The length of a row that leaves the next one aligned too."""
    return size + 3 & -4


def scaled_identity(size: int, scale: float, remedy: str) -> Floats:
    """scale I, with some unused columns on its right."""
    limits.refuse_past(limits.MATRIX_SIDE, size, "features in a dense square matrix", remedy)
    matrix = aligned_zeros(size * _padded(size)).reshape(size, -1)
    np.fill_diagonal(matrix, scale)
    return matrix


@part(saved=["matrix"])
class Inverse(NamedTuple):
    """The inverse F of a growing sum of outer products, kept by Sherman and Morrison's formula."""

    size: int
    matrix: Floats  # column by column
    gain: Dense  # F z, for the latest z and the F before it

    def column(self, j: int) -> Dense:
        return Dense(self.matrix[np.uintp(j * _padded(self.size)) :], self.size)

    def include(self, z: Vector, d: Vector, share: float, memory: float) -> float:
        """F⁻¹ ← memory F⁻¹ + share z d'. Return the factor by which ``gain`` gives K."""
        self.gain.clear()
        for k in range(z.entries()):
            j, amount = z.entry(k)
            self.gain.add(amount, self.column(j))
        factor = self.factor(d, share, memory)
        for j in range(self.size - 1, -1, -1):  # backwards, to start with what is still cached
            self.subtract(j, factor * dot(d, self.column(j).amounts))
        if memory != 1.0:
            for k in range(len(self.matrix)):
                self.matrix[k] *= 1.0 / memory
        return factor

    def include_square(self, z: Vector, share: float) -> float:
        """The same for d = z and full memory, where F stays symmetric and so z'F is F z."""
        for j in range(self.size):
            self.gain.amounts[j] = dot(z, self.column(j).amounts)
        factor = self.factor(z, share, 1.0)
        for j in range(self.size - 1, -1, -1):
            self.subtract(j, factor * self.gain.amounts[j])
        return factor

    def factor(self, d: Vector, share: float, memory: float) -> float:
        denominator = memory + share * dot(d, self.gain.amounts)
        # The sum may be singular at this very step; leaving the step out keeps F finite.
        return share / denominator if abs(denominator) > _SINGULAR else 0.0

    def subtract(self, j: int, scale: float) -> None:
        """One column of F ← F - K d'F."""
        if self.size <= _SHORT or scale != 0.0:
            self.column(j).add(-scale, self.gain)


def inverse_from(size: int, scale: float, remedy: str) -> Inverse:
    """F = scale I"""
    matrix = scaled_identity(size, scale, remedy).ravel()
    return Inverse(size, matrix, Dense(aligned_zeros(size), size))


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
