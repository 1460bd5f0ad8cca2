"""Where a chain can lead, whatever its probabilities."""

from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import connected_components, dijkstra

from fewstep.core.arrays import Flags, Floats, Ints


def steps_to(moves: Any, targets: Flags) -> Floats:
    """For each state the fewest ``moves`` (a sparse matrix) to a target, or infinity."""

    if not targets.any():
        return np.full(len(targets), np.inf)
    origins = np.flatnonzero(targets)
    return np.asarray(dijkstra(moves.T, indices=origins, unweighted=True, min_only=True))


def can_reach(moves: Any, targets: Flags) -> Flags:
    return np.isfinite(steps_to(moves, targets))


def closed_classes(moves: Any, ends: Flags) -> Ints:
    """A number for each set of states that a chain stays in for ever, and -1 for other states."""

    count, label = connected_components(moves, connection="strong")
    origin, destination = moves.nonzero()
    leaks = np.zeros(count, bool)
    leaks[label[origin[label[origin] != label[destination]]]] = True
    leaks[label[ends]] = True
    return np.where(leaks, -1, np.cumsum(~leaks) - 1)[label]


def by_state(weights: Any) -> Any:
    """The sparse matrix that sums each state's pairs with these ``weights[state, action]``."""

    states, actions = weights.shape
    pairs = np.flatnonzero(weights).astype(np.int32)
    entries = weights.ravel()[pairs].astype(float), (pairs // actions, pairs)
    return csr_array(entries, shape=(states, states * actions))
