"""Reading an operator's question: the month, a storage or a level, a volume or a mean flow."""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.settings import number, whole
from fewstep.reservoir.seasons import DAYS, FEBRUARY, SEASONS, noun
from fewstep.reservoir.units import is_bare, monthly, parse_quantity

Amount = float | str
_US_VOLUMES = ("af", "taf", "maf", "ft3", "Mcft", "TMC", "cfs-day", "Mgal")
_MEAN_MONTH = 365.25 / SEASONS
USUAL_PAST = "Earlier months were taken as usual: settle it with --earlier-inflows."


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


@dataclass(frozen=True)
class Site:
    """Reads the inflows that are given for one site."""

    unit: str
    rate: str | None
    """The unit of the study's record, if that was a rate."""
    seen: Floats
    """The least and the greatest inflow (columns) that the rule knows in each month."""
    notes: list[str]

    def volume(self, given: Amount, month: int | None = None) -> float:
        """After a record in cfs, 5000 is a volume as ever, unless only a rate would be likely."""
        volume = volume_of(given, self.unit, month)
        if self.rate and is_bare(given):
            seen = self.seen if month is None else self.seen[month % SEASONS]
            least, most, as_rate = seen.min(), seen.max(), f"{given} {self.rate}"
            is_likely = least / 2 <= volume <= 2 * most
            if not is_likely and least <= volume_of(as_rate, self.unit, month) <= most:
                raise SettingError(
                    f'Give the unit of the inflow {given}, which could mean "{as_rate}" as in the '
                    f'record, or "{given} {self.unit}" for the month.'
                )
            self.notes.append(
                f"An inflow without a unit was taken as {self.unit} a month, not {self.rate}."
            )
        return volume

    def before(self, month: int, given: Sequence[Amount]) -> Floats:
        """Return the inflows of the months that led up to ``month``, oldest first."""
        return np.array([self.volume(it, m) for m, it in enumerate(given, month - len(given))])


def not_recommended(method: str, recommended: str) -> str:
    return (
        f"This is the {method} rule, but the study recommended {recommended}. "
        f"For that one, run the study again with --rule {recommended}."
    )
