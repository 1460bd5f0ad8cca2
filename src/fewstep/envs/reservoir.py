"""A synthetic single reservoir."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.choice import sample
from fewstep.core.jit import kernel, part
from fewstep.core.rng import Rng
from fewstep.core.settings import one_of, settings, whole
from fewstep.core.task import Structure
from fewstep.envs.tables import Tables, Tabular
from fewstep.envs.water_balance import water_balance

SEASONS = 12


@settings
class Reservoir(Tabular):
    """Meet a summer demand from a winter river. The data are synthetic.

    Source: the second task of Mahootchi, Tizhoosh and Ponnambalam (2014), with numbers of our own.
    Spaces: ``season * (capacity + 1) + storage``; a release of 0 to ``largest_release`` units.
    Dynamics: a water balance under a random whole inflow, which is not known when the release is
    chosen. A release is admissible if the water would be there under the season's largest inflow
    (``"optimistic"``) or its smallest (``"pessimistic"``).
    Start: January, half full.
    Reward and end: minus the square of the share of demand not met. It never terminates.
    """

    capacity: int = 20
    largest_release: int = 10
    admissible: str = "optimistic"
    max_steps: int | None = 50 * SEASONS

    @property
    def shape(self) -> tuple[int, ...]:
        return SEASONS, whole("capacity", self.capacity) + 1

    @property
    def states(self) -> int:
        return math.prod(self.shape)

    @property
    def actions(self) -> int:
        return whole("largest_release", self.largest_release, least=2, most=limits.ACTIONS) + 1

    @property
    def structure(self) -> Structure:
        return Structure(peers=self.shape[1])

    @cached_property
    def dynamics(self) -> _Reservoir:
        one_of("admissible", self.admissible, ("optimistic", "pessimistic"))
        outcomes = self.states * self.actions * 2 * self.actions
        limits.refuse_past(limits.TABLE_ENTRIES, outcomes, "outcomes of a state and a release")
        scale, wet = self.actions - 1, np.cos(2 * np.pi * (np.arange(SEASONS) - 1) / SEASONS)
        demand = np.maximum(np.round(scale * (0.5 - 0.2 * wet)), 1.0)

        # Log-normal about a seasonal median, cut to whole units within two standard deviations.
        inflow = np.arange(2 * scale + 1)
        spread = np.log((inflow + 0.5) / (scale * (0.5 + 0.3 * wet[:, None]))) / 0.45
        density = np.exp(-0.5 * spread**2) / (inflow + 0.5) * (np.abs(spread) <= 2.0)
        chances = density / density.sum(axis=1, keepdims=True)
        return _Reservoir(int(self.capacity), demand, chances)

    @cached_property
    def forbidden(self) -> Flags:
        possible = [np.flatnonzero(chances) for chances in self.dynamics.inflow_chances]
        inflow = np.array([p[-1 if self.admissible == "optimistic" else 0] for p in possible])
        water = (inflow[:, None] + np.arange(self.shape[1])).ravel()
        return np.asarray(np.arange(self.actions) > water[:, None])

    @cached_property
    def tables(self) -> Tables:
        reservoir = self.dynamics
        chances = np.repeat(reservoir.inflow_chances, self.shape[1] * self.actions, axis=0)
        pair, inflow = (np.ascontiguousarray(index) for index in np.nonzero(chances))
        successor, reward = np.zeros(len(pair), int), np.zeros(len(pair))
        _list_outcomes(reservoir, self.actions, pair, inflow, successor, reward)
        start = 1.0 * (np.arange(self.states) == self.capacity // 2)
        outcomes = pair, chances[pair, inflow], successor, reward, np.zeros(len(pair), bool)
        return Tables(self.states, self.actions, *outcomes, start, self.forbidden)


@part
class _Reservoir(NamedTuple):
    capacity: int
    demand: Floats
    inflow_chances: Floats

    def start(self, rng: Rng) -> int:
        return self.capacity // 2

    def disturbance(self, state: int, rng: Rng) -> int:
        chances = self.inflow_chances[state // (self.capacity + 1)]
        return sample(chances, len(chances), rng.uniform())

    def outcome(self, state: int, action: int, inflow: int) -> tuple[int, float, bool]:
        season, storage = divmod(state, self.capacity + 1)
        left, release, _, _ = water_balance(
            float(storage), float(inflow), float(action), float(self.capacity), 0.0, 0.0
        )
        shortfall = max(1.0 - release / self.demand[season], 0.0)
        return (season + 1) % SEASONS * (self.capacity + 1) + int(left), -(shortfall**2), False


@kernel
def _list_outcomes(
    reservoir: _Reservoir, actions: int, pair: Ints, inflow: Ints, successor: Ints, reward: Floats
) -> None:
    for k in range(len(pair)):
        state, action = divmod(pair[k], actions)
        successor[k], reward[k], _ = reservoir.outcome(state, action, inflow[k])
