"""Between a task's own numbers and those that the networks take."""

from typing import NamedTuple

import numpy as np

from fewstep.core.actions import Actions
from fewstep.core.arrays import Action, Flags, Floats, Reals
from fewstep.core.bulk import SINGLE
from fewstep.models.ensemble.samples import ActionLayout


class Scaling(NamedTuple):
    """Fixed once, so that single precision can hold readings of any size and offset."""

    centre: Floats
    unit: Floats

    @classmethod
    def of(cls, states: Floats) -> Scaling:
        centre = np.median(states, axis=0)
        unit = np.quantile(np.abs(states - centre), 0.9, axis=0)
        return cls(centre, np.where(unit > 0, unit, 1.0))

    def encode(self, states: Reals) -> Floats:
        return np.asarray((states - self.centre) / self.unit)

    def decode(self, points: Reals) -> Floats:
        return np.asarray(self.centre + self.unit * points)


class ActionCoding:
    """A code holds the continuous dimensions on [-1, 1], and then a one-hot for each other one."""

    def __init__(self, actions: Actions) -> None:
        self.space, self._points, smooth = actions, actions.grid.points, ~actions.whole
        choices = tuple(np.array(actions.shape)[actions.whole].tolist())
        self.layout = ActionLayout(int(smooth.sum()), choices)
        self._half = (actions.high - actions.low)[smooth] / 2
        self._middle = actions.low[smooth] + self._half
        self.one_hots = self.encode(self._points)[:, self.layout.reals :]
        """The whole-numbered part of each level's code."""

    def encode(self, numbers: Floats) -> Reals:
        whole = self.space.whole
        reals = (numbers[:, ~whole] - self._middle) / np.where(self._half > 0, self._half, 1)
        digits = (numbers - self.space.low)[:, whole].T
        pairs = zip(digits, self.layout.choices, strict=True)
        hot = [digit[:, None] == np.arange(count) for digit, count in pairs]
        return np.hstack([reals, *hot], dtype=SINGLE)

    def allowed(self, forbidden: Flags) -> Flags:
        """From masks over the levels to masks over the entries of the one-hots."""
        return np.asarray(~forbidden @ self.one_hots > 0)

    def numbers(self, levels: Reals, reals: Reals) -> Floats:
        """The whole-numbered dimensions of ``levels``, with ``reals`` for the others."""
        numbers, smooth = self._points.take(levels, axis=0), ~self.space.whole
        exact = self._middle + self._half * reals
        numbers[..., smooth] = exact.clip(self.space.low[smooth], self.space.high[smooth])
        return numbers

    def action(self, level: int, reals: Reals) -> Action:
        if not self.layout.reals:
            return level
        return tuple(self.numbers(np.asarray(level), reals).tolist())
