"""Learning a seasonal control rule from a short record of disturbances.

Where the equation of a system is known and only its disturbances are uncertain (inflow, demand,
prices, wind), each recorded disturbance tells what every action would have done in every state.
That is opposition at its fullest, and it makes a few decades of record enough.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fewstep.core.arrays import Floats
from fewstep.core.errors import DataError
from fewstep.core.limits import refuse_past
from fewstep.core.settings import number, whole
from fewstep.models.seasonal.forecast import RIDGES, held_out_error
from fewstep.models.seasonal.history import History
from fewstep.models.seasonal.inflow import SeasonalInflow
from fewstep.models.seasonal.predictor import Predictor
from fewstep.models.seasonal.system import SeasonalSystem
from fewstep.planning.seasonal.backup import back_up
from fewstep.planning.seasonal.policy import SeasonalPolicy
from fewstep.planning.seasonal.problem import SeasonalProblem

FEWEST_CYCLES = 4
MAX_CYCLES = 20_000
# A shorter memory can forecast the next step as well, but it misses how long a dry spell lasts.
_MEMORIES = (6.0, 12.0)


@dataclass(frozen=True)
class Replay:
    """Learns a :class:`SeasonalProblem`'s policy from one record of its disturbance.

    In context x, recorded year t is replayed as q = forecast(x) + residual_t, with a weight w_t
    that is larger the more its own forecast resembled x's. The action value is the weighted
    least-squares fit to the years' targets, Q(x, s, a) = sum_t w_t (r + gamma V(x', s')).

    Here a shop orders for the day before it sees the day's demand. Goods cost 1, sell for 3 and
    do not keep, so the best order is the demand that is exceeded on one day in three:

    >>> def shop(season, state, order, demand):
    ...     return state, 3 * np.minimum(order, demand) - order
    >>> problem = SeasonalProblem(shop, states=[[0]], actions=np.arange(0, 91, 10))
    >>> demands = np.random.default_rng(0).uniform(0, 90, 500)
    >>> Replay().fit(problem, demands).action(0, [0], disturbance=45, average=45)
    60.0
    """

    memory: float | None = None
    """The running average's memory, in steps. By default cross-validation chooses it."""
    ridge: float | None = None
    """The forecast's shrinkage. By default cross-validation chooses it."""
    bandwidth: float = 1.0
    """The width of the weights, in standard deviations of the forecast."""
    prior: float = 100.0
    """Normal errors are mixed in with the weight of this many years, to steady a short record.
    With ``inf`` nothing is replayed, and this is classical stochastic dynamic programming."""
    spread: float = 1.1
    """Widens the residuals, because a record understates how far the future can stray."""
    levels: int = 21
    """Nodes for the disturbance."""
    averages: int = 7
    """Nodes for its running average."""

    def __post_init__(self) -> None:
        if self.memory is not None:
            number("memory", self.memory, least=1)
        if self.ridge is not None:
            number("ridge", self.ridge, above=0)
        number("bandwidth", self.bandwidth, least=1e-6)
        if self.prior != np.inf:
            number("prior", self.prior, least=0)
        number("spread", self.spread, least=0)
        object.__setattr__(self, "levels", whole("levels", self.levels, least=2, most=101))
        object.__setattr__(self, "averages", whole("averages", self.averages, most=51))

    def fit(
        self, problem: SeasonalProblem, disturbances: ArrayLike, first_season: int = 0
    ) -> SeasonalPolicy:
        """Return the policy learned from consecutive ``disturbances``; NaN marks a gap."""
        problem.check_size(self.levels, self.averages)
        inflow = self.model(disturbances, first_season, problem.seasons)
        grid = inflow.history.grid(self.levels, self.averages)
        system = SeasonalSystem(problem.equation, inflow)
        return back_up(problem, system, grid, inflow.probabilities(grid))

    def fit_informed(
        self,
        problem: SeasonalProblem,
        record: Floats,
        first_season: int,
        predictor: Predictor,
        signals: Floats,
    ) -> SeasonalPolicy:
        """Return the policy for a running average that ``predictor`` revises by ``signals``."""
        grid, revised = predictor.grid, predictor.along(record, first_season, signals)
        history = History(record, first_season, problem.seasons, grid.memory, revised=revised)
        ridge = self.ridge or min(RIDGES, key=lambda it: held_out_error(history, it))
        inflow = SeasonalInflow(history, ridge, self.bandwidth, self.prior, self.spread)
        system = SeasonalSystem(problem.equation, inflow)
        return back_up(problem, system, grid, inflow.probabilities(grid), history.moves(grid))

    def tuned(self, disturbances: ArrayLike, first_season: int = 0, seasons: int = 1) -> Self:
        """Return this learner with the memory and ridge that ``fit`` chooses on that record."""
        model = self.model(disturbances, first_season, seasons)
        return replace(self, memory=model.history.memory, ridge=model.ridge)

    def model(
        self, disturbances: ArrayLike, first_season: int = 0, seasons: int = 1
    ) -> SeasonalInflow:
        """Return the model that ``fit`` plans in.

        Its memory and ridge are those whose forecasts do best on years left out of their fit.
        """
        record = _checked(disturbances, first_season, seasons)
        memories = _MEMORIES if self.memory is None else (self.memory,)
        histories = [History(record, first_season, seasons, memory) for memory in memories]
        ridges = RIDGES if self.ridge is None else (self.ridge,)
        candidates = list(product(histories, ridges))
        if len(candidates) > 1:
            candidates.sort(key=lambda pair: held_out_error(*pair))
        return SeasonalInflow(*candidates[0], self.bandwidth, self.prior, self.spread)


def _checked(disturbances: ArrayLike, first_season: int, seasons: int) -> Floats:
    record = np.asarray(disturbances, dtype=float)
    if record.ndim != 1 or np.isinf(record).any():
        raise DataError("The disturbances must be one finite number a step, or NaN for a gap.")
    refuse_past(MAX_CYCLES, len(record) // seasons, "cycles of record")
    followed = np.flatnonzero(np.isfinite(record[:-1] + record[1:]))
    fewest = np.bincount((first_season + followed) % seasons, minlength=seasons).min()
    if fewest < FEWEST_CYCLES:
        raise DataError(
            f"Each season must be recorded, with the step before it, at least {FEWEST_CYCLES} "
            f"times, but one is recorded {fewest} time(s)."
        )
    return record
