"""What the solvers return. Arrays are indexed by state, and then by action."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.core.settings import fraction
from fewstep.planning.mdp import MDP, action_values


@dataclass(frozen=True, eq=False)
class PolicyValue:
    """The expected discounted returns of one policy."""

    values: Floats = field(repr=False)
    start_value: float
    """The expected return of an episode: ``values`` weighted by the start distribution."""
    gamma: float
    steps: int | None
    """How many steps are counted, if not all."""
    _mdp: MDP = field(repr=False)
    _later: Floats = field(repr=False)  # the values once a step has been taken

    @cached_property
    def q(self) -> Floats:
        """The return of each action with the policy after it; -inf if it is not admissible."""
        if self.steps == 0:
            return np.where(self._mdp.admissible, 0.0, -np.inf)
        return action_values(self._mdp, self.gamma, self._later)


@dataclass(frozen=True, eq=False)
class Solution(PolicyValue):
    """An optimal policy and its returns."""

    policy: Ints = field(repr=False)
    """An action for each state. With ``steps``, ``policy[t]`` has those for after t steps."""
    method: str
    iterations: int
    error_bound: float
    """Neither ``values`` nor the true values of ``policy`` are further from the optimum.

    With gamma=1, that is the optimum over policies whose episodes are no longer than this one's.
    """

    def epsilon_greedy(self, epsilon: float) -> Floats:
        """The chances of each action for a learner that knows Q* and explores at this rate.

        Actions that the error bound cannot tell from the best share the greedy part evenly.
        With ``steps``, there is a table for each step.
        """
        epsilon = fraction("epsilon", epsilon)
        if self.steps is None:
            return self._exploring(self.q, epsilon)
        tables, values = [], np.zeros(self._mdp.states)
        for _ in range(self.steps):
            q = action_values(self._mdp, self.gamma, values)
            tables.append(self._exploring(q, epsilon))
            values = q.max(axis=1)
        return np.array(tables[::-1])

    def _exploring(self, q: Floats, epsilon: float) -> Floats:
        admissible = self._mdp.admissible
        best = admissible & (q >= q.max(axis=1, keepdims=True) - 2 * self.error_bound)
        exploring, greedy = (
            flags / flags.sum(axis=1, keepdims=True) for flags in (admissible, best)
        )
        return np.asarray(epsilon * exploring + (1 - epsilon) * greedy)
