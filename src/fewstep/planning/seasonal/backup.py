"""Backing up every state and action under every level of the disturbance.

This is relative value iteration (White, 1963) with the last inflow in the state, as in the
stochastic dynamic programmes of Stedinger, Sule and Loucks (1984).
"""

import math
import warnings
from collections.abc import Sequence

import numpy as np
lazy from scipy.sparse import csr_array

from fewstep.core.arrays import Floats, Ints
from fewstep.core.errors import TaskError
from fewstep.core.interpolation import interpolation
from fewstep.core.model import Model
from fewstep.models.seasonal.context import ContextGrid
from fewstep.models.seasonal.system import CONTEXT_COLUMNS
from fewstep.planning.seasonal.policy import SeasonalPolicy
from fewstep.planning.seasonal.problem import SeasonalProblem

_TOLERANCE, _ROUNDING = 1e-3, 1e-11
_LEAP_EVERY, _SLOWEST_RATIO = 4, 0.85
_HORIZON = 600
"""Steps of looking ahead after which a policy is taken as it is, with a warning."""


class _Season:
    """One season's outcomes, as arrays over (average, level, action, state)."""

    def __init__(
        self,
        problem: SeasonalProblem,
        model: Model,
        m: int,
        grid: ContextGrid,
        probabilities: Floats,
        moves: Floats | None,
    ) -> None:
        actions = np.asarray(problem.actions, dtype=float)
        self.actions = actions[m] if actions.ndim == 2 else actions
        self.probabilities, self.observed = probabilities, problem.observed
        self.monotone_over = len(problem.grids[-1]) if problem.monotone else 1
        levels, averages = grid.levels[m], grid.averages[m - 1]
        self.shape = len(levels), len(self.actions), math.prod(map(len, problem.grids))

        # The average and the controlled state move independently, so each gets its own table.
        one_state = [nodes[:1] for nodes in problem.grids]
        successor, _ = _outcomes(model, m, averages, levels, self.actions[:1], one_state)
        next_average = successor[:, 1].reshape(-1, len(levels))
        successor, reward = _outcomes(model, m, averages[:1], levels, self.actions, problem.grids)
        after = successor[:, CONTEXT_COLUMNS:].T.reshape(-1, *self.shape)

        # The disturbance's level is the first coordinate of whatever follows it.
        order = np.arange(len(levels), dtype=float)
        self.to_average = interpolation([grid.averages[m], order], [next_average, order])
        if moves is not None:
            same_level = np.eye(len(levels))[:, None]
            spread = moves[..., None] * same_level
            self.to_average = csr_array(spread.reshape(self.to_average.shape))
        self.to_state = interpolation([order, *problem.grids], [order[:, None, None], *after])
        self.to_state.eliminate_zeros()
        self.to_state *= problem.gamma
        self.reward = reward.reshape(len(levels), -1)

    def action_values(self, next_value: Floats) -> list[Floats]:
        """Return Q = r + gamma V', averaged over the disturbance unless that is observed."""
        ahead = self.to_average @ next_value.reshape(-1, self.shape[-1])
        ahead, tables = ahead.reshape(len(self.probabilities), -1), []
        for weights, values in zip(self.probabilities, ahead, strict=True):
            targets = (self.to_state @ values).reshape(self.reward.shape)
            targets += self.reward
            tables.append((targets if self.observed else weights @ targets).reshape(self.shape))
        return tables

    def value(self, next_value: Floats) -> Floats:
        best = np.array([table.max(axis=1) for table in self.action_values(next_value)])
        return self.probabilities @ best if self.observed else best

    def greedy(self, next_value: Floats) -> Floats:
        values = np.array(self.action_values(next_value))
        rounding = _ROUNDING * max(values.max(), -values.min())
        if self.monotone_over == 1:
            chosen = _first_best(values, rounding, axis=2)
        else:
            by_action = np.moveaxis(values, 2, 0).reshape(len(self.actions), -1, self.monotone_over)
            chosen = _best_monotone(by_action.transpose(2, 0, 1).copy(), rounding).T
        return np.asarray(self.actions[chosen].reshape(*values.shape[:2], -1))


def _outcomes(
    model: Model, m: int, averages: Floats, levels: Floats, actions: Floats, grids: Sequence[Floats]
) -> tuple[Floats, Floats]:
    """Return the successors and rewards of every combination, in the order of the arguments."""
    axes = np.meshgrid(averages, levels, actions, *grids, indexing="ij")
    average, level, action, *controlled = (axis.ravel() for axis in axes)
    states = np.array([np.full(len(level), m), average, level, *controlled]).T
    successor, reward, _ = model.outcome(states, action, level)
    if not (np.isfinite(successor).all() and np.isfinite(reward).all()):
        raise TaskError(f"In season {m} the equation gave a state or reward that is not finite.")
    return successor, reward


def _first_best(values: Floats, rounding: float, axis: int) -> Ints:
    return np.asarray((values >= values.max(axis, keepdims=True) - rounding).argmax(axis))


def _best_monotone(values: Floats, rounding: float) -> Ints:
    """For each last index of ``values[state, action, :]``, which is overwritten, return the actions
    with the greatest sum among those that never fall from one state to the next."""
    for state in range(1, len(values)):
        best_so_far = np.maximum.accumulate(values[state - 1])
        values[state] += best_so_far - best_so_far[-1]
    actions = np.arange(values.shape[1])[:, None]
    chosen, highest = np.empty(values[:, 0].shape, np.int64), actions[-1]
    for state in reversed(range(len(values))):
        allowed = np.where(actions <= highest, values[state], -np.inf)
        chosen[state] = highest = _first_best(allowed, rounding, axis=0)
    return chosen


def back_up(
    problem: SeasonalProblem,
    model: Model,
    grid: ContextGrid,
    probabilities: Floats,
    moves: Floats | None = None,
) -> SeasonalPolicy:
    """Return the greedy policy once values, backed up round and round the cycle, have settled.

    ``probabilities[m, i, j, k]`` is that of level k in season m, after average i and level j.
    ``moves[m, i, k, j]``, if given, is that of average j after i and level k.
    """
    seasons = [
        _Season(problem, model, m, grid, table, None if moves is None else moves[m])
        for m, table in enumerate(probabilities)
    ]
    sizes = tuple(map(len, problem.grids))
    values = np.zeros((*probabilities.shape[:3], math.prod(sizes)))
    previous, cycles = np.inf, max(_HORIZON // problem.seasons, 10)
    for cycle in range(cycles):
        before = values[0].copy()
        for m in reversed(range(problem.seasons)):
            values[m] = seasons[m].value(values[(m + 1) % problem.seasons])
        # A change that is the same everywhere alters no choice, so only its spread counts.
        change = values[0] - before
        spread = np.ptp(change)
        if spread <= _TOLERANCE * np.ptp(values[0]) + _ROUNDING * np.abs(change).max():
            break
        if cycle % _LEAP_EVERY == _LEAP_EVERY - 1:
            # Changes shrink geometrically, so leap ahead by the sum of those to come.
            ratio = min(spread / previous, _SLOWEST_RATIO)
            values[0] += change * ratio / (1 - ratio)
        previous = spread
    else:
        warnings.warn(
            f"The values had not settled after {cycles} cycles, so the policy looks only about "
            f"that far ahead. The last cycle changed them by {spread / np.ptp(values[0]):.2%} of "
            "their range.",
            stacklevel=3,
        )
    following = np.roll(values, -1, axis=0)
    actions = np.array(
        [season.greedy(ahead) for season, ahead in zip(seasons, following, strict=True)]
    )
    values -= values.max(axis=(1, 2, 3), keepdims=True)
    shape = *probabilities.shape[:3], *sizes
    return SeasonalPolicy(
        problem.grids, grid, problem.observed, actions.reshape(shape), values.reshape(shape)
    )
