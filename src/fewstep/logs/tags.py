"""Columns of a historian's export that pass for readings, but would mislead a policy."""

import numpy as np

from fewstep.core.arrays import Flags, Floats

_FEWEST = 200  # rows to judge a column by
_FROZEN, _BEFORE = 20, 10  # rows
_SELDOM, _JITTER = 0.05, 0.2  # shares of the steps
_KINKS, _SHARP, _STRAIGHT = 0.03, 0.2, 0.05  # a share of the rows, and two of a large bend
_ECHO = 0.3  # of the distance to the action before


def is_totaliser(column: Floats) -> bool:
    """It only ever rises, so it would leave its logged range as soon as the policy ran."""
    rises = np.diff(column[~np.isnan(column)])
    return bool(len(rises) >= _FEWEST and rises.min() >= 0 and np.median(rises) > 0)


def echoes(reading: Floats, action: Floats) -> bool:
    """Whether it repeats the action on its own row, as the feedback of a valve's position does."""
    moves = np.flatnonzero((np.abs(np.diff(action)) > 0) & ~np.isnan(reading[1:]))
    if len(moves) < _FEWEST or not (action[moves] % 1).any():
        return False
    own, before = (np.median(np.abs(reading[moves + 1] - action[moves + lag])) for lag in (1, 0))
    return bool(own < _ECHO * before)


def is_interpolated(column: Floats, actions: Floats) -> bool:
    """Whether it runs straight between frequent kinks, though the action changes all the time."""
    slopes = np.diff(column[~np.isnan(column)])
    if len(slopes) < _FEWEST or min(slopes.astype(bool).mean(), _moving(actions)) < 0.7:
        return False
    bends = np.abs(np.diff(slopes))
    large = np.quantile(bends, 1 - _KINKS)
    kinks = np.flatnonzero(bends[1:-1] > _SHARP * large)
    beside = np.maximum(bends[kinks], bends[kinks + 2])
    is_real = large > _SHARP * np.median(np.abs(slopes)) and len(kinks)
    return bool(is_real and np.mean(beside < _STRAIGHT * large) > 0.8)


def _moving(actions: Floats) -> float:
    return float(np.diff(actions, axis=0).any(axis=1).mean())


def frozen(column: Floats) -> Flags:
    """Where a sensor that otherwise jitters on every row suddenly repeats itself for long.

    At zero or at an end of its range, that may be the truth.
    """
    changes = np.diff(column)
    firsts = np.flatnonzero(np.append(True, changes != 0))
    lengths, found = np.diff(firsts, append=len(column)), np.zeros(len(column), bool)
    is_long, moves = lengths > _FROZEN, changes[np.abs(changes) > 0]
    if not is_long.any() or len(moves) < _FEWEST or not (moves % 1).any():
        return found
    if np.mean(lengths[~is_long] > 1) > _SELDOM or np.mean(moves[1:] * moves[:-1] < 0) < _JITTER:
        return found
    ends, usual = (0, np.nanmin(column), np.nanmax(column)), np.median(np.abs(moves))
    for first, length in zip(firsts[is_long], lengths[is_long], strict=True):
        has_settled = first and np.abs(changes[max(first - _BEFORE, 0) : first]).mean() < usual / 10
        found[first + 1 : first + length] = not (has_settled or column[first] in ends)
    return found
