"""A log's cells as numbers. A blank one is NaN."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewstep.core import limits
from fewstep.core.arrays import Flags, Floats
from fewstep.core.errors import DataError
from fewstep.tables.cells import MISSING, NUMBER, Cells, last_filled, matches, repeats_match, sample
from fewstep.tables.dates import looks_like_dates, looks_like_times, read_instants, read_times
from fewstep.tables.numbers import read_booleans, read_numbers
from fewstep.tables.table import Table

_VECTOR = r"(?s)\[.*\]|\(.*(, |,\)).*"  # (1.5) and (1,5) are an accountant's minus.
_WITH_UNIT = re.compile(r"[-+]?[\d.,]+\s*([^\d\s.,:/eE+-][^.,]*)")
_TRUTH = "(?i)true|false|yes|no"
_DAY, _MOST_NAMES = 86_400, 32
_HUGE = 1e35  # The learner's single precision holds little more.
# A historian writes a status, such as "Bad Input", where it has no value. Other words among numbers
# may be one too. "Over Range" is not skipped unasked, since that would hide the worst moments.
_WORDS = r"(\[-?\d+\] ?)?[^\d\[(]*\pL\pL.*"
_STATUS = (
    r"(?i)(\[-?\d+\] ?)?((bad|comm|calc|i/o|intf|scan|no|not|no good|pt|arc|out of)[\pZ_]?"
    r"(input|quality|data.*|value|fail(ed|ure)?|time ?out|shut|off(-line)?|sample|result"
    r"|connect(ed)?|created|serv(ice)?)|bad|error|invalid|configure|time ?out)"
)
_OUT_OF_RANGE = r"(?i)(over|under|out of) ?range"


def is_text(cells: Cells) -> bool:
    """Whether a column holds words, and nothing that could be meant as a number."""
    some = _filled_sample(cells)
    return len(some) > 0 and not matches(some, rf"\(?{NUMBER}.*|{_VECTOR}|{_TRUTH}").any()


def is_clock(cells: Cells) -> bool:
    """Whether a column plainly holds dates or times of day."""
    if pa.types.is_temporal(cells.type):
        return True
    some = _filled_sample(cells)
    if matches(some, r"[-+]?\d*[.,]?\d*").all() or not any(
        map(str.isdigit, "".join(some.to_pylist()))
    ):
        return False
    return looks_like_times(cells) or looks_like_dates(cells)


def is_reading(cells: Cells) -> bool:
    return len(_filled_sample(cells)) > 0 and not (is_text(cells) or is_clock(cells))


def _filled_sample(cells: Cells) -> Cells:
    some = sample(cells)
    return some.filter(~matches(some, MISSING))


def named_choices(table: Table, column: int) -> tuple[Floats, str]:
    """Words as numbers in alphabetical order, and the column's title with that code."""
    text = pc.utf8_lower(table.text(column))
    words = pc.unique(text)
    words = words.filter(~matches(words, MISSING)).sort()
    if len(words) > _MOST_NAMES or matches(words, NUMBER).any():
        raise DataError(f"{table.place(0, column)} is neither a number nor one of a few names.")
    code = ", ".join(f"{at} = {word:.40}" for at, word in enumerate(words.to_pylist()))
    values = pc.index_in(text, words).cast(pa.float64())
    return np.array(values, float)[:, None], f"{table.title(column)} ({code})"


def numbers(
    table: Table, columns: list[int], decimal: str | None, *, words: bool, skip: bool
) -> tuple[Floats, list[str], Flags]:
    """The columns side by side, their names, and the rows where a known status stands for a value.

    A cell such as ``[0.1, 2]`` gives several numbers. With ``words`` a column may name choices, and
    with ``skip`` any words among numbers are a blank.
    """
    limits.refuse_past(limits.OBSERVATION_DIMENSIONS, len(columns), "dimensions in a space")
    blocks, names, statuses = [], list[str](), np.zeros(len(table), bool)
    for column in columns:
        if words and is_text(table.columns[column]):
            clean, status = _without_status(table, column, _OUT_OF_RANGE, skip)
            block, title = named_choices(clean, column)
        else:
            (block, status), title = _block(table, column, decimal, skip), table.title(column)
        statuses |= status
        blocks.append(block)
        names += (
            [title] if block.shape[1] == 1 else [f"{title}[{at}]" for at in range(block.shape[1])]
        )
    limits.refuse_past(limits.OBSERVATION_DIMENSIONS, len(names), "dimensions in a space")
    # Whole columns are quickest to scan.
    values = blocks[0] if len(blocks) == 1 else np.vstack([block.T for block in blocks]).T
    if max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)) > _HUGE:
        values[np.abs(values) > _HUGE] = np.nan
    return values, names, statuses


def _without_status(table: Table, column: int, doubtful: str, skip: bool) -> tuple[Table, Flags]:
    text = table.text(column)
    known, status = repeats_match(text, _STATUS), repeats_match(text, doubtful)
    status[status] = ~matches(text.filter(status), f"{MISSING}|{_TRUTH}|[-+]?inf(inity)?")
    table.refuse(
        column,
        status & ~known & (not skip),
        "is not a number. If it is a status that stands for a missing value, --skip-blanks leaves "
        "such steps out",
    )
    return table.with_column(column, pc.if_else(status | known, "", text)), known


def _block(table: Table, column: int, decimal: str | None, skip: bool) -> tuple[Floats, Flags]:
    try:
        return _values(table, column, decimal), np.zeros(len(table), bool)
    except DataError:
        if is_text(table.columns[column]):
            raise
    clean, status = _without_status(table, column, _WORDS, skip)
    return _values(clean, column, decimal), status


def _values(table: Table, column: int, decimal: str | None) -> Floats:
    if pa.types.is_string(table.columns[column].type):
        some = _filled_sample(table.columns[column])
        if matches(some, _VECTOR).any():
            return _vectors(table, column)
        if matches(some, _TRUTH).any():
            return np.where(_blank(table, column), np.nan, flags(table, column))[:, None]
        if matches(some, r"[-+]?\p{Sc}.*").any():
            bare = pc.replace_substring_regex(table.columns[column], r"^([-+]?)\p{Sc} ?", r"\1")
            table = table.with_column(column, bare)
        units = {it and it[1] for it in map(_WITH_UNIT.fullmatch, some.to_pylist())}
        if len(units) == 1 and (unit := units.pop()):
            bare = pc.utf8_rtrim_whitespace(pc.replace_substring(table.columns[column], unit, ""))
            table = table.with_column(column, bare)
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
    return repeats_match(table.text(column), MISSING)


def flags(table: Table, column: int) -> Flags:
    """A column of true and false. An event is often marked only where it happens."""
    if pa.types.is_boolean(table.columns[column].type):
        return np.array(table.columns[column].fill_null(False), bool)
    with suppress(DataError):
        return read_booleans(table, column)
    filled = ~_blank(table, column)
    if not read_booleans(table.rows(filled), column).all():
        table.refuse(column, ~filled, "is neither true nor false")
    return filled


def labels(table: Table, column: int) -> Floats:
    """Labels as numbers, in order of appearance. A blank one continues the one above."""
    codes = np.asarray(table.text(column).dictionary_encode().indices, float)
    return np.asarray(codes[last_filled(_blank(table, column))])


def repeats(table: Table, times: Floats) -> Flags:
    """The rows that copy an earlier one, if no two others have the same time."""
    shared, found = pd.Index(times).duplicated(keep=False), np.zeros(len(table), bool)
    if shared.any():
        rows = pd.DataFrame(dict(enumerate(it.to_pandas() for it in table.rows(shared).columns)))
        found[shared] = rows.duplicated()
    return np.asarray(found & pd.Index(times[~found]).is_unique)


def times(table: Table, column: int, decimal: str | None, date_order: str | None) -> Floats:
    """A counter as it is, or dates and clock times in seconds."""
    cells = table.columns[column]
    if looks_like_times(cells):
        seconds = read_times(table.text(column))
        known = ~np.isnan(seconds)
        seconds[known] = np.unwrap(seconds[known], period=_DAY)
        return seconds
    is_plain = matches(sample(cells), r"-?[\d,]*\.?[\d,]*").all()
    if is_plain or not looks_like_dates(cells):
        return read_numbers(table, column, decimal=decimal)
    return read_instants(table, column, date_order)
