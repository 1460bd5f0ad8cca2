"""The logged behaviour as a model sees it: a test of that model, and the policy's rival in it."""

import math
from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.logs.estimate import Stretch
from fewstep.logs.returns import LoggedReturn
from fewstep.logs.scoring import Score

_TOLERATED = 0.1  # the share of the logged return that a back-test may miss by, beyond chance


class BackTest(NamedTuple):
    logged: LoggedReturn
    played: Score
    possible: tuple[float, float]
    """The lowest and the highest return."""

    @property
    def miss(self) -> float:
        return float(self.played.modelled - self.logged.logged_return)

    @property
    def passes(self) -> bool:
        """Whether the behaviour earns in the model what it really did."""
        real = self.logged.logged_return
        size = min(abs(real), float(self._shortfall(real)))
        chance = 2 * math.hypot(self.logged.logged_error, self.played.error)
        return bool(abs(self.miss) <= chance + _TOLERATED * size + 1e-5 * abs(real))

    def stretch(self, label: str) -> Stretch:
        return Stretch(label, self.logged.logged_return, float(self.played.modelled))

    def share_left(self, returns: Floats, behaviours: Floats | float) -> Floats:
        """How much of the behaviour's shortfall from the highest return a policy leaves.

        Chance scales a cost more than it shifts it, so this is steadier than their difference.
        """
        return self._shortfall(returns) / self._shortfall(behaviours)

    def as_return(self, share: Floats) -> float:
        return float(share * self._shortfall(self.played.modelled))

    def verdict(self, value: float, below: float, above: float) -> str:
        """Compare a policy's ``value``, which may be out by so much, with the behaviour's."""
        gain, chance = value - self.played.modelled, 2 * self.played.error + 1e-6 * abs(value)
        if gain - max(-self.miss, 0) > math.hypot(below, chance):
            return "better"
        return "worse" if -gain - max(self.miss, 0) > math.hypot(above, chance) else "unclear"

    def _shortfall(self, returns: Floats | float) -> Floats:
        least, most = self.possible
        return np.asarray(np.maximum(most - returns, 1e-9 * (most - least) + 1e-300))
