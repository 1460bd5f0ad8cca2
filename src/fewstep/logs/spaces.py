"""The spaces that a log suggests, and its steps in the form that a learner takes."""

import math
import re

import numpy as np
from gymnasium import spaces

from fewstep.core.arrays import Floats, Ints
from fewstep.core.errors import DataError
from fewstep.core.log import Log
from fewstep.core.rows import Transitions
from fewstep.core.settings import one_of
from fewstep.core.task import Countable
from fewstep.tables.table import fold, without_unit
from fewstep.training.bridge.spaces import Bounds, Space, bounds_of
from fewstep.training.loop.session import Session

KINDS = ("discrete", "continuous")
_LABELS = ("obs", "observation", "state", "s")
_PLACES = r"(.* )?(states?|s|x|y|row|col|column|cell|node|mode)( ?\d+)?"
_QUANTITIES = r".*\b(temp|therm|deg|celsius|humid|pressure|level|flow|speed|rpm|volt|pv\b).*"
_MOST_STATES, _REVISITS, _MOST_CHOICES = 200_000, 4, 32


def observation_space_of(log: Log, kind: str | None) -> Space:
    """Whole numbers are states of a table if they recur and measure nothing."""
    seen = np.vstack([log.observations, log.successors[log.usable]])
    low, high = seen.min(axis=0), seen.max(axis=0)
    if kind is None and (seen % 1 == 0).all() and _count(low, high) <= _MOST_STATES:
        states = np.unique(_indices(seen - low, high - low + 1))
        is_label = seen.shape[1] == 1 and log.columns["observation"][0].lower() in _LABELS
        recur = is_label or _REVISITS * len(states) <= len(log)
        measured = any(_is_measurement(log, at, low[at], high[at]) for at in range(len(low)))
        kind = "discrete" if recur and not measured else None
    if one_of("observation_space", kind or "continuous", KINDS) == "continuous":
        return spaces.Box(-np.inf, np.inf, low.shape, np.float64)
    # Labels count from zero. Far above it, a scale has no rows below its logged range.
    scales = [low[at] > high[at] - low[at] and _moves_gradually(log, at) for at in range(len(low))]
    from_zero = np.where(scales, low, np.minimum(low, 0))
    low = from_zero if _count(from_zero, high) <= _MOST_STATES else low
    return _discrete(log, "observation", low, high)


def _is_measurement(log: Log, at: int, low: float, high: float) -> bool:
    """Whether a whole-numbered column is a reading, which may one day pass its logged range.

    It is if its name says so, or if it moves gradually and does not count from 0 or 1.
    """
    name = re.sub(r"\[\d+\]", "", log.columns["observation"][at])
    if high - low < 2 or re.fullmatch(_PLACES, fold(name)):
        return False
    if without_unit(name) != name or re.fullmatch(_QUANTITIES, fold(name)):
        return True
    return low not in (0, 1) and _moves_gradually(log, at)


def _moves_gradually(log: Log, at: int) -> bool:
    span = np.ptp(np.append(log.observations[:, at], log.successors[log.usable, at]))
    strides = np.abs(log.successors[:, at] - log.observations[:, at])[log.usable]
    longest = np.quantile(strides, 0.99, method="higher")
    has_every_stride = np.isin(np.arange(1, longest), strides).all()  # A grid's index has 1 and n.
    return bool(longest <= max(2, span / 3) and has_every_stride)


def action_space_of(log: Log, kind: str | None) -> Space:
    """Just the range that was tried. A few whole numbers are choices, and others are settings."""
    low, high = log.actions.min(axis=0), log.actions.max(axis=0)
    choices = (log.actions % 1 == 0).all(axis=0) & (high - low < _MOST_CHOICES)
    if kind is None and choices.any() and not choices.all():
        # A switch beside a valve: the action is a tuple of the two.
        return spaces.Tuple(
            spaces.Discrete(int(b - a + 1), start=int(a))
            if whole
            else spaces.Box(a, b, (), np.float64)
            for a, b, whole in zip(low, high, choices, strict=True)
        )
    if one_of("action_space", kind or KINDS[not choices.all()], KINDS) == "continuous":
        return spaces.Box(low, high, dtype=np.float64)
    return _discrete(log, "action", low, high)


def _count(low: Floats, high: Floats) -> float:
    return math.prod((high - low + 1).tolist())


def _discrete(log: Log, role: str, low: Floats, high: Floats) -> Space:
    if _count(low, high) > 1_000_000:
        raise DataError(f"The {role}s in {log.source} span too many values to be discrete.")
    first = np.floor(low).astype(np.int64)
    counts = np.ceil(high).astype(np.int64) - first + 1
    if len(low) == 1:
        return spaces.Discrete(int(counts[0]), start=int(first[0]))
    return spaces.MultiDiscrete(counts, start=first)


def _indices(digits: Floats, counts: Floats | tuple[int, ...]) -> Ints:
    shape = tuple(int(count) for count in counts)
    return np.asarray(np.ravel_multi_index(tuple(digits.T.astype(np.int64)), shape))


def transitions_in(log: Log, session: Session) -> Transitions:
    """Every entry of the log, in the run's own states and actions."""
    successors = np.where(log.usable[:, None], log.successors, log.observations)
    before, after = (_states(session, numbers) for numbers in (log.observations, successors))
    actions = session.task.action_space
    taken = log.actions if actions.is_vector else actions.nearest(log.actions)
    flags = log.terminated, log.ended & ~log.terminated
    return Transitions(before, taken, log.rewards, after, *flags)


def _states(session: Session, numbers: Floats) -> Floats:
    if not isinstance(session.task.observations, Countable):
        return numbers
    low, high, _ = session.observations.bounds
    return _indices(numbers - low, high - low + 1)[:, None].astype(float)


def check_within(log: Log, session: Session) -> None:
    low, high, whole = bounds = session.observations.bounds
    if not isinstance(session.task.observations, Countable):
        # A reading may pass its stated bounds, but a table has no row for that.
        bounds = Bounds(low - np.inf, high + np.inf, whole)
    successors = np.where(log.usable[:, None], log.successors, log.observations)
    for numbers in (log.observations, successors):
        _check(log, "observation", numbers, session.observations.space, bounds)
    _check(log, "action", log.actions, session.actions.space, bounds_of(session.actions.space))


def _check(log: Log, role: str, numbers: Floats, space: Space, bounds: Bounds) -> None:
    low, high, whole = bounds
    if numbers.shape[1] != len(low):
        raise DataError(
            f"Each {role} in {log.source} has {numbers.shape[1]} numbers, "
            f"and {space} has {len(low)}."
        )
    slack = np.where(whole, 0, 1e-5 * np.maximum(np.abs(low), np.abs(high)))
    misfits = (numbers < low - slack) | (numbers > high + slack) | (whole & (numbers % 1 != 0))
    for row, at in np.argwhere(misfits)[:1]:
        raise DataError(
            f"{log.source}, line {log.lines[row]}: {numbers[row, at]:g} as "
            f"'{log.columns[role][at]}' is not in {space}."
        )
