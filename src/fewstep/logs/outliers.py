"""Cells that hold no measurement: a logger's code for a missing value, or a wild number.

One such cell stretches the range that everything is scaled by, and spoils the whole fit. But a
crash penalty or a step of a set point is also rare and far from the rest, and must pass.
"""

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.tables.codes import LARGE_CODES, SMALL_CODES, is_among

# How far a cell may lie from the others, in units of their range.
_FAR, _FAR_REWARD, _FAR_SETTING, _ABSURD = 20, 100, 1000, 1e6
_HELD = 4  # A value that lasts for this many rows was set, and is no spike.
_RARE, _FEW = 0.05, 32
_SAMPLE = 5000


def outliers(column: Floats, endings: Flags, *, is_reward: bool) -> Flags:
    """The suspect cells. A value that only comes with ``endings`` is what ends an episode."""
    far = _FAR_REWARD if is_reward else _FAR
    # If its two extremes pass among a sample, so does every cell between them.
    ends = np.array([np.fmin.reduce(column), np.fmax.reduce(column)])
    some = np.append(ends, column[:: 1 + len(column) // _SAMPLE])
    is_ordinary = ~_are_codes(some, is_reward) & ~np.isnan(some)
    if (
        len(column) > _SAMPLE
        and is_ordinary[:2].all()
        and _bulk(some[is_ordinary], far) == tuple(ends)
    ):
        return np.zeros(len(column), bool)
    coded = _are_codes(column, is_reward)
    ordinary = ~coded & ~np.isnan(column)
    if not ordinary.any():
        return np.zeros_like(coded)
    low, high = _bulk(column[ordinary], far)
    gaps = np.maximum(low - column, column - high)
    suspect = gaps > 0
    if not suspect.any():
        return suspect

    is_smooth = len(np.unique(column[ordinary][:_SAMPLE])) > _FEW
    for code in np.unique(column[suspect & coded]):
        own = column == code
        suspect[own] = _is_code(code, low, high, is_smooth or own.mean() < _RARE)
    absurd = gaps > _ABSURD * max(high - low, abs(low), abs(high), 1)
    if is_reward:
        plausible = _is_round(column, max(abs(low), abs(high)))
    else:
        plausible = _is_held(column) & (gaps < _FAR_SETTING * (high - low))
    suspect &= coded | absurd | ~(plausible | (low == high))
    if endings.mean() < 0.5:
        suspect &= absurd | np.isin(column, column[suspect & ~endings])
    return np.asarray(suspect)


def _are_codes(column: Floats, is_reward: bool) -> Flags:
    coded = np.abs(column) > min(SMALL_CODES) - 0.01
    coded[coded] = is_among(np.abs(column[coded]), SMALL_CODES + LARGE_CODES)
    return np.asarray(coded | ((column == -9) & (not is_reward)))  # That is a common penalty.


def _bulk(values: Floats, far: float) -> tuple[float, float]:
    """The range of the central values, and of any tail that reaches them without a wide gap."""
    some = np.sort(values[:: 1 + len(values) // _SAMPLE])
    trim = min(2 + len(some) // 50, len(some) // 4)
    low, high = some[trim], some[-1 - trim]
    while True:
        reach = far * (high - low)
        near = values[(values >= low - reach) & (values <= high + reach)]
        if (near.min(), near.max()) == (low, high):
            return float(low), float(high)
        low, high = near.min(), near.max()


def _is_code(code: float, low: float, high: float, stands_out: bool) -> bool:
    """Whether a number that loggers use as a code lies too far from the others to be real."""
    gap, is_small = max(low - code, code - high), abs(code) < 100
    if is_small and not stands_out:
        return False
    if code < 0 <= low:
        return gap > (high - low) / 20
    if is_small and low == high:
        return gap > abs(low) > 1
    return gap > (high - low) * (3 if is_small and code > 0 else 0.5)


def _is_round(rewards: Floats, usual: float) -> Flags:
    """Whether each is a round penalty or prize, such as -2,500, on top of a ``usual`` reward."""
    unit = 10 ** (np.floor(np.log10(np.maximum(np.abs(rewards), 1))) - 1)
    return np.asarray(np.abs(rewards - unit * np.rint(rewards / unit)) <= usual)


def _is_held(column: Floats) -> Flags:
    runs = np.cumsum(np.append(0, np.diff(column) != 0))
    return np.asarray(np.bincount(runs)[runs] >= _HELD)
