"""Policies from a log with discrete observations, and a model that counts its steps.

Where outcomes are random, an action that was tried a few times may just have been lucky. So the
cautious candidates ignore such tries, unless they are the state's usual action. This is the idea of
safe policy improvement with baseline bootstrapping (Laroche et al., 2019).
"""

import math
from typing import cast

import numpy as np

from fewstep.agents.offline import OfflineLearner
from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.log import Log
from fewstep.core.model import Model
from fewstep.core.rows import Transitions
from fewstep.logs.scoring import Behaviour, Candidate, Split
from fewstep.models.counts import CountedModel, empty_counts
from fewstep.training.evaluation.policy import action_ranks
from fewstep.training.loop.session import Session

_FEWEST_TRIES = (np.inf, 20, 5, 1)
_COVERING_TRIES, _NEARLY_ALL = 3, 0.98
_AFFORDABLE = 300_000  # rows or pairs, over all splits


class Counting:
    paired, varied = False, True
    particles, checks = 1024, 10**9

    def __init__(self, session: Session, whole: Split, rng: np.random.Generator) -> None:
        self._session, self._task, self._rng = session, session.task, rng
        self._shape = self._task.observations.size, int(self._task.actions)
        self._size = len(whole.blocks)
        self.splits = min(6, 1 + _AFFORDABLE // max(self._size, math.prod(self._shape)))
        self.halves = 12 if self.splits > 1 else 5
        self._is_random = _outcomes_vary(whole.steps, self._pairs(whole.steps))

    def model(self, split: Split, spare: Split) -> Model:
        """If outcomes never vary, a pair that ``split`` lacks is taken from ``spare``.

        If they do, that would repeat the luck that a policy was chosen for, so only whole states
        are taken, and any of a state's steps stands in for a pair that it lacks.
        """
        width = self._shape[1] if self._is_random else 1
        lacking = ~np.isin(self._pairs(spare.steps) // width, self._pairs(split.steps) // width)
        counts = empty_counts(*self._shape)
        for steps in (split.steps, spare.steps.take(lacking)):
            counts = counts.extended(steps._replace(actions=self._pairs(steps) % self._shape[1]))
        going = split.steps.rewards[~split.steps.terminated]
        return CountedModel(counts, self._is_random, min(going.sum() / max(len(going), 1), 0.0))

    def candidates(self, split: Split) -> list[Candidate]:
        pairs = self._pairs(split.steps)
        tries = np.bincount(pairs, minlength=math.prod(self._shape)).reshape(self._shape)
        self.varied = bool(((tries > 0).sum(axis=1) > 1).any())
        usual = np.arange(self._shape[1]) == tries.argmax(axis=1)[:, None]
        covered = tries >= (_COVERING_TRIES if self._is_random else 1)
        # A policy from part of the log must be as bold as the final one, to show its optimism.
        fewest = np.round(np.multiply(_FEWEST_TRIES, len(pairs) / self._size))
        kept = [(usual | (tries >= least)).flat[pairs] for least in fewest]
        # To drop a log's random actions is more than to copy it.
        is_usual = bool(kept[0].mean() > _NEARLY_ALL)
        return [
            self._candidate(split.steps.take(it), covered, is_usual and np.array_equal(it, kept[0]))
            for it in (kept if self._is_random else kept[-1:])
        ]

    def behaviour(self, log: Log, steps: Transitions, whole: Split) -> Behaviour:
        """In each state, an action is drawn from those that were logged there."""
        pairs = self._pairs(whole.steps)
        totals = np.append(0, np.bincount(pairs, minlength=math.prod(self._shape)).cumsum())
        count, rng = self._shape[1], np.random.default_rng(0)
        firsts, visits = totals[:-1:count], np.diff(totals[::count])
        taken = np.repeat(np.arange(len(totals) - 1) % count, np.diff(totals))

        def act(states: Floats) -> Ints:
            at = states[:, 0].astype(np.int64)
            drawn = firsts[at] + (rng.random(len(at)) * visits[at]).astype(np.int64)
            return np.asarray(taken.take(drawn, mode="clip"))

        return lambda scorer, model, split: scorer(Candidate(act), model, split.starts)

    def adopt(self, candidate: Candidate, split: Split) -> None:
        self._session.trainee = self._session.trainee._replace(learner=candidate.policy)

    def _candidate(self, steps: Transitions, covered: Flags, copies: bool) -> Candidate:
        session = self._session
        learner = cast(OfflineLearner, session.trainee.learner).fitted_to(steps, self._rng)
        session.trainee = session.trainee._replace(learner=learner)
        greedy = np.where(session.masks.remembered, -np.inf, action_ranks(session)).argmax(axis=1)
        return Candidate(
            lambda states: greedy[states[:, 0].astype(np.int64)],
            lambda states, actions: covered[states[:, 0].astype(np.int64), actions],
            copies,
            learner,
        )

    def _pairs(self, steps: Transitions) -> Ints:
        levels = self._task.action_space.nearest(steps.actions)
        return steps.states[:, 0].astype(np.int64) * self._shape[1] + levels


def _outcomes_vary(steps: Transitions, pairs: Ints) -> bool:
    successors = np.where(steps.terminated, -1, steps.successors[:, 0])
    outcomes = np.column_stack([steps.rewards, successors])
    some = np.zeros((pairs.max() + 1, 2))
    some[pairs] = outcomes
    return bool((some[pairs] != outcomes).any())
