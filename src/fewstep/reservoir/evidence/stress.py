"""Stress tests: the held-out years made drier, and long synthetic records."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, ndtr

from fewstep.core.arrays import Floats
from fewstep.models.rollout import rollout
from fewstep.models.seasonal.sites import SiteInflows
from fewstep.reservoir.evidence.indices import run_indices
from fewstep.reservoir.physics import Columns, Months
from fewstep.reservoir.seasons import SEASON_OF_PERIOD, SEASONS
from fewstep.reservoir.simulator import monthly_means, part_of

DRYING = (0.1, 0.2, 0.3)
SYNTHETIC_YEARS = 2_000
SYNTHETIC, MODELLED = "synthetic", "inflow model"
_NEIGHBOURS = 8
_RUN_YEARS = 50


def synthetic_months(training: Months, years: int, seed: int) -> Months:
    """Return new years with the training years' annual mean, variance and persistence.

    Yearly totals follow a gamma distribution with lag-one correlation. Each is spread over its
    months and sites like a recorded year of similar size (the method of fragments: Svanidze, 1980).
    It is not the model that the rules are fitted on, so that it favours none of them.
    """
    rng = np.random.default_rng(seed)
    # Years are cut in the driest month, where a join disturbs least.
    sites = training.inflow.reshape(len(training.inflow), -1)
    first = int(monthly_means(training, sites.sum(axis=1)).argmin())
    flows = sites[(first - SEASON_OF_PERIOD[training.period[0]]) % SEASONS :]
    recorded = flows[: len(flows) // SEASONS * SEASONS].reshape(-1, SEASONS * sites.shape[1])
    sums = recorded.sum(axis=1)
    totals = _yearly_totals(sums, years, rng)

    donors = recorded[sums > 0] if (sums > 0).any() else np.ones_like(recorded[:1])
    sizes = donors.sum(axis=1)
    nearest = np.abs(np.log(sizes) - np.log(totals + 1e-300)[:, None]).argsort(axis=1)
    chosen = nearest[np.arange(years), rng.integers(min(_NEIGHBOURS, len(sizes)), size=years)]
    inflow = donors[chosen] * (totals / sizes[chosen])[:, None]
    inflow = inflow.reshape(-1, *training.inflow.shape[1:])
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


def scenarios(months: Months, start: int, years: int, seed: int) -> dict[str, tuple[Months, int]]:
    """Return each scenario's months, and the first of them that counts."""
    found = {}
    for share in (0.0, *DRYING):
        inflow = months.inflow.copy()
        inflow[start:] -= share * np.abs(inflow[start:])
        found[f"{share:.0%} drier" if share else "held-out"] = months._replace(inflow=inflow), start
    return found | {
        SYNTHETIC: (synthetic_months(part_of(months, 0, start), years + 1, seed), SEASONS)
    }


def modelled_months(inflows: SiteInflows, training: Months, years: int, seed: int) -> Months:
    """Return years of the model that the learned rule is fitted on, in runs laid end to end."""
    rng, recorded = np.random.default_rng(seed), inflows.along(inflows.record, inflows.first_season)
    starts = rng.choice(recorded[recorded[:, 0] == 0], -(-years // _RUN_YEARS))
    steps = rollout(inflows, lambda states: states, starts, SEASONS * min(years, _RUN_YEARS), rng)
    runs = np.stack([inflows.inflows(step.successors) for step in steps], axis=1)
    month = np.arange(SEASONS * years) % SEASONS
    losses = monthly_means(training, training.evaporation)[month]
    return Months(month, np.concatenate(runs)[: len(month)], losses)


def stress_tests(
    tests: Mapping[str, tuple[Months, int]],
    methods: Iterable[str],
    operate: Callable[[str, Months, int, bool], Columns],
) -> pd.DataFrame:
    """Return each rule's yearly penalty and indices in each scenario. No rule is refitted.

    ``operate`` gets the method, the scenario, and whether that is made up and so starts full.
    """
    rows = []
    for (scenario, (series, first)), method in product(tests.items(), methods):
        run = operate(method, series, first, scenario in (SYNTHETIC, MODELLED))
        row: dict[str, object] = {"scenario": scenario, "method": method}
        row |= {f"{it}_per_year": SEASONS * run[it].mean() for it in ("penalty", "energy_gwh")}
        rows.append(row | run_indices(run))
    return pd.DataFrame(rows)
