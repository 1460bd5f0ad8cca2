"""Telling the numbers that stand for "missing", such as -999, from true values."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewstep.core.errors import SettingError
from fewstep.tables.cells import Floats, Mask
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
_TYPE_LIMITS = [2**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)]
_EITHER_SIGN = [*_REPEATED, *_NEARLY_NINES, *_TYPE_LIMITS]
_NEGATIVE = [*_EITHER_SIGN, 9.9, 77, 88, 99, 901, 902, 999.25]
# In single precision, which is how binary formats hold -999.9.
_CODES = np.array([*(it for it in _EITHER_SIGN if it >= 777), *(-it for it in _NEGATIVE)], "f4")
_NINES = np.array([it for it in _REPEATED if it >= 9999 and str(it)[0] == "9"], "f4")
_POWERS_OF_TEN = (-(10.0 ** np.arange(2, 20))).astype("f4")
_DECLARATION = re.compile(
    r"(?i)missing|no.?data|fill.?value|invalid|fehlwert|ausfall|manquant|faltante|sin dato"
)


def is_missing(table: Table, column: int, values: Floats, named: object) -> Mask:
    """Return which ``values`` are codes: ``named`` by the user, declared above, or plain to see.

    With ``named="none"``, nothing is taken for a code by its looks.
    """
    words = [] if named is None else re.split(r"""[\s;'"\[\]()]+|,(?=[-+\s])""", str(named))
    missing = (np.abs(values) >= ABSURD) | _is_named(table, column, values, words)
    single = np.where(missing, np.nan, values).astype("f4")
    missing |= np.isin(single, np.array(_declared(table), "f4"))
    if "none" not in words:
        missing |= _is_code(np.where(missing, np.nan, single))
    return np.asarray(missing)


def _is_named(table: Table, column: int, values: Floats, words: list[str]) -> Mask:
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
    for line in map(" ".join, table.header):
        codes += re.findall(r"RINVAL(-?\d{1,12}(?:\.\d+)?)", line)
        if _DECLARATION.search(line):
            codes += re.findall(r"(?<![\w.])(?:-\d{1,12}|9{3,12})(?:\.\d+)?\b", line)
    return list(map(float, codes))


def _is_code(values: Floats) -> Mask:
    """Return the values that are patterned or recur exactly, and that stand apart from the rest."""
    known = values[np.isfinite(values)]
    is_rounded = 2 * np.count_nonzero(known % 100) < np.count_nonzero(known > 0)
    codes = np.append(_CODES, _POWERS_OF_TEN[2 * is_rounded :])
    kinds, counts = np.unique(known[(known < 0) | np.isin(known, codes)], return_counts=True)
    patterned = np.isin(kinds, codes)
    true = known[~np.isin(known, codes)]
    highest = true.max() if (true >= 0).any() else np.inf
    # Computed inflows fall below zero by varying amounts, and never by far more than they rise.
    recurs = (counts > 2) & (kinds == np.round(kinds)) & ((kinds <= -9) | (kinds == -1))
    recurs &= np.count_nonzero(recurs & ~patterned) <= 2
    suspect = patterned | recurs | (-kinds > np.where(counts > 1, 10, 100) * (highest or np.inf))
    lowest = kinds[~suspect].min(initial=0)

    def beyond(below: float, above: float) -> Mask:
        return np.asarray((kinds < below * lowest) | (kinds > above * highest))

    # Amid true values, one -999 is chance. One that keeps coming is not.
    frequent = patterned & (counts > 2 * counts[~suspect].max(initial=1)) & beyond(0, 2)
    nines = np.isin(np.abs(kinds), _NINES) & np.where(counts > 2, beyond(1, 1), beyond(2, 2))
    return np.isin(values, kinds[(suspect & beyond(3, 10)) | frequent | nines])
