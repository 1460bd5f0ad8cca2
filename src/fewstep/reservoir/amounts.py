"""The kinds of value in a study's settings: numbers with units, alone or in lists."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.limits import refuse_past
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.units import Dimension, Quantity, is_bare, parse_quantity, parse_unit
from fewstep.tables.months import month_numbers

MAX_POINTS = 100_000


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
    dimension: Dimension | None, counts: tuple[int, ...] = (), rates: bool = False
) -> Callable[[Any], Amounts]:
    """Accept ``115``, ``"50 m3/s"``, a list of those, or ``{values = [...], unit = "cfs"}``."""

    def parse(given: Any) -> Amounts:
        if isinstance(given, Amounts):
            return given
        unit = None
        if isinstance(given, Mapping):
            if set(given) != {"values", "unit"}:
                raise SettingError('write a list with its unit as {values = [...], unit = "..."}')
            given, unit = given["values"], given["unit"]
        items = listed(given)
        refuse_past(MAX_POINTS, len(items), "values in one list")
        if not items or (counts and len(items) not in counts):
            wanted = " or ".join(map(str, counts)) or "some"
            raise SettingError(f"it needs {wanted} value(s), not {len(items)}")
        amounts = Amounts(tuple(_item(item, dimension, unit, rates) for item in items))
        if len({Amounts((item,)).dimension for item in amounts.items}) > 1:
            raise SettingError("give every value in the same kind of unit")
        if amounts.is_bare and any(isinstance(item, Quantity) for item in amounts.items):
            raise SettingError('give each value its unit, or write {values = [...], unit = "..."}')
        return amounts

    return parse


def listed(given: Any) -> list[Any]:
    """A Series that is labelled by month may start in any, as a water year does."""
    if isinstance(given, pd.Series) and len(given) == SEASONS:
        labels = given.index
        dated = isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex)
        months = month_numbers([str(label.month if dated else label) for label in labels])
        if sorted(months) == list(range(1, SEASONS + 1)):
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


volume = _amounts("volume", (1,))
volumes = _amounts("volume")
flow = _amounts("volume", (1,), rates=True)
flows = _amounts("volume", rates=True)
monthly_flows = _amounts("volume", (1, SEASONS), rates=True)
monthly_losses = _amounts(None, (1, SEASONS), rates=True)
length = _amounts("length", (1,))
lengths = _amounts("length")
areas = _amounts("area")
power = _amounts("power", (1,))
