"""The form that the solvers work on, and the Bellman backup.

For a pair (s, a), r is the expected reward and P(s') the chance of going on in s', so that
Q(s, a) = r + gamma * sum P(s') V(s'). Where an episode may end, P sums to less than 1. An MDP with
one action is a *chain*: what is left of an MDP once a policy has been fixed.
"""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from fewstep.core.arrays import Flags, Floats, Places
from fewstep.core.jit import Fixed, kernel, part, prefetch

ONE_ACTION = Fixed(1)
_CACHED_STATES, _AHEAD = 200_000, 96


@part
class MDP(NamedTuple):
    """Row ``state * actions + action`` of a sparse matrix holds that pair's P."""

    actions: int
    first: Places  # for each pair, where its successors begin
    successor: Places
    probability: Floats
    reward: Floats  # minus infinity where the action is not admissible

    def backup(self, pair: Any, gamma: float, values: Floats) -> float:
        expected = 0.0
        begin, end = self.first[pair], self.first[pair + np.uintp(1)]
        ahead = len(values) > _CACHED_STATES and end + _AHEAD < len(self.successor)
        for k in range(begin, end):
            if ahead:  # Successors may be anywhere, and waiting for memory is most of a sweep.
                prefetch(values, self.successor[k + np.uintp(_AHEAD)])
            expected += self.probability[k] * values[self.successor[k]]
        return self.reward[pair] + gamma * expected  # type: ignore[no-any-return]

    @property
    def states(self) -> int:
        return len(self.reward) // self.actions

    @property
    def admissible(self) -> Flags:
        return self.reward.reshape(-1, self.actions) > -np.inf

    @property
    def matrix(self) -> csr_array[np.float64, tuple[int, int]]:
        """P for SciPy, in arrays of its own, since SciPy may sort them."""

        used = slice(self.first[-1])
        arrays = self.probability[used], self.successor[used].view("i4"), self.first.view("i4")
        return csr_array(arrays, shape=(len(self.reward), self.states), copy=True)


class Problem(NamedTuple):
    """A finite MDP, with where its episodes start and end."""

    mdp: MDP
    ends: Flags  # for each pair, whether it may end the episode
    start: Floats
    time_limit: int | None = None

    def from_start(self, values: Floats) -> float:
        """A state that no episode starts in may have an infinite value, so it is left out."""
        starts = self.start > 0
        return float(self.start[starts] @ values[starts])


def mdp_of(rows: Any, reward: Floats, actions: int) -> MDP:
    """The MDP that shares the arrays of a matrix in compressed sparse rows."""
    first, successor = (np.asarray(x, "i4").view("u4") for x in (rows.indptr, rows.indices))
    return MDP(actions, first, successor, rows.data, reward)


def chain_of(matrix: Any, reward: Floats) -> MDP:
    """The chain with this sparse square matrix as its P."""
    return mdp_of(matrix.tocsr(), reward, ONE_ACTION)


def action_values(mdp: MDP, gamma: float, values: Floats) -> Floats:
    """Q, with a row for each state."""
    q = np.empty(len(mdp.reward))
    _back_up_pairs(mdp, gamma, values, q)
    return q.reshape(-1, mdp.actions)


@kernel
def sweep(
    mdp: MDP, gamma: float, values: Floats, into: Floats, policy: Places, backward: bool
) -> tuple[float, float]:
    """``into[s] = max Q(s, a)`` for every state. Return the least and the greatest change.

    If ``into`` is ``values`` itself, each state sees the new values of those swept before it.
    """
    least, greatest, states = np.inf, -np.inf, len(values)
    for place in range(states):
        state = np.uintp(states - 1 - place if backward else place)
        best, choice = -np.inf, 0
        for action in range(mdp.actions):
            q = mdp.backup(state * np.uintp(mdp.actions) + np.uintp(action), gamma, values)
            choice, best = action if q > best else choice, max(best, q)
        change = best - values[state]
        least, greatest = min(least, change), max(greatest, change)
        into[state] = best
        if mdp.actions > 1:
            policy[state] = choice
    return least, greatest


@kernel
def _back_up_pairs(mdp: MDP, gamma: float, values: Floats, q: Floats) -> None:
    for pair in range(len(q)):
        q[pair] = mdp.backup(np.uintp(pair), gamma, values)
