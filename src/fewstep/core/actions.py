"""Actions, and the levels that a discrete learner cuts them into.

An action is an index if all its dimensions are whole-numbered, and otherwise a vector of reals.
*Levels* number a grid over those dimensions, row by row. An index is its own level.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Action, Flags, Floats, Ints, Reals
from fewstep.core.jit import from_row, part

_FINE_UP_TO = 3200  # levels in all


class Levels(Protocol):
    def action(self, level: int) -> Action: ...

    def nearest(self, action: Action) -> int: ...


@part
class Actions(NamedTuple):
    """The range of each dimension, whether it is whole-numbered, and how many levels it has."""

    low: Floats
    high: Floats
    whole: Flags
    shape: tuple[int, ...]

    @classmethod
    def cut(cls, low: Floats, high: Floats, whole: Flags, fine: bool = False) -> Actions:
        """Few levels suit a learner that must try each. ``fine`` is for one that interpolates."""
        limits.refuse_past(limits.ACTION_DIMENSIONS, len(low), "dimensions in an action")
        dimensions, others = int((~whole).sum()), np.prod((high - low + 1)[whole])
        finer = (n for n in (41, 21, 11, 7, 5) if fine and others * n**dimensions <= _FINE_UP_TO)
        each = next(finer, 5 if dimensions <= 2 else 3)
        if fine and others * float(each) ** dimensions > limits.ACTIONS:
            each = 1  # It must then do without levels in those dimensions.
        shape = tuple(map(int, np.where(whole, high - low + 1, np.where(high > low, each, 1))))
        limits.refuse_past(limits.ACTIONS, math.prod(shape), "distinct actions")
        return cls(low, high, whole, shape)

    @property
    def is_vector(self) -> bool:
        return not self.whole.all()

    @property
    def is_cut(self) -> bool:
        """Whether the levels span every dimension."""
        return bool(((np.array(self.shape) > 1) | (self.high == self.low)).all())

    @property
    def example(self) -> Action:
        return (0.0,) * len(self.shape) if self.is_vector else 0

    @property
    def lines(self) -> list[Floats]:
        """The value of each level, dimension by dimension."""
        return [np.linspace(*line) for line in zip(self.low, self.high, self.shape, strict=True)]

    @property
    def grid(self) -> Grid:
        points = np.stack(np.meshgrid(*self.lines, indexing="ij"), -1).reshape(-1, len(self.shape))
        return Grid((0.0,) * len(self.shape), points, self.shape)

    @property
    def levels(self) -> Levels:
        return self.grid if self.is_vector else _Indices()

    def numbers(self, actions: Reals) -> Floats:
        """Many actions or levels, as a row of numbers each."""
        return actions if actions.ndim == 2 else self.grid.points[actions]

    def numbers_of(self, action: Action) -> list[float]:
        """One action, as plain floats."""
        if isinstance(action, tuple):
            return list(action)
        return list((self.low + np.unravel_index(action, self.shape)).tolist())

    def nearest(self, actions: Reals) -> Ints:
        """The levels nearest to many actions."""
        return self.grid.place(actions.T).astype(np.int64) if actions.ndim == 2 else actions


@part
class _Indices(NamedTuple):
    def action(self, level: int) -> Action:
        return level

    def nearest(self, action: Action) -> int:
        return int(action)


@part
class Grid(NamedTuple):
    example: Action
    points: Floats
    shape: tuple[int, ...]

    def action(self, level: int) -> Action:
        return from_row(self.example, self.points[level])

    def nearest(self, action: Action) -> int:
        return int(self.place(action))

    def place(self, numbers: Any) -> Any:
        level = 0.0
        for d in range(len(self.shape)):
            low, high, last = self.points[0, d], self.points[-1, d], self.shape[d] - 1.0
            position = (numbers[d] - low) * (last / (high - low) if last else 0.0)
            level = level * (last + 1) + np.minimum(np.maximum(np.ceil(position - 0.5), 0.0), last)
        return level


def nearest_among(values: Floats, wanted: Floats) -> Floats:
    """``values`` are in rising order."""
    return np.asarray(values[np.searchsorted((values[1:] + values[:-1]) / 2, wanted)])
