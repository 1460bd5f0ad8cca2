"""Choosing a record's column, and reading its unit and its numbers."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewstep.core.errors import DataError, SettingError
from fewstep.reservoir.records.calendar import Dated
from fewstep.reservoir.units import Unit, find_unit, parse_unit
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
_SCALE = re.compile(r"\d{3}|10\W*\d|thousand|mil|mio|billion|\bx\b|×", re.IGNORECASE)
_FLAG = r"[*#?]+|[AEPRBeaprb]|\([A-Za-z*]\)"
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
        return table.column(name), False
    numeric = [at for at in dated.candidates if _holds_numbers(table, at)]
    choices = [at for at in numeric if not _is_identifier(table, at)] or numeric
    if len(choices) == 1:
        return choices[0], False
    if not choices:
        raise DataError(f"{table.source} has no column of numbers beside its dates.")
    for pattern in telling:
        bare = {at: fold(without_unit(table.names[at])) for at in dated.candidates}
        found = [at for at in dated.candidates if re.fullmatch(pattern, bare[at])]
        found = [at for at in found if not _is_identifier(table, at)]
        if len(found) == 1:
            return found[0], True
        if found:
            break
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
    steps = np.diff(parse_numbers(table, column, decimal="."))
    return bool((steps == 1).all() or ((steps == 0).all() and not any(table.names)))


def _unit_in(label: str) -> Unit | None:
    """Return the unit of volume or flow that a label ends with, as in ``Inflow (cfs)``."""
    label = unicodedata.normalize("NFKC", label).strip(" )]*")
    for start in [0, *(gap.end() for gap in re.finditer(r"[\s_(\[,]+", label[:200]))]:
        unit = find_unit(label[start:])
        if unit and unit.dimension == "volume" and len(label) - start > 1:
            return None if _SCALE.search(label[:start]) else unit
    return None


def settle_unit(table: Table, column: int, given: str | Unit | None) -> Unit:
    """Return the unit given, or else the one that the table states. The two must agree."""
    labels = list(table.labels[column])
    for at, name in enumerate(table.names):
        if fold(name) in ("unit", "units", "unit of measure"):
            labels += table.text(at).unique().to_pylist()[:20]
    written = pc.replace_substring_regex(sample(table.columns[column]), rf"^{NUMBER}", "")
    stated = set(filter(None, map(_unit_in, labels + written.unique().to_pylist())))
    if given is None:
        if len(stated) == 1:
            return stated.pop()
        raise SettingError(
            f"Give the unit of {table.source} with --unit: a volume per row (m3, Mm3, ML, GL, af, "
            "taf) or a mean rate (m3/s, cfs, ML/day)."
        )
    unit = parse_unit(given)
    if unit.dimension not in ("volume", "length"):
        parse_unit(unit, "volume")
    for other in stated:
        periods = {unit.per, other.per}
        same_period = len(periods) == 1 or periods in ({None, "day"}, {None, "month"})
        if not (same_period and np.isclose(unit.size, other.size, rtol=1e-9, atol=0)):
            raise SettingError(
                f"{table.source} gives '{table.title(column)}' in {other}, not {unit}. "
                f"Read it with --unit {other} and convert with --to, or correct the file."
            )
    return unit


def read_values(table: Table, column: int, unit: Unit, decimal: str | None) -> Floats:
    """Return a column's numbers, without flags or units, and NaN where it has none."""
    suffix = None
    if pa.types.is_string(table.columns[column].type):
        tails = pc.replace_substring_regex(sample(table.columns[column]), rf"^{NUMBER}", "")
        units = [it for it in tails.unique().to_pylist() if find_unit(it) == unit]
        suffix = "|".join([_FLAG, *(re.sub("[³3]", "3", rf"\Q{it}\E") for it in units)])
    values = parse_numbers(table, column, decimal=decimal, suffix=suffix)
    values[np.isinf(values) | _is_code(values)] = np.nan
    return values


def _is_code(values: Floats) -> Mask:
    """Return the values such as -999 that mean "missing": those that no true value comes near."""
    low, high = np.isin(values, _LOW_CODES), np.isin(values, _HIGH_CODES)
    true = values[~low & ~high & np.isfinite(values)]
    negative = true[true < 0]
    if len(negative) > 2 and (negative == negative[0]).all() and negative[0] in (-1, -9):
        return np.isin(values, [*_LOW_CODES, negative[0]])
    far_below, far_above = values < 3 * true.min(initial=0), values > 10 * true.max(initial=0)
    return np.asarray((low & far_below) | (high & far_above & (len(true) > 0)))
