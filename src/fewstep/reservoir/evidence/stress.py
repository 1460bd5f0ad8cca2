"""Stress tests: less water, more demand, less storage, and long synthetic records."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from fewstep.models.rollout import rollout
from fewstep.models.seasonal.sites import SiteInflows
from fewstep.reservoir.evidence.indices import run_indices
from fewstep.reservoir.inputs import Inputs
from fewstep.reservoir.physics import Columns, Months
from fewstep.reservoir.seasons import SEASONS, Calendar
from fewstep.reservoir.simulator import monthly_means, part_of
from fewstep.reservoir.study_settings import Stress
from fewstep.reservoir.synthetic import synthetic_months

SYNTHETIC_YEARS = 2_000
SYNTHETIC, MODELLED = "synthetic", "inflow model"
_RUN_YEARS = 50


class Scenario(NamedTuple):
    steps: Months
    start: int
    """The first step that counts."""
    growth: float = 0.0
    loss: float = 0.0
    """The shares by which the demand has grown, and the active storage has shrunk."""
    made_up: bool = False
    """If so it starts full."""


def scenarios(inputs: Inputs, stress: Stress, years: int, seed: int) -> dict[str, Scenario]:
    steps, start, calendar = inputs.steps, inputs.start, inputs.calendar
    found = {"held-out": Scenario(steps, start)}
    for share in stress.drier:
        inflow = steps.inflow.copy()
        inflow[start:] -= share * np.abs(inflow[start:])
        found[f"{100 * share:g}% drier"] = Scenario(steps._replace(inflow=inflow), start)
    for share in stress.demand_growth:
        found[f"{100 * share:g}% more demand"] = Scenario(steps, start, growth=share)
    for share in stress.storage_loss:
        found[f"{100 * share:g}% less storage"] = Scenario(steps, start, loss=share)
    synthetic = synthetic_months(part_of(steps, 0, start), years + 1, seed, calendar)
    return found | {SYNTHETIC: Scenario(synthetic, calendar.common, made_up=True)}


def synthetic_years(calendar: Calendar, most: int = SYNTHETIC_YEARS) -> int:
    """Shorter steps have fewer years, down to a tenth."""
    return max(most * SEASONS // calendar.common, most // 10)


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
    tests: Mapping[str, Scenario],
    methods: Iterable[str],
    operate: Callable[[str, Scenario], Columns],
    per_year: float,
) -> pd.DataFrame:
    """Return each rule's yearly penalty and indices in each scenario. No rule is refitted."""
    rows = []
    for (name, scenario), method in product(tests.items(), methods):
        run = operate(method, scenario)
        row: dict[str, object] = {"scenario": name, "method": method}
        row |= {f"{it}_per_year": per_year * run[it].mean() for it in ("penalty", "energy_gwh")}
        rows.append(row | run_indices(run, per_year))
    return pd.DataFrame(rows)
