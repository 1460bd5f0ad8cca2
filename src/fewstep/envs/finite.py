"""Any finite MDP: from arrays, or from one of Gymnasium's toy-text environments."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import sparse

from fewstep.core import limits
from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError, TaskError
from fewstep.core.settings import settings, whole
from fewstep.envs.making import make_gymnasium
from fewstep.envs.tables import Tables, Tabular, checked_start


class Plain(NamedTuple):
    """An MDP in which every action is admissible and nothing terminates."""

    transitions: Any  # in compressed sparse rows, one for each pair
    rewards: Floats
    start: Floats


@settings
class Finite(Tabular):
    """A finite MDP given as tables. The default is a two-state example.

    ``transitions[s, a, s']`` is a probability. It may also be a SciPy sparse matrix with one row
    for each pair, at ``s * actions + a``. ``rewards`` is indexed by ``[s, a]`` or ``[s, a, s']``.
    Reaching one of the ``terminal`` states ends the episode. ``start`` is a state or a
    distribution, and ``admissible[s, a]`` says which actions may be taken.
    """

    transitions: Any = (((1.0, 0.0), (0.5, 0.5)), ((0.0, 1.0), (0.0, 1.0)))
    rewards: ArrayLike = ((0.0, 1.0), (0.0, 0.0))
    terminal: ArrayLike = ()
    start: ArrayLike = 0
    admissible: ArrayLike | None = None
    max_steps: int | None = None

    def __post_init__(self) -> None:
        if self.plain is None or self.max_steps is not None:
            super().__post_init__()

    @cached_property
    def plain(self) -> Plain | None:
        """The arrays, if a solver can use them as they are. Listing the outcomes can then wait."""
        matrix, rewards = self._arrays
        if rewards.ndim == 3 or np.size(self.terminal) or self.admissible is not None:
            return None
        totals = matrix @ np.ones(len(rewards))
        exact = max(1 - totals.min(), totals.max() - 1) <= 1e-15 and matrix.data.min() > 0
        if not (exact and np.isfinite(rewards).all()):
            return None
        return Plain(matrix, rewards, checked_start(self._start(len(rewards)), len(rewards)))

    @cached_property
    def _arrays(self) -> tuple[Any, Floats]:

        rewards = np.array(self.rewards, float, order="C")
        if rewards.ndim < 2 or rewards.shape[2:] not in ((), rewards.shape[:1]) or not rewards.size:
            raise SettingError("rewards must be indexed by [state, action] or [s, a, successor].")
        states, actions = rewards.shape[:2]
        limits.refuse_past(limits.TABLE_ENTRIES, states * actions, "pairs of a state and an action")
        given = self.transitions
        if not sparse.issparse(given) and np.shape(given) == (states, actions, states):
            given = np.reshape(given, (-1, states))
        if np.shape(given) != (states * actions, states):
            raise SettingError(
                f"For {states} states and {actions} actions, transitions must have the shape "
                f"{(states, actions, states)} or {(states * actions, states)}, "
                f"not {np.shape(given)}."
            )
        try:
            matrix = sparse.csr_array(given, dtype=float, copy=True)
            matrix.check_format()
        except ValueError as error:
            raise SettingError(f"transitions is not a matrix of numbers: {error}") from error
        return matrix, rewards

    @cached_property
    def tables(self) -> Tables:
        matrix, rewards = self._arrays[0].tocoo(), self._arrays[1]
        states, actions = rewards.shape[:2]
        terminal = self._terminal(states)
        live = ~terminal[matrix.row // actions]
        pair, successor = matrix.row[live].astype(int), matrix.col[live].astype(int)
        reward = rewards[(pair // actions, pair % actions, successor)[: rewards.ndim]]

        # Whatever the tables say of a terminal state, nothing more happens there.
        ends = np.flatnonzero(np.repeat(terminal, actions))
        order = np.argsort(np.concatenate([pair, ends]), kind="stable")
        pair, successor = np.append(pair, ends)[order], np.append(successor, ends // actions)[order]
        probability = np.append(matrix.data[live], np.ones(len(ends)))[order]
        reward = np.append(reward, np.zeros(len(ends)))[order]
        start, forbidden = self._start(states), self._forbidden(terminal, actions)
        outcomes = pair, probability, successor, reward, terminal[successor]
        return Tables(states, actions, *outcomes, start, forbidden).checked()

    def _terminal(self, states: int) -> Any:
        given = np.asarray(self.terminal)
        if given.dtype == bool and given.shape == (states,):
            return given
        if given.dtype == bool or not np.isin(given, np.arange(states)).all():
            raise SettingError(f"terminal must list states from 0 to {states - 1}.")
        return np.isin(np.arange(states), given)

    def _start(self, states: int) -> Any:
        if np.ndim(self.start) > 0:
            return np.array(self.start, float)
        return 1.0 * (np.arange(states) == whole("start", self.start, least=0, most=states - 1))

    def _forbidden(self, terminal: Any, actions: int) -> Any:
        if self.admissible is None:
            return None
        if np.shape(self.admissible) != (len(terminal), actions):
            raise SettingError("admissible must have a flag for each state and action.")
        return np.ascontiguousarray(~np.asarray(self.admissible, bool) & ~terminal[:, None])


@settings
class ToyText(Tabular):
    """A compiled copy of a Gymnasium environment that lists its outcomes in ``P``.

    ``source`` is its id and ``options`` go to ``gymnasium.make``. The time limit and any action
    masks carry over.
    """

    source: str = "FrozenLake-v1"
    options: Mapping[str, Any] | None = None

    @cached_property
    def _original(self) -> gymnasium.Env[Any, Any]:
        return make_gymnasium(self.source, self.options or {}, may_import=False)

    @property
    def max_steps(self) -> int | None:  # type: ignore[override]
        return self._original.spec.max_episode_steps if self._original.spec else None

    @cached_property
    def tables(self) -> Tables:
        return tables_of(self._original)


def tables_of(env: gymnasium.Env[Any, Any]) -> Tables:
    """The tables of a toy-text environment."""
    toy: Any = env.unwrapped
    if not (hasattr(toy, "P") and hasattr(toy, "initial_state_distrib")):
        raise TaskError(f"{toy} does not list its outcomes in P and initial_state_distrib.")
    if getattr(toy, "fickle_passenger", False):
        raise TaskError("A fickle passenger's changes of mind are not in Taxi's tables.")
    states, actions = int(toy.observation_space.n), int(toy.action_space.n)
    listed = [
        (state * actions + action, *outcome)
        for state in range(states)
        for action in range(actions)
        for outcome in toy.P[state][action]
    ]
    pair, probability, successor, reward, terminated = np.array(listed, float).T
    forbidden = None
    if hasattr(toy, "action_mask"):
        forbidden = np.array([toy.action_mask(state) for state in range(states)]) == 0
    outcomes = pair.astype(int), probability, successor.astype(int), reward, terminated != 0
    start = np.asarray(toy.initial_state_distrib, float)
    return Tables(states, actions, *outcomes, start, forbidden).checked()
