"""Telling terminations from time limits, in a log that says only that an episode ended.

After a termination nothing more can be earned. At a time limit the process would have gone on.
Mistaking one for the other teaches a policy to seek or shun a state for no reason.
"""

import numpy as np

from fewstep.core.arrays import Flags, Ints
from fewstep.core.errors import DataError
from fewstep.logs.log import Log
from fewstep.logs.neighbours import Neighbours, thinned

_ALIKE = 0.15


def terminations(log: Log, done: str | None, time_limit: int | None) -> tuple[Flags, str]:
    """Which ends are terminations, and a sentence that says how that was decided.

    ``done`` names the column that marks the ends, if it is not just the episode's label.
    """
    starts, lengths = log.stretches
    firsts = np.repeat(starts, lengths)
    ages = np.arange(len(log)) - firsts + 1
    limit = time_limit or int(ages[log.ended].max())
    # After a gap an episode's length is unknown, and an interruption is the safer mistake.
    early = log.ended & (ages < limit) & log.opening[firsts]
    is_limit_plain = time_limit is not None or (ages[log.ended] == limit).sum() > 1
    if log.cut.mean() > 0.5:  # Single steps or shuffled ones, whose lengths say nothing.
        early, is_limit_plain = log.ended, False
    if (
        not early.any()
        or early.all()
        or (is_limit_plain and done is not None)
        or _are_alike(log, early, firsts)
    ):
        return early, (
            f"The log does not say why episodes end, so {early.sum():,} were taken to terminate "
            f"and {(log.ended & ~early).sum():,} to be cut off, by a time limit of {limit:,} steps."
        )
    if done is not None:
        raise DataError(
            f"In {log.source}, '{done}' could mark terminations, after which nothing more can be "
            f"earned, or interruptions. Choose with --terminated '{done}' or --truncated '{done}', "
            "or give --time-limit if it marks both."
        )
    return np.zeros_like(early), (
        "The log does not say why episodes end, and they end in ordinary states, so each end was "
        "taken as an interruption."
    )


def _are_alike(log: Log, ends: Flags, episodes: Ints) -> bool:
    """A termination is caused by the step, so the most similar step elsewhere often ends too."""
    after = np.where(np.isnan(log.successors), log.observations, log.successors)
    steps = np.column_stack([after, log.actions, log.rewards])
    known, asked = thinned(np.arange(len(log)), 50_000), thinned(np.flatnonzero(ends), 300)
    nearest, _ = Neighbours(steps[known]).nearest(steps[asked], (episodes[asked], episodes[known]))
    by_chance = ends.mean()
    return bool(ends[known[nearest]].mean() >= by_chance + _ALIKE * (1 - by_chance))
