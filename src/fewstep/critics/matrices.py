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

    def read(self, column: int) -> Vector:
        """The column, valid until the next read."""

    def has_room(self, entries: int) -> bool: ...

    def grown(self, entries: int) -> Self:
        """Python only: the same matrix, with room for this many more entries."""


def zero_matrix(size: int, active: int) -> Columns:
    if size <= _DENSE_UP_TO or active == size:
        limits.refuse_past(limits.MATRIX_SIDE, size, "dense features under iLSTD")
        return _DenseColumns(size, np.zeros((size, size)))
    return _sparse_columns(size, min(16 * size, 2**20))


@part
class _DenseColumns(NamedTuple):
    size: int
    columns: Floats

    def add_to(self, column: int, scale: float, z: Vector) -> None:
        add(self.columns[column], scale, z)

    def read(self, column: int) -> Vector:
        return Dense(self.columns[column], self.size)

    def has_room(self, entries: int) -> bool:
        return True

    def grown(self, entries: int) -> Self:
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


@part(grows=["rows", "columns", "amounts", "earlier"], rebuilt=["read_rows", "read_amounts"])
class _SparseColumns(NamedTuple):
    """A hash table of the non-zeros, with the entries of each column chained together."""

    rows: Places  # 1 + the row in each bucket, or 0 if it is free
    columns: Places
    amounts: Floats
    earlier: Places  # 1 + the bucket of the column's previous entry, or 0
    latest: Places  # the same for each column's newest entry
    used: Ints
    read_rows: Places
    read_amounts: Floats

    def bucket(self, row: int, column: int) -> int:
        """The bucket of an entry, which is created as zero if it was absent."""
        wrap = len(self.rows) - 1
        bucket = ((row * 2654435761 + column * 2246822519) >> 7) & wrap
        while self.rows[bucket] != 0:
            if self.rows[bucket] == row + 1 and self.columns[bucket] == column:
                return bucket
            bucket = (bucket + 1) & wrap
        if self.used[0] == wrap:
            raise LimitError("One step made too many backups for iLSTD; use another critic.")
        self.used[0] += 1
        self.rows[bucket], self.columns[bucket] = row + 1, column
        self.earlier[bucket], self.latest[column] = self.latest[column], bucket + 1
        return bucket

    def add_to(self, column: int, scale: float, z: Vector) -> None:
        for k in range(z.entries()):
            row, amount = z.entry(k)
            self.amounts[self.bucket(row, column)] += scale * amount

    def read(self, column: int) -> Vector:
        size, link = 0, int(self.latest[column])
        while link != 0 and size < len(self.read_rows):
            self.read_rows[size] = self.rows[link - 1] - 1
            self.read_amounts[size] = self.amounts[link - 1]
            size, link = size + 1, int(self.earlier[link - 1])
        return _Listed(self.read_rows, self.read_amounts, size)

    def has_room(self, entries: int) -> bool:
        return bool(2 * (self.used[0] + entries) <= len(self.rows))

    def grown(self, entries: int) -> "_SparseColumns":
        needed = int(self.used[0]) + entries
        limits.refuse_past(limits.TABLE_ENTRIES, needed, "non-zeros in iLSTD's matrix")
        larger = _sparse_columns(len(self.latest), needed)
        _rehash(self, larger)
        return larger

    def check(self) -> None:
        buckets, size = len(self.rows), len(self.latest)
        sound = (
            buckets.bit_count() == 1
            and len(self.columns) == len(self.amounts) == len(self.earlier) == buckets
            and np.count_nonzero(self.rows) == self.used[0] < buckets
            and self.rows.max() <= size
            and self.columns.max() < size
        )
        links = np.concatenate([self.earlier, self.latest])
        check_saved(sound and links.max() <= buckets, "sparse matrix")
        check_saved(self.rows[links[links > 0] - 1].all(), "sparse matrix")


def _sparse_columns(size: int, entries: int) -> _SparseColumns:
    buckets = 1 << (2 * entries).bit_length()
    rows, columns, earlier = (np.zeros(buckets, np.uint32) for _ in range(3))
    latest, read_rows = np.zeros(size, np.uint32), np.zeros(size, np.uint32)
    used = np.zeros(1, np.int64)
    return _SparseColumns(
        rows, columns, np.zeros(buckets), earlier, latest, used, read_rows, np.zeros(size)
    )


@kernel
def _rehash(old: _SparseColumns, new: _SparseColumns) -> None:
    for column in range(len(old.latest)):
        new.add_to(column, 1.0, old.read(column))
