"""Splitting text into rows of cells."""

import csv
import io
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from fewstep.core.errors import DataError
from fewstep.tables.cells import check_size
from fewstep.tables.grid import Grid, from_rows, stack
from fewstep.tables.spaced import split_spaced

_EDGE = 30_000  # How many characters at either end may be titles and footnotes.
_SPACED_NUMBERS = re.compile(r"\s*[^\s,]+(\s+-?\d+([.,]\d+)*)+\s*")


def split_text(text: str, source: str) -> tuple[Grid, str]:
    """Return the cells of ``text``, and the separator between them."""
    separator, lines = _separator(text), text.count("\n") + 1
    check_size(source, lines, 1)
    if separator == " ":
        return from_rows(split_spaced(text, source), source), separator
    # Titles and footnotes make the ends ragged. Between them, a faster parser can usually serve.
    start, end = text.find("\n", _EDGE) + 1, text.rfind("\n", 0, -_EDGE) + 1
    if 0 < start < end:
        with suppress(pa.ArrowInvalid, DataError):
            head = _split_ragged(text[:start], separator, source, 1)
            body = _split_regular(
                text[start:end], separator, source, text.count("\n", 0, start) + 1
            )
            tail = _split_ragged(text[end:], separator, source, lines - text.count("\n", end))
            if body and body[-1].lines[-1] + 1 == tail[0].lines[0]:  # No cell spans lines.
                return stack([*head, *body, *tail], source), separator
    return stack(_split_ragged(text, separator, source, 1), source), separator


def _separator(text: str) -> str:
    """Return the first of tab, semicolon, bar and comma that most rows hold, or else a space."""
    lines = (text if len(text) <= 2 * _EDGE else text[:_EDGE] + text[-_EDGE:]).split("\n")
    if declared := re.fullmatch(r'"?sep=([\t;|,])"?[\t;|, ]*', lines[0]):
        return declared[1]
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


def _split_ragged(text: str, separator: str, source: str, line: int) -> list[Grid]:
    """Split any rows, the first of which stands on ``line``, a batch at a time."""
    # An empty line is added, which comes out as an empty row unless a quote is still open.
    stream = io.StringIO(text.removesuffix("\n") + "\n\n")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    rows: list[list[str]] = []
    grids, starts = [], [line]
    with suppress(csv.Error):  # A cell that runs on and on.
        for row in reader:
            if len(rows) == 10_000:
                grids.append(from_rows(rows, source, starts[:-1]))
                rows, starts = [], starts[-1:]
            rows.append(row)
            starts.append(line + reader.line_num)
        if not rows[-1]:
            return [*grids, from_rows(rows[:-1], source, starts[:-2])]
        starts.pop()
    raise DataError(f"{source}, line {starts[-1]}: a quotation mark is never closed.")


def _split_regular(text: str, separator: str, source: str, line: int) -> list[Grid]:
    """Split rows of one length, or return nothing where the two parsers would differ."""
    if '"' in text and f"{separator} " in text:
        return []
    width = len(next(csv.reader([text[: text.find("\n")][:_EDGE]], delimiter=separator))) or 1
    check_size(source, 1, width)
    names = [str(at) for at in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(text.encode()),
        arrow_csv.ReadOptions(column_names=names, use_threads=False),
        arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    grids = []
    for batch in table.to_batches():
        grids.append(Grid(batch.columns, np.full(len(batch), width), line + np.arange(len(batch))))
        line += len(batch)
    return grids
