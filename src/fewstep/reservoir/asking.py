"""Reading an operator's question: the month, a storage or a level, a volume or a mean flow."""

import calendar

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.settings import number, whole
from fewstep.reservoir.seasons import DAYS, FEBRUARY, SEASONS, noun
from fewstep.reservoir.units import monthly, parse_quantity

Amount = float | str
_US_VOLUMES = ("af", "taf", "maf", "ft3", "Mcft", "TMC", "cfs-day", "Mgal")
_MEAN_MONTH = 365.25 / SEASONS


def month_index(month: int | str) -> int:
    text = str(month).strip().lower()
    for index, name in enumerate(map(str.lower, calendar.month_name[1:])):
        if text.lstrip("0") == str(index + 1) or (len(text) >= 3 and name.startswith(text)):
            return index
    raise SettingError(f"The month must be 1 to 12, or a name such as March, not {month!r}.")


def step_on(step: str, month: int, day: int | None) -> tuple[float, int]:
    """Return how far into the month the step of that ``day`` begins, and how many days it has."""
    days = int(DAYS[month])
    if step == "month":
        if day is not None:
            raise SettingError("This rule goes by whole months: leave out --day.")
        return 0.0, days
    if day is None:
        raise SettingError(f"This rule goes by {noun(step)}s: give the day of the month, --day.")
    if whole("The day", day) > days + (month == FEBRUARY):
        raise SettingError(f"{calendar.month_name[month + 1]} has no day {day}.")
    before = min(day, days) - 1
    if step != "10 days":
        return before / days, 7 if step == "week" else 1
    before = min(before // 10, 2) * 10
    return before / days, 10 if before < 20 else days - 20


def storage_of(given: Amount, unit: str, gauge: Floats, capacity: float) -> float:
    """``gauge`` is a row of storages and a row of their levels in metres, which may be empty."""
    if isinstance(given, str) and given.rstrip().endswith("%"):
        given = capacity * parse_quantity(given.rstrip()[:-1], default=unit).value / 100
    quantity, (storages, levels) = parse_quantity(given, default=unit), gauge
    if quantity.unit.dimension != "length":
        stored = quantity.to(unit)
    elif not len(levels):
        raise SettingError("The study had no table of levels, so give the storage as a volume.")
    else:
        level = number("the level in m", quantity.to("m"), least=levels[0], most=levels[-1])
        stored = min(float(np.interp(level, levels, storages)), capacity)
    most = capacity * (1 + 1e-6)
    return number(f"The storage in {unit}", stored, least=0, most=most)


def volume_of(given: Amount, unit: str, month: int | None = None) -> float:
    days = _MEAN_MONTH if month is None else DAYS[month % SEASONS]
    return float(parse_quantity(given, "volume", default=unit).monthly(unit, days))


def volume_in(given: Amount, unit: str, month: int, days: int) -> float:
    """Return the amount in a step of so many ``days``: a volume as it is, or a mean flow's."""
    is_rate = parse_quantity(given, "volume", default=unit).unit.per
    return volume_of(given, unit, month) * (days / int(DAYS[month]) if is_rate else 1)


def flow_unit(unit: str) -> str:
    return "cfs" if unit in _US_VOLUMES else "m3/s"


def mean_flow(volume: float, unit: str, days: int) -> float:
    return volume / float(monthly(1.0, flow_unit(unit), unit, days))


def refuse_likely_rate(amount: Amount, month: int, unit: str, rate: str, seen: Floats) -> None:
    """Refuse a bare inflow that is like those ``seen`` in that month only if it is a ``rate``."""
    as_volume, as_rate = volume_of(amount, unit, month), volume_of(f"{amount} {rate}", unit, month)
    if seen.min() <= as_rate <= seen.max() and not seen.min() / 2 <= as_volume <= 2 * seen.max():
        raise SettingError(
            f'Give the unit of the inflow {amount}, which could mean "{amount} {rate}"'
            f' as in the record, or "{amount} {unit}" for the month.'
        )


def not_recommended(method: str, recommended: str) -> str:
    return (
        f"This is the {method} rule, but the study recommended {recommended}. "
        f"For that one, run the study again with --rule {recommended}."
    )
