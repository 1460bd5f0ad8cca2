"""Choosing a record's column, and reading its unit and its numbers."""

import re

import numpy as np
import pyarrow.compute as pc

from fewstep.core.arrays import Flags, Floats
from fewstep.core.errors import DataError, SettingError
from fewstep.reservoir.records.calendar import OTHER_STEPS, STEPS_READ, Dated
from fewstep.reservoir.records.missing import ABSURD, is_missing
from fewstep.reservoir.records.options import Options
from fewstep.reservoir.records.stated_units import written_after
from fewstep.reservoir.units import Unit, find_unit
from fewstep.tables.cells import FLAGGED_NUMBER, Cells, matches, sample
from fewstep.tables.numbers import parse_numbers
from fewstep.tables.table import Table, fold, listing, without_unit

# Names that settle the choice of a column, the surest first.
INFLOW_NAMES = (
    r".*\b(inflows?|qin|afluen\w+|aport\w+|apports?|zufluss|afflusso|tilsig|приток)\b.*",
    r"(mean |daily |weekly |monthly )*(q|(stream)?flow|discharge|value|valor|valeur|wert|caudal"
    r"|debit|vazao|abfluss|durchfluss|portata|va|\d+ 00060 00003)"
    r"( (m3 ?s|cfs|cms|t?af|mm3|hm3|mcm))?",
)
STORAGE_NAMES = (r".*\b(storage|contents)\b.*", "value")
_IDENTIFIER = (
    r".*\b(id|no|nr|number|code?|cd|codigo|flags?|quality|lat|lon|latitude|longitude|param\w*)"
    r"|site|station|gauge|index|unnamed \d+|(water )?year|wy|month|week|day|hour|minute|time|doy"
)
_PART_OF_A_ROW = rf"({OTHER_STEPS}|day|hour|hr) ?(\d+|i+)|\d\d? [0-5][05]( 00)?|11 20|21 3[01]"
_FLAG = r"[*#?]+|[AEPRBeaprb]|\([A-Za-z*]\)"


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
    """Return the column of values, and whether it is the only one that might hold them."""
    table = dated.table
    found = [] if name is None else [table.column(str(name))]
    eligible = [at for at in dated.candidates if not _is_identifier(table, at)]
    if found and _holds_numbers(table, found[0]):
        return found[0], not any(_holds_numbers(table, at) for at in eligible if at != found[0])
    numeric = [at for at in dated.candidates if _holds_numbers(table, at)]
    choices = [at for at in numeric if at in eligible]
    if len(dated.candidates) == 1 or not any(table.names):
        choices = choices or numeric
    for pattern in telling:
        found = found or [
            at for at in eligible if re.fullmatch(pattern, fold(without_unit(table.names[at])))
        ]
    found = [at for at in found if at in numeric] or found
    is_doubtful = len(found) == 1 and choices and found[0] not in numeric
    if is_doubtful and not matches(table.text(found[0]), r"(?s).*\p{Nd}.*").any():
        raise DataError(
            f"{table.source} has no numbers in '{table.title(found[0])}'. If another column holds "
            f"the same quantity, choose it with --column:{_described(table, choices)}"
        )
    if len(found) == 1 or len(choices) == 1:
        return (found if len(found) == 1 else choices)[0], len(choices) <= 1
    if not choices:
        raise DataError(f"{table.source} has no column of numbers beside its dates.")
    parts = [at for at in choices if re.fullmatch(_PART_OF_A_ROW, fold(table.names[at]))]
    if len(choices) in (24, 31) and not any(table.names):  # Hours or days, without a header.
        parts = choices
    if 2 * len(parts) > len(choices):
        raise DataError(
            f"{table.source} spreads each row over columns such as '{table.title(parts[0])}'. "
            f"{STEPS_READ} Give each reading a row with its date."
        )
    raise DataError(
        f"{table.source} has {len(choices)} columns of numbers. If each is a series of its own, "
        f"choose one with --column:{_described(table, choices)}"
    )


def _described(table: Table, columns: list[int]) -> str:
    """List some columns, a line each, by all their labels."""
    labels = (dict.fromkeys([table.title(at), *table.labels[at][-4:]]) for at in columns[:60])
    return "".join("\n  " + " = ".join(f"'{it:.60}'" for it in own) for own in labels)


def _holds_numbers(table: Table, column: int) -> bool:
    def filled(cells: Cells) -> Cells:
        return cells.filter(matches(cells, r".*\p{Nd}.*") & ~matches(cells, r"-9{3,}(\.[09]*)?"))

    cells = filled(sample(table.columns[column]))
    cells = cells if len(cells) > 20 else sample(filled(table.text(column)))
    return bool(2 * matches(cells, FLAGGED_NUMBER).sum() > len(cells))


def _is_identifier(table: Table, column: int) -> bool:
    if name := fold(table.names[column]):
        return bool(re.fullmatch(_IDENTIFIER, name))
    # Without a name: a station's number, or a count of the rows.
    steps = np.diff(parse_numbers(table, column, decimal=".").clip(-ABSURD, ABSURD))
    return bool((steps == 1).all() or ((steps == 0).all() and not any(table.names)))


def read_values(table: Table, column: int, unit: Unit, options: Options) -> tuple[Floats, Flags]:
    """Return a column's numbers, NaN where it has none, and the cells with unreadable digits."""
    units = [rf"\Q{it}\E" for it in written_after(table, column) if find_unit(it) == unit]
    values = parse_numbers(
        table, column, decimal=options.get("decimal"), suffix="|".join([_FLAG, *units])
    )
    missing = is_missing(table, column, values, options.get("missing"))
    unreadable = np.isnan(values) & ~missing
    if unreadable.any():
        unreadable &= matches(table.text(column), r"(?s)([^#].*)?\p{Nd}.*")
    values[missing] = np.nan
    return values, unreadable
