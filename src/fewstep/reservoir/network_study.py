"""A network's study: fit on the training years, judge on the rest, and refit for use."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fewstep.agents.water_values import WaterValues
from fewstep.core.arrays import Floats
from fewstep.core.limits import refuse_past
from fewstep.core.settings import call_with
from fewstep.reservoir.evidence.droughts import worst_droughts
from fewstep.reservoir.evidence.indices import supply_indices
from fewstep.reservoir.evidence.stress import (
    MODELLED,
    SYNTHETIC_YEARS,
    modelled_months,
    scenarios,
    stress_tests,
)
from fewstep.reservoir.findings import NetworkFindings
from fewstep.reservoir.inputs import Inputs, read_inputs
from fewstep.reservoir.network.accounts import accounts, totals
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.minimums import check_minimums, missed_minimums
from fewstep.reservoir.network.month import Run
from fewstep.reservoir.network.operating_rule import NetworkRule
from fewstep.reservoir.network.operator import Operator
from fewstep.reservoir.network.plans import foresight
from fewstep.reservoir.network.rules import (
    Learned,
    Priorities,
    fit_learned,
    fit_priorities,
    follow,
    follow_forecast,
)
from fewstep.reservoir.network.simulator import full
from fewstep.reservoir.physics import Columns, Months
from fewstep.reservoir.procedure import judge, method_table, written_method
from fewstep.reservoir.results import Results
from fewstep.reservoir.seasons import SEASON_OF_PERIOD, SEASONS
from fewstep.reservoir.simulator import part_of
from fewstep.reservoir.study_settings import NETWORK_LEARNER, StudySettings
from fewstep.reservoir.works import initial_storage
lazy from fewstep.reservoir.report.network_page import network_page

MAX_ARC_MONTHS = 2_000_000
_SYNTHETIC_STORE_YEARS = 10_000
_NEARLY = 0.005
_SELDOM = 0.1
_COLUMNS = (
    "date method kind name inflow arrivals storage release spill diverted evaporation end_storage "
    "energy_gwh water_value flow demand deficit penalty"
)


@dataclass(frozen=True, eq=False, repr=False)
class NetworkResults(NetworkFindings, Results):
    def _page(self) -> str:
        return network_page(self)


def study_network(study: StudySettings) -> NetworkResults:
    learner = learner_of(study)
    inputs = read_inputs(study)
    network = Network(study, study.objective, inputs.unit)
    months, start, training, test = inputs.months, inputs.start, inputs.training, inputs.test
    size = len(months.period) * len(network.wiring.tails)
    refuse_past(MAX_ARC_MONTHS, size, "months times arcs of a network", "Use fewer years.")
    stored = opening_storage(network, test.period[0])
    check_minimums(network, training)

    def fit(method: str, years: Months) -> Learned | Priorities:
        inflows = learner.model(years.inflow, int(SEASON_OF_PERIOD[years.period[0]]), SEASONS)
        operator = Operator(network, inflows, study.inflow_known)
        if method == "sop":
            return fit_priorities(operator, years)
        return fit_learned(operator, learner, study.seed)

    rules = {method: fit(method, training) for method in ("learned", "sop")}
    learned = rules["learned"]
    assert isinstance(learned, Learned)
    runs = {name: follow(rule, months, start, stored) for name, rule in rules.items()}
    runs["rolling"] = follow_forecast(learned.operator, months, start, stored)
    runs["foresight"] = foresight(network, test, runs.values())
    wholes = {name: totals(network, test, run) for name, run in runs.items()}

    def operate(method: str, series: Months, first: int, starts_full: bool) -> Columns:
        opening = full(network, series.period[first]) if starts_full else stored
        run = follow(rules[method], series, first, opening)
        return totals(network, part_of(series, first), run)

    inflows = learned.operator.inflows
    years = min(SYNTHETIC_YEARS, _SYNTHETIC_STORE_YEARS // len(network.stores))
    tests = scenarios(months, start, years, study.seed)
    tests[MODELLED] = modelled_months(inflows, training, years + 1, study.seed), SEASONS
    last = learned.operator.known(months, start)[-1:]
    balance = ["inflow", "supplied"], ["delivered", "outflow", "evaporation"]
    sop = wholes["sop"]
    # A network is seldom full everywhere at once, so a spell ends when it nearly is.
    drawn = sop["storage"] - sop["end_storage"] + sop["deficit"] * sop["demand"]
    drawn -= _NEARLY * network.spans[-1]
    found = judge(
        study,
        inputs,
        wholes,
        method_table(wholes, lambda name: learned.to_fill(last, runs[name].closing[-1]), *balance),
        stress_tests(tests, rules, operate),
        worst_droughts(drawn, 0 * drawn, network.spans[-1]),
        demand_share=_demand_share(network, months),
    )
    verdict, written = found["verdict"], written_method(study, found["verdict"])
    refitted = fit(written, months)
    handed_out = partial(NetworkRule, written, verdict.recommended, rate=inputs.rate)
    trajectories = _trajectories(network, inputs, runs)
    parts = _by_part(trajectories)
    missed = _missed(network, test, runs[verdict.recommended])
    cautions = (*_never_met(parts["demands"]), *verdict.cautions, *missed)
    return NetworkResults(
        **found | {"verdict": replace(verdict, cautions=cautions)},
        learner={"name": NETWORK_LEARNER, **asdict(learner)},
        trajectories=trajectories,
        synthetic_years=years,
        tested_rule=handed_out(rules[written]),
        rule=handed_out(refitted),
        learned=refitted if isinstance(refitted, Learned) else learned,
        **parts,
    )


def learner_of(study: StudySettings) -> WaterValues:
    """A discount would have plants draw their heads down, so by default hydropower has none."""
    defaults = {"gamma": 1.0} if study.objective.hydropower else {}
    return call_with(WaterValues, "learner", defaults | study.learner.others)


def opening_storage(network: Network, period: int) -> Floats:
    """Each reservoir's initial storage, or else full, with nothing on its way."""
    stored, unit = full(network, period), network.unit
    for i, (name, reservoir) in enumerate(network.layout.reservoirs.items()):
        if reservoir.initial_storage is not None:
            given, capacity = reservoir.initial_storage.to(unit)[0], network.works[name].capacity
            stored[i] = initial_storage(given, capacity, unit, f"reservoirs.{name}")
    return stored


def _demand_share(network: Network, months: Months) -> float:
    """What the demands take, over all that the rivers and the supplies could bring."""
    layout = network.layout
    taken = [network.wanted[name].mean() for name, it in layout.demands.items() if not it.in_stream]
    bought = [network.limits(*supply)[:, 1].mean() for supply in layout.named_supplies.items()]
    return float(sum(taken) / ((months.inflow @ network.feeds).sum(axis=1).mean() + sum(bought)))


def _never_met(demands: pd.DataFrame) -> Iterator[str]:
    best = demands[demands["method"] == "foresight"] if len(demands) else demands
    names = [f"'{it['name']}'" for _, it in best.iterrows() if it["time_reliability"] < _SELDOM]
    if names:
        yield (
            f"Even perfect foresight nearly always falls short of {', '.join(names)}, so the "
            "counts of months met and of dry spells say little. Either not enough water can get "
            "there, or the last of it costs more than the shortage does."
        )


def _missed(network: Network, test: Months, run: Run) -> Iterator[str]:
    for what, months in missed_minimums(network, test, run).items():
        yield (
            f"Under the recommended rule there is too little water for {what} in {months.sum()} of "
            f"the {len(months)} held-out months. A minimum carries no penalty: to have water saved "
            "for it, make it a demand."
        )


def _trajectories(network: Network, inputs: Inputs, runs: dict[str, Run]) -> pd.DataFrame:
    dates = inputs.dates[inputs.start :]
    frames = [
        pd.DataFrame({"date": dates, "method": method, "kind": kind, "name": name, **columns})
        for method, run in runs.items()
        for (kind, name), columns in accounts(network, inputs.test, run).items()
    ]
    return pd.concat(frames, ignore_index=True).reindex(columns=_COLUMNS.split())


def _by_part(trajectories: pd.DataFrame) -> dict[str, Any]:
    """Return each method's totals at each reservoir, at each demand, and along each conduit."""

    def of(*kinds: str) -> Any:
        rows = trajectories[trajectories["kind"].isin(kinds)]
        return rows.groupby(["method", "kind", "name"], sort=False)

    sums = ["inflow", "arrivals", "release", "spill", "diverted", "evaporation", "energy_gwh"]
    reservoirs = of("reservoir").agg(
        initial_storage=("storage", "first"),
        **{column: (column, "sum") for column in [*sums, "penalty"]},
        lowest_storage=("end_storage", "min"),
        final_storage=("end_storage", "last"),
    )
    demands = [
        {"method": method, "name": name, "penalty": rows["penalty"].sum()}
        | supply_indices(np.asarray(rows["deficit"]), np.asarray(rows["demand"]))
        for (method, _, name), rows in of("demand")
    ]
    return {
        "reservoirs": reservoirs.droplevel("kind").reset_index(),
        "demands": pd.DataFrame(demands),
        "conduits": of("link", "supply")[["flow", "penalty"]].sum().reset_index(),
    }
