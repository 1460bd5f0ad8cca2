"""What a refit leaves behind: a value, and a preference among actions, linear in one basis."""

from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.basis import Basis, Features, empty_basis
from fewstep.core.arrays import Floats, State, check_saved
from fewstep.core.jit import part

SCOUT_GAMMA = 0.98  # The scout's horizon does not depend on the task's.
_MOST_CENTRES = 1024


@part(saved=["weights", "relevance"], saved_as={"basis": ""}, grows=["weights"])
class LinearPolicy(NamedTuple):
    basis: Basis
    weights: Floats  # column 0 gives the value, and the rest give preferences
    relevance: Floats  # the directions in which the value has been found to vary
    features: Floats
    place: Floats

    def evaluate(self, state: State, outputs: Floats) -> None:
        count = self.basis.encode(state, self.features, self.place)
        for column in range(len(outputs)):
            total = 0.0
            for k in range(count):
                total += self.features[k] * self.weights[k, column]
            outputs[column] = total

    def outputs_at(self, states: Floats) -> Floats:
        """Python only: what ``evaluate`` gives, for many observations at once."""
        return np.asarray(Features(self.basis)(self.basis.frame.points(states)) @ self.weights)

    def fitted(self) -> bool:
        return len(self.basis.centres) > 0

    def check(self) -> None:
        count = 1 + len(self.place) + len(self.basis.centres)
        check_saved(len(self.weights) == count <= len(self.features), "policy")


@part(saved_as={"champion": "best", "challenger": "behaviour", "scout": "exploration"})
class Policies(NamedTuple):
    champion: LinearPolicy  # the one to use and to evaluate
    challenger: LinearPolicy  # the most promising, which may be the champion
    scout: LinearPolicy  # the one that seeks out new states


def linear_policy(basis: Basis, weights: Floats, relevance: Floats) -> LinearPolicy:
    size = len(relevance)
    scratch = np.zeros(1 + size + _MOST_CENTRES), np.zeros(size)
    return LinearPolicy(
        basis, np.array(weights, float, order="C"), np.array(relevance, float, order="C"), *scratch
    )


def blank_policy(size: int, preferences: int) -> LinearPolicy:
    weights = np.zeros((1 + size, 1 + preferences))
    return linear_policy(empty_basis(size), weights, np.zeros((size, size)))
