"""Policies from a log with discrete observations, and a model that replays its steps.

Where outcomes are random, an action that was tried a few times may just have been lucky. So the
cautious candidates ignore such tries, unless they are the state's usual action. This is the idea of
safe policy improvement with baseline bootstrapping (Laroche et al., 2019).
"""

import math
from typing import Any

import numpy as np

from fewstep.agents.batch.counts import LEAST
from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.rows import columns_of
from fewstep.core.task import Task
from fewstep.logs.log import Log
from fewstep.logs.trials import Behaviour, Candidate, Lesson
from fewstep.training.evaluation.policy import action_ranks
from fewstep.training.loop.session import Session

_FEWEST_TRIES = (np.inf, 20, 5, 1)
_COVERING_TRIES, _HABITUAL = 3, 0.98
_AFFORDABLE = 300_000  # rows or pairs, over all splits


class Counting:
    paired, varied = False, True

    def __init__(self, session: Session, whole: Lesson, rng: np.random.Generator) -> None:
        self._session, self._task, self._rng = session, session.task, rng
        self._shape = self._task.observations.size, int(self._task.actions)
        self.splits = min(6, 1 + _AFFORDABLE // max(len(whole.rows), math.prod(self._shape)))
        self.halves = 12 if self.splits > 1 else 5
        self._size, self._is_random = len(whole.rows), _outcomes_vary(whole.rows, self._task)

    def world(self, lesson: Lesson, spare: Lesson) -> "Replayed":
        return Replayed(lesson.rows, spare.rows, self._task, self._is_random, self._rng)

    def candidates(self, lesson: Lesson) -> list[Candidate]:
        pairs = _pairs(lesson.rows, self._task)
        tries = np.bincount(pairs, minlength=math.prod(self._shape)).reshape(self._shape)
        self.varied = bool(((tries > 0).sum(axis=1) > 1).any())
        usual = np.arange(self._shape[1]) == tries.argmax(axis=1)[:, None]
        covered = tries >= (_COVERING_TRIES if self._is_random else 1)
        # A draft must be as bold as the final policy, or its optimism would say too little.
        fewest = np.round(np.multiply(_FEWEST_TRIES, len(pairs) / self._size))
        kept = [(usual | (tries >= least)).flat[pairs] for least in fewest]
        # To drop a log's random actions is more than to copy it.
        is_habit = bool(kept[0].mean() > _HABITUAL)
        return [
            self._candidate(lesson.rows[rows], covered, is_habit and np.array_equal(rows, kept[0]))
            for rows in (kept if self._is_random else kept[-1:])
        ]

    def behaviour(self, log: Log, rows: Floats, whole: Lesson) -> Behaviour:
        """In each state, an action is drawn from those that were logged there."""
        pairs = _pairs(whole.rows, self._task)
        totals = np.append(0, np.bincount(pairs, minlength=math.prod(self._shape)).cumsum())
        count, rng = self._shape[1], np.random.default_rng(0)
        firsts, visits = totals[:-1:count], np.diff(totals[::count])
        taken = np.repeat(np.arange(len(totals) - 1) % count, np.diff(totals))

        def act(states: Floats) -> Ints:
            at = states[:, 0].astype(np.int64)
            drawn = firsts[at] + (rng.random(len(at)) * visits[at]).astype(np.int64)
            return np.asarray(taken.take(drawn, mode="clip"))

        policy = Candidate(None, act, lambda states, _: np.ones(len(states), bool), True)
        return lambda trial, world, lesson: trial(policy, world, lesson.starts)

    def adopt(self, candidate: Candidate, lesson: Lesson) -> None:
        self._session.trainee = self._session.trainee._replace(learner=candidate.policy)

    def _candidate(self, rows: Floats, covered: Flags, copies: bool) -> Candidate:
        session, rewards = self._session, columns_of(rows).rewards
        learner: Any = session.agent.build(self._task)
        # An untried action is valued at the lowest reward for ever. It must not tie with others.
        learner.counts.totals[LEAST] = min(rewards.min(), 0) - 1e-6 * (np.abs(rewards).max() or 1)
        learner = learner.taught(rows, t=0, seed=0)
        session.trainee = session.trainee._replace(learner=learner)
        greedy = np.where(session.masks.remembered, -np.inf, action_ranks(session)).argmax(axis=1)
        return Candidate(
            learner,
            lambda states: greedy[states[:, 0].astype(np.int64)],
            lambda states, actions: covered[states[:, 0].astype(np.int64), actions],
            copies,
        )


class Replayed:
    """Each step is drawn from the logged steps with its state and action.

    If outcomes never vary, a pair that ``rows`` lack is drawn from ``spare``. If they do, that
    would repeat the luck that a policy was chosen for, so any of the state's steps stands in. In a
    state that neither knows, a step goes nowhere and costs what one usually does.
    """

    lanes, checks = 1024, 10**9

    def __init__(
        self, rows: Floats, spare: Floats, task: Task, is_random: bool, rng: np.random.Generator
    ) -> None:
        self._actions, self._rng = int(task.actions), rng
        width = self._actions if is_random else 1
        lacking = ~np.isin(_pairs(spare, task) // width, _pairs(rows, task) // width)
        rows = np.vstack([rows, spare[lacking]])
        pairs, self._steps = _pairs(rows, task), columns_of(rows)
        tries = np.bincount(pairs, minlength=task.observations.size * self._actions)
        # NumPy sorts short integers in linear time.
        self._order = np.argsort(pairs.astype(np.min_scalar_type(len(tries))), kind="stable")
        firsts, tries = (it.reshape(-1, width) for it in (np.cumsum(tries) - tries, tries))
        self._firsts = np.where(tries > 0, firsts, firsts[:, :1]).ravel()
        self._tries = np.where(tries > 0, tries, tries.sum(axis=1, keepdims=True)).ravel()
        going = self._steps.rewards[~self._steps.terminated]
        self._idling = min(going.sum() / max(len(going), 1), 0)

    def step(self, states: Floats, actions: Ints) -> tuple[Floats, Floats, Flags]:
        pairs, steps = states[:, 0].astype(np.int64) * self._actions + actions, self._steps
        tries = self._tries[pairs]
        known, offsets = tries > 0, (self._rng.random(len(pairs)) * tries).astype(np.int64)
        drawn = self._order[(self._firsts[pairs] + offsets) * known]
        return (
            np.where(known[:, None], steps.successors[drawn], states),
            np.where(known, steps.rewards[drawn], self._idling),
            known & steps.terminated[drawn],
        )


def _pairs(rows: Floats, task: Task) -> Ints:
    steps = columns_of(rows)
    return steps.states[:, 0].astype(np.int64) * int(task.actions) + steps.actions


def _outcomes_vary(rows: Floats, task: Task) -> bool:
    steps, pairs = columns_of(rows), _pairs(rows, task)
    outcomes = np.column_stack(
        [steps.rewards, np.where(steps.terminated, -1, steps.successors.T[0])]
    )
    some = np.zeros((pairs.max() + 1, 2))
    some[pairs] = outcomes
    return bool((some[pairs] != outcomes).any())
