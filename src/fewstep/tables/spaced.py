"""Splitting text whose columns are set apart by spaces."""

import re
from collections import Counter

import numpy as np

from fewstep.core.arrays import Ints
from fewstep.core.errors import DataError
from fewstep.tables.grouping import REMEDY, with_groups_joined

# A bracketed unit stays with its name, and a date with its month's name.
_WORD = re.compile(r'"[^"]*"|\d\d? [A-Za-z]{3} \d{4}\b|\S+(?: [(\[][^\d)\]][^)\]]{0,30}[)\]])?')
_MAX_ALIGNED = 500  # No one lines up more columns than this.
_NUMERIC = re.compile(r'"?[-+.]*\d')


def split_spaced(text: str, source: str) -> list[list[str]]:
    """Return each line's cells. Where columns are aligned, an empty cell keeps its place."""
    originals = text.split("\n")
    lines = [(f" {it[1:]}" if it[:1] == "#" else it).expandtabs() for it in originals]
    lines = with_groups_joined(lines, source)
    rows = [_WORD.findall(line) for line in lines]
    numeric = [2 * sum(map(bool, map(_NUMERIC.match, row))) >= len(row) > 0 for row in rows]
    counts = Counter(len(row) for row, is_data in zip(rows, numeric, strict=True) if is_data)
    width = max(counts, key=lambda count: (counts[count], count), default=0)
    if width < 2:
        return [[line.strip(' "')] for line in originals]
    full = [at for at, row in enumerate(rows) if numeric[at] and len(row) == width]
    spans = np.array([_spans(lines[at]) for at in full[:: len(full) // 500 + 1]])
    columns = np.stack([spans[..., 0].min(axis=0), spans[..., 1].max(axis=0)], axis=1)
    for at, row in enumerate(rows):
        if len(row) > width and not numeric[at]:
            # Names of several words, or else prose.
            phrases = re.split(r"\s\s+", lines[at].strip())
            row = phrases if len(phrases) == width else row
        elif 0 < len(row) < width:
            if placed := _placed(row, _spans(lines[at]), columns, numeric[at]):
                row = placed
            elif full[0] - 1 <= at < full[-1] and _lacks_a_number(row, rows[full[-1]]):
                raise DataError(
                    f"{source}, line {at + 1}: there are {len(row)} values where other lines have "
                    f"{width}, and spaces do not show which are missing. Write NA in their place. "
                    + REMEDY
                )
        rows[at] = [cell.strip('"') for cell in row]
        if row and originals[at].startswith("#"):
            rows[at][0] = f"# {rows[at][0]}"
    return rows


def _spans(line: str) -> Ints:
    return np.array([word.span() for word in _WORD.finditer(line)])


def _placed(row: list[str], spans: Ints, columns: Ints, numeric: bool) -> list[str] | None:
    """Put each word of a short row in the column that it stands in, if that is plain to see."""
    if len(columns) > _MAX_ALIGNED:
        return None
    places = np.searchsorted((columns[:-1, 1] + columns[1:, 0]) / 2, spans.mean(axis=1))
    aligned = (columns[:-1, 1] < columns[1:, 0]).all() and (np.diff(places) > 0).all()
    overlaps = (spans[:, None, 0] < columns[:, 1]) & (spans[:, None, 1] > columns[:, 0])
    # Numbers of a like length look aligned by chance, so each must meet its column's edge.
    flush = (spans == columns[places]).any(axis=1).all()
    if not aligned or overlaps.sum(axis=1).max() > 1 or (numeric and not flush):
        return None
    placed = dict(zip(places.tolist(), row, strict=True))
    return [placed.get(place, "") for place in range(len(columns))]


def _lacks_a_number(row: list[str], full_row: list[str]) -> bool:
    """Tell a short row of values from one that only lacks a closing flag."""
    return len(row) > 1 and all(map(_NUMERIC.match, [*row, full_row[-1]]))
