"""The limits that a plant's readings must keep."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.core.errors import SettingError
from fewstep.core.settings import number
from fewstep.core.task import NO_BOUND

type GivenLimits = Mapping[Any, Sequence[float | None]]


class Limits(NamedTuple):
    low: Floats
    high: Floats

    @classmethod
    def of(cls, given: GivenLimits | None, size: int, position: Callable[[str], int]) -> Limits:
        """``given`` has a (low, high) for some readings, by name or position. None is no limit."""
        low, high = np.full(size, -NO_BOUND), np.full(size, NO_BOUND)
        if not isinstance(given, Mapping | None):
            raise SettingError("limits is a dictionary, such as {'level': (None, 1.8)}.")
        for key, ends in (given or {}).items():
            if isinstance(key, int | np.integer) and not 0 <= key < size:
                raise SettingError(f"limits names reading {key}, but they are 0 to {size - 1}.")
            at = key if isinstance(key, int | np.integer) else position(str(key))
            if not (isinstance(ends, Sequence | np.ndarray) and len(ends) == 2):
                raise SettingError(f"The limits of {key!r} must be (low, high), not {ends!r}.")
            for side, end, none in zip((low, high), ends, (-math.inf, math.inf), strict=True):
                if end not in (None, none):
                    side[at] = number(f"A limit of {key!r}", end)
            if low[at] >= high[at]:
                raise SettingError(f"The low limit of {key!r} must be under its high one.")
        return cls(low, high)

    @property
    def given(self) -> Flags:
        return np.asarray((self.low > -NO_BOUND) | (self.high < NO_BOUND))

    def excess(self, readings: Floats) -> Floats:
        """How far each reading is past its nearer limit, which is negative within them."""
        return np.asarray(np.maximum(self.low - readings, readings - self.high))

    def passed(self, readings: Floats) -> Flags:
        return np.asarray((self.excess(readings) > 0).any(axis=-1))

    def by_name(self, names: list[str]) -> dict[str, list[float | None]]:
        return {
            names[at]: [float(it[at]) if abs(it[at]) < NO_BOUND else None for it in self]
            for at in np.flatnonzero(self.given)
        }
