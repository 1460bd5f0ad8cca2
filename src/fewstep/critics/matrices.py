"""Square matrices that are added to anywhere and read by column: a dense one and a sparse one."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Floats, Ints, Places, check_saved
from fewstep.core.errors import LimitError
from fewstep.core.jit import kernel, part
from fewstep.core.vectors import Dense, Vector, add

_DENSE_UP_TO = 512


class Columns(Protocol):
    def add_to(self, column: int, scale: float, z: Vector) -> None: ...

    def read(self, column: int) -> Vector: ...

    def has_room(self, columns: int, entries: int) -> bool: ...

    def grown(self, columns: int, entries: int) -> Self:
        """Python only: the same matrix, with room to add this many entries to so many columns."""


def zero_matrix(size: int, active: int) -> Columns:
    if size <= _DENSE_UP_TO or active == size:
        limits.refuse_past(limits.MATRIX_SIDE, size, "dense features under iLSTD")
        return _DenseColumns(size, np.zeros((size, size)))
    return _sparse_columns(size, min(32 * size, 2**22))


@part(saved=["columns"])
class _DenseColumns(NamedTuple):
    size: int
    columns: Floats

    def add_to(self, column: int, scale: float, z: Vector) -> None:
        add(self.columns[column], scale, z)

    def read(self, column: int) -> Vector:
        return Dense(self.columns[column], self.size)

    def has_room(self, columns: int, entries: int) -> bool:
        return True

    def grown(self, columns: int, entries: int) -> Self:
        return self


@part
class _Listed(NamedTuple):
    places: Places
    amounts: Floats
    size: int

    def entries(self) -> int:
        return self.size

    def entry(self, k: int) -> tuple[int, float]:
        return int(self.places[k]), self.amounts[k]


@part(
    saved=["first", "room", "filled", "rows", "amounts", "table", "pool"],
    grows=["rows", "amounts", "table"],
)
class _SparseColumns(NamedTuple):
    """Each column's non-zeros lie side by side in one pool, with a hash table to find a row.

    A column that outgrows its stretch of the pool moves to one twice as long at the end.
    """

    first: Ints  # for each column: where its stretch starts,
    room: Ints  # how long that is (a power of two, or zero),
    filled: Ints  # and how much of it is in use
    rows: Places
    amounts: Floats
    table: Places  # two buckets for each place in the pool: 1 + an offset in the stretch, or 0
    pool: Ints  # how much is taken, and the longest stretch

    def add_to(self, column: int, scale: float, z: Vector) -> None:
        if self.filled[column] + z.entries() > self.room[column]:
            self.move(column, self.filled[column] + z.entries())
        self.merge(column, scale, z)

    def merge(self, column: int, scale: float, z: Vector) -> None:
        first, wrap, filled = self.first[column], 2 * self.room[column] - 1, self.filled[column]
        rows, amounts, table = self.rows[first:], self.amounts[first:], self.table[2 * first :]
        for k in range(z.entries()):
            row, amount = z.entry(k)
            bucket = np.uintp(row * 2654435761 >> 13 & wrap)
            while table[bucket] != 0 and rows[np.uint32(table[bucket] - 1)] != row:
                bucket = np.uintp(np.intp(bucket) + 1 & wrap)
            if table[bucket] == 0:
                rows[filled], amounts[filled] = row, 0.0
                filled = table[bucket] = filled + 1
            amounts[np.uint32(table[bucket] - 1)] += scale * amount
        self.filled[column] = filled

    def move(self, column: int, needed: int) -> None:
        old, room = self.read(column), 4
        while room < needed:
            room *= 2
        if self.pool[0] + room > len(self.rows):
            raise LimitError("One step made too many backups for iLSTD; use another critic.")
        self.first[column], self.room[column], self.filled[column] = self.pool[0], room, 0
        self.pool[0], self.pool[1] = self.pool[0] + room, max(self.pool[1], room)
        self.merge(column, 1.0, old)

    def read(self, column: int) -> Vector:
        first = self.first[column]
        return _Listed(self.rows[first:], self.amounts[first:], int(self.filled[column]))

    def reserve(self, columns: int, entries: int) -> int:
        """The most of the pool that adding ``entries`` to so many ``columns`` can take."""
        return 2 * columns * (int(self.pool[1]) + entries)

    def has_room(self, columns: int, entries: int) -> bool:
        return bool(self.pool[0] + self.reserve(columns, entries) <= len(self.rows))

    def grown(self, columns: int, entries: int) -> _SparseColumns:
        needed = int(self.room.sum() + self.reserve(columns, entries))
        limits.refuse_past(limits.TABLE_ENTRIES, needed, "non-zeros in iLSTD's matrix")
        larger = _sparse_columns(len(self.first), 2 * needed + 4 * len(self.first))
        _copy_columns(self, larger)
        return larger

    def check(self) -> None:
        size, taken, room = len(self.first), self.pool[0], self.room
        sound = (
            0 <= taken <= len(self.rows) == len(self.amounts) == len(self.table) / 2
            and ((self.first >= 0) & (self.first <= taken) & (room <= taken - self.first)).all()
            and ((self.filled >= 0) & (self.filled <= room) & (room & (room - 1) == 0)).all()
            and self.rows.max() < size
            and not self.table[2 * taken :].any()
        )
        check_saved(sound, "sparse matrix")
        end = 0
        for column in sorted(np.flatnonzero(room), key=lambda column: self.first[column]):
            first, filled = self.first[column], self.filled[column]
            buckets = self.table[2 * first : 2 * (first + room[column])]
            sound = first >= end and buckets.max() <= filled == np.count_nonzero(buckets)
            check_saved(sound, "sparse matrix")
            end = first + room[column]


def _sparse_columns(size: int, pool: int) -> _SparseColumns:
    first, room, filled = (np.zeros(size, np.int64) for _ in range(3))
    rows, table = np.zeros(pool, np.uint32), np.zeros(2 * pool, np.uint32)
    return _SparseColumns(first, room, filled, rows, np.zeros(pool), table, np.zeros(2, np.int64))


@kernel
def _copy_columns(old: _SparseColumns, new: _SparseColumns) -> None:
    for column in range(len(old.first)):
        if old.room[column] > 0:
            new.move(column, old.room[column])
            new.merge(column, 1.0, old.read(column))
