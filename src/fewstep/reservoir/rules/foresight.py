"""The least penalty that an operator could reach who knew every future inflow."""

from collections.abc import Iterable

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.jit import jitable, kernel
from fewstep.reservoir.physics import Months, Works, interpolate
from fewstep.reservoir.simulator import Curves, Simulator

_STORAGES = 301
_RELEASES = 15
_HALVINGS = 7


@jitable
def _cost(
    works: Works,
    months: Months,
    t: int,
    storage: float,
    release: float,
    grid: Floats,
    ahead: Floats,
) -> tuple[float, float]:
    outcome = works.operate(
        months.period[t], storage, months.inflow[t], months.evaporation[t], release
    )
    return outcome[-1] + interpolate(outcome[0], grid, ahead), outcome[0]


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
    for t in range(len(plan) - 1, -1, -1):
        for node in range(len(grid)):
            to_go[t, node] = _best(works, months, t, grid[node], choices, grid, to_go[t + 1])[0]
    for t in range(len(plan)):
        plan[t] = _best(works, months, t, storage, choices, grid, to_go[t + 1])[1]
        storage = _cost(works, months, t, storage, plan[t], grid, to_go[t + 1])[1]


@jitable
def _best(
    works: Works,
    months: Months,
    t: int,
    storage: float,
    choices: Floats,
    grid: Floats,
    ahead: Floats,
) -> tuple[float, float]:
    """Scan the month's releases, then close in on the best. Return its cost, and it."""
    releases = choices[months.period[t]]
    least, chosen, step = np.inf, 0.0, 0.0
    for place in range(len(releases)):
        cost = _cost(works, months, t, storage, releases[place], grid, ahead)[0]
        if cost < least:
            least, chosen = cost, releases[place]
            below, above = releases[max(place - 1, 0)], releases[min(place + 1, len(releases) - 1)]
            step = max(chosen - below, above - chosen)
    for _ in range(_HALVINGS):
        step /= 2
        for release in (chosen - step, chosen + step):
            cost = _cost(works, months, t, storage, release, grid, ahead)[0]
            if cost < least:
                least, chosen = cost, release
    return least, chosen


def foresight(
    simulator: Simulator, months: Months, storage: float, others: Iterable[dict[str, Floats]] = ()
) -> dict[str, Floats]:
    """Return the best operation of ``months``, by deterministic dynamic programming.

    Whoever knows the future can also copy any of the ``others``, so where the grid's small error
    leaves one of them ahead, that one is the bound.
    """
    grid, steps = simulator.storage_grid(_STORAGES), len(months.period)
    to_go, plan = np.zeros((steps + 1, len(grid))), np.empty(steps)
    _plan(simulator.works, months, grid, simulator.release_grid(_RELEASES), storage, to_go, plan)
    planned = simulator.run(months, Curves.flat(plan), storage)
    return min([planned, *others], key=lambda run: run["penalty"].sum())
