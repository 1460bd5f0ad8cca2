"""Stochastic dynamic programming on a fitted inflow model, as hydrologists practise it.

The model is a periodic autoregression in normal scores, with normal errors, on last month's inflow
and the recent mean. To make the contest fair, the SDP has the learned rule's information, grids,
cross-validated forecast and backward recursion. Only the source of its probabilities differs.
"""

from dataclasses import asdict

import numpy as np
from scipy.special import ndtri

from fewstep.agents.replay import Replay
from fewstep.agents.replay.forecast import Forecast
from fewstep.core.arrays import Floats
from fewstep.reservoir.rules.base import Tabulated, Training

_QUANTILES = 200


class _NormalErrors(Replay):
    def scenarios(self, forecast: Forecast, expected: Floats) -> tuple[Floats, Floats]:
        errors = forecast.surprises.std() * ndtri((np.arange(_QUANTILES) + 0.5) / _QUANTILES)
        return errors, np.full((len(expected), _QUANTILES), 1 / _QUANTILES)


def fit_sdp(training: Training) -> Tabulated:
    return training.solve(_NormalErrors(**asdict(training.tuned)))
