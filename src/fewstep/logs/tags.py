"""Columns of a historian's export that pass for readings, but would mislead a policy."""

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.log import even_pieces

_FEWEST = 200  # rows to judge a column by
_PIECES, _PIECE, _MOVES = 20, 500, 5000  # the most that a tag is judged by
_FROZEN, _BEFORE = 20, 10  # rows
_SELDOM, _JITTER = 0.05, 0.2  # shares of the steps
_KINKS, _SHARP, _STRAIGHT = 0.03, 0.2, 0.05  # a share of the rows, and two of a large bend
_ECHO = 0.3  # of the distance to the action before


def _excerpt(rows: Floats) -> Floats:
    """Pieces of a long log show as well as the whole how a tag was recorded."""
    return rows[even_pieces(len(rows), _PIECES, _PIECE)]


def is_totaliser(column: Floats) -> bool:
    """It only ever rises, so it would leave its logged range as soon as the policy ran."""
    if (np.diff(_excerpt(column)) < 0).any():
        return False
    rises = np.diff(column[~np.isnan(column)])
    return bool(len(rises) >= _FEWEST and rises.min() >= 0 and np.median(rises) > 0)


def echoing(readings: Floats, action: Floats) -> list[bool]:
    """Which repeat the action on its own row, as the feedback of a valve's position does."""
    moves = np.flatnonzero(action[1:] != action[:-1])
    moves = moves[:: 1 + len(moves) // _MOVES]
    moves = moves[~np.isnan(action[moves] + action[moves + 1])]
    return [_echoes(it, action, moves[~np.isnan(it[moves + 1])]) for it in readings.T]


def _echoes(reading: Floats, action: Floats, moves: Ints) -> bool:
    if len(moves) < _FEWEST or not (action[moves] % 1).any():
        return False
    own, before = (np.median(np.abs(reading[moves + 1] - action[moves + lag])) for lag in (1, 0))
    return bool(own < _ECHO * before)


def is_interpolated(column: Floats, actions: Floats) -> bool:
    """Whether it runs straight between frequent kinks, though the action changes all the time."""
    column, actions = _excerpt(column), _excerpt(actions)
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
    found, some = np.zeros(len(column), bool), np.diff(_excerpt(column))
    moves, repeats = some[np.abs(some) > 0], np.append(some == 0, False)
    if len(moves) < _FEWEST or not (moves % 1).any():
        return found
    lengths = np.diff(np.flatnonzero(~repeats), prepend=-1)
    is_jittery = np.mean(moves[1:] * moves[:-1] < 0) >= _JITTER
    short = lengths[lengths <= _FROZEN]
    if not is_jittery or np.count_nonzero(short > 1) > _SELDOM * len(short):
        return found
    same = np.flatnonzero(column[1:] == column[:-1])
    opens = np.flatnonzero(np.diff(same, prepend=-2) > 1)
    firsts, lengths = same[opens], np.diff(opens, append=len(same)) + 1
    if not (is_long := lengths > _FROZEN).any():
        return found
    ends, usual = (0, np.nanmin(column), np.nanmax(column)), np.median(np.abs(moves))
    for first, length in zip(firsts[is_long], lengths[is_long], strict=True):
        before = column[max(first - _BEFORE, 0) : first + 1]
        has_settled = first and np.abs(np.diff(before)).mean() < usual / 10
        found[first + 1 : first + length] = not (has_settled or column[first] in ends)
    return found
