"""What the solvers return. Arrays are indexed by state, and then by action."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.core.settings import fraction
from fewstep.planning.model import Model, action_values


@dataclass(frozen=True, eq=False)
class PolicyValue:
    """The expected discounted returns of one policy."""

    values: Floats = field(repr=False)
    start_value: float
    """The expected return of an episode: ``values`` weighted by the start distribution."""
    gamma: float
    _model: Model = field(repr=False)

    @cached_property
    def q(self) -> Floats:
        """The return of each action with the policy after it; -inf if it is not admissible."""
        return action_values(self._model, self.gamma, self.values)


@dataclass(frozen=True, eq=False)
class Solution(PolicyValue):
    """An optimal policy and its returns."""

    policy: Ints = field(repr=False)
    method: str
    iterations: int
    error_bound: float
    """Neither ``values`` nor the true values of ``policy`` are further from the optimum.

    With gamma=1, that is the optimum over policies whose episodes are no longer than this one's.
    """

    def epsilon_greedy(self, epsilon: float) -> Floats:
        """The chances of each action for a learner that knows Q* and explores at this rate.

        Actions that the error bound cannot tell from the best share the greedy part evenly.
        """
        epsilon = fraction("epsilon", epsilon)
        admissible = self._model.admissible
        best = admissible & (self.q >= self.q.max(axis=1, keepdims=True) - 2 * self.error_bound)
        exploring, greedy = (
            flags / flags.sum(axis=1, keepdims=True) for flags in (admissible, best)
        )
        return np.asarray(epsilon * exploring + (1 - epsilon) * greedy)
