"""The logged behaviour as a model sees it: a test of that model, and the policy's rival in it."""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.logs.estimate import Stretch

_TOLERATED = 0.15  # the share of the logged return that a back-test may miss by, beyond chance


class BackTest(NamedTuple):
    logged: float
    modelled: float
    chance: float
    """How far apart those two returns may be by luck."""
    possible: tuple[float, float]
    """The lowest and the highest return."""

    @property
    def miss(self) -> float:
        return self.modelled - self.logged

    @property
    def passes(self) -> bool:
        """Whether the behaviour earns in the model what it really did."""
        size = min(abs(self.logged), float(self.shortfall(self.logged)))
        return bool(abs(self.miss) <= self.chance + _TOLERATED * size + 1e-5 * abs(self.logged))

    def stretch(self, label: str) -> Stretch:
        return Stretch(label, self.logged, self.modelled)

    def shortfall(self, returns: Floats | float) -> Floats:
        """From the highest return. Chance scales this more than it shifts it."""
        least, most = self.possible
        return np.asarray(np.maximum(most - returns, 1e-9 * (most - least) + 1e-300))
