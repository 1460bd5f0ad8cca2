"""A level-area-volume table, read from a survey's file or a DataFrame."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from fewstep.core.errors import DataError, SettingError
from fewstep.reservoir.records.stated_units import stated_units
from fewstep.reservoir.units import Dimension, parse_unit
from fewstep.tables.numbers import parse_numbers
from fewstep.tables.reading import read_table
from fewstep.tables.table import Table, fold, listing

MAX_TABLE_BYTES = 20_000_000
_COLUMNS: dict[str, tuple[Dimension, str]] = {
    "storage": ("volume", r"storage|vol(ume?n?)?|capacity|contents?"),
    "level": ("length", r"level|elev(ation)?|stage"),
    "area": ("area", r"area"),
}


def read_level_table(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of ``[dam.levels]`` with the columns of its ``file`` written out.

    A column is found by its name, or else by the kind of unit in its header. Each of
    ``storage``, ``level`` and ``area`` may give its ``column`` and ``unit`` instead.
    """
    rest = dict(settings)
    source, sheet, decimal = rest["file"], rest.pop("sheet", None), rest.pop("decimal", None)
    if decimal not in (None, ".", ","):
        raise SettingError(f"decimal must be '.' or ',', not {decimal!r}")
    table = read_table(source, sheet=sheet and str(sheet), max_bytes=MAX_TABLE_BYTES)
    if table.left_out:
        raise DataError(
            f"{table.source} has numbers outside its table, on line {table.left_out[0]}"
        )
    for name in _COLUMNS:
        given = rest.pop(name, {})
        if not isinstance(given, Mapping) or not set(given) <= {"column", "unit"}:
            raise SettingError(f'beside a file, write {name} = {{column = "...", unit = "..."}}')
        if (column := _find(table, name, given)) is not None:
            unit = _unit(table, column, name, given.get("unit"))
            rest[name] = {"values": _values(table, column, unit, decimal), "unit": unit}
    return rest


def _find(table: Table, name: str, given: Mapping[str, Any]) -> int | None:
    if "column" in given:
        return table.column(str(given["column"]))
    dimension, words = _COLUMNS[name]
    every = range(len(table.columns))
    named = [at for at in every if re.search(rf"\b({words})\b", fold(table.names[at]))]
    found = named or [at for at in every if stated_units(table, at, [dimension])]
    if len(found) > 1 or (not found and (given or name == "storage")):
        raise SettingError(
            f'say which column of {table.source} is the {name}, with {name}.column = "...": '
            f"{listing(map(table.title, found or every))}"
        )
    return found[0] if found else None


def _unit(table: Table, column: int, name: str, given: object) -> str:
    dimension = _COLUMNS[name][0]
    units = {unit.name for unit in stated_units(table, column, [dimension])}
    if given is not None:
        units.add(parse_unit(str(given), dimension).name)
    where = f"'{table.title(column)}' in {table.source}"
    if not units:
        raise SettingError(f'give the unit of {where}, with {name}.unit = "..."')
    if len(units) > 1:
        raise SettingError(f"{where} cannot be in both {' and '.join(sorted(units))}")
    return units.pop()


def _values(table: Table, column: int, unit: str, decimal: str | None) -> list[float]:
    values = parse_numbers(table, column, decimal=decimal, suffix=f"(?i:{unit})")
    table.refuse(column, ~np.isfinite(values), "is not a number")
    return list(values.tolist())
