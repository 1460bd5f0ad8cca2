"""The unit that a table states for a column, held against the unit that the user gives."""

import math
import re
import unicodedata
from collections.abc import Collection

import pyarrow.compute as pc

from fewstep.core.errors import SettingError
from fewstep.reservoir.units import Dimension, Unit, find_unit, parse_unit
from fewstep.tables.cells import NUMBER, sample
from fewstep.tables.table import Table, fold

# Before a unit, these make it another one: "thousands of m3", "10^6 m3".
_SCALE = re.compile(r"\d{3}|10\W*\d|e\+?\d|thous|mil|mio|billi|\b[xkm]\b|×", re.IGNORECASE)


def settle_unit(table: Table, column: int, given: str | Unit | None, step: str | None) -> Unit:
    """Return the unit given, or else the one that the table states. The two must agree.

    ``step`` is the time that a row covers, which a plain amount is taken to be per.
    """
    stated = stated_units(table, column, ("volume", "length"))
    if given is None and not stated:
        raise SettingError(
            f"Give the unit of {table.source} with --unit: a volume per row (m3, Mm3, ML, GL, af, "
            "taf) or a mean rate (m3/s, cfs, ML/day)."
        )
    unit = parse_unit(stated[0] if given is None else given)
    if unit.dimension != "length" or given is None:
        parse_unit(unit, "volume")
    for other in stated:
        alike = (unit.dimension, unit.per or step) == (other.dimension, other.per or step)
        if not (alike and math.isclose(unit.size, other.size)):
            raise SettingError(
                f"{table.source} gives '{table.title(column)}' in {other}, not {unit}. --unit is "
                "the unit of the file, and --to the unit of the result."
            )
    return unit


def stated_units(table: Table, column: int, dimensions: Collection[Dimension]) -> list[Unit]:
    """Return the units of these ``dimensions`` that the table gives for a column."""
    labels = table.labels[column] + written_after(table, column)
    for at, name in enumerate(table.names):
        if fold(name) in ("unit", "units", "unit of measure"):
            labels += table.text(at).unique()[:20].to_pylist()
    # Beside a flow, a lone letter is a flag. Beside a level, it is metres.
    shortest = 2 if "volume" in dimensions else 1
    units = set(filter(None, (_unit_in(label, shortest) for label in labels)))
    return sorted((unit for unit in units if unit.dimension in dimensions), key=str)


def written_after(table: Table, column: int) -> list[str]:
    """Return what follows the numbers in a column's cells, such as a unit or a flag."""
    cells = pc.utf8_normalize(sample(table.columns[column]), "NFKC")
    tails = pc.extract_regex(cells, rf"^{NUMBER.replace('(', '(?:')}(?P<tail>.*)").drop_null()
    return list(tails.field("tail").unique().to_pylist())


def _unit_in(label: str, shortest: int) -> Unit | None:
    """Return the unit that a label ends with, as in ``Inflow (cfs)`` or ``FNF_AF``."""
    label = unicodedata.normalize("NFKC", label[-200:]).strip(" )]*")
    for start in [0, *(gap.end() for gap in re.finditer(r"[\s_(\[,]+", label))]:
        unit = find_unit(label[start:])
        if unit and len(label) - start >= shortest:
            # Many lengths are ordinary words too, so they count only alone or in brackets.
            apart = label[:start][-1:] in "(["
            is_sure = (unit.dimension != "length" or apart) and not _SCALE.search(label[:start])
            return unit if is_sure else None
    return None
