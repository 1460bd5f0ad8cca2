"""Splitting text into rows of cells."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewstep.core.errors import DataError
from fewstep.tables.cells import Cells, Ints, check_size

_ROWS = pa.list_(pa.string())
_SAMPLE_CHARACTERS = 200_000
_SPACED_DECIMAL_COMMAS = re.compile(r"\s*[^\s,]+(\s+-?\d+(,\d+)?)+\s*")
# Between spaces, a bracketed unit stays with its name, and a date with its month's name.
_WORD = re.compile(r'"[^"]*"|\d\d? [A-Za-z]{3} \d{4}\b|\S+(?: [(\[][^\d)\]][^)\]]*[)\]])?')
_NUMERIC = re.compile(r"[-+.]*\d")


def split_text(text: str, source: str) -> tuple[Cells, Ints, str]:
    """Return the rows of ``text`` as lists of cells, their line numbers, and the separator."""
    separator = _separator(text)
    lines = text.count("\n") + 1
    check_size(source, lines, text.count(separator) // lines if separator != " " else 1)
    if separator == " ":
        return pa.array(_split_spaced(text, source), _ROWS), np.arange(1, lines + 1), separator
    # Only the lines up to the last quotation mark need a CSV parser.
    end = (text.find("\n", text.rfind('"')) + 1 or len(text)) if '"' in text else 0
    batches, numbers = _split_quoted(text[:end], separator, source)
    batches.append(pc.split_pattern(pc.split_pattern([text[end:]], "\n").flatten(), separator))
    first_plain = text.count("\n", 0, end) + 1
    plain = np.arange(first_plain, first_plain + len(batches[-1]))
    return pa.concat_arrays(batches), np.append(np.array(numbers, dtype=int), plain), separator


def _separator(text: str) -> str:
    """Return the first of tab, semicolon, bar and comma that most rows hold, or else a space."""
    half = _SAMPLE_CHARACTERS // 2
    lines = (text if len(text) <= 2 * half else text[:half] + text[-half:]).split("\n")
    if declared := re.fullmatch(r'"?sep=([\t;|,])"?[\t;|, ]*', lines[0]):
        return declared[1]
    lines = [re.sub('"[^"]*"', "0", line) for line in lines if not line.startswith("#")]
    rows = [line for line in lines if re.search(r"\d", line)] or lines
    # Prose above and below the table says little about the table.
    rows = [row for row in rows if 2 * len(re.findall(r"[^\W\d]", row)) < len(row)] or rows
    for separator in "\t;|,":
        if 2 * sum(separator in row for row in rows) > len(rows):
            others = (line for line in lines if not _SPACED_DECIMAL_COMMAS.fullmatch(line))
            if separator != "," or any("," in line for line in others):
                return separator
    return " "


def _split_quoted(text: str, separator: str, source: str) -> tuple[list[Cells], list[int]]:
    """Return batches of rows, and the line on which each row starts."""
    # An empty line is added, which comes out as an empty row unless a quote is still open.
    stream = io.StringIO(text.removesuffix("\n") + "\n\n")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    batches, starts = [], [1]
    try:
        while True:
            batch = []
            for row in islice(reader, 10_000):
                batch.append(row)
                starts.append(reader.line_num + 1)
            if not batch:
                break
            batches.append(pa.array(batch, _ROWS))
    except csv.Error:
        starts.append(0)
    else:
        if not row:
            return batches, starts[:-1]
    raise DataError(f"{source}, line {starts[-2]}: a quotation mark is never closed.")


def _split_spaced(text: str, source: str) -> list[list[str]]:
    """Split at spaces. Where columns are aligned, an empty cell keeps its place."""
    lines = [re.sub("^#", " ", line).expandtabs() for line in text.split("\n")]
    rows = [_WORD.findall(line) for line in lines]
    numeric = [2 * sum(bool(_NUMERIC.match(word)) for word in row) > len(row) for row in rows]
    counts = Counter(len(row) for row, is_data in zip(rows, numeric, strict=True) if is_data)
    width = max(counts, key=lambda count: (counts[count], count), default=0)
    full = [at for at, row in enumerate(rows) if numeric[at] and len(row) == width]
    if width < 2:
        return [[line.strip()] for line in text.split("\n")]
    check_size(source, len(rows), width)
    spans = np.array(
        [
            [word.span() for word in _WORD.finditer(lines[at])]
            for at in full[:: len(full) // 500 + 1]
        ]
    )
    starts, ends = spans[..., 0].min(axis=0), spans[..., 1].max(axis=0)
    aligned = bool((ends[:-1] < starts[1:]).all())
    ends_in_number = _NUMERIC.match(rows[full[0]][-1])
    for at, (original, row) in enumerate(zip(text.split("\n"), rows, strict=True)):
        phrases = re.split(r"\s\s+", lines[at].strip())
        if len(row) > width and len(phrases) == width:
            rows[at] = phrases
        elif 0 < len(row) < width:
            edges = np.array([word.span() for word in _WORD.finditer(lines[at])])
            places = np.searchsorted((ends[:-1] + starts[1:]) / 2, edges.mean(axis=1)).tolist()
            # Numbers of a like length look aligned by chance, so each must meet its column's edge.
            flush = (edges == np.stack([starts, ends], axis=1)[places]).any(axis=1).all()
            if aligned and len(set(places)) == len(places) and (flush or not numeric[at]):
                placed = dict(zip(places, row, strict=True))
                rows[at] = [placed.get(place, "") for place in range(width)]
            elif (
                ends_in_number and len(row) > 1 and at < full[-1] and all(map(_NUMERIC.match, row))
            ):
                raise DataError(
                    f"{source}, line {at + 1}: there are {len(row)} values where other lines have "
                    f"{width}, and spaces do not show which are missing. Write NA in their place."
                )
        rows[at] = [cell.strip('"') for cell in rows[at]]
        if original.startswith("#") and row:
            rows[at][0] = f"# {rows[at][0]}"
    return rows
