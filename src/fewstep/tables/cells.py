"""What kind of thing a cell holds, judged for a whole column at once."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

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
    return as_flags(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def as_flags(truths: Cells) -> Flags:
    """Return Arrow's bits as NumPy's flags, ten times sooner than Arrow does. A null is false."""
    truths = truths.fill_null(False) if truths.null_count else truths
    bits = np.frombuffer(truths.buffers()[1] or b"", np.uint8)
    end = truths.offset + len(truths)
    return np.unpackbits(bits, count=end, bitorder="little")[truths.offset :].view(bool)


def bytes_of(cells: Cells) -> NDArray[np.uint8]:
    """Return the text of all the cells end to end. One scan of that often spares a search."""
    _, offsets, data = cells.buffers()
    first, last = np.frombuffer(offsets, np.int32)[[cells.offset, cells.offset + len(cells)]]
    return np.frombuffer(data or b"", np.uint8)[first:last]


def end_bytes(cells: Cells, *, last: bool) -> NDArray[np.uint8]:
    """Return the first or the last byte of each cell. An empty one shows a neighbour's."""
    _, offsets, data = cells.buffers()
    places = np.frombuffer(offsets, np.int32)[cells.offset + last :][: len(cells)]
    return np.frombuffer(data or b"0", np.uint8).take(places - 1 if last else places, mode="clip")


def holds_any(cells: Cells, marks: bytes) -> bool:
    return any((bytes_of(cells) == mark).any() for mark in marks)


def repeats_match(cells: Cells, pattern: str) -> Flags:
    """Return the same as ``matches``, and sooner if the column holds few different cells."""
    coded = cells.dictionary_encode()
    return as_flags(pa.array(matches(coded.dictionary, pattern)).take(coded.indices))


def as_text(cells: Cells) -> Cells:
    """Return cells of any type as text, an absent one as empty."""
    text = cells.cast(pa.string())
    return text.fill_null("") if text.null_count else text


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
