"""Feature vectors. A vector lists its entries, so a sparse one costs only its non-zeros."""

from typing import NamedTuple, Protocol

import numpy as np

from fewstep.core.arrays import Floats, Ints, Places, aligned_zeros, check_saved
from fewstep.core.jit import dot_product, jitable, part, scaled_sum, sum_of_squares


class Vector(Protocol):
    def entries(self) -> int:
        """How many entries are listed."""

    def entry(self, k: int) -> tuple[int, float]:
        """The place and the amount of the ``k``-th listed entry."""


class Accumulator(Vector, Protocol):
    def add(self, scale: float, x: Vector) -> None: ...

    def clear(self) -> None: ...


@dot_product
def dot(x: Vector, weights: Floats) -> float:
    """x'w"""
    total = 0.0
    for k in range(x.entries()):
        place, amount = x.entry(k)
        total += amount * weights[np.uintp(place)]
    return total


@scaled_sum
def add(weights: Floats, scale: float, x: Vector) -> None:
    """w += scale x"""
    for k in range(x.entries()):
        place, amount = x.entry(k)
        weights[np.uintp(place)] += scale * amount


@sum_of_squares
def _squares(x: Vector) -> float:
    total = 0.0
    for k in range(x.entries()):
        amount = x.entry(k)[1]
        total += amount * amount  # Numba compiles ** once, with the rounding of its first caller.
    return total


@jitable
def squared_length(x: Vector) -> float:
    """x'x, or 1 for the zero vector, so that it is safe to divide by."""
    total = _squares(x)
    return total if total > 0.0 else 1.0


@jitable
def fill(array: Floats, size: int, value: float) -> None:
    for place in range(size):
        array[place] = value


@part
class Unit(NamedTuple):
    """A one at ``place``."""

    place: int

    def entries(self) -> int:
        return 1

    def entry(self, k: int) -> tuple[int, float]:
        return self.place, 1.0


@part
class Binary(NamedTuple):
    """Ones at ``places``."""

    places: Places
    size: int

    def entries(self) -> int:
        return self.size

    def entry(self, k: int) -> tuple[int, float]:
        return int(self.places[k]), 1.0


@part(saved=["amounts"])
class Dense(NamedTuple):
    amounts: Floats
    size: int

    def entries(self) -> int:
        return self.size

    def entry(self, k: int) -> tuple[int, float]:
        return k, self.amounts[k]

    def add(self, scale: float, x: Vector) -> None:
        add(self.amounts, scale, x)

    def clear(self) -> None:
        fill(self.amounts, self.size, 0.0)


@part
class Paired(NamedTuple):
    """φ(s, a): the features of a state, put in the weights of one action out of ``actions``."""

    x: Vector
    action: int
    actions: int

    def entries(self) -> int:
        return self.x.entries()

    def entry(self, k: int) -> tuple[int, float]:
        place, amount = self.x.entry(k)
        return place * self.actions + self.action, amount


@part(saved=["places", "amounts", "listing", "live"])
class Sparse(NamedTuple):
    """A vector that grows and shrinks. Every operation costs only its live entries."""

    places: Places
    amounts: Floats
    listing: Places  # for each place, 1 + its position in the two lists above, or 0 if absent
    live: Ints

    def entries(self) -> int:
        return int(self.live[0])

    def entry(self, k: int) -> tuple[int, float]:
        return int(self.places[k]), self.amounts[k]

    def position(self, place: int) -> int:
        """Where ``place`` is listed. If it was absent, it now has the amount zero."""
        if self.listing[place] == 0:
            k = self.live[0]
            self.places[k], self.amounts[k] = place, 0.0
            self.listing[place] = self.live[0] = k + 1
        return int(self.listing[place]) - 1

    def add(self, scale: float, x: Vector) -> None:
        for k in range(x.entries()):
            place, amount = x.entry(k)
            self.amounts[self.position(place)] += scale * amount

    def overlap(self, x: Vector) -> float:
        """Its dot product with ``x``, whose places it then lists."""
        total = 0.0
        for k in range(x.entries()):
            place, amount = x.entry(k)
            total += amount * self.amounts[self.position(place)]
        return total

    def drop_below(self, smallest: float) -> None:
        kept = 0
        for k in range(self.live[0]):
            place, amount = self.places[k], self.amounts[k]
            stays = int(abs(amount) >= smallest)
            self.places[kept], self.amounts[kept] = place, amount
            kept += stays
            self.listing[place] = kept * stays
        self.live[0] = kept

    def clear(self) -> None:
        for k in range(self.live[0]):
            self.listing[self.places[k]] = 0
        self.live[0] = 0

    def check(self) -> None:
        live, size = self.entries(), len(self.listing)
        check_saved(0 <= live <= size and (self.places[:live] < size).all(), "trace")
        listed = self.listing[self.places[:live]] == np.arange(1, live + 1)
        check_saved(listed.all() and np.count_nonzero(self.listing) == live, "trace")


def zeros_like_features(size: int, active: int) -> Accumulator:
    """Room for sums of feature vectors that list ``active`` of their ``size`` entries."""
    return Dense(aligned_zeros(size), size) if active == size else sparse_zeros(int(size))


def sparse_zeros(size: int) -> Sparse:
    places, listing = np.zeros(size, np.uint32), np.zeros(size, np.uint32)
    return Sparse(places, np.zeros(size), listing, np.zeros(1, np.int64))
