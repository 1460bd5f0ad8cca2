"""Splitting text into rows of cells."""

import re
from collections.abc import Callable
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fewstep.core.arrays import Ints
from fewstep.core.errors import DataError
from fewstep.tables.cells import Cells, check_size
from fewstep.tables.grid import Grid, from_rows
from fewstep.tables.spaced import split_spaced

_EDGE, _EDGE_LINES = 30_000, 150  # How many bytes and lines at either end show the separator.
_BLOCK = 2**20
_SPACED_NUMBERS = re.compile(r"\s*[^\s,]+(\s+-?\d+([.,]\d+)*)+\s*")


def split_text(content: bytes, source: str) -> tuple[Grid, str]:
    """Return the cells of UTF-8 text, and the separator between them."""
    edges = content if len(content) <= 2 * _EDGE else content[:_EDGE] + content[-_EDGE:]
    separator, is_quoted = _separator(edges.decode(errors="ignore")), b'"' in content
    lines = int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n"))) + 1
    check_size(source, lines, 1)
    if separator == " ":
        return from_rows(split_spaced(content.decode(), source), source), separator
    if not is_quoted:
        columns, lengths = _split_rows(content, separator, source, is_quoted)
        return Grid(columns, lengths, np.arange(1, len(lengths) + 1)), separator
    if b' "' in content:  # Arrow honours a quotation mark only at the very start of a cell.
        content = re.sub(rf' (?<=[\n{separator}] ) *"'.encode(), b'"', content)
    # An empty line is added, which is a row of its own unless a quotation is still open.
    columns, lengths = _split_rows(content + b"\n\n", separator, source, is_quoted)
    heights = np.ones(len(lengths), dtype=int)
    if len(lengths) != lines + 1:
        for cells in columns:
            heights += np.asarray(pc.count_substring(cells, "\n"))
    starts = np.cumsum(heights) - heights + 1
    if heights[-1] > 1:
        raise DataError(f"{source}, line {starts[-1]}: a quotation mark is never closed.")
    return Grid(columns, lengths, starts), separator


def _separator(text: str) -> str:
    """Return the first of tab, semicolon, bar and comma that most rows hold, or else a space."""
    lines = text.split("\n")
    if declared := re.fullmatch(r'"?sep=([\t;|,])"?[\t;|, ]*', lines[0]):
        return declared[1]
    if len(lines) > 2 * _EDGE_LINES:
        del lines[_EDGE_LINES:-_EDGE_LINES]
    lines = [re.sub('"[^"]*"', "0", line) for line in lines if not line.startswith("#")]
    rows = [line for line in lines if re.search(r"\d", line)] or lines
    # Prose above and below the table says little about the table.
    rows = [row for row in rows if 2 * len(re.findall(r"[^\W\d]", row)) < len(row)] or rows
    # Commas within numbers do not separate, unless a header says so: "20240131 0900,5".
    headed = any("," in line and not _SPACED_NUMBERS.fullmatch(line) for line in lines)
    spaced = [
        row for row in rows if _SPACED_NUMBERS.fullmatch(row) and len(row.split()) > 1 + headed
    ]
    for separator in "\t;|" if 2 * len(spaced) > len(rows) else "\t;|,":
        if 2 * sum(separator in row for row in rows) > len(rows):
            return separator
    return " "


def _split_rows(
    content: bytes, separator: str, source: str, is_quoted: bool
) -> tuple[list[Cells], Ints]:
    """Return the columns and each row's length, with short rows padded."""
    odd: list[csv.InvalidRow] = []

    def set_aside(row: csv.InvalidRow) -> str:
        odd.append(row)
        return "skip"

    # Arrow takes rows of one length. Titles and the like are padded, and put back in their place.
    half = len(content) // 2
    middle = re.sub(b'"[^"\n]*"', b"", content[half : half + _EDGE].partition(b"\n")[2])
    usual = 1 + mode(line.count(separator.encode()) for line in middle.split(b"\n"))
    check_size(source, 1, usual)
    columns = _parse(content, separator, usual, is_quoted, set_aside)
    lengths = np.full(len(columns[0]) + len(odd), usual)
    if not odd:
        return columns, lengths
    places = np.array([row.number - 1 for row in odd])
    lengths[places] = [row.actual_columns for row in odd]
    width = max(usual, int(lengths.max()))
    check_size(source, len(lengths), width)
    if is_quoted and odd[-1].number == len(lengths):  # It has swallowed the empty line.
        odd[-1] = odd[-1]._replace(text=f'{odd[-1].text}\n"')
    padded = "".join(f"{row.text}{separator * (width - row.actual_columns)}\n" for row in odd)
    order = np.insert(
        np.arange(len(columns[0])),
        places - np.arange(len(odd)),
        range(len(columns[0]), len(lengths)),
    )
    columns += [pa.repeat("", len(columns[0]))] * (width - usual)
    for at, cells in enumerate(_parse(padded.encode(), separator, width, True)):
        columns[at] = pa.concat_arrays([columns[at], cells]).take(order)
    return columns, lengths


def _parse(
    content: bytes,
    separator: str,
    width: int,
    is_quoted: bool,
    on_odd: Callable[..., str] | None = None,
) -> list[Cells]:
    # Blocks that fit the cache are quicker, but must hold whole rows, however long those are.
    halves = range(0, len(content), _BLOCK // 2)
    is_short = not is_quoted and all(
        content.find(b"\n", at, at + _BLOCK // 2) >= 0 for at in halves[:-1]
    )
    names = [str(at) for at in range(width)]
    table = csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(
            column_names=names,
            use_threads=False,
            block_size=_BLOCK if is_short else len(content) + 1,
        ),
        csv.ParseOptions(
            delimiter=separator,
            ignore_empty_lines=False,
            newlines_in_values=True,
            invalid_row_handler=on_odd,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return [it.chunk(0) if it.num_chunks == 1 else it.combine_chunks() for it in table.columns]
