"""Reading each of a study's series: inflows, demands, prices, forecasts and what was recorded."""

from calendar import month_name
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fewstep.core.arrays import Floats
from fewstep.core.errors import DataError, SettingError, blamed_on
from fewstep.models.seasonal.predictor import FEWEST_YEARS
from fewstep.reservoir.duties import on_steps
from fewstep.reservoir.records import Record, open_record, read_inflow
from fewstep.reservoir.records.calendar import gives_days, month_column, others
from fewstep.reservoir.records.layouts import find_layout
from fewstep.reservoir.records.reading import read_numbers
from fewstep.reservoir.records.steps import following, spans
from fewstep.reservoir.records.years import year_column
from fewstep.reservoir.seasons import SEASONS, Days, noun, step_edges
from fewstep.reservoir.sources import Forecasts, Source
from fewstep.reservoir.study_settings import StudySettings
from fewstep.reservoir.units import parse_unit
from fewstep.tables.table import Table

_DAY = np.timedelta64(1, "D")
# How the inflow's file is written holds for its other columns too.
_FILE_OPTIONS = ("sheet", "date_order", "decimal", "first_month", "missing")


class SeriesReader:
    """Reads series, parsing the inflow's file once and keeping what the report must mention."""

    def __init__(self, study: StudySettings) -> None:
        self.notes: list[str] = []
        self._inflow, self._step = study.inflow, study.step
        self.any_step: dict[str, Any] = (
            {} if study.step == "month" else {"step": "day", "spread": True}
        )
        """How to read a series that need not have the inflow's step."""
        given, sheet = study.inflow.file, study.inflow.options.get("sheet")
        self._table = given if isinstance(given, Record) else open_record(given, sheet=sheet)

    def read(
        self, name: str, source: Source, read: Callable[..., Record] = read_inflow, **options: Any
    ) -> Record:
        needed = ", for {start} to {until}".format(**options) if "start" in options else ""
        with blamed_on(None if name == "Inflow" else name + needed):
            record = self._read(source, read, options)
        self.notes += [f"{name}: {note}" for note in record.notes]
        return record

    def covering(self, name: str, source: Source, edges: Days, **options: Any) -> Record:
        first, last = np.array([edges[0], edges[-1] - _DAY], "M8[M]").astype(str)
        return self.read(name, source, start=first, until=last, **self.any_step, **options)

    def demand(self, name: str, source: Source, unit: str, edges: Days, start: int) -> Floats:
        name = f"Demand '{name}'" if name else "Demand"
        if source.unit is None and isinstance(source.file, pd.Series):
            source = source.changed(unit=self._inflow.unit)
        with blamed_on(name):
            source = self._opened(source)
        record = self.read(name, source, to=unit, step="day", spread=True)
        days, daily = record.edges[:-1], np.array(record.volumes, np.float64)

        if (daily < 0).any():
            raise DataError(f"{name} is negative for {spans(days[daily < 0])}.")
        by_month = (
            record.rate is None and isinstance(source.file, Table) and len(source.file) == SEASONS
        )
        return on_steps(name, days, daily, edges, start, by_month)

    def prices(self, source: Source, edges: Days, start: int) -> Floats:
        """Each price holds until the next, and the last for as long as is usual."""
        with blamed_on("Energy price"):
            prices = self._numbers(self._opened(source))
        dates = pd.PeriodIndex(prices.index).asi8.view("M8[D]")
        usual = np.median(np.diff(dates)) if len(dates) > 1 else _DAY
        if usual >= 28 * _DAY:
            unit: Any = "M" if usual < 32 * _DAY else "Y"
            dates = dates.astype(f"M8[{unit}]")
            dates, beyond = dates.astype("M8[D]"), (dates[-1] + np.timedelta64(1, unit))
        else:
            beyond = dates[-1] + usual
        days = np.arange(dates[0], beyond, dtype="M8[D]")
        rows = np.searchsorted(dates, days, "right") - 1
        daily = np.where(days - dates[rows] < usual + 4 * _DAY, prices.to_numpy()[rows], np.nan)
        if (daily < 0).any():
            self.notes.append(
                f"Energy price: negative ones count as zero, for {spans(days[daily < 0])}."
            )
        totals = on_steps("The energy price", days, daily.clip(0), edges, start)
        return np.asarray(totals / np.diff(edges).astype(int))

    def signals(self, source: Forecasts, edges: Days, start: int) -> Floats:
        """A value counts from its date until the next, or for a year at most."""
        with blamed_on("Forecast"):
            opened = self._opened(source)
            members = source.members
            if isinstance(members, str):
                dated = find_layout(opened.file, opened.options)
                members = tuple(f"#{at + 1}" for at in dated.candidates)
            columns = [{"column": it} for it in members] or [{}]
            values = pd.concat([self._numbers(opened, **it) for it in columns], axis=1).mean(axis=1)
        values = values.sort_index()
        dates = pd.PeriodIndex(values.index).asi8.view("M8[D]")
        note = "each value was taken as known on its date"
        if (dates == (months := dates.astype("M8[M]"))).all() and not gives_days(opened.file):
            # It may describe that month, as a climate index does, and so be known only after it.
            dates = following(months).astype("M8[D]")
            note = "its dates have no day, so each value counts once its month is over"
        self.notes.append(f"Forecast: {note}, the first on {dates[0]}.")
        opens = step_edges("month", edges[0], edges[-1])
        rows = np.searchsorted(dates, opens, "right") - 1
        fresh = (rows >= 0) & (opens - dates[rows] < 365 * _DAY)
        if (years := np.sum(fresh & (opens < edges[start])) // SEASONS) <= FEWEST_YEARS:
            raise DataError(
                f"The forecast covers {years} of the training years, and needs more than "
                f"{FEWEST_YEARS}. Give more of its past values, or start the test later."
            )
        if len(stale := opens[:-1][(~fresh & (opens >= edges[start]))[:-1]]):
            self.notes.append(f"Forecast: there is none for {spans(stale.astype('M8[M]'))}.")
        return np.where(fresh, values.to_numpy()[rows], np.nan)

    def _numbers(self, source: Source, **options: Any) -> pd.Series[float]:
        return read_numbers(source.file, **source.options | options)

    def _opened(self, source: Source) -> Any:
        """Return the source with its table read. Twelve rows that name the months are one year."""
        data, options = self._located(source, source.options)
        if isinstance(data, Record):
            return source
        table = open_record(data, sheet=options.pop("sheet", None))
        months = month_column(table, others(table)) if len(table) <= SEASONS else None
        if months and not year_column(table, others(table, months[0])):
            if lacking := [month_name[it] for it in range(1, SEASONS + 1) if it not in months[1]]:
                raise DataError(f"{table.source} has no number for {', '.join(lacking)}.")
            table = table.with_column(months[0], pa.array([f"2001-{it:02}-01" for it in months[1]]))
        return source.changed(file=table, others=options)

    def inflows(self, columns: dict[str, dict[str, str]]) -> list[Record]:
        """Return each site's record, in the unit of the first."""
        records: list[Record] = []
        for name, column in columns.items():
            options: dict[str, Any] = column | {"step": self._step}
            options |= {"to": records[0].unit} if records else {}
            records.append(record := self.read(name, self._inflow, **options))
            if parse_unit(record.unit).dimension != "volume":
                raise SettingError(f"The inflow must be a volume or a flow, not in {record.unit}.")
        if len(records) > 1:
            # What was found in every column is said once.
            for note in records[0].notes:
                each = [f"{name}: {note}" for name in columns]
                if set(each) <= set(self.notes):
                    self.notes = [f"Inflow: {note}", *(it for it in self.notes if it not in each)]
        return records

    def shared_dates(self, records: list[Record]) -> tuple[pd.PeriodIndex, Days]:
        """Return the steps that all records have, and their edges."""
        edges = reduce(np.intersect1d, (it.edges for it in records))
        if len(edges) < 2:
            raise DataError("The sites' records have no step in common.")
        index = pd.PeriodIndex(records[0].volumes.index)
        dates = index[np.isin(records[0].edges[:-1], edges[:-1])]
        if any(len(it.volumes) != len(dates) for it in records):
            self.notes.append(
                f"The study keeps to the {noun(self._step)}s that all sites have, "
                f"{dates[0]} to {dates[-1]}."
            )
        return dates, edges

    def refuse_leak(self, name: str, source: Source, last: pd.Period, **options: Any) -> None:
        """Check that no held-out step shaped the ``last`` of the training."""
        if source.options.get("fill") == "linear":
            unfilled = self._read(source, read_inflow, options | {"fill": "keep"}).volumes
            if np.isnan(unfilled.reindex([last])).all():
                raise SettingError(
                    f"{name} has a gap in {last}, and a straight line across it would let the "
                    "test years shape the training. Start the test elsewhere, or fill by season."
                )

    def _located(self, source: Source, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """A series without a file is in the inflow's."""
        data = source.file
        if data is None:
            inherited = self._inflow.options
            options = {key: inherited[key] for key in _FILE_OPTIONS if key in inherited} | options
            data = self._inflow.file if options.get("sheet") != inherited.get("sheet") else None
            is_chosen = options.keys() & {"column", "where"} or getattr(source, "members", None)
            if not is_chosen and data is None:
                raise SettingError("A series needs its own column or file.")
        return self._table if data is None or source is self._inflow else data, options

    def _read(self, source: Source, read: Callable[..., Record], options: dict[str, Any]) -> Record:
        data, options = self._located(source, source.options | options)
        if not isinstance(data, Record):
            return read(data, source.unit, **options)
        record = read(data.volumes, data.unit, **options)
        return replace(record, notes=data.notes + record.notes)
