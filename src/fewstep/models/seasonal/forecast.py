"""A ridge least-squares forecast of the next disturbance's score, and its errors on the record."""

from dataclasses import dataclass

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.least_squares import Ridge
from fewstep.models.seasonal.history import History

RIDGES = (1.0, 3.0, 10.0, 30.0)
# The last disturbance is the surer guide, so its weight is shrunk less than the average's.
_SHRINKAGE = np.array([0.1, 1.0])
_BORROWED_CYCLES = 20


@dataclass(frozen=True)
class Forecast:
    """One season's forecast."""

    weights: Floats
    fitted: Floats
    """What it forecasts for each recorded context."""
    residuals: Floats
    """Each of its errors, had that step been left out of the fit."""


def fit_forecasts(history: History, ridge: float) -> list[Forecast]:
    """Solve (X'WX + ridge I) w = X'Wy in each season, for the contexts X before the scores y.

    A season's own pairs weigh 1. Persistence changes slowly round the cycle, so the other
    seasons' pairs count too, half as much with each season between, and as 20 cycles in all.
    """
    pairs = [history.pairs(season) for season in range(history.seasons)]
    # With X = QR, the two rows of R and Q'y stand for all of a season's pairs.
    factors = [(np.linalg.qr(x), y) for x, y in pairs]
    rows = np.concatenate([factor.R for factor, _ in factors])
    targets = np.concatenate([factor.Q.T @ y for factor, y in factors])
    sizes, seasons = np.array([len(y) for _, y in pairs]), np.arange(history.seasons)
    forecasts = []
    for season, (contexts, outcomes) in enumerate(pairs):
        apart = np.abs(seasons - season)
        shares = 0.5 ** np.minimum(apart, history.seasons - apart) * (apart > 0)
        shares *= _BORROWED_CYCLES / max(shares @ sizes, 1)
        shares[season] = 1
        regression = Ridge(rows, ridge * _SHRINKAGE, shares.repeat(len(_SHRINKAGE)))
        weights = regression.fit(targets)
        fitted = contexts @ weights
        residuals = (outcomes - fitted) / (1 - regression.leverages(contexts))
        forecasts.append(Forecast(weights, fitted, residuals))
    return forecasts


def held_out_error(history: History, ridge: float) -> float:
    """Return the forecasts' mean squared error when each step in turn is left out."""
    residuals = [forecast.residuals for forecast in fit_forecasts(history, ridge)]
    return float(np.mean(np.concatenate(residuals) ** 2))
