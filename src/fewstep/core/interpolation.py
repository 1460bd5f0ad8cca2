"""Linear interpolation on rectangular grids, as weights on the surrounding nodes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import csr_array

from fewstep.core.arrays import Floats


def interpolation(grids: Sequence[Floats], points: Sequence[ArrayLike]) -> csr_array:
    """Return the matrix that takes values on the grids' nodes, in C order, to values at points.

    ``points`` holds one array of coordinates per grid. Past its ends a grid's values stay level.

    >>> interpolation([np.array([0.0, 4.0, 8.0])], [[1.0, 9.0]]).toarray()
    array([[0.75, 0.25, 0.  ],
           [0.  , 0.  , 1.  ]])
    """

    coordinates = [np.ravel(axis) for axis in np.broadcast_arrays(*points)]
    count, size = len(coordinates[0]), 1
    nodes, weights = [np.zeros(count, np.int32)], [np.ones(count)]
    for grid, coordinate in zip(grids, coordinates, strict=True):
        position = np.interp(coordinate, grid, np.arange(len(grid)))
        below = position.astype(np.int32)
        above, share = np.minimum(below + 1, len(grid) - 1), position - below
        nodes = [node * len(grid) + side for node in nodes for side in (below, above)]
        weights = [weight * side for weight in weights for side in (1 - share, share)]
        size *= len(grid)
    starts = np.arange(count + 1, dtype=np.int32) * len(nodes)
    entries = np.column_stack(weights).ravel(), np.column_stack(nodes).ravel(), starts
    return csr_array(entries, shape=(count, size))
