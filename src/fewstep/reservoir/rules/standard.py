"""The standard operating policy (Maass et al., 1962): release the demand while there is water."""

from dataclasses import dataclass

from fewstep.core.arrays import Floats
from fewstep.models.seasonal.context import Contexts
from fewstep.reservoir.rules.base import Training
from fewstep.reservoir.simulator import Curves


@dataclass(frozen=True)
class Standard:
    targets: Floats

    def curves(self, known: Contexts) -> Curves:
        return Curves.flat(self.targets[known.season])


def fit_standard(training: Training) -> Standard:
    return Standard(training.targets(training.simulator))
