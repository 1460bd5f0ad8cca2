"""Telling terminations from time limits, in a log that says only that an episode ended.

After a termination nothing more can be earned. At a time limit the process would have gone on.
Mistaking one for the other teaches a policy to seek or shun a state for no reason.
"""

from dataclasses import replace

import numpy as np

from fewstep.core.arrays import Flags
from fewstep.core.errors import DataError
from fewstep.core.log import Log, thinned
from fewstep.least_squares import Ridge
from fewstep.logs.neighbours import Neighbours

_SOMEWHAT, _MOSTLY = 0.15, 0.5


def at_time_limit(log: Log, time_limit: int | None) -> Flags:
    """The ends at the stated limit, or else the latest ones if several coincide for no reason."""
    if time_limit is not None:
        return log.ended & (log.ages + 1 >= time_limit)
    latest: Flags = log.ended & (log.ages == log.ages[log.ended].max())
    is_limit = latest.sum() > 1 and not _is_shuffled(log) and _alikeness(log, latest) < _MOSTLY
    return latest if is_limit else np.zeros_like(latest)


def terminations(log: Log, done: str | None, time_limit: int | None) -> Flags:
    """``done`` names the column that marks the ends, if it is not just the episode's label."""
    late = at_time_limit(log, time_limit)
    early = log.ended & ~late
    if not early.any() or (done and early.all()):
        return early
    if (done and (time_limit or late.any())) or _alikeness(log, early) >= _SOMEWHAT:
        if late.any():  # After a gap an episode's length is unknown, and this is the safer mistake.
            early &= log.opening[np.arange(len(log)) - log.ages]
        return early
    if done is None:
        return np.zeros_like(early)
    raise DataError(
        f"{log.source}: '{done}' could mark terminations, after which nothing more can be "
        f"earned, or interruptions. Choose with --terminated '{done}' or --truncated '{done}', "
        "or give --time-limit if it marks both."
    )


def _is_shuffled(log: Log) -> bool:
    """Lengths say nothing in a log of single steps or shuffled ones."""
    return bool(log.cut.mean() > 0.5)


def _alikeness(log: Log, ends: Flags) -> float:
    """How often the step most like one of ``ends`` also ends, from 0 for chance to 1 for always.

    A termination is caused by the step, so similar steps in other episodes terminate too.
    """
    after = np.where(log.usable[:, None], log.successors, log.observations)
    if not log.usable[ends].all():  # Like is compared with like.
        after = log.observations
    steps, episodes = np.column_stack([after, log.actions, log.rewards]), np.cumsum(log.ages == 0)
    known, asked = thinned(np.arange(len(log)), 50_000), thinned(np.flatnonzero(ends), 300)
    nearest, _ = Neighbours(steps[known]).nearest(steps[asked], (episodes[asked], episodes[known]))
    by_chance = log.ended.mean()
    return float((log.ended[known[nearest]].mean() - by_chance) / max(1 - by_chance, 1e-9))


def completed(log: Log) -> Log:
    """A termination must be learned even if its last observation is not logged, so guess that."""
    unseen, seen = log.terminated & ~log.usable, log.usable
    if not unseen.any():
        return log
    successors = log.successors.copy()
    successors[unseen] = log.observations[unseen]
    if seen.any() and (log.observations % 1 != 0).any():
        causes = np.column_stack([log.observations, log.actions])
        causes = (causes - causes.mean(axis=0)) / (causes.std(axis=0) + 1e-30)
        causes = np.column_stack([causes, np.ones(len(log))])
        effects = Ridge(causes[seen], 1e-9).fit((successors - log.observations)[seen])
        successors[unseen] += causes[unseen] @ effects
    return replace(log, successors=successors)
