"""A ridge least-squares forecast of the next disturbance's score, and its errors on the record."""

from dataclasses import dataclass

import numpy as np

from fewstep.agents.replay.context import History
from fewstep.core.arrays import Floats

# The last disturbance is the surer guide, so its weight is shrunk less than the average's.
_SHRINKAGE = np.diag([0.1, 1.0])


@dataclass(frozen=True)
class Forecast:
    """One season's forecast."""

    weights: Floats
    recorded: Floats
    """What it forecasts for each recorded context."""
    surprises: Floats
    """Each of its errors, had that year been left out of the fit."""


def fit_forecast(history: History, season: int, ridge: float) -> Forecast:
    """Solve (X'X + ridge I) w = X'y for the contexts X that came before the scores y."""
    contexts, outcomes = history.pairs(season)
    inverse = np.linalg.inv(contexts.T @ contexts + ridge * _SHRINKAGE)
    weights = inverse @ contexts.T @ outcomes
    leverage = np.einsum("ti,ij,tj->t", contexts, inverse, contexts)
    recorded = contexts @ weights
    return Forecast(weights, recorded, (outcomes - recorded) / (1 - leverage))


def held_out_error(history: History, ridge: float) -> float:
    """Return the forecasts' mean squared error when each year in turn is left out."""
    forecasts = (fit_forecast(history, season, ridge) for season in range(history.seasons))
    return float(np.mean(np.concatenate([forecast.surprises for forecast in forecasts]) ** 2))
