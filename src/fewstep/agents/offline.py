"""What a learner offers to ``fit``, which has steps for it but no environment."""

from typing import Protocol, Self

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.learner import Learner
from fewstep.core.rows import Transitions
from fewstep.features.placed import Basis


class OfflineLearner(Learner, Protocol):
    def fitted_to(self, steps: Transitions, rng: np.random.Generator) -> Self:
        """Itself after learning from these steps, in place of any that it holds."""


class LinearLearner(OfflineLearner, Protocol):
    """One whose policy gives each level a preference, linear in a basis."""

    def holding(self, steps: Transitions, rng: np.random.Generator) -> Self:
        """Itself with these steps to go on from, but nothing learned from them."""

    def preferences(self) -> tuple[Basis, Floats]:
        """Its policy's basis, and its weights by feature and level."""

    def following(self, basis: Basis, preferences: Floats, values: Floats) -> Self:
        """Itself with another policy, whose value has the weights ``values``."""
