"""The arrays of a lane kernel, in which each entry has its lanes side by side."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewstep.core.arrays import aligned_zeros
from fewstep.core.jit.lanes.widening import SPARE_BYTES
from fewstep.core.jit.parts import Fixed


class _Copies(NamedTuple):
    original: NDArray[Any]  # kept, so that its id stays its own
    first: NDArray[Any]
    by_lane: NDArray[Any]
    argument: NDArray[Any]  # the same memory, in the original's shape


class Lanes:
    """A copy for each of ``count`` lanes of every array that a kernel is given."""

    def __init__(self, count: int) -> None:
        self.count, self._copies = count, dict[int, _Copies]()

    def arguments(self, *own: Any) -> Any:
        """What a lane kernel takes in place of one run's arguments, of which none may overlap."""
        return Fixed(self.count), *self._spread(own)

    def of(self, array: NDArray[Any]) -> NDArray[Any]:
        """The copies of one of the original arrays, along a last axis."""
        return self._copies[id(array)].by_lane

    def reset(self) -> None:
        """Put every copy back as it was at first."""
        for _, first, by_lane, _ in self._copies.values():
            by_lane[...] = first

    def _spread(self, node: Any) -> Any:
        if isinstance(node, tuple):
            return tuple.__new__(type(node), map(self._spread, node))
        if not isinstance(node, np.ndarray):
            return node
        if id(node) not in self._copies:
            room = aligned_zeros((SPARE_BYTES + node.nbytes) * self.count // 8 + 1)
            entries = room[SPARE_BYTES * self.count // 8 :].view(node.dtype)
            by_lane = entries[: node.size * self.count].reshape(*node.shape, self.count)
            by_lane.T[...] = node.T
            argument = entries[: node.size].reshape(node.shape)
            self._copies[id(node)] = _Copies(node, by_lane.copy(), by_lane, argument)
        return self._copies[id(node)].argument
