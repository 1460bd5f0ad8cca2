"""The kinds of value in a study's settings: numbers with units, alone or in lists."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.limits import refuse_past
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.units import Dimension, Quantity, is_bare, parse_quantity, parse_unit
from fewstep.tables.months import month_numbers
from fewstep.tables.toml import setting_error

MAX_POINTS = 100_000


class Settings(BaseModel):
    """A frozen group of settings, which refuses unknown keys and reports mistakes plainly."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", populate_by_name=True, arbitrary_types_allowed=True
    )

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            message = str(setting_error(error))
            if any(finding["type"] == "extra_forbidden" for finding in error.errors()):
                message += f" This table takes {', '.join(type(self).model_fields)}."
            raise SettingError(message) from None


@dataclass(frozen=True)
class Amounts:
    """Numbers with their units. A bare number is a volume in the study's unit."""

    items: tuple[Quantity | float, ...]

    def __len__(self) -> int:
        return len(self.items)

    def __str__(self) -> str:
        units = {item.unit if isinstance(item, Quantity) else None for item in self.items}
        if len(units) > 1:
            return ", ".join(str(item) for item in self.items)
        values = (item.value if isinstance(item, Quantity) else item for item in self.items)
        return f"{', '.join(f'{value:.12g}' for value in values)} {units.pop() or ''}".strip()

    @property
    def is_bare(self) -> bool:
        return any(item for item in self.items if not isinstance(item, Quantity))

    @property
    def dimension(self) -> Dimension:
        first = self.items[0]
        return first.unit.dimension if isinstance(first, Quantity) else "volume"

    def to(self, unit: str) -> Floats:
        return np.array([quantity.to(unit) for quantity in self._quantities(unit)])

    def over(self, unit: str, days: ArrayLike) -> Floats:
        """Return what each item comes to (columns) in months of so many ``days`` (rows)."""
        return np.column_stack([each.monthly(unit, days) for each in self._quantities(unit)])

    def _quantities(self, unit: str) -> list[Quantity]:
        bare = parse_unit(unit)
        return [item if isinstance(item, Quantity) else Quantity(item, bare) for item in self.items]


def _amounts(
    dimension: Dimension | None, lengths: tuple[int, ...] = (), rates: bool = False
) -> PlainValidator:
    """Accept ``115``, ``"50 m3/s"``, a list of those, or ``{values = [...], unit = "cfs"}``."""

    def parse(given: Any) -> Amounts:
        if isinstance(given, Amounts):
            return given
        unit = None
        if isinstance(given, Mapping):
            if set(given) != {"values", "unit"}:
                raise SettingError('write a list with its unit as {values = [...], unit = "..."}')
            given, unit = given["values"], given["unit"]
        listed = _listed(given)
        refuse_past(MAX_POINTS, len(listed), "values in one list")
        if not listed or (lengths and len(listed) not in lengths):
            wanted = " or ".join(map(str, lengths)) or "some"
            raise SettingError(f"it needs {wanted} value(s), not {len(listed)}")
        amounts = Amounts(tuple(_item(item, dimension, unit, rates) for item in listed))
        if len({Amounts((item,)).dimension for item in amounts.items}) > 1:
            raise SettingError("give every value in the same kind of unit")
        if amounts.is_bare and any(isinstance(item, Quantity) for item in amounts.items):
            raise SettingError('give each value its unit, or write {values = [...], unit = "..."}')
        return amounts

    return PlainValidator(parse)


def _listed(given: Any) -> list[Any]:
    """A Series that is labelled by month may start in any, as a water year does."""
    if isinstance(given, pd.Series) and len(given) == 12:
        labels = given.index
        dated = isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex)
        months = month_numbers([str(label.month if dated else label) for label in labels])
        if sorted(months) == list(range(1, 13)):
            return list(given.iloc[np.argsort(months)])
    return list(given) if isinstance(given, list | tuple) or np.ndim(given) else [given]


def _item(given: Any, dimension: Dimension | None, unit: Any, rates: bool) -> Quantity | float:
    bare = unit is None and dimension in ("volume", None) and is_bare(given)
    quantity = parse_quantity(given, dimension, default="m3" if bare else unit)
    if quantity.unit.per and not rates:
        raise SettingError(f"'{quantity}' is a rate, but a plain amount is needed")
    if quantity.value < 0 and dimension not in ("length", None):
        raise SettingError(f"{quantity.value:g} is negative")
    return quantity.value if bare else quantity


Volume = Annotated[Amounts, _amounts("volume", (1,))]
Volumes = Annotated[Amounts, _amounts("volume")]
Flow = Annotated[Amounts, _amounts("volume", (1,), rates=True)]
Flows = Annotated[Amounts, _amounts("volume", rates=True)]
MonthlyFlows = Annotated[Amounts, _amounts("volume", (1, SEASONS), rates=True)]
MonthlyLosses = Annotated[Amounts, _amounts(None, (1, SEASONS), rates=True)]
Length = Annotated[Amounts, _amounts("length", (1,))]
Lengths = Annotated[Amounts, _amounts("length")]
Areas = Annotated[Amounts, _amounts("area")]
Power = Annotated[Amounts, _amounts("power", (1,))]
