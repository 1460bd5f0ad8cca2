"""Learning from a log in two stages, so that part of it can first serve as a test.

A policy looks better in a model of the rows that it was fitted to than it really is. So it is first
fitted without a third of the episodes, and played in a model of each part. The difference is its
optimism. It then learns from the rest too, and the estimate is

    its return in a model of the whole log - that optimism.

Models of random halves of the episodes give the standard error, as in a delete-half jackknife.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from fewstep.core.arrays import Flags, Floats
from fewstep.core.rows import columns_of
from fewstep.logs.log import Log
from fewstep.logs.spaces import rows_of
from fewstep.logs.teaching import Lesson, Taught, teach, world_of
from fewstep.logs.trials import Replayed, Score, Trial
from fewstep.training.run import Run

LONGEST_HORIZON = 2000
_WINDOW, _FEWEST_ROWS, _FEWEST_BLOCKS = 200, 30, 3
_HALVES, _CHEAP_HALVES = 5, 12
_RESTART = 100


class Yardstick(NamedTuple):
    """What a return is summed over, and what the log's own behaviour earned."""

    horizon: int
    episodic: bool
    logged_return: float
    logged_error: float


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    coverage: float
    held_out: int
    imitates: bool


def yardstick(log: Log, horizon: int | None) -> Yardstick:
    """Whole episodes if the log is mostly made of them, and otherwise a window of steps."""
    starts, lengths = log.episodes
    is_episodic = len(starts) >= 3 and lengths.sum() >= 0.3 * len(log)
    if is_episodic and (horizon or lengths.max()) <= LONGEST_HORIZON:
        horizon = horizon or int(lengths.max())
        sums = np.append(0, np.cumsum(log.rewards))
        returns = sums[starts + np.minimum(lengths, horizon)] - sums[starts]
        error = returns.std(ddof=1) / np.sqrt(len(returns))
        return Yardstick(horizon, True, float(returns.mean()), float(error))
    horizon = min(horizon or _WINDOW, LONGEST_HORIZON)
    steps = ((1 - log.terminated.mean()) ** np.arange(horizon)).sum()
    rates = [part.mean() for part in np.array_split(log.rewards, min(10, len(log)))]
    error = steps * np.std(rates) / np.sqrt(max(len(rates) - 1, 1))
    return Yardstick(horizon, False, float(steps * log.rewards.mean()), float(error))


class Estimator:
    def __init__(self, run: Run, log: Log, measure: Yardstick) -> None:
        self._run, self._log, self._rng = run, log, np.random.default_rng(run.seed)
        self._rows = rows_of(log, run.session)
        self._opening = log.opening if measure.episodic else np.ones(len(log), bool)
        self._episodic, self._blocks = measure.episodic, np.unique(log.blocks[log.usable])
        self._trial = Trial(measure.horizon, log.rewards.min(), log.rewards.mean(), self._rng)

    def teach_and_estimate(self) -> Estimate:
        run, trial, log = self._run, self._trial, self._log
        whole, held = self._lesson(np.ones(len(log), bool)), self._some(1 / 3)
        first, rest = self._lesson(~held), self._lesson(held)
        if (
            len(self._blocks) < _FEWEST_BLOCKS
            or min(len(first.rows), len(rest.rows)) < _FEWEST_ROWS
        ):
            return Estimate(*[np.nan] * 4, 0, teach(run, whole.rows, whole, trial).imitates)  # type: ignore[call-arg, arg-type]

        draft = teach(run, first.rows, first, trial)
        tested = trial(draft.policy, world_of(rest.rows, first.rows, run, self._rng), rest.starts)
        final = teach(run, rest.rows, whole, trial)
        optimism = Score(*np.subtract(draft.score, tested))
        margin = self._margin(final, whole)
        value = final.score.likely - max(optimism.likely, 0)
        low = min(final.score.worst - max(optimism.worst, 0), value) - margin
        high = final.score.best + max(-optimism.best, 0) + margin
        low, value, high = np.clip([low, value, high], *self._possible()).tolist()
        coverage = min(tested.covered, final.score.covered)
        return Estimate(value, low, high, coverage, len(rest.rows), final.imitates)

    def _margin(self, final: Taught, whole: Lesson) -> float:
        """Half the width of a 95% interval, for chance in the log and in the trials."""
        misses: list[float] = []
        count = _HALVES
        while len(misses) < count:
            half = self._lesson(self._some(1 / 2))
            world = world_of(half.rows, whole.rows, self._run, self._rng)
            count = _CHEAP_HALVES if isinstance(world, Replayed) else count
            misses.append(self._trial(final.policy, world, half.starts).likely - final.score.likely)
        error = np.sqrt(np.mean(np.square(misses)) + final.score.error**2)
        return float(special.stdtrit(min(count, len(self._blocks) - 1), 0.975) * error)

    def _possible(self) -> tuple[float, float]:
        """The least and the most that the logged rewards could add up to."""
        log, steps = self._log, self._trial.horizon
        going, last = log.rewards[~log.terminated], log.rewards
        if len(going) == 0:
            return float(last.min()), float(last.max())
        least, most = min(going.min(), 0) * (steps - 1), max(going.max(), 0) * (steps - 1)
        return float(least + last.min()), float(most + last.max())

    def _some(self, share: float) -> Flags:
        """Whole blocks, at random, that hold about this share of the log."""
        blocks = self._rng.permutation(self._blocks)
        sizes = np.cumsum(np.bincount(self._log.blocks)[blocks])
        count = min(1 + np.abs(sizes - share * sizes[-1]).argmin(), max(len(blocks) - 1, 1))
        return np.isin(self._log.blocks, blocks[:count])

    def _lesson(self, chosen: Flags) -> Lesson:
        kept = np.flatnonzero(chosen & self._log.usable)
        rows, opening = self._rows[kept], self._opening[kept]
        # A learner practises from the row after each end, so mark an end before each start.
        rows[:-1, 3] = opening[1:] if self._episodic else kept[1:] % _RESTART == 0
        states: Floats = columns_of(rows).states
        return Lesson(rows, self._log.blocks[kept], states[opening] if opening.any() else states)
