"""One month at the dam, compiled. Learning, planning and scoring all use this one equation.

Tables by *period* have 13 entries: January to December, then the February of a leap year.
Volumes are in the study's unit, levels in metres and energy in GWh.
"""

from typing import NamedTuple

from fewstep.core.arrays import Floats, Ints
from fewstep.core.jit import jitable, kernel, part
from fewstep.envs.water_balance import water_balance

OUTCOMES = ("end_storage", "release", "spill", "evaporation", "energy_gwh", "deficit", "penalty")
Outcome = tuple[float, float, float, float, float, float, float]
_ROUNDING = 1e-12


class Months(NamedTuple):
    """What nature brings in consecutive months."""

    period: Ints
    inflow: Floats
    evaporation: Floats
    """A volume, or a depth in metres where the dam has an area table to go with it."""


@jitable
def interpolate(x: float, xs: Floats, ys: Floats) -> float:
    """``np.interp`` for one point, without allocating."""
    low, high = 0, len(xs) - 1
    if x >= xs[high]:
        return float(ys[high])
    if x <= xs[low]:
        return float(ys[low])
    while high - low > 1:
        middle = (low + high) >> 1
        if xs[middle] <= x:
            low = middle
        else:
            high = middle
    return float(ys[low] + (ys[high] - ys[low]) * (x - xs[low]) / (xs[high] - xs[low]))


@part
class Plant(NamedTuple):
    """The turbines."""

    storages: Floats
    heads: Floats
    flow: Floats
    """The most water that they pass, by period."""
    most_energy: Floats
    mean_energy: float
    """A mean month's ``most_energy``. One scale for all months keeps every GWh worth the same."""
    energy_per_metre: float
    """GWh from one unit of volume that falls one metre."""

    def energy(self, period: int, mean_storage: float, outflow: float) -> float:
        head = max(interpolate(mean_storage, self.storages, self.heads), 0.0)
        turbined = min(outflow, self.flow[period])
        return float(min(self.energy_per_metre * head * turbined, self.most_energy[period]))


@part
class Works(NamedTuple):
    """The dam, its duties and its objective, as plain numbers."""

    capacity: float
    dead: float
    demand: Floats
    minimum: Floats
    smallest_cut: float
    flood_curve: Floats
    outlet_storages: Floats
    outlet_limits: Floats
    """By period, then by ``outlet_storages``."""
    area_storages: Floats
    areas: Floats
    plant: Plant
    supply_weight: float
    power_weight: float

    def operate(
        self, period: int, storage: float, inflow: float, evaporation: float, decision: float
    ) -> Outcome:
        """Return the month's ``OUTCOMES``."""
        loss = evaporation * interpolate(storage, self.area_storages, self.areas)
        undrawn = storage + inflow - loss
        midway = (storage + min(undrawn, self.capacity)) / 2
        limit = interpolate(midway, self.outlet_storages, self.outlet_limits[period])
        demand, most_energy = self.demand[period], self.plant.most_energy[period]
        decision = max(decision, self.minimum[period])
        if demand * (1 - self.smallest_cut + _ROUNDING) < decision < demand:
            decision = demand
        target = min(decision, limit)
        # The flood curve is kept as far as the outlets allow; past capacity the spillway flows.
        ceiling = min(max(self.flood_curve[period], undrawn - limit), self.capacity)
        end, release, spill, lost = water_balance(storage, inflow, target, ceiling, self.dead, loss)

        deficit = 1 - release / demand if release < demand * (1 - _ROUNDING) else 0.0
        penalty, energy = self.supply_weight * deficit * deficit, 0.0
        if most_energy > 0:
            energy = self.plant.energy(period, (storage + end) / 2, release + spill)
            penalty += self.power_weight * (most_energy - energy) / self.plant.mean_energy
        return end, release, spill, lost, energy, deficit, penalty


@kernel
def operate_each(
    works: Works, period: int, evaporation: float, cases: Floats, results: Floats
) -> None:
    """Turn each column (storage, inflow, decision) into a column (end storage, penalty, spill)."""
    for case in range(cases.shape[1]):
        outcome = works.operate(period, cases[0, case], cases[1, case], evaporation, cases[2, case])
        results[0, case], results[1, case], results[2, case] = outcome[0], outcome[-1], outcome[2]


@kernel
def operate_through(
    works: Works, months: Months, storages: Floats, releases: Floats, storage: float, out: Floats
) -> None:
    """Run the dam from ``storage``, reading each month's decision off that month's curve."""
    for t in range(len(months.period)):
        decision = interpolate(storage, storages[min(t, len(storages) - 1)], releases[t])
        outcome = works.operate(
            months.period[t], storage, months.inflow[t], months.evaporation[t], decision
        )
        for column in range(len(outcome)):
            out[t, column] = outcome[column]
        storage = outcome[0]
