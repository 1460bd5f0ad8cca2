"""Whole cycles of inflow that may follow the present, at one site or many.

Each coming step's score is regressed directly on what is known now. The errors of all steps and
sites are drawn together, with the covariance that they had in the record, so that droughts last
as long and spread as widely as they did.
"""

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.least_squares import Ridge
from fewstep.models.seasonal.context import running_average
from fewstep.models.seasonal.history import Scores

_RIDGE = 3.0
# A record understates how far the future can stray.
_SPREAD = 1.1


def traces(
    record: Floats,
    first_season: int,
    seasons: int,
    memory: float,
    now: Floats,
    count: int,
    rng: np.random.Generator,
    signal: tuple[Floats, float] | None = None,
) -> Floats:
    """Return inflows by trace, step and site, after the state ``now``, a row (m, *u, *q).

    ``signal`` is a forecast's value as each recorded step opened, and its value now.
    """
    season, present = int(now[0]), now[1:].reshape(2, -1)
    starts = np.arange(
        (season - first_season - 1) % seasons + 1, len(record) - seasons + 1, seasons
    )
    if signal:
        starts = starts[np.isfinite(signal[0][starts])]
    draws = rng.standard_normal((count // 2, len(starts)))
    draws = _SPREAD * np.vstack([draws, -draws]) / np.sqrt(len(starts))
    found = np.empty((len(draws), seasons, record.shape[1]))
    for site, inflow in enumerate(record.T):
        average = running_average(inflow, memory, inflow.mean())
        known = [(average[starts - 1], present[0, site]), (inflow[starts - 1], present[1, site])]
        known += [(signal[0][starts], signal[1])] if signal else []
        features = np.column_stack([Scores(past).score(np.append(past, it)) for past, it in known])
        regression = Ridge(features[:-1], _RIDGE)
        unexplained = 1 - regression.leverages(features[:-1])
        for ahead in range(seasons):
            scale = Scores(inflow[starts + ahead])
            scores = scale.score(inflow[starts + ahead])
            fitted = features @ regression.fit(scores)
            errors = (scores - fitted[:-1]) / unexplained
            found[:, ahead, site] = scale.value(fitted[-1] + draws @ errors)
    return found
