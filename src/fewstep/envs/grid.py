"""Grid worlds."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csgraph, csr_array

from fewstep.core import limits
from fewstep.core.arrays import Flags, Floats, Places
from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike
from fewstep.core.jit import part
from fewstep.core.rng import Rng
from fewstep.core.settings import fraction, number, settings, whole
from fewstep.core.task import Structure
from fewstep.envs.grid_map import CLIFF, GOAL, OPEN, START, WALL, parse_map
from fewstep.envs.tables import Tables, Tabular
lazy from fewstep.tables.text import read_text

MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
"""Up, right, down and left, as changes of row and column."""

STEP, FALL, ARRIVAL, NOTHING = range(4)
_STRONGEST_WIND = 10**6


@settings
class Grid(Tabular):
    """Walk to a goal. By default the grid is open, ``size`` a side, and runs corner to corner.

    Spaces: the cell ``row * columns + column``; up, right, down or left.
    Dynamics: a ``map`` has . for open, # for a wall, S for the start, G for a goal and C for a
    cliff. With probability ``slip`` a move turns left or right of its aim. ``wind`` gives each
    column a push upward, in cells. Walls and edges block. A cliff leads back to the start.
    Reward and end: ``step_reward`` for each step and ``cliff_reward`` for a fall, until a goal.
    """

    size: int = 10
    map: str | Sequence[str] | None = None
    slip: float = 0.0
    wind: Sequence[int] | None = None
    step_reward: float = -1.0
    cliff_reward: float = -100.0
    max_steps: int | None = None

    actions = 4
    forbidden = None
    structure = Structure(opposite_actions=(2, 3, 0, 1))

    @classmethod
    def from_file(cls, path: PathLike, **settings: Any) -> Self:

        return cls(map=read_text(path), **settings)

    @classmethod
    def cliff_walking(cls) -> Self:
        """Sutton and Barto (2018), example 6.6."""
        return cls(map=["." * 12] * 3 + ["S" + "C" * 10 + "G"])

    @classmethod
    def windy(cls) -> Self:
        """Sutton and Barto (2018), example 6.5."""
        rows = ["." * 10] * 3
        return cls(map=[*rows, "S......G..", *rows], wind=(0, 0, 0, 1, 1, 1, 2, 2, 1, 0))

    @cached_property
    def cells(self) -> NDArray[np.uint8]:
        """The map's characters, row by row."""
        cells = None if self.map is None else parse_map(self.map)
        side = whole("size", self.size, least=2)
        pairs = 4 * (side**2 if cells is None else cells.size)
        limits.refuse_past(limits.TABLE_ENTRIES, pairs, "pairs of a cell and a move")
        if cells is None:
            cells = np.full((side, side), OPEN, np.uint8)
            cells[0, 0], cells[-1, -1] = START, GOAL
        return cells

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape

    @property
    def states(self) -> int:
        return self.cells.size

    @cached_property
    def dynamics(self) -> _Grid:
        cells = self.cells.ravel()
        start = int(np.flatnonzero(cells == START)[0])
        successor = np.stack([self._landing(move) for move in MOVES], axis=1)
        fell = cells[successor] == CLIFF
        successor[fell] = start
        step, fall = (number(name, getattr(self, name)) for name in ("step_reward", "cliff_reward"))
        event = np.where(fell, FALL, np.where(cells[successor] == GOAL, ARRIVAL, STEP))

        # No step starts from these cells, but an imagined one may: nothing happens there.
        void = np.flatnonzero((cells != OPEN) & (cells != START))
        successor[void], event[void] = void[:, None], NOTHING
        slip = fraction("slip", self.slip)
        if self.max_steps is None and (self.map is not None or self.wind is not None):
            _check_reachable(successor, event == ARRIVAL, start)
        moves = (successor << 2 | event.astype(np.uint32)).ravel()
        return _Grid(start, slip, moves, np.array([step, fall, step, 0.0]))

    @cached_property
    def tables(self) -> Tables:
        grid, slip = self.dynamics, self.slip
        turns, chances = ((0, 1, 3), (1 - slip, slip / 2, slip / 2)) if slip else ((0,), (1.0,))
        pair = np.repeat(np.arange(4 * self.states), len(turns))
        move = (pair & ~3) + (pair + np.tile(turns, 4 * self.states) & 3)
        start = 1.0 * (np.arange(self.states) == grid.first)
        successor, event = np.divmod(grid.moves[move].astype(int), 4)
        outcomes = successor, grid.rewards[event], event >= ARRIVAL
        return Tables(self.states, 4, pair, np.tile(chances, 4 * self.states), *outcomes, start)

    def _landing(self, move: tuple[int, int]) -> Places:
        """Where each cell's move ends: first across, then up or down one cell at a time."""
        rows, columns = self.shape
        given = np.zeros(columns, object) if self.wind is None else np.array(self.wind, object)
        if given.shape != (columns,):
            raise SettingError(f"wind needs a whole number for each of the {columns} columns.")
        wind = np.array([whole("wind", it, least=-_STRONGEST_WIND) for it in given])
        blocked = np.pad(self.cells == WALL, 1, constant_values=True)
        row, column = np.indices(self.shape, np.int32)
        if move[1]:
            column += move[1] * ~blocked[row + 1, column + 1 + move[1]]
        descent = move[0] - wind
        for done in range(min(np.abs(descent).max(), rows)):
            step = (np.sign(descent) * (np.abs(descent) > done)).astype(np.int32)
            row += step * ~blocked[row + 1 + step, column + 1]
        return np.asarray(row * columns + column, np.uint32).ravel()


def _check_reachable(successor: Places, ends: Flags, start: int) -> None:

    first = np.arange(0, successor.size + 1, 4)
    moves = csr_array((np.ones(successor.size), successor.ravel(), first), (len(successor),) * 2)
    if not ends[csgraph.breadth_first_order(moves, start, return_predecessors=False)].any():
        raise SettingError("No goal can be reached from the start, so no episode would end.")


@part
class _Grid(NamedTuple):
    first: int
    slip: float
    moves: Places  # at 4 * cell + move: 4 * successor + event, so a step reads memory once
    rewards: Floats  # by event

    def start(self, rng: Rng) -> int:
        return self.first

    def disturbance(self, state: int, rng: Rng) -> int:
        """The quarter turns, clockwise, by which a move misses its aim."""
        if self.slip == 0.0:
            return 0
        draw = rng.uniform()
        return 0 if draw >= self.slip else 1 if draw >= self.slip / 2 else 3

    def outcome(self, state: int, action: int, turn: int) -> tuple[int, float, bool]:
        move = np.int64(self.moves[np.uintp(4 * state + (action + turn & 3))])
        return int(move >> 2), self.rewards[move & 3], bool(move & 3 >= ARRIVAL)
