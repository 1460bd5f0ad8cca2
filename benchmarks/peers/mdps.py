"""The MDPs that both solvers get: a sparse matrix with a row for each pair, and rewards."""

import math

import numpy as np
from scipy import sparse

GAMMA, TOLERANCE, ACTIONS = 0.99, 1e-6, 4


def slippery_grid(states, slip=0.2):
    """Corner to corner at -1 a step. The goal is absorbing, since QuantEcon has no terminals."""
    side = math.isqrt(states)
    row, column = np.divmod(np.arange(states)[:, None, None], side)
    move = (np.arange(ACTIONS)[:, None] + np.array([0, 1, 3])) % ACTIONS
    row, column = row + np.array([-1, 0, 1, 0])[move], column + np.array([0, 1, 0, -1])[move]
    successors = row.clip(0, side - 1) * side + column.clip(0, side - 1)
    rewards = np.full((states, ACTIONS), -1.0)
    successors[-1], rewards[-1] = states - 1, 0.0
    chances = np.broadcast_to([1 - slip, slip / 2, slip / 2], successors.shape)
    return _matrix(chances, successors), rewards


def random_mdp(states, branching=5, seed=2014):
    """A Garnet problem: each pair leads to a few states, drawn evenly from all of them."""
    rng = np.random.default_rng(seed)
    successors = rng.integers(states, size=(states, ACTIONS, branching))
    chances = rng.dirichlet(np.ones(branching), size=(states, ACTIONS))
    return _matrix(chances, successors), rng.random((states, ACTIONS))


MDPS = {"grid": slippery_grid, "random": random_mdp}


def probe(values):
    """Enough of a solution to see that two of them agree."""
    return values[np.linspace(0, len(values) - 1, 997).astype(int)].tolist()


def _matrix(chances, successors):
    states, _, branching = successors.shape
    first = np.arange(0, successors.size + 1, branching, dtype=np.int32)
    arrays = chances.flatten(), successors.ravel().astype(np.int32), first
    matrix = sparse.csr_array(arrays, shape=(states * ACTIONS, states))
    matrix.sum_duplicates()
    return matrix
