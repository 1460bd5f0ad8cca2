"""What a return is summed over, and what the log's own behaviour earned by that measure."""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Flags
from fewstep.core.log import Log

LONGEST_HORIZON = 2000
_WINDOW = 200


class LoggedReturn(NamedTuple):
    horizon: int
    episodic: bool
    logged_return: float
    logged_error: float


def logged_return(log: Log, horizon: int | None) -> LoggedReturn:
    """Whole episodes if the log is mostly made of them, and otherwise a window of steps."""
    starts, lengths = log.episodes
    is_episodic = len(starts) >= 3 and lengths.sum() >= 0.3 * len(log)
    if is_episodic and np.median(lengths) <= LONGEST_HORIZON:
        horizon = min(horizon or int(lengths.max()), LONGEST_HORIZON)
        sums = np.append(0, np.cumsum(log.rewards))
        returns = sums[starts + np.minimum(lengths, horizon)] - sums[starts]
        error = returns.std(ddof=1) / np.sqrt(len(returns))
        return LoggedReturn(horizon, True, float(returns.mean()), float(error))
    horizon = min(horizon or _WINDOW, LONGEST_HORIZON)
    steps = ((1 - log.terminated.mean()) ** np.arange(horizon)).sum()
    rates = [part.mean() for part in np.array_split(log.rewards, min(10, len(log)))]
    error = steps * np.std(rates) / np.sqrt(max(len(rates) - 1, 1))
    return LoggedReturn(horizon, False, float(steps * log.rewards.mean()), float(error))


def logged_return_in(log: Log, logged: LoggedReturn, rows: Flags) -> float:
    """The same measure, over some of the log's blocks."""
    starts, lengths = log.episodes
    if not logged.episodic:
        steps = ((1 - log.terminated[rows].mean()) ** np.arange(logged.horizon)).sum()
        return float(steps * log.rewards[rows].mean())
    sums, own = np.append(0, np.cumsum(log.rewards)), rows[starts]
    returns = sums[starts + np.minimum(lengths, logged.horizon)] - sums[starts]
    return float(returns[own].mean()) if own.any() else logged.logged_return


def extremes(log: Log, horizon: int, tail: float) -> tuple[float, float]:
    """The least and the most that the logged rewards could add up to, leaving out a ``tail``."""
    low, high = np.quantile(np.append(log.rewards[~log.terminated], 0), [tail, 1 - tail])
    least, most = min(low, 0) * (horizon - 1), max(high, 0) * (horizon - 1)
    return float(least + log.rewards.min()), float(most + log.rewards.max())
