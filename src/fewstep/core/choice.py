"""Choosing among scored actions. An action that is not admissible scores minus infinity."""

import sys
from typing import Any

from fewstep.core.arrays import Floats, State
from fewstep.core.elementary import exp
from fewstep.core.jit import as_point, jitable

LOWEST = -sys.float_info.max
"""The bar that every admissible action reaches."""
_PRIME = 2**31 - 1


@jitable
def highest(scores: Floats, actions: int) -> float:
    best: float = scores[0]
    for action in range(1, actions):
        best = scores[action] if scores[action] > best else best
    return best


@jitable
def tie_rank(state: Any, action: Any) -> Any:
    """A fixed shuffle of the actions for each discrete state. It takes arrays too.

    Training breaks ties at random. A policy that always took the first would hug an edge where
    training seldom goes, and could circle there for ever.
    """
    return (state * 2654435761 % _PRIME * (action + 1) % _PRIME) ** 2 % _PRIME


@jitable
def greedy(scores: Floats, actions: int, state: State) -> int:
    """The best action, repeatably. A continuous state's ties go to the first."""
    number, best = 0 if isinstance(state, tuple) else int(as_point(state)[0]), 0
    for action in range(1, actions):
        if scores[action] > scores[best] or (
            scores[action] == scores[best] and tie_rank(number, action) > tie_rank(number, best)
        ):
            best = action
    return best


@jitable
def any_reaching(scores: Floats, actions: int, bar: float, draw: float) -> int:
    """One of the actions that score at least ``bar``, evenly by a ``draw`` from [0, 1)."""
    # Counting in place of branching: which action this is cannot be predicted.
    count = 0
    for action in range(actions):
        count += int(scores[action] >= bar)
    skip = int(draw * 2.0**32) * count >> 32
    chosen = seen = 0
    for action in range(actions - 1):
        seen += int(scores[action] >= bar)
        chosen += int(seen <= skip)
    return chosen


@jitable
def any_admissible(scores: Floats, actions: int, draw: float) -> int:
    return any_reaching(scores, actions, LOWEST, draw)


@jitable
def softmax(scores: Floats, actions: int, sharpness: float) -> None:
    """Turn ``scores`` into probabilities in proportion to exp(sharpness x score), in place."""
    best, total = highest(scores, actions), 0.0
    for action in range(actions):
        scores[action] = exp(sharpness * (scores[action] - best))
    for action in range(actions):
        total += scores[action]
    for action in range(actions):
        scores[action] *= 1.0 / total


@jitable
def sample(probabilities: Floats, actions: int, draw: float) -> int:
    """The action that a ``draw`` from [0, 1) falls on; never one with probability zero."""
    chosen = 0
    for action in range(actions):
        if draw < probabilities[action]:
            return action
        if probabilities[action] > 0.0:
            chosen = action
        draw -= probabilities[action]
    return chosen
