"""Long records of years that never were, to tune stages on and to test rules."""

import numpy as np
from scipy.special import gammaincinv, ndtr

from fewstep.core.arrays import Floats
from fewstep.reservoir.physics import Months
from fewstep.reservoir.seasons import MONTHS, SEASONS, Calendar, regrouped

_NEIGHBOURS = 8


def _in_common_years(training: Months, calendar: Calendar) -> Months:
    """Return the record in years that all have the same steps, which are then its periods."""
    if calendar.is_monthly:
        return training._replace(period=calendar.month[training.period])
    edges, count = calendar.edges(training.period), calendar.common
    grid = (SEASONS * np.arange(edges[-1] // SEASONS + 1)[:, None] + calendar.phase[:count]).ravel()
    places = np.flatnonzero((grid >= edges[0]) & (grid <= edges[-1]))
    return Months(places[:-1] % count, *(regrouped(it, edges, grid[places]) for it in training[1:]))


def synthetic_months(
    training: Months, years: int, seed: int, calendar: Calendar = MONTHS
) -> Months:
    """Return new years with the training years' annual mean, variance and persistence.

    Yearly totals follow a gamma distribution with lag-one correlation. Each is spread over its
    months and sites like a recorded year of similar size (the method of fragments: Svanidze, 1980).
    It is not the model that the rules are fitted on, so that it favours none of them.
    """
    rng = np.random.default_rng(seed)
    training, count = _in_common_years(training, calendar), calendar.common

    def means(values: Floats) -> Floats:
        return np.array([values[training.period == it].mean(axis=0) for it in range(count)])

    # Years are cut in the driest step, where a join disturbs least.
    sites = training.inflow.reshape(len(training.inflow), -1)
    first = int(means(sites.sum(axis=1)).argmin())
    flows = sites[(first - training.period[0]) % count :]
    recorded = flows[: len(flows) // count * count].reshape(-1, count * sites.shape[1])
    sums = recorded.sum(axis=1)
    totals = _yearly_totals(sums, years, rng)

    donors = recorded[sums > 0] if (sums > 0).any() else np.ones_like(recorded[:1])
    sizes = donors.sum(axis=1)
    nearest = np.abs(np.log(sizes) - np.log(totals + 1e-300)[:, None]).argsort(axis=1)
    chosen = nearest[np.arange(years), rng.integers(min(_NEIGHBOURS, len(sizes)), size=years)]
    inflow = donors[chosen] * (totals / sizes[chosen])[:, None]
    inflow = inflow.reshape(-1, *training.inflow.shape[1:])
    period = (first + np.arange(count * years)) % count
    return Months(period, inflow, means(training.evaporation)[period])


def _yearly_totals(sums: Floats, years: int, rng: np.random.Generator) -> Floats:
    mean, variance = max(sums.mean(), 0.0), sums.var(ddof=1)
    if not mean or variance <= (1e-6 * mean) ** 2:
        return np.full(years, mean)
    anomalies = sums - mean
    persistence = anomalies[1:] @ anomalies[:-1] / (anomalies @ anomalies)
    scores = rng.standard_normal(years)
    for year in range(1, years):
        scores[year] = persistence * scores[year - 1] + np.sqrt(1 - persistence**2) * scores[year]
    return np.asarray(gammaincinv(mean**2 / variance, ndtr(scores)) * variance / mean)
