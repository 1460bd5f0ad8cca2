"""Reading a grid world's map from text."""

import itertools
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fewstep.core.errors import DataError

OPEN, WALL, START, GOAL, CLIFF = b".#SGC"
_KEY = "A map has . for open, # for a wall, S for the start, G for a goal and C for a cliff."


def parse_map(text: str | Sequence[str]) -> NDArray[np.uint8]:
    """The cells of a map, row by row. Case, blank lines, separators and a title do not matter."""
    lines = text.splitlines() if isinstance(text, str) else map(str, text)
    rows = {number: row for number, line in enumerate(lines, start=1) if (row := _cells(line))}
    width = next((len(row) for row in rows.values() if not _strange(row)), 0)
    for number in list(itertools.takewhile(lambda number: _is_title(rows[number], width), rows)):
        del rows[number]
    for number, row in rows.items():
        if strange := _strange(row):
            what = "an empty cell" if strange[0] == " " else repr(strange[0])
            raise DataError(f"Line {number} of the map has {what}. {_KEY}")
        if len(row) != width:
            raise DataError(f"Line {number} of the map has {len(row)} cells, not {width}. {_KEY}")
    cells = "".join(rows.values())
    if cells.count("S") != 1 or "G" not in cells:
        raise DataError(f"A map needs exactly one S and at least one G. {_KEY}")
    return np.frombuffer(cells.encode(), np.uint8).reshape(len(rows), width)


def _cells(line: str) -> str:
    """A character for each cell, and a space for one that a spreadsheet left empty."""
    fields = re.split("[,;\t]", re.sub(r'[^\S\t]|"', "", line).upper())
    return "".join(field or " " for field in fields).strip()


def _strange(row: str) -> list[str]:
    return sorted(set(row) - set(".#SGC"))


def _is_title(row: str, width: int) -> bool:
    """A row of the map with a slip in it has the map's width, or few strange characters."""
    return len(row) != width and len(_strange(row.replace(" ", ""))) > 2
