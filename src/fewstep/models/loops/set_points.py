"""The errors that a reward asks a controller to bring to zero."""

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.core.log import RewardFormula, thinned
from fewstep.models.loops.record import Record
from fewstep.models.loops.rewards import paid_for

_ROWS, _POINTS, _ZOOMS = 60, 21, 3
_CLOSE = 0.03  # of a reading's range
_EFFORT = 0.2  # Past this share of the reward's spread, an offset may be worth the action it saves.


def tracked_errors(record: Record, reward: RewardFormula, outside: Flags) -> Floats:
    """A row of weights of [1, y] for each reading that pays best at another's or a fixed value."""
    settled = np.flatnonzero(record.rewards >= np.median(record.rewards))
    rows, size, spread = thinned(settled, _ROWS), len(outside), record.rewards.std()
    steps, unit, errors = record.signals[rows], np.eye(1 + size), []
    swapped = np.hstack([steps[:, :size], steps[::-1, size:]])
    usual, other = (reward(it, it, steps[:, :size]) for it in (steps, swapped))
    if np.abs(usual - other).mean() <= _EFFORT * spread:
        for at in np.flatnonzero(paid_for(record, reward) & ~outside).tolist():
            best, width = _best_values(steps, size, reward, at), np.ptp(record.readings[:, at])
            if best is None:
                continue
            gaps = np.median(np.abs(best[:, None] - steps[:, :size]), axis=0)
            if (gaps := np.where(outside, gaps, np.inf)).min() < _CLOSE * width:
                errors.append(unit[1 + at] - unit[1 + gaps.argmin()])
            elif np.median(np.abs(best - np.median(best))) < _CLOSE * width:
                errors.append(unit[1 + at] - np.median(best) * unit[0])
    return np.reshape(errors, (-1, 1 + size))


def _best_values(steps: Floats, size: int, reward: RewardFormula, at: int) -> Floats | None:
    """Where each step would pay most if this reading held still, unless that is at no one place."""
    best, reach = steps[:, at], 2 * np.ptp(steps[:, at])
    held = np.repeat(steps[None], _POINTS, axis=0)
    for zoom in range(_ZOOMS):
        held[..., at] = best + reach * np.linspace(-1, 1, _POINTS)[:, None]
        paid = np.nan_to_num(reward(held, held, held[..., :size]), nan=-np.inf)
        if not zoom and (paid[[0, -1]] == paid.max(axis=0)).any(axis=0).mean() > 0.5:
            return None
        # A learned reward is flat where it is capped at the most that was ever paid.
        best = np.average(held[..., at], axis=0, weights=paid == paid.max(axis=0))
        reach *= 4 / (_POINTS - 1)
    return best
