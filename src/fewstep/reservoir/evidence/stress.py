"""Stress tests: the held-out years made drier, and a long synthetic record."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, ndtr

from fewstep.core.arrays import Floats
from fewstep.reservoir.evidence.indices import supply_indices
from fewstep.reservoir.physics import Months
from fewstep.reservoir.rules.base import Rule, Training
from fewstep.reservoir.seasons import SEASON_OF_PERIOD, SEASONS
from fewstep.reservoir.simulator import monthly_means

DRYING = (0.1, 0.2, 0.3)
SYNTHETIC_YEARS = 2_000
_NEIGHBOURS = 8


def synthetic_months(training: Months, years: int, seed: int) -> Months:
    """Return new years with the training years' annual mean, variance and persistence.

    Yearly totals follow a gamma distribution with lag-one correlation. Each is spread over its
    months like a recorded year of similar size (the method of fragments: Svanidze, 1980).
    It is not the model that the rules are fitted on, so that it favours none of them.
    """
    rng = np.random.default_rng(seed)
    # Years are cut in the driest month, where a join disturbs least.
    first = int(monthly_means(training, training.inflow).argmin())
    flows = training.inflow[(first - SEASON_OF_PERIOD[training.period[0]]) % SEASONS :]
    recorded = flows[: len(flows) // SEASONS * SEASONS].reshape(-1, SEASONS)
    sums = recorded.sum(axis=1)
    totals = _yearly_totals(sums, years, rng)

    donors = recorded[sums > 0] if (sums > 0).any() else np.ones((1, SEASONS))
    sizes = donors.sum(axis=1)
    nearest = np.abs(np.log(sizes) - np.log(totals + 1e-300)[:, None]).argsort(axis=1)
    chosen = nearest[np.arange(years), rng.integers(min(_NEIGHBOURS, len(sizes)), size=years)]
    inflow = (donors[chosen] * (totals / sizes[chosen])[:, None]).ravel()
    month = (first + np.arange(SEASONS * years)) % SEASONS
    return Months(month, inflow, monthly_means(training, training.evaporation)[month])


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


def stress_tests(
    training: Training, rules: Mapping[str, Rule], months: Months, storage: float, seed: int
) -> pd.DataFrame:
    """Return each rule's yearly penalty and indices in each scenario. No rule is refitted."""
    start, scenarios = len(training.months.period), {}
    for share in (0.0, *DRYING):
        inflow = months.inflow.copy()
        inflow[start:] -= share * np.abs(inflow[start:])
        name = f"{share:.0%} drier" if share else "held-out"
        scenarios[name] = months._replace(inflow=inflow), start, storage
    synthetic = synthetic_months(training.months, SYNTHETIC_YEARS + 1, seed)
    scenarios["synthetic"] = synthetic, SEASONS, training.simulator.full(synthetic.period[SEASONS])

    rows = []
    for scenario, (series, first, initial) in scenarios.items():
        demand = training.simulator.works.demand[series.period[first:]]
        for method, rule in rules.items():
            run = training.operate(rule, series, first, initial)
            row: dict[str, object] = {"scenario": scenario, "method": method}
            row |= {f"{it}_per_year": SEASONS * run[it].mean() for it in ("penalty", "energy_gwh")}
            rows.append(row | supply_indices(run["deficit"], demand))
    return pd.DataFrame(rows)
