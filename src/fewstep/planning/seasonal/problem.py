"""What a user states about a seasonal system."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.limits import refuse_past
from fewstep.models.seasonal.system import Equation

MAX_OUTCOMES = 50_000_000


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
    monotone: bool = False
    """If true, a higher value of the last controlled quantity never gets an earlier action."""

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
