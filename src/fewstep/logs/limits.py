"""Limits on the readings of a log."""

import numpy as np

from fewstep.core.errors import SettingError
from fewstep.core.log import Log
from fewstep.core.reading_limits import GivenLimits, Limits
from fewstep.tables.table import Table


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


def limits_on(log: Log, given: GivenLimits | None) -> Limits:
    names = log.columns["observation"]
    limits = Limits.of(given, len(names), lambda name: position_of(name, log))
    least, most = log.observations.min(axis=0), log.observations.max(axis=0)
    for at in np.flatnonzero((most < limits.low) | (least > limits.high)):
        raise SettingError(
            f"No row is within the limits of {names[at]!r}: it is {least[at]:g} to {most[at]:g}."
        )
    return limits
