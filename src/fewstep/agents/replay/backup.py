"""Backing up every state and action under every level of the disturbance."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fewstep.agents.replay.context import ContextGrid
from fewstep.agents.replay.grids import interpolation
from fewstep.agents.replay.policy import SeasonalPolicy
from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError, TaskError
from fewstep.core.limits import refuse_past

Equation = Callable[[int, Sequence[Floats], Floats, Floats], tuple[Sequence[ArrayLike], ArrayLike]]

MAX_OUTCOMES = 50_000_000
_TOLERANCE = 1e-3
_LEAP_EVERY, _SLOWEST_RATIO = 4, 0.85
_HORIZON = 600
"""Steps of looking ahead after which a policy is taken as it is, however slow the system."""


@dataclass(frozen=True)
class SeasonalProblem:
    """A system that runs for ever through a cycle of seasons, driven by one disturbance."""

    equation: Equation
    """``(season, state, action, disturbance) -> (next_state, reward)``, on arrays that broadcast.
    A state is a sequence with one array for each grid of ``states``."""
    states: Sequence[ArrayLike]
    """One increasing grid for each controlled quantity."""
    actions: ArrayLike
    """The amounts to choose from, or a row of them for each season. Ties go to the first."""
    seasons: int = 1
    observed: bool = False
    """Whether each step's disturbance is seen before its action is chosen."""
    gamma: float = 1.0
    """The discount per step. At 1 the policy earns the best long-run mean reward."""

    def __post_init__(self) -> None:
        if self.seasons < 1 or not 0 <= self.gamma <= 1:
            raise SettingError("seasons must be at least 1, and gamma must lie in [0, 1].")
        rising = [grid.ndim == 1 and grid.size and all(np.diff(grid) > 0) for grid in self.grids]
        if not rising or not all(rising):
            raise SettingError("states must be a list of increasing grids, such as [[0, 1, 2]].")
        shape = np.shape(self.actions)
        if not shape or not shape[-1] or shape[:-1] not in ((), (self.seasons,)):
            raise SettingError("actions must be a list of amounts, or one such list a season.")

    @property
    def grids(self) -> tuple[Floats, ...]:
        return tuple(np.asarray(grid, dtype=float) for grid in self.states)

    def check_size(self, levels: int, averages: int) -> None:
        """Refuse a problem whose tables of outcomes would be too large."""
        pairs = math.prod(map(len, self.grids)) * np.shape(self.actions)[-1]
        size = self.seasons * levels * pairs * (averages + 2 ** len(self.grids))
        refuse_past(MAX_OUTCOMES, size, "tabulated outcomes", "Use coarser grids.")


class _Season:
    """One season's outcomes, as arrays over (average, level, action, state)."""

    def __init__(self, problem: SeasonalProblem, m: int, grid: ContextGrid, odds: Floats) -> None:
        actions = np.asarray(problem.actions, dtype=float)
        self.actions = actions[m] if actions.ndim == 2 else actions
        self.odds, self.observed = odds, problem.observed

        levels, before = grid.levels[m], grid.averages[m - 1][:, None]
        state = [axis.ravel() for axis in np.meshgrid(*problem.grids, indexing="ij")]
        shape = len(levels), len(self.actions), len(state[0])
        following, reward = problem.equation(m, state, self.actions[:, None], levels[:, None, None])
        if len(following) != len(state):
            raise TaskError(f"The equation's next state must be a list of {len(state)} array(s).")
        reward, *after = (np.broadcast_to(part, shape) for part in (reward, *following))
        if not all(np.isfinite(part).all() for part in (reward, *after)):
            raise TaskError(
                f"In season {m} the equation gave a state or reward that is not finite."
            )

        # The disturbance's level is the first coordinate of whatever follows it.
        order = np.arange(len(levels), dtype=float)
        next_average = before + (levels - before) / grid.memory
        self.to_average = interpolation([grid.averages[m], order], [next_average, order])
        self.to_state = interpolation([order, *problem.grids], [order[:, None, None], *after])
        self.to_state.eliminate_zeros()
        self.to_state *= problem.gamma
        self.reward = reward.reshape(len(levels), -1)
        self.shape = shape

    def action_values(self, next_value: Floats) -> list[Floats]:
        """Return Q = r + gamma V', averaged over the disturbance unless that is observed."""
        ahead = self.to_average @ next_value.reshape(-1, self.shape[-1])
        tables = []
        for odds, values in zip(self.odds, ahead.reshape(len(self.odds), -1), strict=True):
            targets = (self.to_state @ values).reshape(self.reward.shape)
            targets += self.reward
            tables.append((targets if self.observed else odds @ targets).reshape(self.shape))
        return tables

    def value(self, next_value: Floats) -> Floats:
        best = np.array([table.max(axis=1) for table in self.action_values(next_value)])
        return self.odds @ best if self.observed else best

    def greedy(self, next_value: Floats) -> Floats:
        values = np.array(self.action_values(next_value))
        rounding = 1e-11 * np.abs(values).max()
        tied = values >= values.max(axis=2, keepdims=True) - rounding
        return np.asarray(self.actions[tied.argmax(axis=2)])


def back_up(problem: SeasonalProblem, grid: ContextGrid, odds: Floats) -> SeasonalPolicy:
    """Return the greedy policy once values, backed up round and round the cycle, have settled.

    ``odds[m, i, j, k]`` is the weight of level k in season m, after average i and level j.
    """
    seasons = [_Season(problem, m, grid, odds[m]) for m in range(problem.seasons)]
    sizes = tuple(map(len, problem.grids))
    values = np.zeros((*odds.shape[:3], math.prod(sizes)))
    previous = np.inf
    for cycle in range(max(_HORIZON // problem.seasons, 10)):
        before = values[0].copy()
        for m in reversed(range(problem.seasons)):
            values[m] = seasons[m].value(values[(m + 1) % problem.seasons])
        # A change that is the same everywhere alters no choice, so only its spread counts.
        change = values[0] - before
        spread = np.ptp(change)
        if spread <= _TOLERANCE * np.ptp(values[0]):
            break
        if cycle % _LEAP_EVERY == _LEAP_EVERY - 1:
            # Changes shrink geometrically, so leap ahead by the sum of those to come.
            ratio = min(spread / previous, _SLOWEST_RATIO)
            values[0] += change * ratio / (1 - ratio)
        previous = spread
    following = np.roll(values, -1, axis=0)
    actions = np.array(
        [season.greedy(ahead) for season, ahead in zip(seasons, following, strict=True)]
    )
    values -= values.max(axis=(1, 2, 3), keepdims=True)
    shape = *odds.shape[:3], *sizes
    return SeasonalPolicy(
        problem.grids, grid, problem.observed, actions.reshape(shape), values.reshape(shape)
    )
