"""From a dam's description to the plain numbers that the simulator runs on, checked."""

from datetime import date
from functools import lru_cache

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.reservoir.amounts import Amounts
from fewstep.reservoir.dam import Dam, FloodCurve, Levels, Objective, Outlets, Structure
from fewstep.reservoir.physics import UNLIMITED, Plant, Works
from fewstep.reservoir.seasons import DAYS, MONTH_EDGES, MONTHS, SEASON_OF_PERIOD, SEASONS, Calendar
from fewstep.reservoir.units import factor

_WATER_WEIGHT = 1000 * 9.80665  # N/m3
_JOULES_PER_GWH = 3.6e12
_LARGEST = 1e20
_TABLE_REACH = 0.98


def by_period(amounts: Amounts | None, unit: str, calendar: Calendar = MONTHS) -> Floats:
    """Return one value or twelve as the amount in each period."""
    if amounts is None:
        return np.zeros(len(calendar.days))
    table = _by_month(amounts, unit)
    return calendar.spread(table[np.arange(len(DAYS)), SEASON_OF_PERIOD % len(amounts)])


@lru_cache(maxsize=4096)
def _by_month(amounts: Amounts, unit: str) -> Floats:
    """A network is built anew for each stress test and each trial of its yield."""
    return amounts.over(unit, DAYS)


def evaporation(dam: Structure, unit: str, calendar: Calendar = MONTHS) -> Floats:
    """Return what is stated for each period: a volume, or a depth in metres."""
    return by_period(dam.evaporation, "m" if dam.evaporation_is_depth else unit, calendar)


def initial_storage(given: float, capacity: float, unit: str, table: str = "dam") -> float:
    if not 0 <= given <= capacity * (1 + 1e-9):
        raise SettingError(
            f"The storage as the test starts, {given:g} {unit}, must lie between zero "
            f"and the capacity of {capacity:g}. Set {table}.initial_storage."
        )
    return min(given, capacity)


def build_works(
    dam: Dam,
    objective: Objective,
    unit: str,
    evaporation_is_depth: bool,
    calendar: Calendar = MONTHS,
) -> Works:
    """Return the dam and its duties in ``unit``, or say which of its settings are at odds."""
    works = build_structure(dam, unit, evaporation_is_depth, calendar=calendar)
    demand = by_period(dam.demand, unit, calendar)
    if objective.supply and not demand.any():
        raise SettingError("The supply objective needs a demand above zero.")
    refuse_huge(works.capacity + demand.sum())
    if objective.hydropower and dam.turbines is None:
        raise SettingError("The hydropower objective needs [dam.turbines].")
    if objective.river and dam.river_flow is None:
        raise SettingError("The river objective needs dam.river_flow.")
    return works._replace(
        brim=works.flood_curve * (1 - 1e-9) if dam.smallest_cut else works.brim,
        river=by_period(dam.river_flow, unit, calendar),
        river_weight=float(objective.for_river) if dam.river_flow else 0.0,
        demand=demand,
        smallest_cut=float(dam.smallest_cut),
        supply_weight=float(objective.supply),
        power_weight=float(objective.hydropower),
    )


def stressed(works: Works, growth: float = 0.0, loss: float = 0.0) -> Works:
    """Return the dam with its demand grown, and a share of its active storage lost."""
    return works._replace(
        capacity=works.capacity - loss * (works.capacity - works.dead),
        flood_curve=works.flood_curve - loss * (works.flood_curve - works.dead),
        brim=works.brim - loss * (works.brim - works.dead),
        demand=works.demand * (1 + growth),
    )


def refuse_huge(volume: float) -> None:
    if not 0 < volume < _LARGEST:
        raise SettingError("The capacity and the demand are too large to be a reservoir's.")


def build_structure(
    dam: Structure,
    unit: str,
    evaporation_is_depth: bool,
    table: str = "dam",
    calendar: Calendar = MONTHS,
) -> Works:
    """Return a reservoir that has no duties yet. ``table`` is what messages call its settings."""
    capacity = float(dam.capacity.to(unit)[0])
    outlet_storages, outlet_limits = _outlets(dam.max_release, unit, table)
    stated_dead = dam.dead_storage.to(unit)[0] if dam.dead_storage else 0.0
    # Water below the storage at which the outlets run dry cannot be released either.
    shut = np.logical_and.accumulate(outlet_limits[0] == 0)
    dead = float(max([stated_dead, *outlet_storages[shut]]))
    if capacity <= dead or shut.all():
        raise SettingError(
            f"No water can be released: the capacity ({capacity:g} {unit}) must be above the dead "
            f"storage ({dead:g} {unit}), which it includes, and max_release above zero."
        )
    area_storages, areas = np.zeros(1), np.ones(1)
    if evaporation_is_depth:
        area_storages, square_metres = _column(dam.levels, "area", "m2", unit, capacity, table)
        areas = square_metres * factor("m3", unit)
    return Works(
        capacity=capacity,
        dead=dead,
        demand=np.zeros(len(calendar.days)),
        minimum=by_period(dam.minimum_flow, unit, calendar),
        smallest_cut=0.0,
        use_spill=dam.use_spill,
        flood_curve=calendar.at_ends(storage_curve(dam.flood_curve, unit, dead, capacity)),
        outlet_storages=outlet_storages,
        outlet_limits=calendar.spread(outlet_limits),
        area_storages=area_storages,
        areas=areas,
        plant=_plant(dam, unit, capacity, table, calendar),
        brim=np.full(len(calendar.days), UNLIMITED),
        river=np.zeros(len(calendar.days)),
        river_weight=0.0,
        supply_weight=0.0,
        power_weight=0.0,
    )


def gauge(dam: Structure, unit: str, capacity: float, table: str = "dam") -> Floats:
    """Return a row of storages and a row of their levels in metres, empty if there are none."""
    if dam.levels is None or dam.levels.level is None:
        return np.empty((2, 0))
    return np.array(_column(dam.levels, "level", "m", unit, capacity, table))


def _outlets(outlets: Outlets | None, unit: str, table: str) -> tuple[Floats, Floats]:
    if outlets is None:
        return np.zeros(1), np.full((len(DAYS), 1), UNLIMITED)
    storages = outlets.storage.to(unit) if outlets.storage else np.zeros(1)
    ordered, order = np.unique(storages, return_index=True)
    if len(ordered) < len(storages):
        raise SettingError(f"{table}.max_release lists one storage twice.")
    return ordered, np.ascontiguousarray(outlets.release.over(unit, DAYS)[:, order])


def storage_curve(
    curve: FloodCurve | None, unit: str, dead: float, capacity: float, name: str = "flood curve"
) -> Floats:
    """Return the curve's storage as each day of a common year begins."""
    year = np.arange(MONTH_EDGES[-1])
    if curve is None:
        return np.full(len(year), capacity)
    storages = curve.storage.to(unit)
    if storages.min() < dead or storages.max() > capacity * (1 + 1e-9):
        raise SettingError(
            f"The {name} is the most that may be stored, so it must lie between the dead "
            f"storage and the capacity ({dead:g} to {capacity:g} {unit})."
        )
    if curve.dates is None:
        return np.interp(year, MONTH_EDGES[1:], np.resize(storages, SEASONS), period=len(year))
    days = [_day_of_year(text) for text in curve.dates]
    if len(set(zip(days, storages, strict=True))) > len(set(days)):
        raise SettingError(f"The {name} gives two storages for one date.")
    return np.interp(year, days, storages, period=len(year))


def _day_of_year(text: str) -> int:
    try:
        day = date.fromisoformat(f"2000-{text}")
    except ValueError:
        raise SettingError(
            f"A curve's date '{text}' must be a month and a day, such as '10-31'."
        ) from None
    return int(DAYS[: day.month - 1].sum()) + day.day - 1


def _plant(dam: Structure, unit: str, capacity: float, table: str, calendar: Calendar) -> Plant:
    turbines, nothing = dam.turbines, np.zeros(len(calendar.days))
    if turbines is None:
        return Plant(np.zeros(1), np.zeros(1), nothing, nothing, 0.0, 0.0, nothing + 1)
    storages, heads = np.zeros(1), np.zeros(1)
    if turbines.head is not None:
        heads = turbines.head.to("m")
    elif turbines.elevation is not None:
        storages, levels = _column(dam.levels, "level", "m", unit, capacity, table)
        heads = levels - turbines.elevation.to("m")
    flow = by_period(turbines.max_flow, unit, calendar)
    per_metre = turbines.efficiency * _WATER_WEIGHT * factor(unit, "m3") / _JOULES_PER_GWH
    most = per_metre * np.interp(capacity, storages, heads) * flow
    if turbines.max_power is not None:
        most = np.minimum(most, turbines.max_power.to("GW") * 24 * calendar.days)
    if most.min() <= 0:
        raise SettingError("The turbines need a flow, a power and a head that are above zero.")
    mean = float(most[: calendar.common].mean())
    return Plant(storages, heads, flow, most, mean, per_metre, nothing + 1)


def _column(
    levels: Levels | None, name: str, column_unit: str, unit: str, capacity: float, table: str
) -> tuple[Floats, Floats]:
    """Return the storages of the level-area-volume table with one of its other columns."""
    column = getattr(levels, name, None)
    if levels is None or column is None:
        user = "Evaporation given as a depth" if name == "area" else "The turbines' elevation"
        raise SettingError(f"{user} needs [{table}.levels] with storage and {name}.")
    # A survey's table may repeat a storage, where rounding hides the change from row to row.
    storages, values = np.unique([levels.storage.to(unit), column.to(column_unit)], axis=1)
    if (falls := np.diff(values) < 0).any():
        raise SettingError(
            f"In {table}.levels, the {name} must not fall as the storage rises, but it does after "
            f"{storages[falls.argmax()]:g} {unit}."
        )
    if storages[-1] < _TABLE_REACH * capacity:
        raise SettingError(
            f"{table}.levels ends at {storages[-1]:g} {unit}, short of the capacity of "
            f"{capacity:g}."
        )
    return storages.copy(), values.copy()
