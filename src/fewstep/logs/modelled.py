"""Policies from a log with continuous observations, and a model regressed on its steps.

One candidate copies the log. The other is the agent's own, held to actions that were tried nearby
and to the range that was logged: a log of early falls never shows the end of the track, so nothing
else would stop a policy from drifting there. Where rows are few that policy can be erratic, so for
continuous actions a linear controller that is fitted to it competes too.
"""

from collections.abc import Iterator
from typing import cast

import numpy as np

from fewstep.agents.offline import LinearLearner
from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.buffer import empty_buffer
from fewstep.core.log import Log, thinned
from fewstep.core.model import Model
from fewstep.core.reading_limits import Limits
from fewstep.core.rows import Transitions
from fewstep.envs import Environment
from fewstep.features.actions import ActionFeatures
from fewstep.features.placed import Basis, frame_around, place_features
from fewstep.logs.behaviour import LoggedBehaviour
from fewstep.logs.scoring import Candidate, Split
from fewstep.logs.set_points import SetPoints
from fewstep.logs.support import Support
from fewstep.models.dataset import Dataset, is_monotonous
from fewstep.models.ridge.dynamics import InOwnUnits, RidgeModel
from fewstep.models.rollout import Step, returns, rollout
from fewstep.training.run import Run

_MODELLED, _CENTRES, _OVERLAP = 12_000, 128, 1.5
_STRAYING = 0.02  # the share of its actions that may be untried before a policy is corrected
_DRIFTING = 0.05  # and the share of its steps that a reading may spend out of range
_NEAR, _BREACH = 0.15, 2.0  # of a reading's range, and of the rewards'
_WATCHED, _VALUED, _STEPS = 32, 400, 400


class Modelling:
    splits, halves, paired, varied = 1, 5, True, True
    particles, checks = 128, 24

    def __init__(
        self, run: Run, steps: Transitions, limits: Limits, rng: np.random.Generator
    ) -> None:
        self._run, self._task, self._rng = run, run.session.task, rng
        self._learner = cast(LinearLearner, run.session.trainee.learner)
        self._limits, self._actions = limits, self._task.action_space
        self._is_monotonous = is_monotonous(steps.rewards, steps.terminated)
        self._set_points = SetPoints.among(steps)
        self._penalised = np.zeros(self._task.observations.size, bool)

    @property
    def basis(self) -> Basis:
        """That of the latest candidates' preferences."""
        return self._support.basis

    def model(self, split: Split, spare: Split) -> Model:
        """The model that ``auto`` plans in, fitted afresh."""
        model = RidgeModel(self._dataset(split), ActionFeatures(self._actions), self._rng)
        return SetPoints(InOwnUnits(model), split.steps, self._set_points)

    def candidates(self, split: Split) -> list[Candidate]:
        """The agent keeps its policies from any earlier split, and so goes on improving."""
        if self._is_monotonous:
            return [self._copied(split)]
        own = self._improved(split)
        drifting = self._drifting(own[-1], split)
        if (drifting & ~self._penalised).any():
            self._penalised |= drifting
            own = self._improved(split)
        self.varied = self._support.varied
        return [self._candidate(self._support.imitating(), copies=True), *own]

    def behaviour(self, log: Log, steps: Transitions, whole: Split) -> LoggedBehaviour:
        return LoggedBehaviour(log, steps, whole.entries, self._support.basis, self._actions)

    def adopt(self, candidate: Candidate, split: Split) -> None:
        """Give the run this policy, its values, and the log as it really was."""
        support, gamma = self._support, self._run.agent.gamma
        starts = support.states[thinned(np.arange(len(support.states)), _VALUED)]
        values = support.regressed(starts, returns(self._played(candidate, split, starts), gamma))
        learner = self._learner.following(support.basis, candidate.policy, values)
        install(self._run, learner.holding(split.steps, self._rng), support.untried)

    def _dataset(self, split: Split) -> Dataset:
        """As many of the steps as a model can afford, spread evenly over the places visited."""
        steps = split.steps.take(thinned(np.arange(len(split.blocks)), 2 * _MODELLED))
        buffer = empty_buffer(self._task, masks=False).extended(steps)
        even = np.sort(Dataset(buffer, self._rng).evenly(_MODELLED, self._rng))
        return Dataset(buffer.keeping(even), self._rng)

    def _copied(self, split: Split) -> Candidate:
        """With nothing to improve for, there is only the copy."""
        data = self._dataset(split)
        features = place_features(
            data.frame, data.points, data.relevance, _CENTRES, _OVERLAP, self._rng
        )
        self._support = Support(split.steps, split.blocks, features.basis, self._actions)
        return self._candidate(self._support.imitating(), copies=True)

    def _improved(self, split: Split) -> list[Candidate]:
        steps = _with_breach_costs(_with_edge_costs(split.steps, self._penalised), self._limits)
        self._learner = self._learner.fitted_to(steps, self._rng)
        basis, preferences = self._learner.preferences()
        self._support = support = Support(split.steps, split.blocks, basis, self._actions)
        scores = support.features(support.states) @ preferences
        tried = support.tried(support.states)
        tried[np.arange(len(tried)), support.actions] = True
        confined = np.where(tried, scores, -np.inf).argmax(axis=1)
        if (confined != scores.argmax(axis=1)).mean() > _STRAYING:
            preferences = support.imitating(confined)
        linear = [] if self._actions.whole.any() else [support.imitating(confined, linear=True)]
        return [self._candidate(it, copies=False) for it in (*linear, preferences)]

    def _candidate(self, preferences: Floats, copies: bool) -> Candidate:
        support = self._support

        def act(states: Floats) -> Ints:
            scores = support.features(states) @ preferences
            return np.asarray(np.where(support.untried, -np.inf, scores).argmax(axis=1))

        return Candidate(act, support.covers, copies, preferences)

    def _drifting(self, candidate: Candidate, split: Split) -> Flags:
        """The readings that the policy takes out of their logged range, at no cost to itself."""
        starts = self._rng.choice(split.starts, _WATCHED)
        usual = np.quantile(split.steps.rewards, 0.25)
        steps = list(self._played(candidate, split, starts))
        states, rewards, survival = (
            np.concatenate([getattr(step, field) for step in steps])
            for field in ("states", "rewards", "survival")
        )
        is_paid = rewards >= usual - 1e-6 * abs(usual)
        unpunished = self._support.region.outside(states) & is_paid[:, None]
        return np.asarray(np.average(unpunished, axis=0, weights=survival) > _DRIFTING)

    def _played(self, candidate: Candidate, split: Split, states: Floats) -> Iterator[Step]:
        return rollout(self.model(split, split), candidate.act, states, _STEPS, self._rng)


def install(run: Run, learner: LinearLearner, untried: Flags) -> None:
    run.session.trainee = run.session.trainee._replace(learner=learner)
    if not isinstance(run.env, Environment):
        # A mask in use is renewed at each real step, so going on online lifts this one.
        run.session.masks.restore(untried, bool(untried.any()))


def _with_breach_costs(steps: Transitions, limits: Limits) -> Transitions:
    """With a cost that rises, near a limit, to several times the size of the rewards."""
    if not limits.given.any():
        return steps
    near = _NEAR * np.ptp(steps.successors, axis=0) + 1e-300
    closeness = np.clip(1 + limits.excess(steps.successors) / near, 0, 1).max(axis=1)
    return steps._replace(rewards=steps.rewards - _BREACH * np.ptp(steps.rewards) * closeness**2)


def _with_edge_costs(steps: Transitions, readings: Flags) -> Transitions:
    """With a cost that rises to the size of the rewards at the edges of these readings."""
    if not readings.any():
        return steps
    points = frame_around(steps.states, steps.successors).points(steps.states)[:, readings]
    costs = (np.ptp(steps.rewards) or abs(steps.rewards[0])) * np.square(points).max(axis=1)
    return steps._replace(rewards=steps.rewards - costs)
