"""Which states a log with continuous observations has seen, and which actions it tried there.

A model is only a guess about anything else, and a planner seeks out the guesses that flatter it.
"""

import numpy as np
from scipy import special

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.rows import Transitions
from fewstep.core.task import Task
from fewstep.features.placed import Basis, PlacedFeatures
from fewstep.logs import imitation
from fewstep.logs.neighbours import Neighbours, thinned

_EXAMPLES = 6000
_RARE = 0.04  # of an even share: an action that is less likely than this counts as untried
_TAIL = 0.002
_SETTINGS = 12  # A continuous dimension that was only ever set to this few levels has no others.
_VARIED = 0.02
_REACH, _OVERSHOOT = 1.5, 0.03


def never_tried(actions: Ints, task: Task) -> Flags:
    """The actions with a level that the whole log lacks, in some dimension."""
    shape, tried = task.action_space.shape, []
    for levels, count, smooth in zip(
        np.unravel_index(actions, shape), shape, ~task.action_space.whole, strict=True
    ):
        seen = np.bincount(levels, minlength=count) > 0
        if smooth and not seen.sum() <= min(_SETTINGS, len(actions) / 20):
            seen[levels.min() : levels.max()] = True
        tried.append(seen[None])
    return ~_jointly(tried, shape).ravel()


def _jointly(allowed: list[Flags], shape: tuple[int, ...]) -> Flags:
    """From the levels allowed in each dimension to the actions allowed."""
    levels = np.unravel_index(np.arange(np.prod(shape)), shape)
    return np.asarray(np.all([own[:, at] for own, at in zip(allowed, levels, strict=True)], axis=0))


class Support:
    def __init__(self, steps: Transitions, blocks: Ints, basis: Basis, task: Task) -> None:
        self._task, self.basis, self._features = task, basis, PlacedFeatures(basis)
        taken = task.action_space.nearest(steps.actions)
        self.untried = never_tried(taken, task)
        rows = thinned(np.arange(len(blocks)), _EXAMPLES)
        self.states, self.actions = steps.states[rows], taken[rows]
        self._habits = self._fitted(self.actions)
        features, levels = self.features(self.states), self._levels(self.actions)
        self._bands = [
            np.quantile(own - features @ habit, [_TAIL, 1 - _TAIL]) if habit.ndim == 1 else None
            for habit, own in zip(self._habits, levels, strict=True)
        ]
        self.varied = bool(self._unusual(features, levels).mean() > _VARIED)
        """Whether the log takes other actions than its usual one for the readings."""

        # The log covers a state that is about as near to it as its own episodes are to each other.
        self._neighbours, asked = Neighbours(self.states), thinned(np.arange(len(rows)), 1000)
        _, gaps = self._neighbours.nearest(self.states[asked], (blocks[rows][asked], blocks[rows]))
        self._reach = _REACH * np.quantile(gaps, 0.99) + 1e-6
        seen = np.vstack([steps.states, steps.successors])
        margin = _OVERSHOOT * np.ptp(seen, axis=0) + 1e-6 * np.abs(seen).max(axis=0)
        self._low, self._high = seen.min(axis=0) - margin, seen.max(axis=0) + margin

    def features(self, states: Floats) -> Floats:
        return self._features(self.basis.frame.points(states)).astype(float)

    def tried(self, states: Floats, slack: float = 0.5) -> Flags:
        """For each state, the actions that the log takes in states like it."""
        features, allowed = self.features(states), []
        for habit, band, count in zip(
            self._habits, self._bands, self._task.action_space.shape, strict=True
        ):
            if band is None:
                allowed.append(special.softmax(features @ habit, axis=1) >= _RARE / count)
            else:
                offsets = np.arange(count) - np.clip(features @ habit, 0, count - 1)[:, None]
                allowed.append(
                    (offsets >= min(band[0], 0) - slack) & (offsets <= max(band[1], 0) + slack)
                )
        return _jointly(allowed, self._task.action_space.shape) & ~self.untried

    def outside(self, states: Floats) -> Flags:
        """Which readings are past their logged range."""
        return np.asarray((states < self._low) | (states > self._high))

    def covers(self, states: Floats, actions: Ints) -> Flags:
        inside = ~self.outside(states).any(axis=1)
        near = self._neighbours.nearest(states)[1] <= self._reach
        return np.asarray(inside & near & self.tried(states, 1.5)[np.arange(len(states)), actions])

    def imitating(self, actions: Ints | None = None, *, linear: bool = False) -> Floats:
        """Weights (feature, action) that favour these actions in ``states``, or the log's own."""
        habits = self._habits if actions is None else self._fitted(actions, linear)
        every = self._levels(np.arange(self._task.actions))
        weights = np.zeros((len(self._features), self._task.actions))
        for habit, levels, count in zip(habits, every, self._task.action_space.shape, strict=True):
            if habit.ndim == 2:
                weights += habit[:, levels]
            else:  # -(level - predicted)², less the part that all levels share
                weights += 2 * np.outer(habit, levels) / count
                weights[0] -= levels**2 / count
        return weights

    def regressed(self, states: Floats, targets: Floats) -> Floats:
        return imitation.mean_level(self.features(states), targets, self._features.scales)

    def _unusual(self, features: Floats, levels: tuple[Ints, ...]) -> Flags:
        odd = [
            np.abs(own - np.clip(features @ habit, own.min(), own.max())) > 1
            if habit.ndim == 1
            else own != (features @ habit).argmax(axis=1)
            for habit, own in zip(self._habits, levels, strict=True)
        ]
        return np.asarray(np.any(odd, axis=0))

    def _levels(self, actions: Ints) -> tuple[Ints, ...]:
        return np.unravel_index(actions, self._task.action_space.shape)

    def _fitted(self, actions: Ints, linear: bool = False) -> list[Floats]:
        features, task = self.features(self.states), self._task
        if linear:
            features[:, 1 + self.states.shape[1] :] = 0
        return [
            imitation.mean_level(features, levels, self._features.scales)
            if smooth
            else imitation.log_odds(features, levels, count, 1 + self.states.shape[1])
            for levels, count, smooth in zip(
                self._levels(actions),
                task.action_space.shape,
                ~task.action_space.whole,
                strict=True,
            )
        ]
