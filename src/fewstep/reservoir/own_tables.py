"""Reading the user's table of a rule, for a dam or a network."""

from collections.abc import Sequence

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.errors import DataError
from fewstep.reservoir.own_rules import RuleTable
from fewstep.reservoir.records.stated_units import stated_units
from fewstep.reservoir.seasons import DAYS, SEASONS
from fewstep.reservoir.units import monthly
from fewstep.tables.dates import read_months
from fewstep.tables.numbers import parse_numbers
from fewstep.tables.reading import read_table
from fewstep.tables.table import listing

MAX_TABLE_BYTES = 100_000_000


class OwnTable:
    def __init__(self, source: RuleTable, unit: str) -> None:
        self._decimal, self._unit = source.decimal, unit
        self._table = read_table(source.file, sheet=source.sheet, max_bytes=MAX_TABLE_BYTES)
        self.name = self._table.source
        if self._table.left_out:
            where = self._table.where(self._table.left_out)
            raise DataError(f"{self.name} has numbers outside its table, on {where}.")

    def has(self, name: str) -> bool:
        return bool(self._table.find(name))

    def place(self, row: int, name: str) -> str:
        return self._table.place(row, self._table.column(name))

    def texts(self, name: str) -> list[str]:
        return list(self._table.text(self._table.column(name)).to_pylist())

    def numbers(self, name: str, least: float = 0.0, most: float = np.inf) -> Floats:
        column = self._table.column(name)
        values = parse_numbers(self._table, column, decimal=self._decimal)
        self._table.refuse(column, ~np.isfinite(values), "is not a number")
        for stated in stated_units(self._table, column, ["volume", "length"])[:1]:
            if stated.dimension != "volume":
                raise DataError(f"{self.name} gives '{name}' in {stated}, but it must be a volume.")
            values = monthly(values, stated, self._unit, DAYS[self.months()])
        self._table.refuse(column, values < least, "is negative")
        self._table.refuse(column, values > most, "is above the capacity, in the study's unit")
        return values

    def months(self) -> Ints:
        """Return each row's month, from 0."""
        column = self._table.column("month")
        months = read_months(self._table.text(column)) - 1
        self._table.refuse(column, months < 0, "is not a month")
        if missing := sorted(set(range(SEASONS)) - set(months)):
            raise DataError(
                f"{self.name} has no row for month {listing((it + 1 for it in missing), 12, '')}."
            )
        return months

    def curves(
        self, rows: Flags, keys: Sequence[Floats], xs: Floats, ys: Floats, at: Floats
    ) -> tuple[list[Floats], Floats]:
        """Return the nodes of ``keys`` in those rows, and the curve of each combination ``at``."""
        found = [np.unique(it[rows], return_inverse=True) for it in keys]
        nodes, lines = [it[0] for it in found], np.flatnonzero(rows)
        groups = np.ravel_multi_index([it[1] for it in found], [len(it) for it in nodes])
        order = np.lexsort((xs[rows], groups))
        groups, lines = groups[order], lines[order]
        clash = (np.diff(groups) == 0) & (np.diff(xs[lines]) == 0) & (np.diff(ys[lines]) != 0)
        if clash.any():
            where = self._table.where(self._table.lines[lines[clash.argmax() :][:2]])
            raise DataError(f"{self.name} gives two values for one case, on {where}.")
        parts = np.split(lines, np.flatnonzero(np.diff(groups)) + 1)
        if len(parts) < np.prod([len(it) for it in nodes]):
            where = self._table.where([self._table.lines[lines.min()]])
            raise DataError(
                f"In {self.name}, the month that starts on {where} lacks some combinations of its "
                "inflows. Each needs at least one row."
            )
        return nodes, np.array([np.interp(at, xs[it], ys[it]) for it in parts])
