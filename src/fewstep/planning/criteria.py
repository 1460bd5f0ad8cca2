"""Discounted returns: where an iteration starts, and how far from the optimum it still is."""

from typing import Any, Protocol

import numpy as np

from fewstep.core.arrays import Flags, Floats, Places
from fewstep.core.jit import kernel
from fewstep.planning.following import Follower
from fewstep.planning.linear import chain_values
from fewstep.planning.mdp import MDP


class Criterion(Protocol):
    """What differs between discounted and undiscounted returns."""

    mdp: MDP
    gamma: float

    horizon: float
    """By how much an error in one backup can grow in the values."""

    def pessimistic_values(self) -> Floats:
        """Values that no backup lowers, so that every method rises to the optimum."""

    def centre(self, least: float, greatest: float) -> tuple[float, float]:
        """From a sweep's changes: what to add to its values, and the residual that is left."""

    def confirm(self, values: Floats, policy: Places) -> None:
        """Make the greedy ``policy`` one that attains the values, and ``horizon`` true of it."""

    def evaluate(self, values: Floats, policy: Places) -> Floats:
        """The exact values of the ``policy`` that a sweep has just chosen."""


class Discounted:
    def __init__(self, mdp: MDP, ends: Flags, gamma: float) -> None:
        self.mdp, self.gamma, self.horizon = mdp, gamma, 1 / (1 - gamma)
        self._may_end = bool(ends.any())

    def pessimistic_values(self) -> Floats:
        values = np.empty(self.mdp.states)
        _lower_bounds(self.mdp, self.horizon, 0.0 if self._may_end else np.inf, values)
        return values

    def centre(self, least: float, greatest: float) -> tuple[float, float]:
        """V* lies between V + c least and V + c greatest, where c = gamma / (1 - gamma).

        These are MacQueen's bounds. An episode's end is one more state, whose value never changes.
        """
        if self._may_end:
            return 0.0, self.gamma * (max(greatest, 0.0) - min(least, 0.0))
        return self.gamma * self.horizon * (least + greatest) / 2, self.gamma * (greatest - least)

    def confirm(self, values: Floats, policy: Places) -> None:
        pass

    def evaluate(self, values: Floats, policy: Places) -> Floats:
        return chain_values(Follower(self.mdp).chain(policy), self.gamma, values)


@kernel
def _lower_bounds(mdp: MDP, horizon: float, worst: float, values: Any) -> None:
    """Every state can earn the worst of the best rewards for ever, and some can stay put."""
    for state in range(len(values)):
        best, staying = -np.inf, -np.inf
        for pair in range(state * mdp.actions, (state + 1) * mdp.actions):
            best, k = max(best, mdp.reward[pair]), mdp.first[pair]
            alone = mdp.first[pair + 1] == k + 1
            if alone and mdp.successor[k] == state and mdp.probability[k] == 1.0:
                staying = max(staying, mdp.reward[pair])
        worst, values[state] = min(worst, best), staying
    for state in range(len(values)):
        values[state] = horizon * max(values[state], worst)
