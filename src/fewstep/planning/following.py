"""The chain of the current policy, with its rows side by side so that sweeps stay in the cache."""

import numpy as np

from fewstep.core.arrays import Places
from fewstep.core.jit import kernel
from fewstep.planning.mdp import MDP, ONE_ACTION

_NO_ACTION = 2**32 - 1


class Follower:
    """Each state has room for its longest row, so only rows whose action changes are copied."""

    def __init__(self, mdp: MDP) -> None:
        first = np.zeros(mdp.states + 1, np.uint32)
        _make_room(mdp, first)
        successor, probability = np.empty(first[-1], np.uint32), np.empty(first[-1])
        self._chain = MDP(ONE_ACTION, first, successor, probability, np.empty(mdp.states))
        self._mdp, self._held = mdp, np.full(mdp.states, _NO_ACTION, np.uint32)

    def chain(self, policy: Places) -> MDP:
        """The chain of ``policy``, until the next call."""
        _copy_rows(self._mdp, policy, self._held, self._chain)
        return self._chain


@kernel
def _make_room(mdp: MDP, first: Places) -> None:
    for state in range(len(first) - 1):
        longest = 0
        for pair in range(state * mdp.actions, (state + 1) * mdp.actions):
            longest = max(longest, int(mdp.first[pair + 1]) - int(mdp.first[pair]))
        first[state + 1] = first[state] + longest


@kernel
def _copy_rows(mdp: MDP, policy: Places, held: Places, chain: MDP) -> None:
    one = np.uintp(1)
    for state in range(len(policy)):
        if policy[state] == held[state]:
            continue
        pair = np.uintp(state * mdp.actions + int(policy[state]))
        held[state], chain.reward[state] = policy[state], mdp.reward[pair]
        k = np.uintp(mdp.first[pair])
        for slot in range(chain.first[state], chain.first[state + 1]):
            if k < mdp.first[pair + one]:
                chain.successor[slot] = mdp.successor[k]
                chain.probability[slot] = mdp.probability[k]
            else:
                chain.successor[slot], chain.probability[slot] = state, 0.0
            k += one
