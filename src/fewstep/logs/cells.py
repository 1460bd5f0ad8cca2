"""A log's cells as numbers. A blank one is NaN."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewstep.core import limits
from fewstep.core.arrays import Flags, Floats
from fewstep.core.errors import DataError
from fewstep.tables.cells import MISSING, matches, sample
from fewstep.tables.dates import looks_like_dates, read_dates
from fewstep.tables.numbers import read_booleans, read_numbers
from fewstep.tables.table import Table

_VECTOR = r"(?s)[\[(].*[\])]"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_DAY = 86_400


def numbers(table: Table, columns: list[int], decimal: str | None) -> tuple[Floats, list[str]]:
    """The columns side by side, and their names. A cell such as ``[0.1, 2]`` gives several."""
    blocks = [_block(table, column, decimal) for column in columns]
    names = [
        table.title(column) + (f"[{at}]" if block.shape[1] > 1 else "")
        for column, block in zip(columns, blocks, strict=True)
        for at in range(block.shape[1])
    ]
    limits.refuse_past(limits.OBSERVATION_DIMENSIONS, len(names), "dimensions in a space")
    values = np.hstack(blocks)
    values[np.isinf(values)] = np.nan
    return values, names


def _block(table: Table, column: int, decimal: str | None) -> Floats:
    if pa.types.is_string(table.columns[column].type):
        some = sample(table.columns[column])
        if matches(some, _VECTOR).any():
            return _vectors(table, column)
        if matches(some, "(?i)true|false|yes|no").any():
            return np.where(_blank(table, column), np.nan, flags(table, column))[:, None]
    if pa.types.is_temporal(table.columns[column].type):
        raise DataError(f"{table.place(0, column)} is a date, not a number.")
    return read_numbers(table, column, decimal=decimal)[:, None]


def _vectors(table: Table, column: int) -> Floats:
    filled = np.flatnonzero(~_blank(table, column))
    text = pc.replace_substring_regex(table.text(column).take(filled), r"np\.\w+|[\[\](),;]", " ")
    pieces = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(text))
    sizes = np.asarray(pc.list_value_length(pieces))
    size = int(np.bincount(sizes).argmax())
    limits.refuse_past(limits.OBSERVATION_DIMENSIONS, size, "dimensions in a space")
    for row in filled[sizes != size][:1]:
        raise DataError(f"{table.place(row, column)} does not hold {size} numbers as others do.")
    flat = replace(
        table,
        columns=[pieces.flatten()],
        names=[table.title(column)],
        lines=np.repeat(table.lines[filled], size),
    )
    values = np.full((len(table), size), np.nan)
    values[filled] = read_numbers(flat, 0, decimal=".").reshape(-1, size)
    return values


def _blank(table: Table, column: int) -> Flags:
    return matches(table.text(column), MISSING)


def flags(table: Table, column: int) -> Flags:
    """A column of true and false. An event is often marked only where it happens."""
    if pa.types.is_boolean(table.columns[column].type):
        return np.array(table.columns[column].fill_null(False), bool)
    filled, found = ~_blank(table, column), np.zeros(len(table), bool)
    found[filled] = read_booleans(table.rows(filled), column)
    if not filled.all() and not found[filled].all():
        raise DataError(f"{table.place(int(filled.argmin()), column)} is neither true nor false.")
    return found


def labels(table: Table, column: int) -> Floats:
    """Labels as numbers, in order of appearance. A blank one continues the one above."""
    codes = np.asarray(table.text(column).dictionary_encode().indices, float)
    above = np.maximum.accumulate(np.where(_blank(table, column), 0, np.arange(len(table))))
    return np.asarray(codes[above])


def times(table: Table, column: int, decimal: str | None, date_order: str | None) -> Floats:
    """A counter as it is, or dates and clock times in seconds."""
    if matches(sample(table.columns[column]), _CLOCK).any():
        import pandas as pd

        text = pd.Series(table.text(column).to_pandas()).str.replace(
            r"^(\d+:\d+)$", r"\1:00", regex=True
        )
        seconds = pd.to_timedelta(text, errors="coerce").dt.total_seconds().to_numpy(copy=True)
        known = ~np.isnan(seconds)
        seconds[known] = np.unwrap(seconds[known], period=_DAY)
        return np.asarray(seconds, float)
    cells = table.columns[column]
    is_plain = (
        matches(sample(cells), r"-?[\d.,]*").all()
        and not matches(sample(cells), r".*\..*\..*").any()
    )
    if is_plain or not looks_like_dates(cells):
        return read_numbers(table, column, decimal=decimal)
    days, seconds, _ = read_dates(table, column, date_order)
    return np.asarray((days - np.datetime64(0, "D")) / np.timedelta64(1, "s") + seconds)
