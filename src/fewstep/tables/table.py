"""A table as it stood in a user's file: named columns of cells that know their lines."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewstep.core.arrays import Flags, Ints
from fewstep.core.errors import DataError, SettingError
from fewstep.tables.cells import Cells, as_text, cell_text, check_size


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of data in a file, a sheet or a DataFrame. Columns are addressed by position."""

    source: str
    columns: list[Cells]
    lines: Ints
    """Where each row stood, counting from 1."""
    names: list[str]
    """Each column's name, empty if it has none."""
    header: list[list[str]] = field(default_factory=list)
    """Every row above the data: titles, names and units."""
    separator: str = ""
    left_out: tuple[int, ...] = ()
    """The lines around the data that hold numbers, such as totals."""
    widths: Ints | None = None
    """How many cells each row has past the header's last, up to the row's last number."""

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: str = "The table") -> Table:
        """Take a DataFrame's columns, and its index too unless that only counts the rows."""
        check_size(source, *frame.shape)
        if not len(frame):
            raise DataError(f"{source} has no rows.")
        if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
            index = ["" if name is None else name for name in frame.index.names]
            frame = frame.reset_index(names=index, allow_duplicates=True)
        levels = [frame.columns.get_level_values(at) for at in range(frame.columns.nlevels)]
        header = [[str(name).strip() for name in level] for level in levels]
        names = [next(filter(None, labels[::-1]), "") for labels in zip(*header, strict=True)]
        columns = [_from_series(frame.iloc[:, at]) for at in range(frame.shape[1])]
        return cls(source, columns, np.arange(1, len(frame) + 1), names, header)

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, column: int) -> Cells:
        """Return a column's cells as text."""
        return as_text(self.columns[column])

    def with_column(self, column: int, cells: Cells) -> Table:
        return replace(self, columns=[*self.columns[:column], cells, *self.columns[column + 1 :]])

    def rows(self, keep: Flags) -> Table:
        """Return the table with only some of its rows."""
        first, count = int(keep.argmax()) if len(keep) else 0, np.count_nonzero(keep)
        is_run = keep[first : first + count].all()  # A slice copies nothing.
        kept = slice(first, first + count) if is_run else np.flatnonzero(keep)
        return replace(
            self,
            columns=[it[kept] if is_run else it.take(kept) for it in self.columns],
            lines=self.lines[kept],
            widths=None if self.widths is None else self.widths[kept],
        )

    @property
    def preamble(self) -> str:
        """All that stands above the data, as lines of text."""
        return "\n".join(map(" ".join, self.header))

    @cached_property
    def labels(self) -> list[list[str]]:
        """For each column, all that stands above it, apart from titles."""
        rows = [row for row in self.header if any(row[1:]) or row == self.names]
        # "Source:" and its value say nothing of the second among several columns.
        rows = [row for row in rows if not (row[0].endswith(":") and row[2:] and not any(row[2:]))]
        rows = rows if any(self.names) else []
        return [[row[at] for row in rows if row[at]] for at in range(len(self.columns))]

    def title(self, column: int) -> str:
        """Return what to call a column: a name that is its own, or else its position."""
        name = self.names[column]
        if not name or self.names.count(name) > 1:
            return f"#{column + 1}"
        return re.sub(r"[\x00-\x1f]+", " ", name)

    def find(self, name: str) -> list[int]:
        """Return the columns that ``name`` or a position such as ``#3`` stands for.

        An exact name is best; then letter case and punctuation are ignored; then a unit in
        brackets; then the other header rows are searched.
        """
        if re.fullmatch(r"#\d{1,9}", name) and 0 < int(name[1:]) <= len(self.columns):
            return [int(name[1:]) - 1]
        for labels in ([[own] for own in self.names], self.labels):
            for spelling in (str.strip, _bare, lambda text: _bare(without_unit(text))):
                wanted = spelling(name) if spelling is str.strip else _bare(name)
                found = [at for at, own in enumerate(labels) if wanted in map(spelling, own)]
                if wanted and found:
                    return found
        return []

    def column(self, name: str) -> int:
        """Return the one column that ``name`` stands for."""
        found = self.find(name)
        if len(found) != 1:
            problem = "several columns" if found else "no column"
            choices = listing(map(self.title, found or range(len(self.columns))), 40)
            raise SettingError(f"{self.source} has {problem} '{name}'. Choose from {choices}.")
        return found[0]

    def place(self, row: int, column: int) -> str:
        """Say where a cell is and what it holds, to open a message."""
        cell = self.text(column)[int(row)].as_py()
        where = f"{self.source}, {self.where([self.lines[row]])}, column '{self.title(column)}'"
        return f"{where}: {cell!r:.60}"

    def where(self, lines: Collection[int] | Ints) -> str:
        """Name some lines of a text file, or rows of any other table."""
        word = "line" if self.separator else "row"
        return f"{word}{'s' * (len(lines) > 1)} {listing(sorted(lines), quote='')}"

    def refuse(self, column: int, bad: Flags, problem: str) -> None:
        """Raise an error for the first ``bad`` cell, if there is one."""
        if bad.any():
            raise DataError(f"{self.place(int(bad.argmax()), column)} {problem}.")

    def check_widths(self, spare: int = 0) -> None:
        """Refuse a row with more numbers than the header has names: a number may be cut in two."""
        if self.widths is not None and (self.widths > spare).any():
            raise DataError(
                f"{self.source}, line {self.lines[np.argmax(self.widths > spare)]} has more cells "
                "than the header. If the separator cuts a number in two, as in 1,234 or 2,5, put "
                "quotes around such numbers. Only if no number is cut, name the further columns."
            )


def _from_series(series: pd.Series[Any]) -> Cells:
    if series.dtype == object:
        series = series.infer_objects()
    if getattr(getattr(series.dtype, "pyarrow_dtype", series.dtype), "tz", None):
        series = series.dt.tz_localize(None)  # Dates count as written.
    if series.dtype.kind in "biufM":
        cells = pa.array(series, from_pandas=True)
    else:
        series = series.map(cell_text, na_action="ignore") if series.dtype == object else series
        cells = pc.utf8_trim_whitespace(as_text(pa.array(series.astype("string"))))
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def fold(text: str) -> str:
    """Return the words of ``text`` without case, accents or punctuation.

    >>> fold("Débit_Moyen (m³/s)")
    'debit moyen m3 s'
    """
    letters = unicodedata.normalize("NFKD", text).casefold().replace("\u0131", "i")
    plain = re.sub(r"[\u0300-\u036f]", "", letters)
    return " ".join(
        "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in plain).split()
    )


def without_unit(label: str) -> str:
    """Return a label up to its first bracket."""
    return re.split(r"[(\[\uff08]", label)[0]


def _bare(text: str) -> str:
    return fold(text).replace(" ", "")


def listing(items: Iterable[object], limit: int = 8, quote: str = "'") -> str:
    """Join the first few items for a message, and count the rest."""
    every = list(items)
    shown = ", ".join(f"{quote}{item!s:.80}{quote}" for item in every[:limit])
    return f"{shown} and {len(every) - limit:,} more" if len(every) > limit else shown
