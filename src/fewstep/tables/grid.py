"""A file's cells as they stand, before anything is known of headers or data."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fewstep.core.arrays import Ints
from fewstep.tables.cells import Cells, check_size


class Grid(NamedTuple):
    """Columns of text, with short rows padded; each row's own length; and its line."""

    columns: list[Cells]
    lengths: Ints
    lines: Ints


def from_rows(rows: Sequence[Sequence[str]], source: str) -> Grid:
    """Return the grid of ``rows``, which stand on lines 1, 2, ..."""
    lengths = np.array([len(row) for row in rows], dtype=int)
    check_size(source, len(rows), int(lengths.max(initial=0)))
    columns = [pa.array(cells, pa.string()) for cells in zip_longest(*rows, fillvalue="")]
    return Grid(columns, lengths, np.arange(1, len(rows) + 1))
