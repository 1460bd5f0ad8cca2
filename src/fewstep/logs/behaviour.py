"""The logged behaviour as a random policy, so that it can be played in the same model as a new one.

A controller may remember, as the integral of a PI loop does. So the action is regressed on the
observation and on fading averages of earlier observations and actions. What that leaves
unexplained, such as dither, is drawn afresh at each step.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fewstep.core.actions import Actions
from fewstep.core.arrays import Floats, Ints
from fewstep.core.log import Log, thinned
from fewstep.core.model import Model
from fewstep.core.rows import Transitions
from fewstep.features.placed import Basis, PlacedFeatures
from fewstep.logs.cloning import cloned
from fewstep.logs.scoring import Candidate, Score, Scorer, Split

_RATES = np.array([1, 1 / 4, 1 / 16, 1 / 64])  # the weight of the latest step in each average
_EXAMPLES = 6000


class LoggedBehaviour:
    """Its state is an observation followed by the averages."""

    def __init__(
        self, log: Log, steps: Transitions, starts: Ints, basis: Basis, space: Actions
    ) -> None:
        """``steps`` are all of the log's entries, and rollouts begin at some of the ``starts``."""
        self._shape, self._features = space.shape, PlacedFeatures(basis)
        taken = space.nearest(steps.actions)
        self.size, self._rng = steps.states.shape[1], np.random.default_rng(0)
        examples = thinned(np.arange(len(log)), _EXAMPLES)
        self._entries = np.union1d(examples, starts)
        signals = self.signals(steps.states, taken)
        averages = _averages(signals, self.size, log.ages, self._entries)
        self._states = np.hstack([steps.states[self._entries], averages])

        design = self._design(self._states[np.searchsorted(self._entries, examples)])
        scales = np.append(self._features.scales, np.ones(averages.shape[1]))
        self._dimensions = cloned(design, taken[examples], space, scales, self.size)

    def __call__(self, scorer: Scorer, model: Model, split: Split) -> Score:
        starts = self._states[np.searchsorted(self._entries, split.entries)]
        return scorer(Candidate(self._act), _Remembering(model, self), starts)

    def signals(self, observations: Floats, actions: Ints) -> Floats:
        """What is averaged: the observation and the action's levels, each within about ±1."""
        levels = np.column_stack(np.unravel_index(actions, self._shape)) / self._shape
        return np.hstack([self._features.basis.frame.points(observations), 2 * levels - 1])

    def _design(self, states: Floats) -> Floats:
        points = self._features.basis.frame.points(states[:, : self.size])
        return np.hstack([self._features(points), states[:, self.size :]])

    def _act(self, states: Floats) -> Ints:
        design = self._design(states)
        levels = [dimension.draw(design, self._rng) for dimension in self._dimensions]
        return np.asarray(np.ravel_multi_index(levels, self._shape, mode="clip"))


@dataclass
class _Remembering:
    """A model whose states carry the behaviour's averages along."""

    model: Model
    behaviour: LoggedBehaviour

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
