"""Telling the numbers that stand for "missing", such as -999, from true values."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewstep.core.arrays import Flags, Floats
from fewstep.core.errors import SettingError
from fewstep.tables.codes import LARGE_CODES, SMALL_CODES, is_among
from fewstep.tables.table import Table

ABSURD = 1e20  # From here on: infinity, or the fill value of a binary format.
_REPEATED = [
    float(f"{digit * whole}.{digit * part}")
    for digit in "123456789"
    for whole in range(1, 11)
    for part in range(5)
    if whole + part >= 3 and (whole > 1 or digit > "6")
]
_NEARLY_NINES = [10**digits - less for digits in range(3, 8) for less in (2, 3, 4, 10)]
_POSITIVE = [*LARGE_CODES, *_NEARLY_NINES, *(it for it in _REPEATED if it >= 777)]
_NEGATIVE = [*_POSITIVE, *SMALL_CODES, *_REPEATED, 9.9, 77, 88, 901, 902]
_CODES = [*_POSITIVE, *(-it for it in _NEGATIVE)]
_NINES = [it for it in _REPEATED if it >= 9999 and str(it)[0] == "9"]
_POWERS_OF_TEN = [-(10.0**power) for power in range(2, 20)]
_DECLARATION = re.compile(
    r"(?i)missing|no.?data|fill.?value|invalid|fehlwert|ausfall|manquant|faltante|sin dato"
)


def is_missing(table: Table, column: int, values: Floats, named: object) -> Flags:
    """Return which ``values`` are codes: ``named`` by the user, declared above, or plain to see.

    With ``named="none"``, nothing is taken for a code by its looks.
    """
    words = [] if named is None else re.split(r"""[\s;'"\[\]()]+|,(?=[-+\s])""", str(named))
    missing = (np.abs(values) >= ABSURD) | _is_named(table, column, values, words)
    missing |= is_among(values, _declared(table))
    if "none" not in words:
        missing |= _is_code(np.where(missing, np.nan, values).astype("f4"))
    return np.asarray(missing)


def could_be_true(cell: str) -> bool:
    """Tell whether a cell holds a negative whole number without the looks of a code."""
    if not re.fullmatch(r"-\d{1,4}(\.0*)?", cell):
        return False
    return not is_among(np.array(float(cell)), [-1, -9, *_CODES, *_POWERS_OF_TEN])


def _is_named(table: Table, column: int, values: Floats, words: list[str]) -> Flags:
    named = np.zeros(len(values), dtype=bool)
    for word in filter(None, words):
        written = np.asarray(pc.equal(table.text(column), pa.scalar(word)), dtype=bool)
        if "," in word and not written.any():
            raise SettingError(
                f"--missing {word} could be one code or several. Write decimals with a point, "
                "and a space between codes."
            )
        named |= written
        if re.fullmatch(r"[-+]?\d*\.?\d+\.?([eE][-+]?\d+)?", word):
            named |= np.isclose(values, float(word.rstrip(".")), rtol=1e-7, atol=0)
    return named


def _declared(table: Table) -> list[float]:
    """Return the codes that the preamble gives. A positive number there may be a count instead."""
    codes = []
    for line in table.preamble.split("\n"):
        codes += re.findall(r"RINVAL(-?\d{1,12}(?:\.\d+)?)", line)
        if _DECLARATION.search(line):
            codes += re.findall(r"(?<![\w.])(?:-\d{1,12}|9{3,12})(?:\.\d+)?\b", line)
    return list(map(float, codes))


def _is_code(values: Floats) -> Flags:
    """Return the values that are patterned or recur exactly, and that stand apart from the rest."""
    known = values[np.isfinite(values)]
    is_rounded = 2 * np.count_nonzero(known % 100) < np.count_nonzero(known > 0)
    codes = _CODES + _POWERS_OF_TEN[2 if is_rounded else 0 :]
    coded = is_among(known, codes)
    kinds, counts = np.unique(known[(known < 0) | coded], return_counts=True)
    patterned, true = is_among(kinds, codes), known[~coded]
    highest = true.max() if (true >= 0).any() else np.inf
    # Computed inflows fall below zero by varying amounts, and never by far more than they rise.
    recurs = (counts > 2) & (kinds == np.round(kinds)) & ((kinds <= -9) | (kinds == -1))
    recurs &= np.count_nonzero(recurs & ~patterned) <= 2
    suspect = patterned | recurs | (-kinds > np.where(counts > 1, 10, 100) * (highest or np.inf))
    suspect &= ~np.isin(kinds, _steps_below_zero(known))
    lowest = kinds[~suspect].min(initial=0)

    def beyond(below: float, above: float) -> Flags:
        return np.asarray((kinds < below * lowest) | (kinds > above * highest))

    # Amid true values, one -999 is chance. One that keeps coming is not.
    frequent = patterned & suspect & (counts > 2 * counts[~suspect].max(initial=1)) & beyond(0, 2)
    nines = is_among(np.abs(kinds), _NINES) & np.where(counts > 2, beyond(1, 1), beyond(2, 2))
    return np.isin(values, [*kinds[(suspect & beyond(3, 10)) | frequent | nines], *_stuck(known)])


def _steps_below_zero(known: Floats) -> Floats:
    """Return the negative values that go on from zero by the step of a coarsely rounded record."""
    positive = known[(known > 0) & (known < 2**31)]
    step = np.gcd.reduce(positive.astype(int)) if (positive % 1 == 0).all() else 0
    if step < 5 or not (known == 0).any():
        return known[:0]
    below = np.unique(known[known < 0])[::-1]
    return np.asarray(below[below == -step * np.arange(1, len(below) + 1)])


def _stuck(known: Floats) -> Floats:
    """Return the codes that stand for days on end, as a flood within the true range never does."""
    starts = np.flatnonzero(np.diff(known, prepend=np.nan) != 0)
    held, lengths = known[starts], np.diff(starts, append=len(known))
    coded = is_among(np.abs(held), [*LARGE_CODES, *_NINES])
    if not (held[~coded] != 0).any():
        return held[:0]
    usual = lengths[~coded & (held != 0)].max()
    is_long = lengths > np.where(is_among(np.abs(held), _NINES), 2, max(2 * usual, 6))
    return np.asarray(held[coded & is_long])
