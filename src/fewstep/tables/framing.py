"""Telling a table's data from the titles, headers, totals and footnotes around it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fewstep.core.arrays import Flags, Ints
from fewstep.tables.cells import (
    DATE,
    MISSING,
    NUMBER,
    YEAR,
    Cells,
    as_flags,
    bytes_of,
    end_bytes,
    matches,
)
from fewstep.tables.grid import Grid
from fewstep.tables.table import Table

_EDGE_ROWS = 1000  # How far from either end a header or a footnote is looked for.
_STRAY_ROWS = 10  # How many rows of a preamble may look like data.


def frame(grid: Grid, source: str, separator: str = "") -> Table | None:
    """Return the table in ``grid``, or None if it holds no data."""
    columns, lengths, lines = grid
    for position, cells in enumerate(columns):  # In place, so that a large file is held once.
        if _may_be_padded(cells):
            columns[position] = pc.utf8_trim_whitespace(cells)
    while columns and not _holds_anything(columns[-1]):
        columns.pop()
    if not columns:
        return None
    filled, comment = np.zeros((2, len(lines)), dtype=bool)
    for cells in columns:
        if not filled.all():
            filled |= as_flags(pc.not_equal(cells, ""))
    initials = end_bytes(columns[0], last=False).tobytes()
    if any(mark in initials for mark in b"#/`"):
        comment = matches(columns[0], r"(?s)(#|//|```).*")
        comment[comment] = ~matches(columns[0].filter(comment), r"#[A-Z/0]+[!?]?")
    kept = np.flatnonzero(keep := filled & ~comment)
    edges = np.union1d(kept[:_EDGE_ROWS], kept[-_EDGE_ROWS:])
    is_data, has_number = _data_rows([cells.take(edges) for cells in columns])
    if not is_data.any():
        return None
    first, last = edges[is_data][[0, -1]]
    keep[:first] = keep[last + 1 :] = False

    above = np.flatnonzero(filled[:first])[-_EDGE_ROWS:]
    header = list(map(list, zip(*(it.take(above).to_pylist() for it in columns), strict=True)))
    used = [_holds_anything(it[first : last + 1]) for it in columns]
    names, named_in, widths = [""] * len(columns), first, None
    if (at := _name_row(header, used)) is not None:
        names, named_in = header[at], above[at]
        keep[_repeats(columns, names)] = False
        width = lengths[named_in]
        if separator == " " and width not in lengths[keep]:
            # A name of several words, or one left out, shifts the others off their columns.
            names, width = [""] * len(columns), np.bincount(lengths[keep], minlength=1).argmax()
        if comment[named_in]:
            names[0] = names[0].lstrip("# ")
        else:
            named = max((at + 1 for at, name in enumerate(names) if name), default=width)
            if columns[named:]:
                widths = _last_number(columns[named:], len(lines)) * (lengths > width)
    left_out = tuple(lines[edges[has_number & (edges > named_in) & ~keep[edges]]].tolist())
    return Table(source, columns, lines, names, header, separator, left_out, widths).rows(keep)


def _may_be_padded(cells: Cells) -> bool:
    def has_space(text: NDArray[np.uint8]) -> bool:  # Any byte past ASCII may be part of one.
        return bool(text.view(np.int8).min(initial=127) <= ord(" "))

    ends = (end_bytes(cells, last=it) for it in (False, True))
    return has_space(bytes_of(cells)) and any(map(has_space, ends))


def _holds_anything(cells: Cells) -> bool:
    return bool(len(bytes_of(cells)))


def _data_rows(columns: list[Cells]) -> tuple[Flags, Flags]:
    """Return which rows look like data, and which hold a number."""
    cells = pa.concat_arrays(columns)
    numbers, dates, years, truths, missing = (
        matches(cells, pattern).reshape(len(columns), -1)
        for pattern in (NUMBER, DATE, YEAR, "(?i)true|false", MISSING)
    )
    values = numbers | dates | years | truths
    counts = values.sum(axis=1)
    enough = max(counts.max() / 2, 1)
    words = (~values & ~missing)[counts >= enough]
    is_data = values[counts >= enough].sum(axis=0) >= words.sum(axis=0).clip(1)
    is_data &= ~matches(columns[0], "(?i)(grand )?total|sum|mean|average")
    # A column of dates or years is the surer sign, since a header may hold numbers.
    for calendar in (dates & ~numbers, dates, years):
        dated = calendar.sum(axis=1) * (calendar.sum(axis=1) >= 0.8 * counts)
        if dated.max() >= enough:
            anchor = int(dated.argmax())
            garbled = matches(columns[anchor], r"-?\d\S*") & (numbers.sum(axis=0) > 0)
            is_data = values[anchor] | garbled
            break
    # What looks like data above a full row of names is a preamble, unless the names come twice.
    seen = np.cumsum(is_data)
    early = np.flatnonzero(words.all(axis=0) & (seen <= _STRAY_ROWS) & (2 * seen < is_data.sum()))
    texts = list(zip(*(it.take(early).to_pylist() for it in columns), strict=True))
    for at, text in zip(early, texts, strict=True):
        if texts.count(text) == 1 and sum(map(bool, text)) > 1:
            is_data[:at] = False
    return is_data, numbers.sum(axis=0) > 0


def _last_number(columns: list[Cells], rows: int) -> Ints:
    """Return the column, counted from 1, of each row's last number."""
    last = np.zeros(rows, dtype=int)
    for position, cells in enumerate(columns, 1):
        last[matches(cells, NUMBER)] = position
    return last


def _name_row(header: list[list[str]], used: list[bool]) -> int | None:
    """Return the row that names the most columns; of equals, the lowest without a number."""

    def score(at: int) -> tuple[int, bool, int]:
        row = [cell for cell, has_data in zip(header[at], used, strict=True) if has_data]
        is_title = len(row) > 1 and not any(row[1:])
        # Under the names may stand units in brackets, or the field widths of a USGS file.
        names = {cell for cell in row if not re.fullmatch(r"\d+[sdn]|[(\[].*[)\]]|-*", cell)}
        if is_title or not names:
            return 0, False, at
        has_blank_corner = not row[0] and all(row[1:])
        in_words = not any(re.fullmatch(r"-?[\d.,]+", name) for name in names)
        return len(names) + has_blank_corner, in_words, at

    named, _, at = max(map(score, range(len(header))), default=(0, False, 0))
    return at if named else None


def _repeats(columns: list[Cells], names: list[str]) -> Ints:
    """Return the rows that repeat the header, as where files were joined end to end."""
    rows = np.flatnonzero(as_flags(pc.equal(columns[0], names[0])))
    for cells, name in zip(columns, names, strict=True):
        rows = rows[as_flags(pc.equal(cells.take(rows), name))]
    return rows
