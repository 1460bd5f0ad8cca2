"""What every feature map provides."""

from typing import Protocol, runtime_checkable

from fewstep.core.arrays import State
from fewstep.core.task import Continuous, Countable
from fewstep.core.vectors import Vector

SLOTS = 4
SPARE, SPARE_NEXT = 2, 3
"""Slots 0 and 1 take turns to hold the real trajectory, so each state is encoded once."""


class Encoder(Protocol):
    """The compiled half of a feature map."""

    @property
    def size(self) -> int:
        """How many features there are."""

    @property
    def active(self) -> int:
        """How many of them one vector lists."""

    def encode(self, state: State, slot: int) -> Vector:
        """φ(state). It stays valid until something else is encoded into ``slot``."""

    def recall(self, state: State, slot: int) -> Vector:
        """φ(state), which ``slot`` already holds."""

    def notice(self, state: State) -> bool:
        """See a real observation. Return false while the map is still finding its scale."""


@runtime_checkable
class Features(Protocol):
    """The settings of a feature map."""

    def build(self, observations: Countable | Continuous) -> Encoder: ...
