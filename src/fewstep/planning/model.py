"""The form that the solvers work on, and the Bellman backup.

For a pair (s, a), r is the expected reward and P(s') the chance of going on in s', so that
Q(s, a) = r + gamma * sum P(s') V(s'). Where an episode may end, P sums to less than 1. A model with
one action is a *chain*: what is left of an MDP once a policy has been fixed.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Flags, Floats, Ints, Places
from fewstep.core.errors import SettingError
from fewstep.core.jit import Fixed, kernel, part
from fewstep.envs.tables import Tables

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ONE_ACTION = Fixed(1)
_MOST_OUTCOMES = 2**31 - 1


@part
class Model(NamedTuple):
    """Row ``state * actions + action`` of a sparse matrix holds that pair's P."""

    actions: int
    first: Places  # for each pair, where its successors begin
    successor: Places
    probability: Floats
    reward: Floats  # minus infinity where the action is not admissible

    def backup(self, pair: Any, gamma: float, values: Floats) -> float:
        expected = 0.0
        for k in range(self.first[pair], self.first[pair + np.uintp(1)]):
            expected += self.probability[k] * values[self.successor[k]]
        return self.reward[pair] + gamma * expected  # type: ignore[no-any-return]

    @property
    def states(self) -> int:
        return len(self.reward) // self.actions

    @property
    def matrix(self) -> "csr_array[np.float64, tuple[int, int]]":
        """P for SciPy, in arrays of its own, since SciPy may sort them."""
        from scipy.sparse import csr_array

        used = slice(self.first[-1])
        arrays = self.probability[used], self.successor[used].view("i4"), self.first.view("i4")
        return csr_array(arrays, shape=(len(self.reward), self.states), copy=True)


def model_of(tables: Tables) -> tuple[Model, Flags]:
    """The model, and for each pair whether it may end the episode."""
    pairs, outcomes = tables.states * tables.actions, len(tables.pair)
    limits.refuse_past(limits.TABLE_ENTRIES, pairs, "pairs of a state and an action")
    limits.refuse_past(_MOST_OUTCOMES, outcomes, "outcomes")
    model, ends = empty_model(int(tables.actions), pairs, outcomes), np.zeros(pairs, bool)
    forbidden = np.zeros(pairs, bool) if tables.forbidden is None else np.ravel(tables.forbidden)
    listed: Any = (
        np.ascontiguousarray(tables.pair, np.int64),
        np.ascontiguousarray(tables.probability, float),
        np.ascontiguousarray(tables.successor, np.int64),
        np.ascontiguousarray(tables.reward, float),
        np.ascontiguousarray(tables.terminated, bool),
    )
    fitting = len(forbidden) == pairs and all(len(column) == outcomes for column in listed)
    if not (fitting and _condense(listed, forbidden, model, ends)):
        raise SettingError(
            "The tables must list, pair by pair in rising order, outcomes with finite rewards "
            "that lead to states of the task and whose probabilities sum to 1."
        )
    return model, ends


def empty_model(actions: int, pairs: int, outcomes: int) -> Model:
    first, successor = np.zeros(pairs + 1, np.uint32), np.empty(outcomes, np.uint32)
    return Model(actions, first, successor, np.empty(outcomes), np.empty(pairs))


def chain_of(matrix: Any, reward: Floats) -> Model:
    """The chain with this sparse square matrix as its P."""
    rows = matrix.tocsr()
    first, successor = rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32)
    return Model(ONE_ACTION, first, successor, rows.data, reward)


def action_values(model: Model, gamma: float, values: Floats) -> Floats:
    """Q, with a row for each state."""
    q = np.empty(len(model.reward))
    _back_up_pairs(model, gamma, values, q)
    return q.reshape(-1, model.actions)


@kernel
def sweep(
    model: Model, gamma: float, values: Floats, into: Floats, policy: Places, backward: bool
) -> tuple[float, float]:
    """``into[s] = max Q(s, a)`` for every state. Return the least and the greatest change.

    If ``into`` is ``values`` itself, each state sees the new values of those swept before it.
    """
    least, greatest, states = np.inf, -np.inf, len(values)
    for place in range(states):
        state = np.uintp(states - 1 - place if backward else place)
        best, choice = -np.inf, 0
        for action in range(model.actions):
            q = model.backup(state * np.uintp(model.actions) + np.uintp(action), gamma, values)
            choice, best = action if q > best else choice, max(best, q)
        change = best - values[state]
        least, greatest = min(least, change), max(greatest, change)
        into[state] = best
        if model.actions > 1:
            policy[state] = choice
    return least, greatest


@kernel
def fix_policy(model: Model, policy: Places, chain: Model) -> None:
    """Copy each state's chosen row into ``chain``, where sweeps find the rows side by side."""
    filled = np.uintp(0)
    for state in range(len(policy)):
        pair = np.uintp(state * model.actions + policy[state])
        for k in range(model.first[pair], model.first[pair + np.uintp(1)]):
            chain.successor[filled] = model.successor[k]
            chain.probability[filled] = model.probability[k]
            filled += np.uintp(1)
        chain.first[state + 1], chain.reward[state] = filled, model.reward[pair]


@kernel
def _back_up_pairs(model: Model, gamma: float, values: Floats, q: Floats) -> None:
    for pair in range(len(q)):
        q[pair] = model.backup(np.uintp(pair), gamma, values)


@kernel
def _condense(
    listed: tuple[Ints, Floats, Ints, Floats, Flags], forbidden: Flags, model: Model, ends: Flags
) -> bool:
    """Fill ``model`` and ``ends``, and say whether the outcomes were sound."""
    owner, probability, successor, reward, terminated = listed
    states, outcomes = np.uintp(len(ends) // model.actions), np.uintp(len(owner))
    k, filled = np.uintp(0), np.uintp(0)
    for pair in range(len(ends)):
        total, expected, allowed = 0.0, 0.0, not forbidden[pair]
        while k < outcomes and owner[k] == pair:
            if np.uintp(successor[k]) >= states:
                return False
            chance = probability[k]
            if allowed and chance > 0.0:
                total, expected = total + chance, expected + chance * reward[k]
                if terminated[k]:
                    ends[pair] = True
                else:
                    model.successor[filled], model.probability[filled] = successor[k], chance
                    filled += np.uintp(1)
            k += np.uintp(1)
        # The error bounds rest on sums of 1, which single precision misses by 1e-7.
        if allowed and abs(total - 1.0) > 1e-15:
            if abs(total - 1.0) > 1e-4:
                return False
            expected /= total
            for kept in range(np.uintp(model.first[pair]), filled):
                model.probability[kept] /= total
        if not abs(expected) < np.inf:
            return False
        model.first[pair + 1], model.reward[pair] = filled, expected if allowed else -np.inf
    return bool(k == outcomes)
