"""The chain of the current policy, with its rows side by side so that sweeps stay in the cache."""

import numpy as np

from fewstep.core.arrays import Places
from fewstep.core.jit import kernel
from fewstep.planning.model import ONE_ACTION, Model

_NO_ACTION = 2**32 - 1


class Follower:
    """Each state has room for its longest row, so only rows whose action changes are copied."""

    def __init__(self, model: Model) -> None:
        first = np.zeros(model.states + 1, np.uint32)
        _make_room(model, first)
        successor, probability = np.empty(first[-1], np.uint32), np.empty(first[-1])
        self._chain = Model(ONE_ACTION, first, successor, probability, np.empty(model.states))
        self._model, self._held = model, np.full(model.states, _NO_ACTION, np.uint32)

    def chain(self, policy: Places) -> Model:
        """The chain of ``policy``, until the next call."""
        _copy_rows(self._model, policy, self._held, self._chain)
        return self._chain


@kernel
def _make_room(model: Model, first: Places) -> None:
    for state in range(len(first) - 1):
        longest = 0
        for pair in range(state * model.actions, (state + 1) * model.actions):
            longest = max(longest, int(model.first[pair + 1]) - int(model.first[pair]))
        first[state + 1] = first[state] + longest


@kernel
def _copy_rows(model: Model, policy: Places, held: Places, chain: Model) -> None:
    one = np.uintp(1)
    for state in range(len(policy)):
        if policy[state] == held[state]:
            continue
        pair = np.uintp(state * model.actions + int(policy[state]))
        held[state], chain.reward[state] = policy[state], model.reward[pair]
        k = np.uintp(model.first[pair])
        for slot in range(chain.first[state], chain.first[state + 1]):
            if k < model.first[pair + one]:
                chain.successor[slot] = model.successor[k]
                chain.probability[slot] = model.probability[k]
            else:
                chain.successor[slot], chain.probability[slot] = state, 0.0
            k += one
