"""The limits that a plant's readings must keep."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.core.errors import SettingError
from fewstep.core.settings import number
from fewstep.core.task import NO_BOUND
from fewstep.logs.log import Log
from fewstep.tables.table import Table

type GivenLimits = Mapping[Any, Sequence[float | None]]


def position_of(name: str, log: Log) -> int:
    """A reading's name may be spelled as freely as a column's."""
    readings, actions = (
        Table(f"The {role}", [None] * len(log.columns[role]), log.lines[:0], log.columns[role])
        for role in ("observation", "action")
    )
    if actions.find(name) and not readings.find(name):
        raise SettingError(
            f"'{name}' is the action, not a reading. The policy keeps it within its logged range. "
            "To narrow that, charge for it in the cost."
        )
    return readings.column(name)


class Limits(NamedTuple):
    low: Floats
    high: Floats

    @classmethod
    def of(cls, given: GivenLimits | None, log: Log) -> Limits:
        """``given`` has a (low, high) for some readings, by name or position. None is no limit."""
        names = log.columns["observation"]
        low, high = np.full(len(names), -NO_BOUND), np.full(len(names), NO_BOUND)
        if not isinstance(given, Mapping | None):
            raise SettingError("limits is a dictionary, such as {'level': (None, 1.8)}.")
        for key, ends in (given or {}).items():
            if isinstance(key, int) and not 0 <= key < len(names):
                raise SettingError(
                    f"limits names reading {key}, but they are 0 to {len(names) - 1}."
                )
            at = key if isinstance(key, int) else position_of(str(key), log)
            if not (isinstance(ends, Sequence | np.ndarray) and len(ends) == 2):
                raise SettingError(f"The limits of {key!r} must be (low, high), not {ends!r}.")
            for side, end, none in zip((low, high), ends, (-math.inf, math.inf), strict=True):
                if end not in (None, none):
                    side[at] = number(f"A limit of {key!r}", end)
            if low[at] >= high[at]:
                raise SettingError(f"The low limit of {key!r} must be under its high one.")
            least, most = log.observations[:, at].min(), log.observations[:, at].max()
            if most < low[at] or least > high[at]:
                raise SettingError(
                    f"No row is within the limits of {key!r}: it is {least:g} to {most:g}."
                )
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
