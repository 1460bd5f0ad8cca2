"""Reading a column as numbers, with either decimal mark and any grouping of thousands."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewstep.core.arrays import Flags, Floats
from fewstep.core.errors import DataError
from fewstep.tables.cells import (
    MISSING,
    Cells,
    as_flags,
    as_text,
    holds_any,
    matches,
    repeats_match,
    sample,
)
from fewstep.tables.table import Table

_SPACERS = " '\u2019"


def _spelling(mark: str, group: str) -> str:
    # Indian grouping has pairs of digits before the last three.
    whole = (
        rf"\d+|[1-9]\d{{0,2}}([{group}{_SPACERS}]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}"
    )
    return rf"[-+]?(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"


_POINT, _COMMA = _spelling(".", ","), _spelling(",", ".")
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_TRUE, _FALSE = r"(?i:true|t|yes|y)", r"(?i:false|f|no|n)"


def read_numbers(table: Table, column: int, *, decimal: str | None = None) -> Floats:
    """Return a column's numbers, NaN for an empty or missing cell. Other text is an error."""
    values = parse_numbers(table, column, decimal=decimal)
    if np.count_nonzero(unread := np.isnan(values)) > (cells := table.columns[column]).null_count:
        unread[unread] = ~matches(as_text(cells.filter(unread)), MISSING)
        table.refuse(column, unread, "is not a number")
    return values


def read_booleans(table: Table, column: int) -> Flags:
    """Return a column of true and false, yes and no, or 1 and 0."""
    text = table.text(column).dictionary_encode()
    true = repeats_match(text, rf"{_TRUE}|1([.,]0*)?")
    false = repeats_match(text, rf"{_FALSE}|0([.,]0*)?")
    table.refuse(column, ~(true | false), "is neither true nor false")
    return true


def parse_numbers(
    table: Table, column: int, *, decimal: str | None = None, suffix: str | None = None
) -> Floats:
    """Return a column's numbers, and NaN for any other cell.

    ``decimal`` is the decimal mark, needed only if the table leaves 1,234 or 1.234 in doubt.
    ``suffix`` is a regular expression for what may follow a number, such as its unit.
    """
    cells = table.columns[column]
    if pa.types.is_temporal(cells.type):
        return np.full(len(cells), np.nan)
    if not pa.types.is_string(cells.type):
        return _floats(cells)
    marks = {decimal} if decimal else _marks(sample(cells))
    if not marks and (table.separator == "," or not holds_any(cells, b".,")):
        marks = {"."}
    if len(marks) == 1 and (values := _plain(cells, marks.pop())) is not None:
        return values
    coded = as_text(cells).dictionary_encode()
    return _spelled(table, column, coded, decimal, suffix)[np.asarray(coded.indices)]


def _plain(cells: Cells, mark: str) -> Floats | None:
    """Return the numbers if every cell is one without groups, or else has no digit at all."""
    if mark == ",":
        if holds_any(cells, b"."):
            return None
        nulls, offsets, data = cells.buffers()
        text = np.frombuffer(data, np.uint8)
        swapped = pa.py_buffer(text + (text == ord(",")) * np.uint8(ord(".") - ord(",")))
        cells = pa.Array.from_buffers(
            cells.type, len(cells), [nulls, offsets, swapped], -1, cells.offset
        )
    some = cells[:: 1 + len(cells) // 200]
    for is_whole in (True, False):
        with suppress(pa.ArrowInvalid):  # Each cell that fails is slow, so a few are tried first.
            _floats(some if is_whole else _without_words(some))
            return _floats(cells if is_whole else _without_words(cells))
    return None


def _without_words(cells: Cells) -> Cells:
    return pc.if_else(pc.match_substring_regex(cells, r"\pN|^(?i:[-+]?inf(inity)?)$"), cells, None)


def _spelled(
    table: Table, column: int, coded: Cells, decimal: str | None, suffix: str | None
) -> Floats:
    """Return the number in each of a column's different cells, however it is written."""
    cells = pc.replace_substring(pc.utf8_normalize(coded.dictionary, "NFKC"), "−", "-")
    if suffix:
        cells = pc.replace_substring_regex(cells, rf"(\d)\s*(?:{suffix})$", r"\1")
    point, comma = matches(cells, _POINT), matches(cells, _COMMA)
    if decimal is None and matches(cells, _EITHER).any():
        point &= ~comma | (_decimal_mark(table, column, cells, coded.indices) == ".")
    elif decimal is not None:
        point, comma = point & (decimal == "."), comma & (decimal == ",")
    plain = pc.if_else(point, pc.replace_substring(cells, ",", ""), None)
    if (comma & ~point).any():
        swapped = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
        plain = pc.if_else(comma & ~point, swapped, plain)
    return _floats(pc.replace_substring_regex(plain, f"[{_SPACERS}]", ""))


def _floats(cells: Cells) -> Floats:
    numbers = cells.cast(pa.float64(), safe=False)
    if not (pa.types.is_string(cells.type) and len(cells)):
        return np.array(numbers, dtype=float)
    values = np.frombuffer(numbers.buffers()[1], float, len(numbers), 8 * numbers.offset)  # no copy
    if numbers.null_count:
        values[as_flags(numbers.is_null())] = np.nan
    return values


def _marks(cells: Cells) -> set[str]:
    """Return the decimal marks that some cell can only be read with."""
    point, comma = matches(cells, _POINT), matches(cells, _COMMA)
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _decimal_mark(table: Table, column: int, cells: Cells, by_row: Cells) -> str:
    """Settle 1,234 or 1.234 by the column, else by the table, else by the custom of the format."""
    around = pa.concat_arrays([sample(it) for it in table.columns])
    marks = _marks(cells) or _marks(around)
    if re.search(r"-9{3,}\.0", table.preamble):
        marks = marks or {"."}  # The preamble spells out its code for a missing value.
    if len(marks) == 1:
        return marks.pop()
    doubtful = matches(cells, _EITHER)
    has_comma = matches(cells.filter(doubtful), ".*,.*").any()
    # Semicolons and dotted dates come from where either mark may be the decimal one.
    is_mixed = table.separator == ";" or matches(around, r"\d\d?\.\d\d?\.\d+.*").any()
    # Whole hundreds beside 1,234 are its smaller kin. Nothing vouches for 1.234 in that way, but
    # commas between cells, or cells that a program holds as text, suggest a decimal point.
    has_hundreds = matches(cells, r"\d{3}").any()
    is_usual = has_hundreds if has_comma else not (has_hundreds or table.separator)
    if not marks and ((is_usual and not is_mixed) or (table.separator == "," and not has_comma)):
        return "."
    row = int(doubtful[np.asarray(by_row)].argmax())
    whole, mark, rest = re.split("([.,])", cells[by_row[row].as_py()].as_py())
    other = "," if mark == "." else "."
    raise DataError(
        f"{table.place(row, column)} could have thousands or decimals. Give --decimal {mark} if it "
        f"is {whole} and a fraction, or --decimal {other} if it is {whole}{rest}."
    )
