"""A finite MDP as a list of outcomes: the form that both sampling and exact solving start from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from fewstep.core import limits
from fewstep.core.arrays import Flags, Floats, Ints, Places
from fewstep.core.errors import SettingError
from fewstep.core.jit import part
from fewstep.core.rng import Rng
from fewstep.core.task import Dynamics
from fewstep.envs.base import Environment


@dataclass(frozen=True)
class Tables:
    """Outcome ``k`` belongs to the pair ``pair[k] = state * actions + action``, in rising order.

    A pair may list the same successor more than once. A pair that is not admissible may list
    nothing. No value flows back through an outcome that is ``terminated``.
    """

    states: int
    actions: int
    pair: Ints
    probability: Floats
    successor: Ints
    reward: Floats
    terminated: Flags
    start: Floats
    forbidden: Flags | None = None

    def checked(self) -> Tables:
        """These tables, if they describe an MDP."""
        pairs = self.states * self.actions
        if not (np.isfinite(self.reward).all() and (self.probability >= 0).all()):
            raise SettingError("Rewards must be finite, and probabilities at least zero.")
        if not ((self.successor >= 0) & (self.successor < self.states)).all():
            raise SettingError(f"A successor is outside the states 0 to {self.states - 1}.")
        checked_start(self.start, self.states)
        totals = np.bincount(self.pair, self.probability, pairs).reshape(-1, self.actions)
        forbidden = np.zeros(totals.shape, bool) if self.forbidden is None else self.forbidden
        for state in np.flatnonzero(forbidden.all(axis=1))[:1]:
            raise SettingError(f"State {state} has no admissible action.")
        for state, action in np.argwhere(~np.isclose(totals, 1.0, atol=1e-6) & ~forbidden)[:1]:
            raise SettingError(
                f"The probabilities for action {action} in state {state} sum to "
                f"{totals[state, action]:g}, not 1."
            )
        return self


def checked_start(start: Floats, states: int) -> Floats:
    if start.shape != (states,) or (start < 0).any() or not np.isclose(start.sum(), 1):
        raise SettingError("start must be a state, or probabilities of states that sum to 1.")
    return start


class Tabular(Environment):
    """An environment that can list its outcomes, so that ``solve`` can find its optimum."""

    @property
    def tables(self) -> Tables:
        raise NotImplementedError

    @property
    def states(self) -> int:
        return self.tables.states

    @property
    def actions(self) -> int:
        return self.tables.actions

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(self.states)

    @property
    def forbidden(self) -> Flags | None:
        return self.tables.forbidden

    @cached_property
    def dynamics(self) -> Dynamics:
        tables = self.tables
        pairs = tables.states * tables.actions
        limits.refuse_past(limits.TABLE_ENTRIES, pairs, "pairs of a state and an action")
        starts = np.flatnonzero(tables.start)
        return _Sampler(
            int(tables.actions),
            np.searchsorted(tables.pair, np.arange(pairs + 1)).astype(np.uint32),
            np.array(tables.probability, float),
            np.array(tables.successor, np.uint32),
            np.array(tables.reward, float),
            np.array(tables.terminated, bool),
            starts,
            np.cumsum(tables.start[starts]),
        )


@part
class _Sampler(NamedTuple):
    actions: int
    first: Places  # for each pair, where its outcomes begin
    probability: Floats
    successor: Places
    reward: Floats
    terminated: Flags
    starts: Ints
    start_thresholds: Floats

    def start(self, rng: Rng) -> int:
        draw, low, high = rng.uniform(), 0, len(self.starts) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (low, middle) if draw < self.start_thresholds[middle] else (middle + 1, high)
            )
        return int(self.starts[low])

    def disturbance(self, state: int, rng: Rng) -> float:
        return rng.uniform()

    def outcome(self, state: int, action: int, draw: float) -> tuple[int, float, bool]:
        pair = state * self.actions + action
        k, beyond = int(self.first[pair]), int(self.first[pair + 1])
        if k == beyond:
            return state, 0.0, False  # Only an action that is not admissible has no outcome.
        while k + 1 < beyond and draw >= self.probability[k]:
            draw -= self.probability[k]
            k += 1
        return int(self.successor[k]), self.reward[k], bool(self.terminated[k])
