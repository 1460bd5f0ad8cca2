"""What a refit leaves for a loop to act on."""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.guard import Guard
from fewstep.core.task import NO_BOUND

TRUSTS = np.array([0.0, 0.1, 0.3, NO_BOUND])
"""The largest correction at each level of trust, as a share of the action's range."""
RATES = (1 / 4, 1 / 16)  # of the controller's fading averages
UPSET_RATE = 0.01


def reading_lags(lags: int | str) -> int:
    return 1 if isinstance(lags, str) else min(lags, 2)


class Tuned(NamedTuple):
    weights: Floats  # of [1, y, m]
    resting: Floats  # as in ``History``
    trust: Floats  # These five are as in ``Guard``.
    known: Floats
    fade: Floats
    band: Floats
    effects: Floats
    dither: Floats  # its largest size, or zero until a model has set that
    step: int = 0  # at which it was made
    level: int = 0  # of trust
    lags: int = 0  # the earlier actions that have weights
    saving: float = 0.0  # the share of the old controller's cost that it saved in the model
    upset: float = -NO_BOUND  # A fading mean of the rewards under this is unlike any before.

    @classmethod
    def blank(cls, guard: Guard, inputs: int) -> Tuned:
        """It holds the middle of the action's range."""
        size, count = guard.effects.shape
        weights = np.vstack([guard.bounds.mean(axis=0), np.zeros((inputs, count))])
        learned = guard.trust, guard.known, guard.fade, guard.band, guard.effects
        return cls(weights, weights[: 1 + size].T.copy(), *learned, np.zeros(count))

    def guard(self, given: Guard) -> Guard:
        shared = set(self._fields) & set(given._fields)
        return given._replace(**{name: getattr(self, name) for name in shared})
