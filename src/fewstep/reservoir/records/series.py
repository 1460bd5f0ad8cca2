"""One column of a dated table as an unbroken run of days or months, and what is amiss in it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.errors import DataError
from fewstep.reservoir.records.calendar import OTHER_STEPS, STEPS_READ, Dated, named_like, others
from fewstep.reservoir.records.missing import could_be_true
from fewstep.reservoir.records.steps import by_day, following, is_monthly, spans
from fewstep.tables.dates import Days, distinct
from fewstep.tables.table import listing

_TICKS = 1_000_000  # More than the seconds of a day, so that date and time pack into one key.


@dataclass
class Readings:
    """The numbers of one column, with their dates, within the months that the user wants."""

    dated: Dated
    column: int
    steps: Days
    """Each row's day, or its month if the record is monthly."""
    values: Floats
    start: np.datetime64 | None
    until: np.datetime64 | None
    notes: list[str]

    def __post_init__(self) -> None:
        table, undated = self.dated.table, np.isnat(self.steps)
        if (undated | np.isnan(self.values)).all():
            raise DataError(f"{table.source} has no numbers in '{table.title(self.column)}'.")
        if strays := {*table.lines[undated & ~np.isnan(self.values)].tolist(), *table.left_out}:
            lines = table.where(strays)
            self.notes.append(f"Numbers without a date, such as totals, were left out: {lines}.")

    def wanted(self, dates: Days) -> Flags:
        """Return which of these dates lie within the months asked for."""
        months = dates.astype("M8[M]")
        inside: Flags = ~np.isnat(months)
        if self.start is not None:
            inside &= months >= self.start
        if self.until is not None:
            inside &= months <= self.until
        return inside

    def refuse(self, unreadable: Flags) -> None:
        """Refuse a cell that has digits but is not a number: it is more than a gap."""
        if (rows := np.flatnonzero(unreadable & self.wanted(self.steps))).size:
            # Many such cells are a spelling, and to fill them would replace the record.
            is_rare = len(rows) <= max(1, len(unreadable) / 20)
            advice = ", or treat it as a gap with --fill" if is_rare else " and those like it"
            raise DataError(
                f"{self.dated.table.place(int(rows[0]), self.column)} is not a number as the "
                f"column is read. Correct it{advice}."
            )

    def written_in_gaps(self, gaps: Days) -> str:
        """Say what the file has in these gaps, if it has anything."""
        cells = self._cells_in(gaps)
        return f", where the file has {listing(cells, 4)}" if cells else ""

    def disputed_codes(self, gaps: Days) -> str:
        """Name the way out if nothing but their recurring made codes of the numbers there."""
        cells = self._cells_in(gaps)
        if not cells or not all(map(could_be_true, cells)):
            return ""
        return f" Only if {listing(cells, 4)} is a true value and no code, give --missing none."

    def _cells_in(self, gaps: Days) -> list[str]:
        rows = np.isnan(self.values) & np.isin(self.steps, gaps)
        cells = self.dated.table.text(self.column).filter(rows).unique().to_pylist()
        return list(filter(None, cells))

    def regular(self, duplicates: str | None, add_up: bool) -> tuple[Days, Floats]:
        """Return every day or month of the months that the record touches, and its value or NaN."""
        rows = np.flatnonzero(~np.isnat(self.steps) & ~np.isnan(self.values))
        rows = rows[np.argsort(self.steps[rows], kind="stable")]
        steps, seconds = self.steps[rows], self.dated.dates.seconds[rows].astype(int)
        moments = steps.view(int) * _TICKS + seconds
        counts = np.unique(pd.unique(moments) // _TICKS, return_counts=True)[1]
        per_day = 1 if is_monthly(steps) else int(np.quantile(counts, 0.5, method="higher"))
        keys = moments if per_day > 1 else steps.view(int) * _TICKS
        keys, values = self._without_duplicates(keys, rows, duplicates, per_day > 1)
        steps = (keys // _TICKS).view(steps.dtype)
        if per_day > 1:
            steps, values, notes = by_day(steps, values, per_day, add_up)
            self.notes += notes
        months = self.steps[~np.isnat(self.steps)].astype("M8[M]")
        first, beyond = np.array([months.min(), following(months).max()], steps.dtype)
        dates: Days = np.arange(first, beyond)
        series = np.full(len(dates), np.nan)
        series[(steps - dates[0]).view(int)] = values
        return dates, series

    def _without_duplicates(
        self, keys: Ints, rows: Ints, rule: str | None, by_clock: bool
    ) -> tuple[Ints, Floats]:
        groups = pd.Series(self.values[rows]).groupby(keys)
        moments = groups.size().index.to_numpy()
        dates = (moments // _TICKS).view(self.steps.dtype)
        repeated = (groups.size().to_numpy() > 1) & self.wanted(dates)
        differing = repeated & (groups.min() != groups.max()).to_numpy()
        if (same := repeated & ~differing).any():
            self.notes.append(f"Values given twice were counted once, for {spans(dates[same])}.")
        # Where clocks go back, an hour comes twice in a year.
        is_yearly = len(np.unique(dates[differing])) <= len(np.unique(dates.astype("M8[Y]")))
        if differing.any() and by_clock and is_yearly and rule is None:
            rule, twice = "mean", spans(dates[differing])
            self.notes.append(f"On {twice} clocks seem to go back, so the mean was used.")
        elif differing.any():
            if rule is None:
                clash = rows[keys == moments[differing][0]]
                is_rare = bool(2 * differing.sum() < self.wanted(dates).sum() + 2)
                raise DataError(
                    f"{self.dated.table.source} has different values for the same date, for "
                    f"{spans(dates[differing])}. {self._way_out(clash.tolist(), is_rare)}"
                )
            self.notes.append(
                f"Of differing values for {spans(dates[differing])}, the {rule} was used."
            )
        return moments, groups.agg(rule or "first").to_numpy(dtype=float)

    def _way_out(self, clash: list[int], is_rare: bool) -> str:
        """Name the first clash. Offer a choice only among rows that stand for the same time."""
        table = self.dated.table
        opening = f"See lines {listing(table.lines[clash].tolist(), quote='')}."
        apart = [
            at for at in others(table, self.column) if len(table.text(at).take(clash).unique()) > 1
        ]
        if len(distinct(self.dated.dates.days[clash])) > 2:
            return f"{opening} It is monthly only in part. Choose that with --from and --until."
        parts = rf"^({OTHER_STEPS}|period|part|day|hour|time)( n[ou]| of \w+)?$"
        for at in named_like(table, parts, [*apart, self.column]):
            return f"{opening} They are parts of one step, by '{table.title(at)}'. {STEPS_READ}"
        picks = [
            f"--where '{table.title(at)}={cell}'"
            for at in apart
            if len(table.text(at).unique()) <= min(20, len(table) // 4)
            for cell in table.text(at).take(clash).unique().to_pylist()
        ]
        advice = [
            f"If they are separate series, pick one with {listing(picks, 6, '')}." * bool(picks),
            "If they are versions of one value, give --duplicates first, last or mean."
            if is_rare
            else "Most dates are repeated, so each row needs its own date and time, or its series.",
        ]
        return " ".join(filter(None, [opening, *advice]))
