"""A compiled environment made of dynamics that a user wrote."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from fewstep.core import limits
from fewstep.core.admissible import Ruled
from fewstep.core.arrays import Flags, State
from fewstep.core.errors import SettingError, TaskError
from fewstep.core.jit import as_point, kernel, part
from fewstep.core.rng import Rng, seeded
from fewstep.core.settings import whole
from fewstep.core.task import Dynamics, Structure
from fewstep.envs.base import Environment


class Compiled(Environment):
    """Your own ``dynamics``: a ``@part`` with ``start``, ``disturbance`` and ``outcome``.

    A state is an int for a ``Discrete`` space and a tuple of floats for a ``Box``. Actions are
    numbered from 0. ``opposite_actions`` lists each action's opposite, and ``symmetric`` declares
    that opposite actions in opposite states lead to opposite successors.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        observation_space: spaces.Discrete | spaces.Box,
        actions: int,
        max_steps: int | None = None,
        *,
        opposite_actions: Sequence[int] | None = None,
        symmetric: bool = False,
    ) -> None:
        self._own, self._space, self.max_steps = dynamics, observation_space, max_steps
        self._actions = whole("actions", actions, most=limits.ACTIONS)
        opposites = None if opposite_actions is None else tuple(map(int, opposite_actions))
        if opposites is not None and sorted(opposites) != list(range(self._actions)):
            raise SettingError("opposite_actions must list every action once.")
        self._structure = Structure(opposite_actions=opposites, symmetric=bool(symmetric))
        self.__post_init__()

    def __repr__(self) -> str:
        return f"Compiled({type(self._own).__name__})"

    @cached_property
    def dynamics(self) -> Dynamics:
        for method in ("start", "disturbance", "outcome"):
            if not (isinstance(self._own, tuple) and hasattr(self._own, method)):
                raise SettingError(f"dynamics must be a @part NamedTuple with a {method} method.")
        part(type(self._own))
        rng = seeded(0)
        state = self._own.start(rng)
        self._check_kind(state, "start")
        outcome = self._own.outcome(state, 0, self._own.disturbance(state, rng))
        if not (isinstance(outcome, tuple) and len(outcome) == 3):
            raise TaskError("outcome must return (successor, reward, terminated).")
        self._check_kind(outcome[0], "outcome")
        if isinstance(self._space, spaces.Discrete):
            return _Guarded(self._own, 0.0, float(self._space.n))
        return _Guarded(self._own, -1e300, 1e300)

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return self._space

    @property
    def actions(self) -> int:
        return self._actions

    @property
    def structure(self) -> Structure:
        return self._structure

    @property
    def rule(self) -> Ruled | None:
        """The dynamics' own ``admissible`` method, if it has one."""
        return Ruled(self._actions, self._own) if hasattr(self._own, "admissible") else None

    @cached_property
    def forbidden(self) -> Flags | None:
        if self.rule is None or not isinstance(self._space, spaces.Discrete):
            return None
        pairs = int(self._space.n) * self._actions
        limits.refuse_past(limits.TABLE_ENTRIES, pairs, "pairs of a state and an action")
        table = np.zeros((self._space.n, self._actions), bool)
        _tabulate(self.rule, table)
        return table

    def _check_kind(self, state: object, method: str) -> None:
        space = self._space
        if isinstance(space, spaces.Discrete) and space.start == 0:
            wanted, right = "an int", isinstance(state, int | np.integer)
        elif isinstance(space, spaces.Box) and len(space.shape) == 1:
            wanted = f"a tuple of {space.shape[0]} floats (write 0.0, not 0)"
            kinds = [isinstance(x, float) for x in state] if isinstance(state, tuple) else []
            right = kinds == [True] * space.shape[0]
        else:
            raise SettingError("observation_space must be a Discrete from 0 or a flat Box.")
        if not right:
            raise TaskError(f"{method} gave the state {state!r}, but a state must be {wanted}.")


@kernel
def _tabulate(rule: Ruled, forbidden: Flags) -> None:
    for state in range(len(forbidden)):
        for action in range(rule.actions):
            forbidden[state, action] = not rule.allows(state, action)


@part
class _Guarded(NamedTuple):
    """The learners index by state without checking, so a user's states are checked here."""

    own: Dynamics
    least: float
    beyond: float

    def start(self, rng: Rng) -> State:
        return self.checked(self.own.start(rng))

    def disturbance(self, state: State, rng: Rng) -> Any:
        return self.own.disturbance(state, rng)

    def outcome(self, state: State, action: int, disturbance: Any) -> tuple[State, float, bool]:
        successor, reward, terminated = self.own.outcome(state, action, disturbance)
        if not math.isfinite(reward):
            raise TaskError("The reward is not a finite number.")
        return self.checked(successor), float(reward), bool(terminated)

    def checked(self, state: State) -> State:
        for coordinate in as_point(state):
            if not self.least <= coordinate < self.beyond:
                raise TaskError("The state is not finite, or is outside its Discrete space.")
        return state
