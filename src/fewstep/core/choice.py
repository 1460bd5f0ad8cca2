"""Choosing among scored actions. An action that is not admissible scores minus infinity."""

import sys

from fewstep.core.arrays import Floats
from fewstep.core.elementary import exp
from fewstep.core.jit import jitable

LOWEST = -sys.float_info.max
"""The bar that every admissible action reaches."""


@jitable
def highest(scores: Floats, actions: int) -> float:
    best: float = scores[0]
    for action in range(1, actions):
        best = scores[action] if scores[action] > best else best
    return best


@jitable
def first_best(scores: Floats, actions: int) -> int:
    """The greedy action with ties going to the first, so that evaluation is repeatable."""
    best = 0
    for action in range(1, actions):
        if scores[action] > scores[best]:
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
