"""Choosing among the policies that a log suggests, and estimating the return of the one chosen.

A policy looks better in a model of the rows that it was fitted to than it really is. So each kind
is first fitted without a third of the episodes, and played in a model of each part. The difference
is its optimism. It is then fitted to the whole log, and the estimate is

    its return in a model of the whole log - that optimism.

Models of random halves of the episodes give the standard error, as in a delete-half jackknife.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from fewstep.agents.batch.learner import BatchLearner
from fewstep.core.arrays import Flags, Floats
from fewstep.core.rows import columns_of
from fewstep.logs.counted import Counting
from fewstep.logs.log import Log
from fewstep.logs.modelled import Modelling
from fewstep.logs.spaces import rows_of
from fewstep.logs.trials import Candidate, Lesson, Score, Teacher, Trial
from fewstep.logs.yardstick import Yardstick, extremes
from fewstep.training.run import Run

_FEWEST_ROWS, _FEWEST_BLOCKS = 90, 3
_RESTART = 100
_FREAKS = 0.01  # the share of rewards that are too extreme to expect at every step


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    coverage: float
    held_out: int
    imitates: bool


class Estimator:
    def __init__(self, run: Run, log: Log, measure: Yardstick) -> None:
        session, seed = run.session, run.seed
        self._log, self._rows, self._rng = log, rows_of(log, session), np.random.default_rng(seed)
        self._opening = log.opening if measure.episodic else np.ones(len(log), bool)
        self._episodic, self._sizes = measure.episodic, np.bincount(log.blocks, log.usable)
        least, most = extremes(log, measure.horizon, _FREAKS)
        self._trial = Trial(measure.horizon, least, measure.logged_return, most)
        self._whole = self._lesson(log.usable)
        self._teacher: Teacher = (
            Modelling(run, self._whole, self._rng)
            if isinstance(session.trainee.learner, BatchLearner)
            else Counting(session, self._whole, self._rng)
        )

    def teach(self) -> Estimate:
        """Give the run the most trustworthy policy."""
        teacher, whole = self._teacher, self._whole
        if np.count_nonzero(self._sizes) < _FEWEST_BLOCKS or len(whole.rows) < _FEWEST_ROWS:
            untested = teacher.candidates(whole)[-1]
            teacher.adopt(untested, whole)
            return Estimate(np.nan, np.nan, np.nan, np.nan, 0, untested.copies)

        parts = [self._some(1 / 3) for _ in range(teacher.splits)]
        tests = np.array([self._test(held) for held in parts])
        seen, unseen = tests.mean(axis=0)
        candidates = teacher.candidates(whole)
        scores = np.array(self._scores(candidates, whole, whole))
        # From here on, each figure is an array with an entry for each candidate.
        score, seen, unseen = (Score(*table.T) for table in (scores, seen, unseen))
        margin = np.maximum(self._margins(candidates, score.likely), _doubt(tests))
        optimism = Score(*np.maximum(np.subtract(seen, unseen), 0))  # A lucky test earns nothing.
        value = score.likely - np.maximum(optimism.modelled, optimism.likely)
        low = np.minimum(score.worst - np.maximum(optimism.modelled, optimism.worst), value)
        high = score.best + np.maximum(unseen.best - seen.best, 0)
        possible = extremes(self._log, self._trial.horizon, 0)
        returns = np.clip([value, low - margin, high + margin], *possible)

        # Value and its lower bound count alike, and a bolder policy must win by more than noise.
        merits = returns[:2].mean(axis=0)
        best = int(np.argmax(merits >= merits.max() - scores[merits.argmax(), -1]))
        teacher.adopt(candidates[best], whole)
        figures = np.vstack([returns, np.minimum(score.covered, unseen.covered)])[:, best].tolist()
        held_out = int(self._log.usable[parts[0]].sum())
        return Estimate._make([*figures, held_out, candidates[best].copies])

    def _scores(self, candidates: list[Candidate], lesson: Lesson, spare: Lesson) -> list[Score]:
        world = self._teacher.world(lesson, spare)
        return [self._trial(candidate, world, lesson.starts) for candidate in candidates]

    def _test(self, held: Flags) -> list[list[Score]]:
        """Fit without the ``held`` rows, and score each candidate on the others and on those."""
        first, rest = self._lesson(~held), self._lesson(held)
        candidates = self._teacher.candidates(first)
        return [self._scores(candidates, part, first) for part in (first, rest)]

    def _margins(self, candidates: list[Candidate], centres: Floats | float) -> Floats:
        """Half the width of each 95% interval, for chance in the log and in the trials."""
        halves = (self._lesson(self._some(1 / 2)) for _ in range(self._teacher.halves))
        scores = [self._scores(candidates, half, self._whole) for half in halves]
        misses = np.array([[score.likely for score in row] for row in scores]) - centres
        freedom = min(len(misses), int(np.count_nonzero(self._sizes)) - 1)
        return np.asarray(special.stdtrit(freedom, 0.975) * np.sqrt(np.square(misses).mean(axis=0)))

    def _some(self, share: float) -> Flags:
        """Whole blocks, at random, that hold about this share of the log."""
        blocks = self._rng.permutation(np.flatnonzero(self._sizes))
        sizes = np.cumsum(self._sizes[blocks])
        count = min(1 + np.abs(sizes - share * sizes[-1]).argmin(), len(blocks) - 1)
        return np.isin(self._log.blocks, blocks[:count])

    def _lesson(self, chosen: Flags) -> Lesson:
        kept = np.flatnonzero(chosen & self._log.usable)
        rows, opening = self._rows[kept], self._opening[kept]
        # A learner practises from the row after each end, so mark an end before each start.
        rows[:-1, 3] = opening[1:] if self._episodic else kept[1:] % _RESTART == 0
        states: Floats = columns_of(rows).states
        return Lesson(rows, self._log.blocks[kept], states[opening] if opening.any() else states)


def _doubt(tests: Floats) -> Floats:
    """Twice the standard error of the optimism, allowing for the overlap between splits."""
    seen, unseen = tests[..., Score._fields.index("likely")].transpose(1, 2, 0)
    spread = (seen - unseen).var(axis=1, ddof=int(len(tests) > 1))
    return np.asarray(2 * np.sqrt(spread * (1 / len(tests) + 1 / 2)))
