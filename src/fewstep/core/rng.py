"""Random numbers that inline into a compiled loop."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewstep.core.jit import part, wrapping_add


@part(saved=["words"])
class Rng(NamedTuple):
    """The SFC64 generator. It gives the same bits as NumPy's."""

    words: NDArray[np.uint64]

    def uniform(self) -> float:
        """A draw from [0, 1)."""
        a, b, c, counter = self.words[0], self.words[1], self.words[2], self.words[3]
        bits = wrapping_add(wrapping_add(a, b), counter)
        self.words[0] = b ^ (b >> np.uint64(11))
        self.words[1] = wrapping_add(c, c << np.uint64(3))
        self.words[2] = wrapping_add((c << np.uint64(24)) | (c >> np.uint64(40)), bits)
        self.words[3] = wrapping_add(counter, np.uint64(1))
        return float(np.int64(bits >> np.uint64(11))) * 2.0**-53

    def between(self, low: float, high: float) -> float:
        """A draw from [low, high)."""
        return low + (high - low) * self.uniform()

    def below(self, count: int) -> int:
        """A draw from 0, 1, ..., count - 1."""
        return int(self.uniform() * count)

    def normal(self) -> float:
        """A standard normal draw, by the Box-Muller transform."""
        radius = math.sqrt(-2.0 * math.log(1.0 - self.uniform()))
        return radius * math.cos(2.0 * math.pi * self.uniform())

    def draws(self) -> int:
        """A count that goes up with every draw."""
        return int(np.int64(self.words[3]))

    def check(self) -> None:
        """Any four words are a valid state."""


def seeded(seed: int, stream: int = 0) -> Rng:
    """A generator. Different streams of one seed are independent."""
    return Rng(first_words(seed, stream).copy())


@functools.lru_cache(maxsize=8192)  # Hashing a seed takes longer than a short test episode.
def first_words(seed: int, stream: int) -> NDArray[np.uint64]:
    """The state that ``seeded`` begins with. It is shared, so copy it."""
    sequence = np.random.SeedSequence(seed, spawn_key=(stream,))
    return np.random.SFC64(sequence).state["state"]["state"]
