"""A dam as an engineer describes it, in a study file or in Python."""

from functools import partial
from typing import Any

from fewstep.core.errors import SettingError
from fewstep.core.settings import number
from fewstep.reservoir import amounts
from fewstep.reservoir.amounts import Amounts
from fewstep.reservoir.level_table import read_level_table
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.settings import Settings, as_given, flag, numeric, setting, text
from fewstep.reservoir.sources import or_series

SMALLEST_CUT = 0.1


class Outlets(Settings):
    """The largest release: one value, or one at each of several storages."""

    release: Amounts = setting(amounts.flows)
    storage: Amounts | None = setting(amounts.volumes, None)

    def check(self) -> None:
        same_length(release=self.release, storage=self.storage or [0])


class FloodCurve(Settings):
    """The most that may be stored: on the dates given as "MM-DD", or at each month's end."""

    storage: Amounts = setting(amounts.volumes)
    dates: list[str] | None = setting(lambda given: list(map(text, amounts.listed(given))), None)

    def check(self) -> None:
        if self.dates is not None:
            same_length(storage=self.storage, dates=self.dates)
        elif len(self.storage) not in (1, SEASONS):
            raise SettingError(f"give {SEASONS} storages, January to December, or give their dates")


class Levels(Settings):
    """The level-area-volume table: levels for the turbines, and areas for evaporation."""

    storage: Amounts = setting(amounts.volumes)
    level: Amounts | None = setting(amounts.lengths, None)
    area: Amounts | None = setting(amounts.areas, None)
    file: Any = setting(as_given, None)
    """A file or a DataFrame from which to read the three columns."""

    def __init__(self, /, **given: Any) -> None:
        super().__init__(**(given if given.get("file") is None else read_level_table(given)))

    def check(self) -> None:
        same_length(storage=self.storage, level=self.level, area=self.area)


class Turbines(Settings):
    """The power plant. Its head is the lake's level above ``elevation``, or a fixed ``head``."""

    max_flow: Amounts = setting(amounts.flow)
    max_power: Amounts | None = setting(amounts.power, None)
    elevation: Amounts | None = setting(amounts.length, None)
    head: Amounts | None = setting(amounts.length, None)
    efficiency: float = setting(numeric(number, above=0, most=1), 0.9)

    def check(self) -> None:
        if (self.elevation is None) == (self.head is None):
            raise SettingError("give either the turbines' elevation or a fixed head")


class Structure(Settings):
    """What a dam or a network's reservoir is built of. Every storage includes the dead storage."""

    capacity: Amounts = setting(amounts.volume)
    dead_storage: Amounts | None = setting(amounts.volume, None)
    initial_storage: Amounts | None = setting(amounts.volume, None)
    minimum_flow: Amounts | None = setting(amounts.monthly_flows, None)
    use_spill: bool = setting(flag, True)
    """Whether water that would spill first meets the demand and turns the turbines."""
    max_release: Outlets | None = setting(partial(Outlets.of, shorthand="release"), None)
    flood_curve: FloodCurve | None = setting(partial(FloodCurve.of, shorthand="storage"), None)
    evaporation: Amounts | None = setting(amounts.monthly_losses, None)
    levels: Levels | None = setting(partial(Levels.of, shorthand="file"), None)
    turbines: Turbines | None = setting(Turbines.of, None)

    @property
    def evaporation_is_depth(self) -> bool:
        return self.evaporation is not None and self.evaporation.dimension == "length"

    def flows(self) -> dict[str, Amounts | None]:
        """Return the settings that may be volumes or rates."""
        return {
            "minimum_flow": self.minimum_flow,
            "max_release": self.max_release.release if self.max_release else None,
            "evaporation": self.evaporation,
            "turbines.max_flow": self.turbines.max_flow if self.turbines else None,
        }


class Dam(Structure):
    """A dam and its duties. Every storage counts from empty, so it includes the dead storage.

    >>> dam = Dam(capacity="975 taf", demand={"values": [80] * 6 + [150] * 6, "unit": "taf"})
    >>> print(dam.capacity)
    975 taf
    """

    demand: Any = setting(or_series(amounts.monthly_flows), None)
    """One flow or twelve, or the ``Source`` of a series."""
    river_flow: Amounts | None = setting(amounts.monthly_flows, None)
    """What should be left in the river once the demand has been taken."""
    smallest_cut: float = setting(numeric(number, least=0, most=1), SMALLEST_CUT)
    """No fitted rule cuts the demand by less than this share or, unless it is 0, when full."""

    def flows(self) -> dict[str, Amounts | None]:
        return {"demand": self.demand, "river_flow": self.river_flow} | super().flows()

    def check(self) -> None:
        if self.smallest_cut == 1:
            raise SettingError("'smallest_cut' is a share of the demand, so it must be below 1")


class Objective(Settings):
    """The weights of the squared supply deficit, the energy forgone, and the river's shortage."""

    supply: float = setting(numeric(number, least=0), 0.0)
    hydropower: float = setting(numeric(number, least=0), 0.0)

    river: float | None = setting(numeric(number, least=0), None)

    @property
    def for_river(self) -> float:
        return self.supply if self.river is None else self.river

    def check(self) -> None:
        if not self.supply + self.hydropower:
            raise SettingError("give supply or hydropower a weight above zero")


def same_length(**columns: Any) -> None:
    lengths = {name: len(column) for name, column in columns.items() if column is not None}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise SettingError(f"the lists must be equally long, but {counts}")
