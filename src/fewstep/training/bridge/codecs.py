"""Between an environment's own observations and actions, and those of compiled code.

Compiled code does not check its inputs, so ``encode`` does.
"""

import functools
import math
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from fewstep.core.actions import Actions
from fewstep.core.arrays import Action, State
from fewstep.core.errors import TaskError
from fewstep.core.task import Continuous, Countable
from fewstep.training.bridge.spaces import Space, bounds_of, flatten, leaves, unflatten

_TABULAR_UP_TO = 1_000_000  # A composite with more combinations is treated as a point instead.
_WATCHED, _STRAYS = 300, 10  # Of the first observations, this many far out draw a warning.
_MISFITS = (TypeError, ValueError, KeyError, IndexError, OverflowError)


class ObservationCodec:
    """Whole-numbered spaces that are small enough become one index, and the rest a point."""

    def __init__(
        self, space: Space, shape: tuple[int, ...] | None = None, as_point: bool = False
    ) -> None:
        self.space, self.bounds = space, bounds_of(space)
        self.names: list[str] = []
        """A log's columns, by which the readings may then be given in any order."""
        self.hint = ""
        """What to tell whoever gives an observation that does not fit."""
        low, high, whole = self.bounds
        self.encode: Callable[[Any], State]
        self.observations: Countable | Continuous
        if isinstance(space, spaces.Discrete):
            self._first, self._count = int(space.start), int(space.n)
            self._digits = [(self._first, self._count)]
            self.observations, self.encode = Countable(shape or (self._count,)), self._number
        elif (
            not as_point
            and whole.all()
            and np.log(high - low + 1).sum() <= math.log(_TABULAR_UP_TO + 0.5)
        ):
            self._digits = [(int(a), int(b - a + 1)) for a, b in zip(low, high, strict=True)]
            ordered = any(isinstance(it, spaces.Box | spaces.MultiDiscrete) for it in leaves(space))
            self.observations = Countable(tuple(levels for _, levels in self._digits), ordered)
            self.encode = self._combination
        else:
            self._shape = (len(low),)
            self.observations, self.encode = Continuous(low, high), self._point

    def decode(self, state: State) -> Any:
        if isinstance(self.space, spaces.Discrete):
            return int(state) + self._first
        if isinstance(self.observations, Countable):
            state = self.bounds.low + np.unravel_index(state, self.observations.shape)
        return unflatten(self.space, iter(state))

    def _number(self, observation: Any) -> int:
        try:
            if 0 <= (index := operator.index(observation) - self._first) < self._count:
                return index
        except TypeError:
            if self._is_named(observation):
                return self._combination(observation)
            raise self._misfit(observation, " It must be one int, on its own.") from None
        raise self._misfit(observation)

    def _combination(self, observation: Any) -> int:
        index = 0
        try:
            numbers = self._numbers(observation)
            for number, (first, levels) in zip(numbers, self._digits, strict=True):
                if not (0 <= (digit := int(number) - first) < levels and digit + first == number):
                    raise ValueError
                index = index * levels + digit
        except _MISFITS:
            raise self._misfit(observation) from None
        return index

    def _point(self, observation: Any) -> tuple[float, ...]:
        plain = type(observation) is np.ndarray and observation.shape == self._shape
        try:
            if plain and observation.dtype.kind == "f":
                point = tuple(observation.tolist())
            else:
                point = tuple(map(float, self._numbers(observation)))
        except _MISFITS:
            raise self._misfit(observation) from None
        if len(point) != self._shape[0]:
            raise self._misfit(observation)
        if not math.isfinite(sum(point)):
            raise TaskError(f"The observation {observation!r} is not finite.")
        return point

    def _is_named(self, observation: Any) -> bool:
        own_keys = isinstance(self.space, spaces.Dict)
        return bool(self.names) and hasattr(observation, "keys") and not own_keys

    def _numbers(self, observation: Any) -> list[Any]:
        if not self._is_named(observation):
            return flatten(self.space, observation)
        if missing := [name for name in self.names if name not in observation]:
            raise TaskError(f"The observation lacks {missing}.")
        return [observation[name] for name in self.names]

    def _misfit(self, observation: Any, hint: str = "") -> TaskError:
        return TaskError(
            f"The observation {observation!r} is not in {self.space}.{hint}{self.hint}"
        )


class BoundsWatch:
    """Warns if readings keep lying far outside their Box, over which features are laid out."""

    def __init__(self, codec: ObservationCodec) -> None:
        self._space, (low, high, _) = codec.space, codec.bounds
        with np.errstate(over="ignore"):
            margin = np.where(np.isfinite(high - low), (high - low) / 4, 1.0)
        self._ranges = list(enumerate(np.column_stack([low - margin, high + margin]).tolist()))
        self._strays = [0] * len(low)
        self.remaining = _WATCHED if isinstance(codec.observations, Continuous) else 0

    def see(self, point: State) -> None:
        self.remaining -= 1
        for at, (least, most) in self._ranges:
            if not least <= point[at] <= most:
                self._strays[at] += 1
        if (count := max(self._strays)) >= _STRAYS:
            self.remaining, worst = 0, self._strays.index(count)
            warnings.warn(
                f"Reading {worst} of the observation is often far outside its bounds in "
                f"{self._space}, as at {point[worst]:g}. Agents may not tell such readings apart. "
                "Declare the true range, or infinite bounds.",
                stacklevel=1,
            )


class ActionCodec:
    """A space of whole numbers becomes one index, and any other a vector."""

    def __init__(self, space: Space, fine: bool = False) -> None:
        self.space, self.actions = space, Actions.cut(*bounds_of(space), fine)
        self._grid, self._is_vector = self.actions.grid, self.actions.is_vector
        self._is_smooth = not self.actions.whole.any()
        self.decode: Callable[[Action], Any] = self._decoded
        if isinstance(space, spaces.Discrete):
            self.decode = list(range(int(space.start), int(space.start + space.n))).__getitem__
        elif self._is_vector and len(space.shape or ()) == 1:
            self.decode = functools.partial(np.array, dtype=space.dtype)

    def encode(self, action: Any) -> Action:
        """A continuous dimension may lie outside its bounds, since that may be what was done."""
        try:
            numbers = tuple(map(float, flatten(self.space, action)))
            if len(numbers) != len(self.actions.shape) or not math.isfinite(sum(numbers)):
                raise ValueError
            if self._is_smooth:
                return numbers
            level = self._grid.nearest(numbers)
            if (self._grid.points[level] != numbers)[self.actions.whole].any():
                raise ValueError
        except _MISFITS:
            raise TaskError(f"The action {action!r} is not in {self.space}.") from None
        return numbers if self._is_vector else level

    def _decoded(self, action: Action) -> Any:
        numbers = action if self._is_vector else self._grid.points[action]
        if self.space.shape:
            return np.array(numbers, self.space.dtype).reshape(self.space.shape)
        return unflatten(self.space, iter(numbers))
