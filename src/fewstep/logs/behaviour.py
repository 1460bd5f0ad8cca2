"""The logged behaviour as a random policy, so that it can be played in the same model as a new one.

A controller may remember, as the integral of a PI loop does. So the action is regressed on the
observation and on fading averages of earlier observations and actions. What that leaves
unexplained, such as dither, is drawn afresh at each step.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fewstep.core.arrays import Floats, Ints
from fewstep.core.model import Model
from fewstep.core.rows import Transitions
from fewstep.core.task import Task
from fewstep.features.placed import Basis, PlacedFeatures
from fewstep.logs import imitation
from fewstep.logs.log import Log
from fewstep.logs.neighbours import thinned
from fewstep.logs.trials import Candidate, Score, Scorer, Split

_RATES = np.array([1, 1 / 4, 1 / 16, 1 / 64])  # the weight of the latest step in each average
_EXAMPLES = 6000


class Cloned:
    """Its state is an observation followed by the averages."""

    def __init__(
        self, log: Log, steps: Transitions, starts: Ints, basis: Basis, task: Task
    ) -> None:
        """``steps`` are all of the log's entries, and trials begin at some of the ``starts``."""
        self._task, self._features = task, PlacedFeatures(basis)
        taken = task.action_space.nearest(steps.actions)
        self.size, self._rng = steps.states.shape[1], np.random.default_rng(0)
        examples = thinned(np.arange(len(log)), _EXAMPLES)
        self._entries = np.union1d(examples, starts)
        signals = self.signals(steps.states, taken)
        averages = _averages(signals, self.size, log.ages, self._entries)
        self._states = np.hstack([steps.states[self._entries], averages])

        design = self._design(self._states[np.searchsorted(self._entries, examples)])
        scales = np.append(self._features.scales, np.ones(averages.shape[1]))
        self._habits, self._residuals = [], []
        for levels, count, smooth in zip(
            np.unravel_index(taken[examples], task.action_space.shape),
            task.action_space.shape,
            ~task.action_space.whole,
            strict=True,
        ):
            habit = (
                imitation.mean_level(design, levels, scales)
                if smooth
                else imitation.log_odds(design, levels, count, 1 + self.size)
            )
            self._habits.append(habit)
            self._residuals.append(levels - design @ habit if smooth else levels[:0])

    def __call__(self, scorer: Scorer, model: Model, split: Split) -> Score:
        policy = Candidate(None, self._act, lambda states, _: np.ones(len(states), bool), True)
        starts = self._states[np.searchsorted(self._entries, split.entries)]
        return scorer(policy, _Remembering(model, self), starts)

    def signals(self, observations: Floats, actions: Ints) -> Floats:
        """What is averaged: the observation and the action's levels, each within about ±1."""
        shape = self._task.action_space.shape
        levels = np.column_stack(np.unravel_index(actions, shape)) / shape
        return np.hstack([self._features.basis.frame.points(observations), 2 * levels - 1])

    def _design(self, states: Floats) -> Floats:
        points = self._features.basis.frame.points(states[:, : self.size])
        return np.hstack([self._features(points), states[:, self.size :]])

    def _act(self, states: Floats) -> Ints:
        design, levels = self._design(states), []
        for habit, residuals in zip(self._habits, self._residuals, strict=True):
            usual = design @ habit
            if habit.ndim == 1:
                levels.append(np.rint(usual + self._rng.choice(residuals, len(usual))).astype(int))
            else:  # Gumbel noise samples the softmax.
                levels.append((usual + self._rng.gumbel(size=usual.shape)).argmax(axis=1))
        return np.asarray(np.ravel_multi_index(levels, self._task.action_space.shape, mode="clip"))


@dataclass
class _Remembering:
    """A model whose states carry the behaviour's averages along."""

    model: Model
    behaviour: Cloned

    def disturbance(self, states: Floats, rng: np.random.Generator) -> Any:
        return self.model.disturbance(states[:, : self.behaviour.size], rng)

    def outcome(self, states: Floats, actions: Ints, disturbance: Any) -> tuple[Floats, Any, Any]:
        observations, averages = np.split(states, [self.behaviour.size], axis=1)
        successors, rewards, ended = self.model.outcome(observations, actions, disturbance)
        signals = self.behaviour.signals(observations, actions)
        news = np.tile(signals, len(_RATES)) - averages
        averages = averages + np.repeat(_RATES, signals.shape[1]) * news
        return np.hstack([successors, averages]), rewards, ended


def _averages(signals: Floats, observed: int, ages: Ints, entries: Ints) -> Floats:
    """The fading averages before these entries.

    A stretch begins as if its first observation and the mean action had always held.
    """
    ages, firsts = ages[entries, None], entries - ages[entries]
    initial = np.tile(signals.mean(axis=0), (len(entries), 1))
    initial[:, :observed] = signals[firsts, :observed]
    averages = []
    for rate in _RATES:
        unbroken = pd.DataFrame(signals).ewm(alpha=rate, adjust=False).mean().to_numpy()
        inherited = (1 - rate) ** ages * (unbroken[np.maximum(firsts - 1, 0)] - initial)
        averages.append(np.where(ages > 0, unbroken[entries - 1] - inherited, initial))
    return np.hstack(averages)
