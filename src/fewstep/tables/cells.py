"""What kind of thing a cell holds, judged for a whole column at once."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewstep.core.arrays import Flags, Ints
from fewstep.core.errors import LimitError
from fewstep.core.limits import ROWS

type Cells = Any  # A pyarrow array, which has no type annotations.

MAX_COLUMNS = 10_000
MAX_CELLS = 200_000_000

NUMBER = r"[-+−]?[.,]?\p{Nd}[\p{Nd}.,'\x{2019}\pZ]*([eE][-+]?\d+)?"
FLAGGED_NUMBER = rf"{NUMBER}\s*(\PN*|\pL.{{0,5}})"  # With a flag or a unit after it.
YEAR = r"(?i:wy ?)?(1[5-9]|2[01])\d\d(\.0| ?[*年].*| ?\(\w\))?"
DATE = (
    r"(\pL+\.?,? )?\d{1,4}([-/. ]+\d{1,2}[-/. ]+\d{2}|[-/. ]*\pL{3,}.*\d\d|年).*"
    r"|\d{4}([-/M]\d{1,4}|[-/.]\d{1,2}[-/.]\d)|\d{1,2}[-/](\d{4}|\d\d)"
    r"|(1[5-9]|2[01])\d\d[01]\d([0-3]\d([- T_/:]\d\d.*|\d{4,6})?)?"
    r"|\pL{3,}\.?[-/ ]+(\d\d|\d{4}|\d{1,2}\pL*,? \d{4}.*)"
)
MISSING = r"(?i)[-–—?.*]*|n/?a|[-+]?nan|null|none|#.*[!?]|#n/a"


def matches(cells: Cells, pattern: str) -> Flags:
    """Return which cells are matched whole by a regular expression."""
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"), dtype=bool)


def repeats_match(cells: Cells, pattern: str) -> Flags:
    """Return the same as ``matches``, and sooner if the column holds few different cells."""
    coded = cells.dictionary_encode()
    return matches(coded.dictionary, pattern).take(np.asarray(coded.indices, dtype=int))


def as_text(cells: Cells) -> Cells:
    """Return cells of any type as text, an absent one as empty."""
    return cells.cast(pa.string()).fill_null("")


def cell_text(cell: object) -> str:
    """Return a typed cell as text that reads back as the same value."""
    if isinstance(cell, np.ndarray):
        return str(cell.tolist())  # NumPy's own spelling rounds.
    if not isinstance(cell, float):
        return str(cell)
    text = str(cell).removesuffix(".0")
    # A fourth decimal keeps a true 1.234 from looking like a thousand and more.
    return f"{text}0" if re.fullmatch(r"-?\d{1,3}\.\d{3}", text) else text


def sample(cells: Cells, size: int = 200) -> Cells:
    """Return up to ``size`` cells, evenly spread, as text."""
    return as_text(cells.take(np.linspace(0, len(cells) - 1, min(size, len(cells)), dtype=int)))


def last_filled(blank: Flags) -> Ints:
    """Return each row, or for a ``blank`` one the nearest row above that is not."""
    return np.maximum.accumulate(np.where(blank, 0, np.arange(len(blank))))


def check_size(source: str, rows: int, columns: int) -> None:
    """Refuse a table past the limits."""
    if rows > ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise LimitError(
            f"{source} has {rows:,} rows and {columns:,} columns. The limits are {ROWS:,} "
            f"rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells."
        )
