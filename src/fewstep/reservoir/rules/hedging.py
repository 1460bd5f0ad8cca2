"""Seasonal hedging, with its few parameters tuned by simulation on the training years.

The rule looks at the available water: active storage, plus this month's inflow if that is known,
plus multiples of how far the latest inflow and the recent mean lie above normal. Below a trigger,
which follows a sine wave round the year, it cuts the release along two straight lines. With
turbines to run, it also releases extra water between the trigger and a full reservoir.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, differential_evolution

from fewstep.core.arrays import Floats
from fewstep.models.seasonal.context import Contexts
from fewstep.reservoir.rules.base import Training
from fewstep.reservoir.rules.standard import fit_standard
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.simulator import Curves, part_of


class Parameters(NamedTuple):
    """The defaults make the standard policy.

    Volumes are shares of the active capacity plus a month's demand, so a tiny lake can hedge too.
    """

    trigger: float = 0.0
    cosine: float = 0.0
    sine: float = 0.0
    floor: float = 1.0
    """The share of the demand that is released with no water available."""
    knee: float = 0.5
    """How much of the cut is lifted a third of the way up to the trigger."""
    latest_weight: float = 0.0
    recent_weight: float = 0.0
    surplus_from: float = 0.5
    """Where extra releases begin, between the trigger and full."""
    surplus: float = 0.0
    """The share of the turbines' spare flow that is used when full."""


_LEAST = Parameters(0, -0.5, -0.5, 0, 1 / 3, 0, 0, 0, 0)
_MOST = Parameters(1.2, 0.5, 0.5, 1, 1, 2, 4, 1, 1)
_SUPPLY_PARAMETERS = 7
_GENERATIONS = 40
_ANGLES = 2 * np.pi * np.arange(SEASONS) / SEASONS


@dataclass(frozen=True)
class Hedging:
    training: Training
    targets: Floats
    parameters: Parameters

    def curves(self, known: Contexts) -> Curves:
        works, p = self.training.simulator.works, self.parameters
        target = self.targets[:SEASONS]
        reach = works.capacity - works.dead + target.mean()
        trigger = reach * np.maximum(
            p.trigger + p.cosine * np.cos(_ANGLES) + p.sine * np.sin(_ANGLES), 0
        )
        top = np.maximum(trigger, works.flood_curve[:SEASONS] - works.dead)
        water = [0 * trigger, trigger / 3, trigger, trigger + p.surplus_from * (top - trigger), top]
        spare = np.maximum(works.plant.flow[:SEASONS] - target, 0)
        knee = p.floor + p.knee * (1 - p.floor)
        releases = [p.floor * target, knee * target, target, target, target + p.surplus * spare]

        recent, latest = self.training.normal_inflows
        expected = (
            known.latest * self.training.inflow_known
            + p.latest_weight * (known.latest - latest.take(known.season))
            + p.recent_weight * (known.average - recent.take(known.season))
        )
        storages = np.transpose(water).take(known.season, axis=0) + (works.dead - expected)[:, None]
        return Curves(storages, np.transpose(releases).take(known.season, axis=0))


def fit_hedging(training: Training, seed: int = 0) -> Hedging:
    """Search the parameters by differential evolution (Storn and Price, 1997).

    The standard policy is one of the starts.
    """
    simulator, targets = training.simulator, fit_standard(training).targets
    months, known = part_of(training.months, 1), training.known(training.months, 1)
    months = months._replace(period=known.season)
    full = simulator.full(months.period[0])

    def penalty(values: Floats) -> float:
        curves = Hedging(training, targets, Parameters(*values)).curves(known)
        return float(simulator.run(months, curves, full)["penalty"].sum())

    count = len(_MOST) if simulator.works.power_weight else _SUPPLY_PARAMETERS
    best = differential_evolution(
        penalty,
        Bounds(_LEAST[:count], _MOST[:count]),
        x0=Parameters()[:count],
        popsize=8,
        maxiter=_GENERATIONS,
        tol=1e-4,
        polish=False,
        rng=seed,
    )
    return Hedging(training, targets, Parameters(*best.x.tolist()))
