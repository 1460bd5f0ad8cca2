"""The order of a log's rows, and where one does not follow from the one before."""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints

_LATE = 1.5  # times the usual interval


class Timeline(NamedTuple):
    order: Ints
    restarts: Flags
    """For each row in that order, whether the next begins another episode."""
    gaps: Flags
    """Whether steps are missing before the next."""


def timeline(count: int, episodes: Floats | None, times: Floats | None) -> Timeline:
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
        # A clock that is coarser than the steps shows no gaps.
        if len(within) and (usual := np.median(within)) > 0:
            gaps[:-1] = (intervals > _LATE * usual) | (intervals <= 0)
    return Timeline(order, restarts, gaps & ~restarts)


def _order(count: int, episodes: Floats | None, times: Floats | None) -> Ints:
    """Rows may be newest first or sorted by some reading, and episodes may be interleaved."""
    groups = np.zeros(count) if episodes is None else episodes
    # A label that comes back after a long while is another episode, from another day's file.
    is_interleaved = 2 * np.count_nonzero(np.diff(groups)) >= count
    order = np.argsort(groups, kind="stable") if is_interleaved else np.arange(count)
    if times is None or np.isnan(times).any():
        return order
    intervals = np.diff(times[order])[np.diff(groups[order]) == 0]
    backward, forward = np.count_nonzero(intervals < 0), np.count_nonzero(intervals > 0)
    # A clock that only now and then goes back has been restarted, so sorting would mix trials.
    if 3 * backward <= forward:
        return order
    return order[::-1] if 3 * forward <= backward else np.lexsort((times, groups))
