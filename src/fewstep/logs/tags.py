"""Columns of a historian's export that pass for readings, but would mislead a policy."""

import numpy as np

from fewstep.core.arrays import Flags, Floats

_FEWEST = 200  # rows to judge a column by
_FROZEN, _BEFORE = 20, 10  # rows
_SELDOM, _JITTER = 0.05, 0.2  # shares of the steps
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
