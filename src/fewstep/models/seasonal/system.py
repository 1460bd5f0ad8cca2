"""A known equation, driven by a seasonal disturbance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fewstep.core.arrays import Floats
from fewstep.core.errors import TaskError
from fewstep.core.model import Model

Equation = Callable[[int, Sequence[Floats], Floats, Floats], tuple[Sequence[ArrayLike], ArrayLike]]
CONTEXT_COLUMNS = 3


@dataclass(frozen=True)
class SeasonalSystem:
    """A ``Model`` of the rows (m, u, q, *s): ``inflow`` moves (m, u, q), and ``equation`` s."""

    equation: Equation
    inflow: Model

    def disturbance(self, state: Floats, rng: np.random.Generator) -> Floats:
        return np.asarray(self.inflow.disturbance(state[:, :CONTEXT_COLUMNS], rng))

    def outcome(
        self, state: Floats, action: Floats, disturbance: Floats
    ) -> tuple[Floats, Floats, bool]:
        successor, reward = np.empty_like(state), np.empty(len(state))
        context, controlled = np.hsplit(state, [CONTEXT_COLUMNS])
        successor[:, :CONTEXT_COLUMNS] = self.inflow.outcome(context, action, disturbance)[0]
        seasons = range(int(state[:, 0].min()), int(state[:, 0].max()) + 1)
        for season in seasons:
            rows = state[:, 0] == season if len(seasons) > 1 else slice(None)
            given = list(controlled[rows].T)
            following, reward[rows] = self.equation(season, given, action[rows], disturbance[rows])
            if len(following) != len(given):
                raise TaskError(
                    f"The equation's next state must be a list of {len(given)} array(s)."
                )
            for column, values in enumerate(following, CONTEXT_COLUMNS):
                successor[rows, column] = values
        return successor, reward, False
