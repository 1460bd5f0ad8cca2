"""A dam as an engineer describes it, in a study file or in Python."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from fewstep.core.errors import SettingError
from fewstep.reservoir import amounts
from fewstep.reservoir.amounts import Settings
from fewstep.reservoir.level_table import read_level_table
from fewstep.reservoir.seasons import SEASONS

Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Outlets(Settings):
    """The largest release: one value, or one at each of several storages."""

    release: amounts.Flows
    storage: amounts.Volumes | None = None

    @model_validator(mode="after")
    def _pairs(self) -> Self:
        _same_length(release=self.release, storage=self.storage or [0])
        return self


class FloodCurve(Settings):
    """The most that may be stored: on the dates given as "MM-DD", or at each month's end."""

    storage: amounts.Volumes
    dates: list[str] | None = None

    @model_validator(mode="after")
    def _pairs(self) -> Self:
        if self.dates is not None:
            _same_length(storage=self.storage, dates=self.dates)
        elif len(self.storage) not in (1, SEASONS):
            raise SettingError("give 12 storages, January to December, or give their dates")
        return self


class Levels(Settings):
    """The level-area-volume table: levels for the turbines, and areas for evaporation."""

    storage: amounts.Volumes
    level: amounts.Lengths | None = None
    area: amounts.Areas | None = None
    file: Any = None
    """A file or a DataFrame from which to read the three columns."""

    @model_validator(mode="before")
    @classmethod
    def _from_table(cls, given: Any) -> Any:
        return given if given.get("file") is None else read_level_table(given)

    @model_validator(mode="after")
    def _pairs(self) -> Self:
        _same_length(storage=self.storage, level=self.level, area=self.area)
        return self


class Turbines(Settings):
    """The power plant. Its head is the lake's level above ``elevation``, or a fixed ``head``."""

    max_flow: amounts.Flow
    max_power: amounts.Power | None = None
    elevation: amounts.Length | None = None
    head: amounts.Length | None = None
    efficiency: float = Field(0.9, gt=0, le=1)

    @model_validator(mode="after")
    def _one_head(self) -> Self:
        if (self.elevation is None) == (self.head is None):
            raise SettingError("give either the turbines' elevation or a fixed head")
        return self


class Dam(Settings):
    """A dam and its duties. Every storage counts from empty, so it includes the dead storage.

    >>> dam = Dam(capacity="975 taf", demand={"values": [80] * 6 + [150] * 6, "unit": "taf"})
    >>> print(dam.capacity)
    975 taf
    """

    capacity: amounts.Volume
    demand: amounts.MonthlyFlows | None = None
    dead_storage: amounts.Volume | None = None
    initial_storage: amounts.Volume | None = None
    minimum_flow: amounts.MonthlyFlows | None = None
    smallest_cut: float = Field(0, ge=0, lt=1)
    """No rule cuts the demand by less than this share: it releases the whole demand instead."""
    use_spill: bool = True
    """Whether water that would spill first meets the demand and turns the turbines."""
    max_release: Outlets | None = None
    flood_curve: FloodCurve | None = None
    evaporation: amounts.MonthlyLosses | None = None
    levels: Levels | None = None
    turbines: Turbines | None = None

    @field_validator("max_release", "flood_curve", mode="before")
    @classmethod
    def _short_form(cls, given: Any, info: Any) -> Any:
        whole = isinstance(given, Settings) or (
            isinstance(given, Mapping) and "values" not in given
        )
        if whole or given is None:
            return given
        return {"release" if info.field_name == "max_release" else "storage": given}

    @field_validator("levels", mode="before")
    @classmethod
    def _bare_table(cls, given: Any) -> Any:
        return given if isinstance(given, Settings | Mapping | None) else {"file": given}


class Objective(Settings):
    """The weights of the two penalties: squared supply deficit, and the share of energy forgone."""

    supply: Weight = 0.0
    hydropower: Weight = 0.0

    @model_validator(mode="after")
    def _some_weight(self) -> Self:
        if not self.supply + self.hydropower:
            raise SettingError("give supply or hydropower a weight above zero")
        return self


def _same_length(**columns: Any) -> None:
    lengths = {name: len(column) for name, column in columns.items() if column is not None}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise SettingError(f"the lists must be equally long, but {counts}")
