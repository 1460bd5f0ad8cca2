"""A policy as a table over season, context and controlled state."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.interpolation import interpolation
from fewstep.models.seasonal.context import ContextGrid, Contexts


@dataclass(frozen=True)
class SeasonalPolicy:
    """Actions and values over (season, average, level, *states), linear between the nodes."""

    states: tuple[Floats, ...]
    context: ContextGrid
    observed: bool
    """If true, the level of ``actions`` is this step's disturbance; otherwise, the last one."""
    actions: Floats
    values: Floats
    """Values at a season's start, before its disturbance, less that season's best value."""

    def action(
        self, season: int, state: Sequence[float], disturbance: float, average: float
    ) -> float:
        """Return the action, given the latest known disturbance and the average up to now."""
        point = [average, disturbance, *state]
        weights = interpolation([*self.context.axes(season, self.observed), *self.states], point)
        return float((weights @ self.actions[season].ravel())[0])

    def value(self, season: int, state: Sequence[float], last: float, average: float) -> float:
        """Return the value at a season's start, which is zero in its best state and context."""
        grids = [*self.context.axes(season, observed=False), *self.states]
        weights = interpolation(grids, [average, last, *state])
        return float((weights @ self.values[season].ravel())[0])

    def actions_in(self, contexts: Contexts) -> Floats:
        """Return the action in every state, for each of ``contexts``."""
        actions = np.empty((len(contexts.season), *map(len, self.states)))
        for season, table in enumerate(self.actions):
            steps = contexts.season == season
            points = [contexts.average[steps], contexts.latest[steps]]
            weights = interpolation(self.context.axes(season, self.observed), points)
            rows = weights @ table.reshape(weights.shape[1], -1)
            actions[steps] = rows.reshape(-1, *actions.shape[1:])
        return actions
