"""Learning what stored water is worth, in a system with too many stores for a table.

One step is a convex problem: serve the present, and pay for what is left in store at the critic's
values. Its shadow prices say what one more unit would have been worth as the step opened, and so
they are the targets for the step before. This is fitted value iteration on the value's gradient.

Every step is taken in a model of the inflow, and twice: under one disturbance and its opposite.
The pair's errors largely cancel, and regression does the rest of the averaging, for which
stochastic dual dynamic programming (Pereira and Pinto, 1991) solves every scenario in every state.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.core.settings import number, whole
from fewstep.critics.marginal import MarginalCritic, MarginalValues
from fewstep.least_squares import Ridge
from fewstep.models.rollout import rollout
from fewstep.models.seasonal.sites import SiteInflows

MAX_SWEEPS = 1_000
MAX_STATES = 10_000
MAX_KNOTS = 12
_LEVELS = np.array([-2.2, -1, 0, 1, 2.2])
_PARTICLES, _OUTLOOK_CYCLES = 1_000, 2
_CROWDING = 1.5
_SCATTER = 0.2
_AVERAGED, _MEMORY = 0.6, 0.75
_WEIGHT_FLOOR, _WEIGHT_POWER = 0.3, 1.5


class Stores(Protocol):
    """A system to learn about. Its contents are counted from empty, with a row for each case."""

    @property
    def members(self) -> Flags:
        """Which stores each curve (rows) covers. The first curves are the stores themselves."""

    @property
    def spans(self) -> Floats:
        """The most that each curve's stores hold."""

    @property
    def catchments(self) -> Floats:
        """How much each site (rows) counts in each curve's outlook."""

    def step(
        self, contents: Floats, before: Floats, after: Floats, policy: ValuePolicy
    ) -> tuple[Floats, Floats]:
        """Take the step that follows once the inflow model has moved from ``before`` to ``after``.

        Return the contents that it leaves, and the marginal values of those it began with.
        """


@dataclass(frozen=True, eq=False)
class ValuePolicy:
    """The values to act on. Both lists go by the season of the inflow model's state."""

    inflows: SiteInflows
    loadings: Floats
    """Each curve's outlook is this sum of the state's scores, in standard deviations."""
    values: list[MarginalValues]

    def outlooks(self, states: Floats) -> Floats:
        scores = self.inflows.scores(states).reshape(len(states), -1)
        return np.asarray(np.einsum("ns,nsc->nc", scores, self.loadings[states[:, 0].astype(int)]))

    def slopes(self, states: Floats, fills: Floats, shifts: Floats | None = None) -> Floats:
        """Return the marginal value of what is left in store, by state, curve and fill.

        ``shifts`` add to each state's outlooks what a forecast tells beyond the inflow model.
        """
        outlooks = self.outlooks(states) + (0 if shifts is None else shifts[:, None])
        slopes = np.empty((*outlooks.shape, len(fills)))
        for season in np.unique(states[:, 0]).astype(int):
            rows = states[:, 0] == season
            slopes[rows] = self.values[season].slopes(fills, outlooks[rows])
        return slopes


@dataclass(frozen=True)
class WaterValues:
    """Learns the marginal values of a system of :class:`Stores` from one record of its inflows."""

    sweeps: int = 10
    """How many times it goes backwards round the cycle of seasons."""
    states: int = 160
    """How many it draws in each season of a sweep."""
    knots: int = 10
    """Along each curve."""
    gamma: float = 0.99
    """The discount per step."""
    memory: float = 6.0
    ridge: float = 3.0
    spread: float = 1.0
    """These three belong to the inflow model, as for :class:`Replay`. They are not chosen by the
    error one step ahead, which favours models whose droughts end too soon."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "sweeps", whole("sweeps", self.sweeps, most=MAX_SWEEPS))
        object.__setattr__(self, "states", whole("states", self.states, least=10, most=MAX_STATES))
        object.__setattr__(self, "knots", whole("knots", self.knots, least=2, most=MAX_KNOTS))
        number("gamma", self.gamma, above=0, most=1)
        number("memory", self.memory, least=1)
        number("ridge", self.ridge, above=0)
        number("spread", self.spread, least=0)

    def model(self, record: Floats, first_season: int, seasons: int) -> SiteInflows:
        return SiteInflows(record, first_season, seasons, self.memory, self.ridge, self.spread)

    def fit(self, system: Stores, inflows: SiteInflows, seed: int = 0) -> ValuePolicy:
        rng, seasons = np.random.default_rng(seed), inflows.seasons
        samples, loadings = _sampled(inflows, system.catchments, rng)
        knots = np.linspace(0, 1, self.knots) ** _CROWDING
        shape = len(system.members), len(_LEVELS), self.knots
        values = [MarginalValues(system.members, knots, _LEVELS, np.zeros(shape)) for _ in samples]
        policy, critics = ValuePolicy(inflows, loadings, values), list(map(MarginalCritic, values))

        visited = [self._explored(system, states, rng) for states in samples]
        for sweep in range(self.sweeps):
            # Forgetting carries values back a whole cycle in a sweep. The last sweeps average.
            memory = _MEMORY * (sweep >= (1 - _AVERAGED) * self.sweeps)
            for season in reversed(range(seasons)):
                # Half of the states are anywhere, and half are where the last sweep led.
                contents, states = self._explored(system, samples[season], rng)
                contents[::2], states[::2] = (it[::2] for it in visited[season])

                error = inflows.disturbance(states, rng)
                before = np.vstack([states, states])
                after = inflows.outcome(before, None, np.vstack([error, -error]))[0]
                left, prices = system.step(np.vstack([contents, contents]), before, after, policy)
                targets = self.gamma * (prices[: self.states] + prices[self.states :]) / 2

                fills = contents @ system.members.T / system.spans
                features = values[season].features(fills, policy.outlooks(states))
                weights = _weights(values[season].of_stores(features))
                critics[season].update(features, targets, weights, memory)
                kept = rng.permutation(len(left))[: self.states]
                visited[(season + 1) % seasons] = left[kept], after[kept]
        return policy

    def _explored(
        self, system: Stores, sample: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Stores tend to fill and empty together, so their fills scatter about a common one."""
        spans = system.spans[: system.members.shape[1]]
        fills = rng.normal(rng.random((self.states, 1)), _SCATTER, (self.states, len(spans)))
        return spans * fills.clip(0, 1), rng.choice(sample, self.states)


def _weights(estimates: Floats) -> Floats:
    """Targets scatter most where they are high. Unweighted, rare shortages would rule the fit."""
    weights = (estimates / (estimates.mean() or 1) + _WEIGHT_FLOOR) ** -_WEIGHT_POWER
    return np.asarray(weights / weights.mean())


def _sampled(
    inflows: SiteInflows, catchments: Floats, rng: np.random.Generator
) -> tuple[list[Floats], Floats]:
    """Return a sample of the model's states in each season, and the loadings of the outlooks.

    A curve's outlook is the inflow that its catchment can expect over the next two cycles.
    """
    seasons, starts = inflows.seasons, inflows.starts(_PARTICLES, rng)
    ahead = _OUTLOOK_CYCLES * seasons
    steps = rollout(inflows, lambda states: states, starts, 2 * seasons + ahead, rng)
    states = [step.states for step in steps][seasons:]
    loadings = []
    for season in range(seasons):
        scores = inflows.scores(states[season])
        coming = sum(map(inflows.inflows, states[season + 1 : season + 1 + ahead]))
        sites = zip(scores.swapaxes(0, 1), (coming - np.mean(coming, axis=0)).T, strict=True)
        slopes = np.array([Ridge(own, 1.0).fit(total) for own, total in sites])
        loading = (slopes[:, :, None] * catchments[:, None]).reshape(slopes.size, -1)
        spread = (scores.reshape(len(scores), -1) @ loading).std(axis=0)
        loadings.append(loading / np.where(spread > 0, spread, np.inf))
    return states[:seasons], np.array(loadings)
