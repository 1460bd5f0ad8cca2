"""The least penalty that an operator could reach who knew every future inflow."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.jit import kernel, part
from fewstep.reservoir.physics import Months, Works, interpolate
from fewstep.reservoir.simulator import Curves, Simulator

_STORAGES = 301
_RELEASES = 15
_HALVINGS = 7


@part
class _Backup(NamedTuple):
    """One month, with the costs that lie ``ahead`` of each storage on the ``grid``."""

    works: Works
    period: int
    inflow: float
    evaporation: float
    grid: Floats
    ahead: Floats

    def cost(self, storage: float, release: float) -> tuple[float, float]:
        """Return the cost from here on, and the next storage."""
        outcome = self.works.operate(self.period, storage, self.inflow, self.evaporation, release)
        return outcome[-1] + interpolate(outcome[0], self.grid, self.ahead), outcome[0]

    def best(self, storage: float, releases: Floats) -> tuple[float, float]:
        """Scan the ``releases``, then close in on the best. Return its cost, and it."""
        least, at = np.inf, 0
        for place in range(len(releases)):
            cost = self.cost(storage, releases[place])[0]
            if cost < least:
                least, at = cost, place
        below, above = releases[max(at - 1, 0)], releases[min(at + 1, len(releases) - 1)]
        chosen, step = releases[at], max(releases[at] - below, above - releases[at])
        for _ in range(_HALVINGS):
            step /= 2
            for release in (chosen - step, chosen + step):
                cost = self.cost(storage, release)[0]
                if cost < least:
                    least, chosen = cost, release
        return least, chosen


@kernel
def _plan(
    works: Works,
    months: Months,
    grid: Floats,
    choices: Floats,
    storage: float,
    to_go: Floats,
    plan: Floats,
) -> None:
    """Fill the costs to go backwards, then follow them forwards from ``storage``."""
    period, inflow, evaporation = months
    for t in range(len(plan) - 1, -1, -1):
        month = _Backup(works, period[t], inflow[t], evaporation[t], grid, to_go[t + 1])
        for node in range(len(grid)):
            to_go[t, node] = month.best(grid[node], choices[period[t]])[0]
    for t in range(len(plan)):
        month = _Backup(works, period[t], inflow[t], evaporation[t], grid, to_go[t + 1])
        plan[t] = month.best(storage, choices[period[t]])[1]
        storage = month.cost(storage, plan[t])[1]


def foresight(
    simulator: Simulator, months: Months, storage: float, others: Iterable[dict[str, Floats]] = ()
) -> dict[str, Floats]:
    """Return the best operation of ``months``, by deterministic dynamic programming.

    Whoever knows the future can also copy any of the ``others``, so where the grid's small error
    leaves one of them ahead, that one is the bound.
    """
    simulator = simulator.with_any_cut()
    grid, steps = simulator.storage_grid(_STORAGES), len(months.period)
    to_go, plan = np.zeros((steps + 1, len(grid))), np.empty(steps)
    _plan(simulator.works, months, grid, simulator.release_grid(_RELEASES), storage, to_go, plan)
    planned = simulator.run(months, Curves.flat(plan), storage)
    return min([planned, *others], key=lambda run: run["penalty"].sum())
