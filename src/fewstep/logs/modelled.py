"""Policies from a log with continuous observations, and a model regressed on its steps.

One candidate copies the log. The other is the agent's own, held to actions that were tried nearby
and to the range that was logged: a log of early falls never shows the end of the track, so nothing
else would stop a policy from drifting there. Where rows are few that policy can be erratic, so for
continuous actions a linear controller that is fitted to it competes too.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fewstep.agents.batch.actions import Actions
from fewstep.agents.batch.basis import frame_around, place_features
from fewstep.agents.batch.experience import Experience, is_monotonous
from fewstep.agents.batch.memory import empty_memory
from fewstep.agents.batch.model import REACH, Model
from fewstep.agents.batch.policy import linear_policy
from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.rows import columns_of
from fewstep.core.task import Task
from fewstep.envs import Environment
from fewstep.logs.behaviour import Cloned
from fewstep.logs.log import Log
from fewstep.logs.neighbours import thinned
from fewstep.logs.set_points import SetPoints
from fewstep.logs.support import Support
from fewstep.logs.trials import Candidate, Lesson
from fewstep.training.run import Run

_MODELLED, _CENTRES, _OVERLAP = 12_000, 128, 1.5
_STRAYING = 0.02  # the share of its actions that may be untried before a policy is corrected
_DRIFTING = 0.05  # and the share of its steps that a reading may spend out of range
_WATCHED, _VALUED, _STEPS = 32, 400, 400


class Modelling:
    splits, halves, paired, varied = 1, 5, True, True

    def __init__(self, run: Run, whole: Lesson, rng: np.random.Generator) -> None:
        self._run, self._task, self._rng = run, run.session.task, rng
        self._learner: Any = run.session.trainee.learner
        steps = columns_of(whole.rows)
        self._is_monotonous = is_monotonous(steps.rewards, steps.terminated)
        self._set_points = SetPoints.among(steps)
        self._fenced = np.zeros(self._task.observations.size, bool)

    def world(self, lesson: Lesson, spare: Lesson) -> "Regressed":
        return Regressed(lesson.rows, self._set_points, self._task, self._rng)

    def candidates(self, lesson: Lesson) -> list[Candidate]:
        """The agent keeps its policies from any earlier lesson, and so goes on practising."""
        if self._is_monotonous:
            return [self._memorised(lesson)]
        own = self._practised(lesson)
        drifting = self._drifting(own[-1], lesson)
        if (drifting & ~self._fenced).any():
            self._fenced |= drifting
            own = self._practised(lesson)
        self.varied = self._support.varied
        return [self._candidate(self._support.imitating(), copies=True), *own]

    def behaviour(self, log: Log, rows: Floats, whole: Lesson) -> Cloned:
        return Cloned(log, rows, whole.entries, self._support.basis, self._task)

    def adopt(self, candidate: Candidate, lesson: Lesson) -> None:
        """Give the run this policy, its values, and the log as it really was."""
        learner, support, session = self._learner, self._support, self._run.session
        starts = support.states[thinned(np.arange(len(support.states)), _VALUED)]
        steps = enumerate(self._played(candidate, lesson, starts))
        returns = sum(session.agent.gamma**t * paid * alive for t, (_, paid, alive) in steps)
        values, preferences = support.regressed(starts, np.asarray(returns)), candidate.policy
        if learner.scores_are_values:  # The best score must then be about the state's value.
            unit = (np.abs(returns).max() or 1.0) / (np.abs(preferences).max() or 1.0)
            preferences = values[:, None] + 1e-5 * unit * preferences
        weights = np.column_stack([values, preferences @ np.linalg.pinv(learner.spread)])
        champion = linear_policy(support.basis, weights, learner.champion.relevance)
        learner = learner._replace(
            policies=learner.policies._replace(champion=champion, challenger=champion),
            memory=learner.memory.keeping(slice(0)).with_log(lesson.rows, self._rng)
            if self._fenced.any()
            else learner.memory,
        )
        session.trainee = session.trainee._replace(learner=learner)
        if not isinstance(self._run.env, Environment):
            # A mask in use is renewed at each real step, so going on online lifts this one.
            session.masks.restore(support.untried, bool(support.untried.any()))

    def _memorised(self, lesson: Lesson) -> Candidate:
        """With nothing to practise for, there is only the copy."""
        memory = self._learner.memory.keeping(slice(0)).with_log(lesson.rows, self._rng)
        self._learner, data = self._learner._replace(memory=memory), Experience(memory, self._rng)
        basis = place_features(
            data.frame, data.points, data.relevance, _CENTRES, _OVERLAP, self._rng
        ).basis
        self._support = Support(columns_of(lesson.rows), lesson.blocks, basis, self._task)
        return self._candidate(self._support.imitating(), copies=True)

    def _practised(self, lesson: Lesson) -> list[Candidate]:
        learner = self._learner._replace(memory=self._learner.memory.keeping(slice(0)))
        rows, seed = _with_fences(lesson.rows, self._fenced), int(self._rng.integers(2**32))
        self._learner = learner.taught(rows, t=0, seed=seed)
        champion = self._learner.champion
        support = Support(columns_of(lesson.rows), lesson.blocks, champion.basis, self._task)
        self._support, preferences = support, champion.weights[:, 1:] @ learner.spread
        scores, tried = (
            support.features(support.states) @ preferences,
            support.tried(support.states),
        )
        tried[np.arange(len(tried)), support.actions] = True
        confined = np.where(tried, scores, -np.inf).argmax(axis=1)
        if (confined != scores.argmax(axis=1)).mean() > _STRAYING:
            preferences = support.imitating(confined)
        linear = [support.imitating(confined, linear=True)] * all(self._task.continuous_actions)
        return [self._candidate(it, copies=False) for it in (*linear, preferences)]

    def _candidate(self, preferences: Floats, copies: bool) -> Candidate:
        support = self._support

        def act(states: Floats) -> Ints:
            scores = support.features(states) @ preferences
            return np.asarray(np.where(support.untried, -np.inf, scores).argmax(axis=1))

        return Candidate(preferences, act, support.covers, copies)

    def _drifting(self, candidate: Candidate, lesson: Lesson) -> Flags:
        """The readings that the policy takes out of their logged range, at no cost to itself."""
        starts = self._rng.choice(lesson.starts, _WATCHED)
        usual = np.quantile(columns_of(lesson.rows).rewards, 0.25)
        unpunished = [
            (self._support.outside(states) & (paid >= usual - 1e-6 * abs(usual))[:, None])[alive]
            for states, paid, alive in self._played(candidate, lesson, starts)
        ]
        return np.asarray(np.vstack(unpunished).mean(axis=0) > _DRIFTING)

    def _played(
        self, candidate: Candidate, lesson: Lesson, states: Floats
    ) -> Iterator[tuple[Floats, Floats, Flags]]:
        """Step by step in a model: the states, their rewards, and which episodes are still on."""
        world, alive = self.world(lesson, lesson), np.ones(len(states), bool)
        for _ in range(_STEPS):
            successors, rewards, ended = world.step(states, candidate.act(states))
            yield states, rewards, alive
            states, alive = successors, alive & ~ended
            if not alive.any():
                return


def _with_fences(rows: Floats, fenced: Flags) -> Floats:
    """The rows with a cost that rises to the size of the rewards at the edges of these readings."""
    if not fenced.any():
        return rows
    rows = rows.copy()
    steps = columns_of(rows)
    points = frame_around(steps.states, steps.successors).points(steps.states)[:, fenced]
    steps.rewards[:] -= (np.ptp(steps.rewards) or abs(steps.rewards[0])) * np.square(points).max(
        axis=1
    )
    return rows


class Regressed:
    """The model that ``auto`` plans in, fitted afresh to these rows."""

    lanes, checks = 128, 24

    def __init__(self, rows: Floats, held: Flags, task: Task, rng: np.random.Generator) -> None:
        self._set_points = SetPoints(columns_of(rows), held)
        rows = rows[thinned(np.arange(len(rows)), 2 * _MODELLED)]
        memory = empty_memory(task.observations.example, task.actions).with_log(rows, rng)
        memory = memory.keeping(np.sort(Experience(memory, rng).evenly(_MODELLED, rng)))
        self._data, self._rng = Experience(memory, rng), rng
        self._model = Model(self._data, Actions(task.action_shape, task.continuous_actions), rng)

    def step(self, states: Floats, actions: Ints) -> tuple[Floats, Floats, Flags]:
        frame, model, rng = self._data.frame, self._model, self._rng
        points = frame.points(states, REACH)
        chance = rng.choice(model.disturbances, len(states))
        successors, rewards, ending = model.outcome(model.situation(points), actions, chance)
        ended = rng.random(len(states)) < ending
        successors = self._set_points.moved(states, frame.states(successors), rng)
        return successors, rewards.astype(float) * self._data.reward_unit, ended
