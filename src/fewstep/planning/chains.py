"""What a fixed policy earns: in total, and per step in the long run."""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array, diags_array

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.planning.graphs import by_state, can_reach, closed_classes
from fewstep.planning.linear import NO_POLICY, chain_values
from fewstep.planning.mdp import Problem, chain_of, sweep


class Process(NamedTuple):
    """An MDP under one policy: P between states, the rewards, and where an episode may end."""

    moves: Any
    reward: Floats
    ends: Flags

    @classmethod
    def under(cls, chances: Floats, problem: Problem) -> Process:
        mix, mdp = by_state(chances), problem.mdp
        return cls(mix @ mdp.matrix, mix @ mdp.reward, mix @ problem.ends > 0)

    def returns_over(self, steps: int, gamma: float) -> tuple[Floats, Floats]:
        """The returns of ``steps`` steps, and of one fewer."""
        chain = chain_of(self.moves, self.reward)
        values, later = np.zeros(chain.states), np.zeros(chain.states)
        for _ in range(steps):
            values, later = later, values
            if sweep(chain, gamma, later, values, NO_POLICY, False) == (0.0, 0.0):
                break
        return values, later

    def returns(self, gamma: float) -> Floats:
        """Undiscounted, a return that grows for ever is infinite, and one with no limit is NaN."""
        if gamma < 1:
            return chain_values(chain_of(self.moves, self.reward), gamma)
        label = closed_classes(self.moves, self.ends)
        endless = (label >= 0) & (self.reward != 0)
        unbounded = can_reach(self.moves, endless)
        values = self._sum_while((label < 0) & ~unbounded, self.reward)
        if unbounded.any():
            gain = self._gains_within(label)
            slack = 1e-12 * np.abs(self.reward).max()
            values[unbounded] = np.nan
            rises = can_reach(self.moves, endless & (gain >= -slack))
            falls = can_reach(self.moves, endless & (gain <= slack))
            values[rises & ~falls], values[falls & ~rises] = np.inf, -np.inf
        return values

    def durations(self) -> Floats:
        """The expected steps until the episode ends or the chain is in a closed class."""
        return self._sum_while(closed_classes(self.moves, self.ends) < 0, np.ones(len(self.ends)))

    def gains(self) -> Floats:
        """The long-run average reward from each state."""
        label = closed_classes(self.moves, self.ends)
        within = self._gains_within(label)
        return within + self._sum_while(label < 0, self.moves @ within)

    def _sum_while(self, inside: Flags, reward: Floats) -> Floats:
        """The expected sum of ``reward`` until the chain leaves ``inside``, which it must."""
        total = np.zeros(len(inside))
        if inside.any():
            chain = chain_of(self.moves[inside][:, inside], reward[inside])
            total[inside] = chain_values(chain, 1.0)
        return total

    def _gains_within(self, label: Ints) -> Floats:
        """Solve h + g = r + P h in each closed class. One state's h is 0, and g takes its place."""

        gain, closed = np.zeros(len(label)), label >= 0
        if closed.any():
            states = np.arange(closed.sum())
            anchor = np.unique(label[closed], return_index=True)[1][label[closed]]
            free = 1.0 * (anchor != states)
            minus_gain = csr_array((-free, (states, anchor)), shape=(len(states), len(states)))
            moves = self.moves[closed][:, closed] @ diags_array(free) + minus_gain
            gain[closed] = chain_values(chain_of(moves, self.reward[closed]), 1.0)[anchor]
        return gain
