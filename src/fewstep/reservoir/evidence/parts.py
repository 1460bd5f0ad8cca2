"""How each reservoir, demand and conduit of a network fared, and what calls for caution."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fewstep.reservoir.evidence.indices import supply_indices
from fewstep.reservoir.inputs import Inputs
from fewstep.reservoir.network.accounts import accounts
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.minimums import missed_minimums
from fewstep.reservoir.network.month import Run
from fewstep.reservoir.physics import Months
from fewstep.reservoir.seasons import noun

_SELDOM = 0.1
_COLUMNS = (
    "date method kind name inflow arrivals storage release spill diverted evaporation end_storage "
    "energy_gwh water_value flow demand deficit penalty"
)


def never_met(demands: pd.DataFrame) -> Iterator[str]:
    best = demands[demands["method"] == "foresight"] if len(demands) else demands
    names = [f"'{it['name']}'" for _, it in best.iterrows() if it["time_reliability"] < _SELDOM]
    if names:
        yield (
            f"Even perfect foresight nearly always falls short of {', '.join(names)}, so the "
            "counts of months met and of dry spells say little. Either not enough water can get "
            "there, or the last of it costs more than the shortage does."
        )


def minimums_missed(network: Network, test: Months, run: Run) -> Iterator[str]:
    for what, months in missed_minimums(network, test, run).items():
        yield (
            f"Under the recommended rule there is too little water for {what} in {months.sum()} of "
            f"the {len(months)} held-out {noun(network.calendar.step)}s. A minimum carries no "
            "penalty: to have water saved for it, make it a demand."
        )


def trajectories_of(network: Network, inputs: Inputs, runs: dict[str, Run]) -> pd.DataFrame:
    dates = inputs.dates[inputs.start :]
    frames = [
        pd.DataFrame({"date": dates, "method": method, "kind": kind, "name": name, **columns})
        for method, run in runs.items()
        for (kind, name), columns in accounts(network, inputs.test, run).items()
    ]
    return pd.concat(frames, ignore_index=True).reindex(columns=_COLUMNS.split())


def by_part(trajectories: pd.DataFrame, per_year: float) -> dict[str, Any]:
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
        | supply_indices(np.asarray(rows["deficit"]), np.asarray(rows["demand"]), per_year)
        for (method, _, name), rows in of("demand")
    ]
    return {
        "reservoirs": reservoirs.droplevel("kind").reset_index(),
        "demands": pd.DataFrame(demands),
        "conduits": of("link", "supply")[["flow", "penalty"]].sum().reset_index(),
    }
