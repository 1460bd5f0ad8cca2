"""The unit that a table states for a column, held against the unit that the user gives."""

import math
import re
from collections.abc import Collection

import pyarrow.compute as pc

from fewstep.core.errors import DataError, SettingError
from fewstep.reservoir.records.labels import Statement, statements, units_in
from fewstep.reservoir.records.parameters import parameter_labels
from fewstep.reservoir.units import SCALE_WORDS, Dimension, Unit, parse_unit
from fewstep.tables.cells import NUMBER, sample
from fewstep.tables.table import Table, fold, without_unit

_LEVEL = re.compile(
    r"(mean |daily |water |river |lake )*(stage|level|gau?ge (height|ht)|elev(ation)?|wasserstand"
    r"|nivel|niveau)( m| cm| ft| feet)?|.*\b(stage|level|height|ele|elev(ation)?) (m|cm|ft|feet)"
)
_PREAMBLE_UNIT = re.compile(
    r"(?im)(?:^\W*(?:(?:data\w*|flow|discharge)\W+)?(?:units?(?: of meas\w+)?|einheit)\W+|\bCUNIT)"
    r"([^|\n]+)"
)
_FLOW_TITLE = re.compile(r"flows?\b|discharge|runoff|fluss|caudal|debit|vazao|portata")
_TITLE_FACTOR = re.compile(
    rf"(?i)(\bin|\bx|×|\() ?(({'|'.join(SCALE_WORDS)})s?|1,?000(,?000)?'?s?|10\^\d)"
    r"(\W*$| of| ac| m3)"
    r"|\b(scal(e|ing) factor|multiplier|(multipl(y|ied)|divided?) by)\W+(?!1(\.0*)?$)[\d.]"
)
_SCALED = re.compile(r"taf|maf|TMC|[MGk]\w+|dam3|10\^.*")


def settle_unit(
    table: Table, column: int, given: str | Unit | None, step: str, *, alone: bool
) -> Unit:
    """Return the unit given, or else the one that the table states. The two must agree.

    ``step`` is the time that a row covers, which a plain amount is taken to be per. A unit in
    the preamble counts if the column is ``alone``.
    """
    labels = _labels(table, column) + parameter_labels(table, column)
    stated = statements(labels, ("volume", "length"))
    titles = [row for row in table.header if row != table.names and (alone or not any(row[1:]))]
    lines = [" ".join(row).strip() for row in titles]
    if alone and not stated:
        stated = _stated_above(lines)
    stated = [_under_titles(it, lines, alone) for it in stated]
    where = f"{table.source} gives '{table.title(column)}' in"
    name = fold(without_unit(table.names[column]))
    sure = [it.unit for it in stated if it.beside == "nothing"]
    if given is None and not sure:
        if stated:
            raise _unclear(table, stated[0])
        raise SettingError(
            f"Give the unit of {table.source} with --unit: a volume per row (m3, Mm3, ML, GL, af, "
            "taf) or a mean rate (m3/s, cfs, ML/day)."
        )
    unit = parse_unit(sure[0] if given is None else given)
    if unit.dimension != "length" or (given is None and "evap" not in name):
        if lengths := [it for it in sure if it.dimension == "length"]:
            wanted = "a volume" if given is None else unit
            raise SettingError(f"{where} {lengths[0]}, not {wanted}: it is a level or a depth.")
        parse_unit(unit, "volume")
    for other in stated:
        _check_agreement(table, where, other, unit, step)
    is_storage = unit.dimension == "volume" and (stated or (not unit.per and "level" in name))
    if _LEVEL.fullmatch(name) and not is_storage:
        raise DataError(f"{table.source} has a water level in '{table.title(column)}', not a flow.")
    return unit


def _stated_above(lines: list[str]) -> list[Statement]:
    """Return the unit of a line such as ``Unit: cfs``, or else of a title about flow."""
    declared = _PREAMBLE_UNIT.findall("\n".join(lines))
    if declared:
        return statements([declared[0].strip()], ("volume", "length")) * (len(declared) == 1)
    titles = statements([it for it in lines if _FLOW_TITLE.search(fold(it))], ["volume"])
    sure = {it.unit: it for it in titles if it.beside == "nothing"}
    return list(sure.values()) if len(sure) == 1 else []


def _under_titles(stated: Statement, lines: list[str], alone: bool) -> Statement:
    """Add a factor that a title gives, unless the unit has it already or is of another kind."""
    unit = stated.unit
    if stated.beside != "nothing" or _SCALED.fullmatch(unit.amount):
        return stated
    for line in filter(_TITLE_FACTOR.search, lines):
        own = [it.unit for it in units_in(line[-200:]) if it.unit.dimension == unit.dimension]
        if not own or (own[0].per == unit.per and own[0] != unit and _is_power(own[0], unit)):
            return Statement(f"{line}: {stated.label}", unit, "factor" if alone else "before")
    return stated


def _is_power(unit: Unit, other: Unit) -> bool:
    """Tell whether the sizes differ by a power of ten."""
    return abs(math.remainder(math.log10(unit.size / other.size), 1)) < 1e-9


def _check_agreement(table: Table, where: str, stated: Statement, unit: Unit, step: str) -> None:
    other = stated.unit
    alike = (unit.dimension, unit.per or step) == (other.dimension, other.per or step)
    is_same = alike and math.isclose(unit.size, other.size)
    if stated.beside == "nothing" and not is_same:
        raise SettingError(
            f"{where} {other}, not {unit}. --unit is the unit of the file, and --to the unit of "
            "the result."
        )
    gallons = "gal" in unit.amount and "gal" in other.amount
    is_multiple = _is_power(unit, other) or gallons
    fits = {"factor": is_multiple and not is_same, "before": is_multiple and alike}
    if not fits.get(stated.beside, True):
        raise _unclear(table, stated)


def _unclear(table: Table, stated: Statement) -> SettingError:
    return SettingError(
        f"{table.source} has '{stated.label:.80}', of which only {stated.unit} is understood. Give "
        "all of its unit with --unit, any factor first, as a power of ten. Any other factor, or "
        "the area of a flow per area, must be multiplied out in the file."
    )


def stated_units(table: Table, column: int, dimensions: Collection[Dimension]) -> list[Unit]:
    """Return the units of these ``dimensions`` that the table surely gives for a column."""
    stated = statements(_labels(table, column), dimensions)
    return [it.unit for it in stated if it.beside == "nothing"]


def written_after(table: Table, column: int) -> list[str]:
    """Return what follows the numbers in a column's cells, such as a unit or a flag."""
    cells = pc.utf8_normalize(sample(table.columns[column]), "NFKC")
    tails = pc.extract_regex(cells, rf"^{NUMBER.replace('(', '(?:')}(?P<tail>.*)").drop_null()
    return list(tails.field("tail").unique().to_pylist())


def _labels(table: Table, column: int) -> list[str]:
    labels = table.labels[column] + written_after(table, column)
    for at, name in enumerate(table.names):
        if fold(name) in ("unit", "units", "unit of measure"):
            labels += table.text(at).unique()[:20].to_pylist()
    return labels
