"""The order of a log's rows, and where one does not follow from the one before."""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints

_LATE = 1.5  # times the usual interval
_SPAN, _STEADY = 32, 0.8  # A steady clock takes the same time over most spans of this many steps.


class Timeline(NamedTuple):
    order: Ints | slice
    """A slice leaves the rows as they are, and copies nothing."""
    restarts: Flags
    """For each row in that order, whether the next begins another episode."""
    gaps: Flags
    """Whether steps are missing before the next."""


def timeline(count: int, episodes: Floats | None, times: Floats | None) -> Timeline:
    if episodes is None and times is None:
        return Timeline(slice(None), *np.zeros((2, count), bool))
    times = None if times is None else _filled(times)
    order = _order(count, episodes, times)
    restarts, gaps = np.zeros((2, count), bool)
    if episodes is not None:
        restarts[:-1] = np.diff(episodes[order]) != 0
        restarts[-1] = restarts.any()
    if times is not None:
        times = times[order]
        intervals = np.diff(times)
        restarts[:-1] |= (intervals < 0) & (times[1:] == np.nanmin(times, initial=np.inf))
        within = intervals[~restarts[:-1] & ~np.isnan(intervals)]
        if (within > 0).any():
            gaps[:-1] = _gaps(intervals, within)
    return Timeline(order, restarts, gaps & ~restarts)


def _filled(times: Floats) -> Floats:
    """A blank time lies evenly between its neighbours, so that it hides no gap."""
    if (blank := np.isnan(times)).all() or not blank.any():
        return times
    known = np.flatnonzero(~blank)
    return np.interp(np.arange(len(times)), known, times[known], np.nan, np.nan)


def _gaps(intervals: Floats, within: Floats) -> Flags:
    """Which intervals are no single step, judging by those ``within`` episodes."""
    tick = np.median(within[within > 0])
    odd = (within == 0) | (np.abs(within - 2 * tick) < 0.01 * tick)
    if odd.mean() > 1 / _SPAN:
        # Steps of 0.75 s on a clock of whole seconds seem to take 0 or 1 s, yet keep a steady pace.
        sums = np.cumsum(within)
        spans = np.rint((sums[_SPAN:] - sums[:-_SPAN]) / tick)
        usual = np.median(spans) if len(spans) else 0
        steady = max(np.isin(spans, [usual, usual + side]).sum() for side in (-1, 1))
        if np.median(within) == 0 or steady > _STEADY * len(spans):
            longest = (np.ceil(max(usual / _SPAN, 1)) + 0.5) * tick
            return np.asarray((intervals > longest) | (intervals < 0))
    return np.asarray((intervals > _LATE * tick) | (intervals <= 0))


def _order(count: int, episodes: Floats | None, times: Floats | None) -> Ints | slice:
    """Rows may be newest first or sorted by some reading, and episodes may be interleaved."""
    # A label that comes back after a long while is another episode, from another day's file.
    order: Ints | slice = slice(None)
    if episodes is not None and 2 * np.count_nonzero(np.diff(episodes)) >= count:
        order = np.argsort(episodes, kind="stable")
    if times is None:
        return order
    intervals = np.diff(times[order])
    if episodes is not None:
        intervals = intervals[np.diff(episodes[order]) == 0]
    backward, forward = np.count_nonzero(intervals < 0), np.count_nonzero(intervals > 0)
    # A clock that only now and then goes back has been restarted, so sorting would mix trials.
    if 3 * backward <= forward:
        return order
    if 3 * forward <= backward:
        return np.arange(count)[order][::-1]
    keys = (times,) if episodes is None else (times, episodes)
    return order if np.isnan(times).any() else np.lexsort(keys)
