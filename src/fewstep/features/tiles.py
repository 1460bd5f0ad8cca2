"""Tile coding (Sutton and Barto, 2018, section 9.5.4)."""

from typing import NamedTuple

import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Floats, Places, State, check_saved
from fewstep.core.formula import Formula, formula_of
from fewstep.core.jit import fixed_if_small, part
from fewstep.core.settings import settings, whole
from fewstep.core.task import Continuous, Countable
from fewstep.core.vectors import Binary
from fewstep.features.base import SLOTS, Encoder
from fewstep.features.scaling import Scaler, dimensions_of, scaler_for


@settings
class Tiles:
    """``tilings`` shifted grids of ``tiles`` tiles a side, with one active feature in each.

    Each grid spans ``span`` of the dimensions, or all of them by default.
    """

    tilings: int = 8
    tiles: int = 8
    span: int | None = None

    def build(self, observations: Countable | Continuous) -> Encoder:
        tilings, tiles = whole("tilings", self.tilings, most=4096), whole("tiles", self.tiles)
        dimensions = dimensions_of(observations)
        span = dimensions if self.span is None else min(whole("span", self.span), dimensions)
        per_tiling = (tiles + 1) ** span
        size = tilings * per_tiling
        limits.refuse_past(limits.TABLE_ENTRIES, size, "tiles", "Lower tiles or span.")

        # Shifts by odd multiples keep the grids from lining up along the diagonal.
        shifts = np.outer(2 * np.arange(dimensions) + 1, np.arange(tilings)) % tilings / tilings
        strides = np.zeros((dimensions, tilings), np.uint32)
        for tiling in range(tilings):
            strides[_spanned(tiling, span, dimensions), tiling] = (tiles + 1) ** np.arange(span)
        return _Tiles(
            size,
            fixed_if_small(tilings),
            fixed_if_small(dimensions),
            float(tiles),
            per_tiling,
            scaler_for(observations),
            shifts,
            strides,
            np.zeros((SLOTS, tilings), np.uint32),
        )


def _spanned(tiling: int, span: int, dimensions: int) -> list[int]:
    """Neighbouring dimensions on the first round of tilings, ones further apart on later rounds."""
    gap = 1 + tiling // dimensions % max((dimensions - 1) // max(span - 1, 1), 1)
    return sorted((tiling + k * gap) % dimensions for k in range(span))


@part(saved=["scaler", "slots"])
class _Tiles(NamedTuple):
    size: int
    active: int
    dimensions: int
    tiles: float
    per_tiling: int
    scaler: Scaler
    shifts: Floats
    strides: Places
    slots: Places

    def encode(self, state: State, slot: int) -> Binary:
        places = self.slots[slot]
        for tiling in range(self.active):
            places[tiling] = tiling * self.per_tiling
        for d in range(self.dimensions):
            position = self.scaler.scaled(state, d) * self.tiles
            for tiling in range(self.active):
                places[tiling] += int(position + self.shifts[d, tiling]) * self.strides[d, tiling]
        return Binary(places, self.active)

    def recall(self, state: State, slot: int) -> Binary:
        return Binary(self.slots[slot], self.active)

    def notice(self, state: State) -> bool:
        return self.scaler.notice(state)

    def check(self) -> None:
        check_saved((self.slots < self.size).all(), "tile coding")

    def formula(self) -> Formula:
        grids = {"tiles": self.tiles, "shifts": self.shifts, "strides": self.strides}
        offsets = np.arange(self.active) * self.per_tiling
        return {"features": "tiles", "offsets": offsets, **grids, **formula_of(self.scaler)}
