"""The standard operating policy (Maass et al., 1962): release the demand while there is water."""

from dataclasses import dataclass

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.models.seasonal.context import Contexts
from fewstep.reservoir.rules.base import Training
from fewstep.reservoir.seasons import DAYS, SEASONS
from fewstep.reservoir.simulator import Curves


@dataclass(frozen=True)
class Standard:
    targets: Floats

    def curves(self, known: Contexts) -> Curves:
        return Curves.flat(self.targets[known.season])


def fit_standard(training: Training) -> Standard:
    """A plant with no demand to meet aims at the mean inflow, as far as its turbines take it."""
    works = training.simulator.works
    if works.demand.any():
        return Standard(works.demand)
    mean_flow = max(training.months.inflow.mean(), 0.0) * DAYS / DAYS[:SEASONS].mean()
    return Standard(np.minimum(mean_flow, works.plant.flow))
