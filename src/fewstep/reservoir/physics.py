"""One step at a reservoir, compiled. Learning, planning and scoring all use this one equation.

Volumes are in the study's unit, levels in metres and energy in GWh.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.core.jit import jitable, kernel, part
from fewstep.envs.water_balance import water_balance

OUTCOMES = ("end_storage", "release", "spill", "evaporation", "energy_gwh", "deficit", "penalty")
Outcome = tuple[float, float, float, float, float, float, float]
Columns = dict[str, Floats]
"""A run's outcomes by name, each with a value for every month."""
Bounds = tuple[float, float, float]
"""What would evaporate, what the outlets can pass, and what may be left in store."""
UNLIMITED = 1e300
CUT_TOLERANCE = 1e-4
"""A cut that misses the smallest by this share of the demand, as rounding makes it, is that one."""
_ROUNDING = 1e-12


class Months(NamedTuple):
    """What nature brings in consecutive months, or in shorter steps."""

    period: Ints
    inflow: Floats
    """In a network it has a column for each site, and the evaporation one for each reservoir."""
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
    price: Floats
    """By period, as a share of the mean."""

    def yield_at(self, mean_storage: float) -> float:
        """Return the GWh that one unit of volume gives."""
        head = interpolate(mean_storage, self.storages, self.heads)
        return self.energy_per_metre * max(head, 0.0)

    def usable_flow(self, period: int, unit_yield: float) -> float:
        """Return the flow beyond which more water gives no more energy."""
        if unit_yield <= 0:
            return 0.0
        return float(min(self.flow[period], self.most_energy[period] / unit_yield))


@part
class Works(NamedTuple):
    """The dam, its duties and its objective, as plain numbers."""

    capacity: float
    dead: float
    demand: Floats
    minimum: Floats
    smallest_cut: float
    use_spill: bool
    flood_curve: Floats
    outlet_storages: Floats
    outlet_limits: Floats
    """By period, then by ``outlet_storages``."""
    area_storages: Floats
    areas: Floats
    plant: Plant
    supply_weight: float
    power_weight: float
    brim: Floats
    """By period, the storage from which the demand is never cut."""
    river: Floats
    """By period, the flow that is wanted below the dam once the demand has been taken."""
    river_weight: float

    def sharing(self, period: int) -> tuple[float, float]:
        """Return the river flow that counts, and what it loses for each unit that the demand does.

        That ratio gives a shortage its least penalty, as it does in a network.
        """
        demand, river = self.demand[period], self.river[period] if self.river_weight else 0.0
        if not (river and demand):
            return river, 0.0
        return river, (river / demand) ** 2 * self.supply_weight / self.river_weight

    def uncut(self, period: int) -> tuple[float, float]:
        """Return the release that meets the demand and the river, and that of the smallest cut."""
        demand, (river, ratio) = self.demand[period], self.sharing(period)
        kept = max(river - ratio * self.smallest_cut * demand, 0.0)
        return demand + river, demand * (1 - self.smallest_cut) + kept

    def operate(
        self, period: int, storage: float, inflow: float, evaporation: float, decision: float
    ) -> Outcome:
        """Return the month's ``OUTCOMES``."""
        loss, limit, ceiling = self.bounds(period, storage, inflow, evaporation)
        whole, after_cut = self.uncut(period)
        if self.smallest_cut and after_cut < decision <= after_cut + CUT_TOLERANCE * whole:
            decision = after_cut
        decision = max(decision, self.minimum[period])
        supplied = max(decision, storage + inflow - loss - ceiling) if self.use_spill else decision
        is_slight = after_cut + _ROUNDING * whole < supplied < whole
        if is_slight or (decision < whole and storage >= self.brim[period]):
            decision = whole
        return self.settle(period, storage, inflow, decision, (loss, limit, ceiling), False)

    def bounds(self, period: int, storage: float, inflow: float, evaporation: float) -> Bounds:
        loss = evaporation * interpolate(storage, self.area_storages, self.areas)
        undrawn = storage + inflow - loss
        midway = (storage + min(undrawn, self.capacity)) / 2
        limit = interpolate(midway, self.outlet_storages, self.outlet_limits[period])
        # The flood curve is kept as far as the outlets allow; past capacity the spillway flows.
        return loss, limit, min(max(self.flood_curve[period], undrawn - limit), self.capacity)

    def settle(
        self,
        period: int,
        storage: float,
        inflow: float,
        decision: float,
        bounds: Bounds,
        river_first: bool,
    ) -> Outcome:
        """The water balance of a dam, and of each reservoir in a network."""
        loss, limit, ceiling = bounds
        demand, target = self.demand[period], min(decision, limit)
        end, release, spill, lost = water_balance(storage, inflow, target, ceiling, self.dead, loss)

        most_energy, unit_yield, usable = self.plant.most_energy[period], 0.0, 0.0
        if most_energy > 0:
            unit_yield = self.plant.yield_at((storage + end) / 2)
            usable = self.plant.usable_flow(period, unit_yield)
        if self.use_spill and spill > 0:
            # Only what neither the demand nor the turbines can take is spill.
            used = max(min(min(max(demand, usable), limit) - release, spill), 0.0)
            release, spill = release + used, spill - used

        delivered, (river, ratio) = min(release, demand), self.sharing(period)
        if river:
            short = max(demand + river - release - spill, 0.0) / (1 if river_first else 1 + ratio)
            delivered = max(min(release, demand - short), 0.0)
        deficit = 1 - delivered / demand if delivered < demand * (1 - _ROUNDING) else 0.0
        penalty, energy = self.supply_weight * deficit * deficit, unit_yield * min(release, usable)
        if self.power_weight:
            worth = self.power_weight * self.plant.price[period]
            penalty += worth * (most_energy - energy) / self.plant.mean_energy
        if river:
            penalty += self.river_weight * max(1 - (release - delivered + spill) / river, 0.0) ** 2
        return end, release, spill, lost, energy, deficit, penalty


def with_any_cut(works: Works) -> Works:
    """Return the dam without what keeps a fitted rule from slight cuts, or cuts when full."""
    return works._replace(smallest_cut=0.0, brim=np.full_like(works.brim, UNLIMITED))


@jitable
def one_of_stack(stack: Any, i: int) -> Works:
    """Return reservoir ``i`` of a ``Works`` whose every field has a row for each reservoir."""
    plants = stack.plant
    plant = Plant(
        plants.storages[i],
        plants.heads[i],
        plants.flow[i],
        plants.most_energy[i],
        plants.mean_energy[i],
        plants.energy_per_metre[i],
        plants.price[i],
    )
    return Works(
        stack.capacity[i],
        stack.dead[i],
        stack.demand[i],
        stack.minimum[i],
        stack.smallest_cut[i],
        stack.use_spill[i],
        stack.flood_curve[i],
        stack.outlet_storages[i],
        stack.outlet_limits[i],
        stack.area_storages[i],
        stack.areas[i],
        plant,
        stack.supply_weight[i],
        stack.power_weight[i],
        stack.brim[i],
        stack.river[i],
        stack.river_weight[i],
    )


def stacked(parts: Sequence[Any]) -> Any:
    """Stack each field of ``parts``. A short table repeats its last point, to no effect."""
    if isinstance(parts[0], tuple):
        return type(parts[0])(*map(stacked, zip(*parts, strict=True)))
    if not np.ndim(parts[0]):
        return np.array(parts)
    places = np.arange(max(table.shape[-1] for table in parts))
    return np.array([table.take(places, axis=-1, mode="clip") for table in parts], float)


@kernel
def operate_each(
    works: Works, period: int, evaporation: float, cases: Floats, results: Floats
) -> None:
    """Turn (storage, inflow, decision) into (end storage, penalty, release, spill, deficit)."""
    for case in range(cases.shape[1]):
        outcome = works.operate(period, cases[0, case], cases[1, case], evaporation, cases[2, case])
        results[0, case], results[1, case], results[2, case] = outcome[0], outcome[-1], outcome[1]
        results[3, case], results[4, case] = outcome[2], outcome[-2]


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


class Zones(NamedTuple):
    """A rule of drought stages and a rule curve, by period."""

    triggers: Floats
    """The storages below which each stage holds, the mildest first."""
    releases: Floats
    """The release in no stage, and then in each."""
    curve: Floats


@kernel
def operate_by_zones(
    works: Works, months: Months, zones: Zones, storage: float, out: Floats
) -> None:
    """Run the dam from ``storage``. Water that would end a step above the curve is let go."""
    for t in range(len(months.period)):
        period, inflow, evaporation = months.period[t], months.inflow[t], months.evaporation[t]
        stage = 0
        while stage < zones.triggers.shape[1] and storage < zones.triggers[period, stage]:
            stage += 1
        bounds = works.bounds(period, storage, inflow, evaporation)
        surplus = storage + inflow - bounds[0] - zones.curve[period]
        decision = max(zones.releases[period, stage], surplus, works.minimum[period])
        outcome = works.settle(period, storage, inflow, decision, bounds, True)
        for column in range(len(outcome)):
            out[t, column] = outcome[column]
        storage = outcome[0]
