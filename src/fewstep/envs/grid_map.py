"""Reading a grid world's map from text."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fewstep.core.errors import DataError

OPEN, WALL, START, GOAL, CLIFF = b".#SGC"
_KEY = "A map has . for open, # for a wall, S for the start, G for a goal and C for a cliff."


def parse_map(text: str | Sequence[str]) -> NDArray[np.uint8]:
    """The cells of a map, row by row. Case, blank lines and separators do not matter."""
    lines = text.splitlines() if isinstance(text, str) else list(text)
    rows: dict[int, str] = {}
    for number, line in enumerate(lines, start=1):
        if row := re.sub(r"[\s,;]", "", str(line)).upper():
            if strange := sorted(set(row) - set(".#SGC")):
                raise DataError(f"Line {number} of the map has {strange[0]!r}. {_KEY}")
            rows[number] = row
    width = len(next(iter(rows.values()), ""))
    for number, row in rows.items():
        if len(row) != width:
            raise DataError(f"Line {number} of the map has {len(row)} cells, not {width}. {_KEY}")
    cells = "".join(rows.values())
    if cells.count("S") != 1 or "G" not in cells:
        raise DataError(f"A map needs exactly one S and at least one G. {_KEY}")
    return np.frombuffer(cells.encode(), np.uint8).reshape(len(rows), width)
