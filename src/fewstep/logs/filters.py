"""Which rows of a table count: those that pass ``where``, and whose values are of good quality."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewstep.core.arrays import Flags, Floats
from fewstep.core.errors import DataError, SettingError
from fewstep.logs import cells
from fewstep.logs.formulas import Formula
from fewstep.tables.cells import matches, repeats_match, sample
from fewstep.tables.dates import looks_like_times, read_times
from fewstep.tables.table import Table, fold, listing, without_unit

_QUALITY = re.compile(r"(.*?) ?\b(quality|qual|status|q)")
_GOOD = r"(?i)good.*|192(\.0)?|"  # 192 is OPC's code.


class RowFilter:
    def __init__(
        self, table: Table, where: str | None, decimal: str | None, date_order: str | None
    ) -> None:
        self._table, self._decimal, self._date_order = table, decimal, date_order
        self._passing, self.notes = np.ones(len(table), bool), list[str]()
        named = {at: _QUALITY.fullmatch(fold(name)) for at, name in enumerate(table.names)}
        self._qualities = {
            at: found[1]
            for at, found in named.items()
            if found and matches(sample(table.columns[at]), _GOOD).mean() > 0.5
        }
        self.no_readings = set(self._qualities)
        """The columns that only say which rows count."""
        if where is not None:
            self._apply(Formula("where", where))

    def wanted(self, used: list[int]) -> Flags:
        """Those that pass, less the rows where a quality column faults one of the ``used``."""
        table, wanted = self._table, self._passing.copy()
        tags = [f"{fold(without_unit(table.names[at]))} " for at in used]
        for at, tag in self._qualities.items():
            poor, name = wanted & ~repeats_match(table.text(at), _GOOD), table.title(at)
            if not poor.any() or at in used:
                continue
            problem = f"'{name}' is not good on {table.where(table.lines[poor])}."
            if not tag:  # This may be the quality of a product, whose failures must count.
                self.notes.append(f"{problem} If it marks bad values, leave them out with --where.")
            elif any(own.startswith(f"{tag} ") for own in tags):
                self.notes.append(f"{problem} Those steps were left out.")
                wanted &= ~poor
        return wanted

    def _apply(self, where: Formula) -> None:
        table = self._table
        answers = np.broadcast_to(where(self._numbers, self._words), len(table))
        if not ((answers == 0) | (answers == 1) | np.isnan(answers)).all():
            raise SettingError("--where needs a condition, such as \"MODE == 'AUTO'\".")
        self._passing = answers == 1
        if not self._passing.any():
            raise DataError(f"{table.source}: no row has {where.text:.200}.")
        self.notes.append(f"{self._passing.sum():,} of {len(table):,} rows have {where.text}.")
        for at in {table.column(name) for name, _ in where.uses}:
            ends = pc.min_max(table.columns[at].filter(self._passing))
            if ends["min"] == ends["max"]:
                self.no_readings.add(at)

    def _numbers(self, name: str, shift: int) -> Floats:
        if shift:
            raise SettingError("--where judges each row by itself, so it has no prev or next.")
        if cells.is_text(self._table.columns[column := self._table.column(name)]):
            raise SettingError(f"'{name}' holds words, so compare it with one in quotes.")
        return cells.numbers(self._table, [column], self._decimal, words=False, skip=True)[0][:, 0]

    def _words(self, name: str, text: str) -> tuple[Floats, float]:
        """Dates compare as time does. Letter case does not matter in anything else."""
        table, column = self._table, self._table.column(name)
        if cells.is_clock(own := table.columns[column]):
            if looks_like_times(own):
                if not np.isnan(asked := read_times(pa.array([text]))[0]):
                    return read_times(table.text(column)), float(asked)
            elif re.match(r"\d{4}-\d\d-\d\d", text):
                with suppress(ValueError):
                    asked = pd.Timestamp(text).timestamp()
                    return cells.times(table, column, self._decimal, self._date_order), asked
            raise SettingError(f"Compare '{name}' with a time such as '2026-03-02 14:30'.")
        coded, asked = table.text(column).dictionary_encode(), text.strip().lower()
        lower = pc.utf8_lower(coded.dictionary)
        order = pc.subtract(*(it(lower, asked).cast("int8") for it in (pc.greater, pc.less)))
        if np.all(order):  # A slip in the spelling must not pass for a filter.
            held = listing(coded.dictionary.to_pylist())
            raise SettingError(f"{table.source}: '{name}' is never {text!r:.60}, only {held}.")
        return np.asarray(order.take(coded.indices), float), 0.0


def blanked(table: Table, columns: list[int], wanted: Flags) -> Table:
    """Whatever these columns hold on the other rows is then no fault."""
    mask = pa.array(wanted)
    for at in () if wanted.all() else set(columns):
        own = table.columns[at]
        table = table.with_column(at, pc.if_else(mask, own, None))
    return table
