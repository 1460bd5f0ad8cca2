"""Telling a table's data from the titles, headers, totals and footnotes around it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewstep.tables.cells import (
    DATE,
    MISSING,
    NUMBER,
    YEAR,
    Cells,
    Ints,
    Mask,
    check_size,
    matches,
)
from fewstep.tables.table import Table

_EDGE_ROWS = 1000  # How far from either end a header or a footnote is looked for.
_STRAY_ROWS = 10  # How many rows of a preamble may look like data.
_VALUE = rf"{NUMBER}|{DATE}|(?i:true|false)"


def frame(rows: Cells, lines: Ints, source: str, separator: str = "") -> Table | None:
    """Return the table in ``rows``, which are lists of cells, or None if they hold no data."""
    lengths = np.asarray(pc.list_value_length(rows))
    check_size(source, len(rows), int(lengths.max(initial=0)))
    columns = _columns(rows, lengths)
    if not columns:
        return None
    filled = np.logical_or.reduce([np.asarray(pc.binary_length(cells)) > 0 for cells in columns])
    comment = matches(columns[0], r"(?s)(#|//|```).*") & ~matches(columns[0], r"#[A-Z/0]+[!?]?")
    candidates = np.flatnonzero(filled & ~comment)
    edges = np.union1d(candidates[:_EDGE_ROWS], candidates[-_EDGE_ROWS:])
    is_data, has_number = _data_rows([cells.take(edges) for cells in columns])
    if not is_data.any():
        return None
    first, last = edges[is_data][[0, -1]]

    above = np.flatnonzero(filled[:first])[-_EDGE_ROWS:]
    header = [
        list(row) for row in zip(*(it.take(above).to_pylist() for it in columns), strict=True)
    ]
    keep = filled & ~comment
    keep[:first] = keep[last + 1 :] = False
    used = [bool(pc.any(pc.not_equal(it[first : last + 1], "")).as_py()) for it in columns]
    names, widths = [""] * len(columns), None
    if (at := _name_row(header, used)) is not None:
        names = header[at]
        names[0] = names[0].lstrip("# ") if comment[above[at]] else names[0]
        keep &= ~_repeats(columns, names)
        if not comment[above[at]]:
            widths = np.zeros(len(rows), dtype=int)
            for extra, cells in enumerate(columns[lengths[above[at]] :], 1):
                widths[matches(cells, NUMBER)] = extra
    left_out = tuple(lines[edges[has_number & (edges > last)]].tolist())
    return Table(source, columns, lines, names, header, separator, left_out, widths).rows(keep)


def _columns(rows: Cells, lengths: Ints) -> list[Cells]:
    """Turn ragged rows into trimmed columns, without the empty ones at either side."""
    starts = np.asarray(rows.offsets)[:-1]
    columns = [
        pc.utf8_trim_whitespace(rows.values.take(pa.array(starts + at, mask=lengths <= at)))
        for at in range(lengths.max(initial=0))
    ]
    used = [at for at, cells in enumerate(columns) if pc.max(pc.binary_length(cells)).as_py()]
    return [cells.fill_null("") for cells in columns[: used[-1] + 1]] if used else []


def _data_rows(columns: list[Cells]) -> tuple[Mask, Mask]:
    """Return which rows look like data, and which hold a number."""

    def where(pattern: str) -> Mask:
        return matches(pa.concat_arrays(columns), pattern).reshape(len(columns), -1)

    values, numbers = where(_VALUE), where(NUMBER)
    words = ~values & ~where(MISSING)
    enough = max(values.sum(axis=1).max() / 2, 1)
    is_data = (values & (values.sum(axis=1) >= enough)[:, None]).sum(axis=0)
    is_data = is_data > (words & (values.sum(axis=1) >= enough)[:, None]).sum(axis=0)
    # A column of dates or years is the surer sign, since a header may hold numbers.
    for calendar in (where(DATE) & ~numbers, where(DATE), where(YEAR)):
        counts = calendar.sum(axis=1) * (calendar.sum(axis=1) >= 0.8 * values.sum(axis=1))
        if counts.max() >= enough:
            is_data = values[counts.argmax()]
            break
    # What looks like data above the first full row of names belongs to the preamble.
    is_heading = words[values.sum(axis=1) >= enough].all(axis=0)
    seen = np.cumsum(is_data)
    early = np.flatnonzero(is_heading & (seen <= _STRAY_ROWS) & (2 * seen < is_data.sum()))
    texts = [tuple(cells[at].as_py() for cells in columns) for at in early.tolist()]
    for at, text in zip(early, texts, strict=True):
        if texts.count(text) == 1 and sum(map(bool, text)) > 1:
            is_data[:at] = False
    return is_data, numbers.sum(axis=0) > 0


def _name_row(header: list[list[str]], used: list[bool]) -> int | None:
    """Return the row that names the most columns; of equals, the nearest to the data."""

    def score(at: int) -> tuple[int, int]:
        row = [cell for cell, has_data in zip(header[at], used, strict=True) if has_data]
        is_title = len(row) > 1 and not any(row[1:])
        # Under the names may stand units in brackets, or the field widths of a USGS file.
        names = {cell for cell in row if not re.fullmatch(r"\d+[sdn]|[(\[].*[)\]]|-*", cell)}
        return (0 if is_title else len(names) + (not row[0] and all(row[1:])) * bool(names), at)

    best = max(map(score, range(len(header))), default=(0, 0))
    return best[1] if best[0] else None


def _repeats(columns: list[Cells], names: list[str]) -> Mask:
    """Return the rows that repeat the header, as where files were joined end to end."""
    same = np.ones(len(columns[0]), dtype=bool)
    for cells, name in zip(columns, names, strict=True):
        if same.any():
            same &= np.asarray(pc.equal(cells, name), dtype=bool)
    return same
