"""A ridge least-squares forecast of the next disturbance's score, and its errors on the record."""

from dataclasses import dataclass

import numpy as np

from fewstep.agents.replay.context import History
from fewstep.core.arrays import Floats

# The last disturbance is the surer guide, so its weight is shrunk less than the average's.
_SHRINKAGE = np.diag([0.1, 1.0])
_BORROWED_CYCLES = 20


@dataclass(frozen=True)
class Forecast:
    """One season's forecast."""

    weights: Floats
    recorded: Floats
    """What it forecasts for each recorded context."""
    surprises: Floats
    """Each of its errors, had that step been left out of the fit."""


def fit_forecasts(history: History, ridge: float) -> list[Forecast]:
    """Solve (X'WX + ridge I) w = X'Wy in each season, for the contexts X before the scores y.

    A season's own pairs weigh 1. Persistence changes slowly round the cycle, so the other
    seasons' pairs count too, half as much with each season between, and as 20 cycles in all.
    """
    pairs = [history.pairs(season) for season in range(history.seasons)]
    grams = np.array([x.T @ x for x, _ in pairs])
    moments = np.array([x.T @ y for x, y in pairs])
    sizes, seasons = np.array([len(y) for _, y in pairs]), np.arange(history.seasons)
    forecasts = []
    for season, (contexts, outcomes) in enumerate(pairs):
        apart = np.abs(seasons - season)
        shares = 0.5 ** np.minimum(apart, history.seasons - apart) * (apart > 0)
        shares *= _BORROWED_CYCLES / max(shares @ sizes, 1)
        shares[season] = 1
        inverse = np.linalg.inv(np.tensordot(shares, grams, 1) + ridge * _SHRINKAGE)
        weights = inverse @ (shares @ moments)
        leverage = np.einsum("ti,ij,tj->t", contexts, inverse, contexts)
        recorded = contexts @ weights
        forecasts.append(Forecast(weights, recorded, (outcomes - recorded) / (1 - leverage)))
    return forecasts


def held_out_error(history: History, ridge: float) -> float:
    """Return the forecasts' mean squared error when each step in turn is left out."""
    surprises = [forecast.surprises for forecast in fit_forecasts(history, ridge)]
    return float(np.mean(np.concatenate(surprises) ** 2))
