"""Which states a log with continuous observations has seen, and which actions it tried there.

A model is only a guess about anything else, and a planner seeks out the guesses that flatter it.
"""

import numpy as np

from fewstep.core.actions import Actions
from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.log import thinned
from fewstep.core.rows import Transitions
from fewstep.features.placed import Basis, PlacedFeatures
from fewstep.logs.cloning import Choice, Setting, cloned, regressed
from fewstep.logs.neighbours import Region

_EXAMPLES = 6000
_SETTINGS = 12  # A continuous dimension that was only ever set to this few levels has no others.
_VARIED = 0.02


def never_tried(actions: Ints, space: Actions) -> Flags:
    """The actions with a level that the whole log lacks, in some dimension."""
    shape, tried = space.shape, []
    for levels, count, whole in zip(
        np.unravel_index(actions, shape), shape, space.whole, strict=True
    ):
        seen = np.bincount(levels, minlength=count) > 0
        if not whole and seen.sum() > min(_SETTINGS, len(actions) / 20):
            seen[levels.min() : levels.max()] = True
        tried.append(seen[None])
    return ~_jointly(tried, shape).ravel()


def _jointly(allowed: list[Flags], shape: tuple[int, ...]) -> Flags:
    """From the levels allowed in each dimension to the actions allowed."""
    levels = np.unravel_index(np.arange(np.prod(shape)), shape)
    return np.asarray(np.all([own[:, at] for own, at in zip(allowed, levels, strict=True)], axis=0))


class Support:
    def __init__(self, steps: Transitions, blocks: Ints, basis: Basis, space: Actions) -> None:
        self._space, self.basis, self._features = space, basis, PlacedFeatures(basis)
        taken, rows = space.nearest(steps.actions), thinned(np.arange(len(blocks)), _EXAMPLES)
        self.untried = never_tried(taken, space)
        self.states, self.actions = steps.states[rows], taken[rows]
        self._logged = self._cloned(self.actions)
        self.varied = bool(np.any([it.unusual for it in self._logged], axis=0).mean() > _VARIED)
        """Whether the log takes other actions than its usual one for the readings."""
        seen = np.vstack([steps.states, steps.successors])
        self.region = Region(self.states, blocks[rows], seen)

    def features(self, states: Floats) -> Floats:
        return self._features(self.basis.frame.points(states)).astype(float)

    def tried(self, states: Floats, slack: float = 0.5) -> Flags:
        """For each state, the actions that the log takes in states like it."""
        features = self.features(states)
        allowed = [dimension.tried(features, slack) for dimension in self._logged]
        return _jointly(allowed, self._space.shape) & ~self.untried

    def covers(self, states: Floats, actions: Ints) -> Flags:
        tried = self.tried(states, 1.5)[np.arange(len(states)), actions]
        return np.asarray(self.region.holds(states) & tried)

    def imitating(self, actions: Ints | None = None, *, linear: bool = False) -> Floats:
        """Weights (feature, action) that favour these actions in ``states``, or the log's own."""
        dimensions = self._logged if actions is None else self._cloned(actions, linear)
        every = np.unravel_index(np.arange(len(self.untried)), self._space.shape)
        each = (it.preferences(levels) for it, levels in zip(dimensions, every, strict=True))
        return np.asarray(sum(each))

    def regressed(self, states: Floats, targets: Floats) -> Floats:
        return regressed(self.features(states), targets, self._features.scales)

    def _cloned(self, actions: Ints, linear: bool = False) -> list[Setting | Choice]:
        features, readings = self.features(self.states), self.states.shape[1]
        if linear:
            features[:, 1 + readings :] = 0
        return cloned(features, actions, self._space, self._features.scales, readings)
