"""Choosing a record's column, and reading its unit and its numbers."""

import re

import numpy as np
import pyarrow.compute as pc

from fewstep.core.errors import DataError, SettingError
from fewstep.reservoir.records.calendar import Dated
from fewstep.reservoir.records.stated_units import written_after
from fewstep.reservoir.units import Unit, find_unit
from fewstep.tables.cells import NUMBER, Floats, Mask, matches, sample
from fewstep.tables.numbers import parse_numbers
from fewstep.tables.table import Table, fold, listing, without_unit

# Names that settle the choice of a column, the surest first.
INFLOW_NAMES = (
    r".*\b(inflows?|qin|afluen\w+|aport\w+|apports?|zufluss|afflusso|tilsig|приток)\b.*",
    r"(mean |daily |monthly )*(q|(stream)?flow|discharge|value|valor|valeur|wert|caudal|debit"
    r"|vazao|abfluss|durchfluss|portata|va|\d+ 00060 00003)( (m3 ?s|cfs|cms|t?af|mm3|hm3|mcm))?",
)
STORAGE_NAMES = (r".*\b(storage|contents)\b.*", "value")
_IDENTIFIER = (
    r".*\b(id|no|nr|number|code?|cd|codigo|flags?|quality|lat|lon|latitude|longitude|param\w*)"
    r"|site|station|gauge|index|unnamed \d+|(water )?year|wy|month|day|hour|doy"
)
_FLAG = r"[*#?]+|[AEPRBeaprb]|\([A-Za-z*]\)"
_ABSURD = 1e20  # From here on: infinity, or the fill value of a binary format.
_NINES = [float(f"{'9' * whole}.{'9' * part}") for whole in range(2, 8) for part in range(4)]
_LOW_CODES = [-code for code in (*_NINES, 901, 902, 998, 8888, 32768)]
_HIGH_CODES = [code for code in _NINES if code >= 999]


def select_rows(table: Table, where: str) -> Table:
    """Keep the rows in which a column has a value, given as ``NAME=VALUE``."""
    name, equals, value = (part.strip() for part in where.partition("="))
    if not equals:
        raise SettingError(f"--where must be a column and a value, such as PARAM=1, not '{where}'.")
    cells = table.text(table.column(name))
    keep = np.asarray(pc.equal(pc.utf8_lower(cells), value.lower()), dtype=bool)
    if not keep.any():
        choices = listing(cells.unique().to_pylist(), 20)
        raise SettingError(f"No row of {table.source} has {where}. Choose from {choices}.")
    return table.rows(keep)


def choose_column(dated: Dated, name: str | None, telling: tuple[str, ...]) -> tuple[int, bool]:
    """Return the column of values, and whether it was picked from several by a ``telling`` name."""
    table = dated.table
    if name is not None:
        return table.column(str(name)), False
    numeric = [at for at in dated.candidates if _holds_numbers(table, at)]
    eligible = [at for at in dated.candidates if not _is_identifier(table, at)]
    choices = [at for at in numeric if at in eligible]
    if len(dated.candidates) == 1 or not any(table.names):
        choices = choices or numeric
    for pattern in telling:
        found = [
            at for at in eligible if re.fullmatch(pattern, fold(without_unit(table.names[at])))
        ]
        found = [at for at in found if at in numeric] or found
        if len(found) == 1:
            return found[0], len(choices) > 1
        if found:
            break
    if len(choices) == 1:
        return choices[0], False
    if not choices:
        raise DataError(f"{table.source} has no column of numbers beside its dates.")
    described = (
        " = ".join(f"'{it:.60}'" for it in dict.fromkeys([table.title(at), *table.labels[at][-4:]]))
        for at in choices[:60]
    )
    raise DataError(
        f"{table.source} has {len(choices)} columns of numbers. Choose one with --column:\n  "
        + "\n  ".join(described)
    )


def _holds_numbers(table: Table, column: int) -> bool:
    cells = table.text(column)
    cells = sample(
        cells.filter(matches(cells, r".*\p{Nd}.*") & ~matches(cells, r"-9{3,}(\.[09]*)?"))
    )
    return bool(2 * matches(cells, rf"{NUMBER}\s*(\PN*|\pL.{{0,5}})").sum() > len(cells))


def _is_identifier(table: Table, column: int) -> bool:
    if name := fold(table.names[column]):
        return bool(re.fullmatch(_IDENTIFIER, name))
    # Without a name: a station's number, or a count of the rows.
    steps = np.diff(parse_numbers(table, column, decimal=".").clip(-_ABSURD, _ABSURD))
    return bool((steps == 1).all() or ((steps == 0).all() and not any(table.names)))


def read_values(table: Table, column: int, unit: Unit, decimal: str | None) -> tuple[Floats, Mask]:
    """Return a column's numbers, NaN where it has none, and the cells with unreadable digits."""
    units = [rf"\Q{it}\E" for it in written_after(table, column) if find_unit(it) == unit]
    values = parse_numbers(table, column, decimal=decimal, suffix="|".join([_FLAG, *units]))
    unreadable = np.isnan(values)
    if unreadable.any():
        unreadable &= matches(table.text(column), r"(?s)([^#].*)?\p{Nd}.*")
    values[abs(values) >= _ABSURD] = np.nan
    values[_is_code(values)] = np.nan
    return values, unreadable


def _is_code(values: Floats) -> Mask:
    """Return the values such as -999 that mean "missing": those that no true value comes near."""
    low, high = np.isin(values, _LOW_CODES), np.isin(values, _HIGH_CODES)
    true = values[~low & ~high & np.isfinite(values)]
    negative = true[true < 0]
    if len(negative) > 2 and (negative == negative[0]).all() and negative[0] in (-1, -9):
        return np.isin(values, [*_LOW_CODES, negative[0]])
    far_below, far_above = values < 3 * true.min(initial=0), values > 10 * true.max(initial=0)
    return np.asarray((low & far_below) | (high & far_above & (len(true) > 0)))
