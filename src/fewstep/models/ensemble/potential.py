"""The part of the reward that is the change of a potential, Φ(s') − Φ(s).

Rewards for progress are of this kind. They swing widely and cancel over time, and the errors of
networks that learn them do not cancel. Taking that part out leaves the best policy as it was (Ng et
al., 1999), and leaves far less for the model and the critic to learn.
"""

from typing import NamedTuple

from fewstep.core.arrays import Array
from fewstep.features.networks import Network
from fewstep.models.ensemble.samples import Scale


class Potential(NamedTuple):
    """A sum of absolute values, since distances are."""

    network: Network
    states: Scale
    unit: Array
    level: Array

    def __call__(self, states: Array) -> Array:
        first, last = self.network
        hidden = abs(self.states.standardise(states) @ first.weights + first.bias)
        return self.unit * (hidden @ last.weights)[..., 0] - self.level

    def shaping(self, states: Array, successors: Array, going: Array) -> Array:
        """What to add to a reward. ``going`` is the discount, times the chance of not ending."""
        return self(states) - going * self(successors)
