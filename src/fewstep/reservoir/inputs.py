"""A study's series, read and lined up month by month."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.core.errors import DataError, SettingError
from fewstep.core.limits import refuse_past
from fewstep.reservoir.network.topology import oddities
from fewstep.reservoir.physics import Months
from fewstep.reservoir.records import Record, open_record, read_inflow, read_storage
from fewstep.reservoir.records.steps import spans
from fewstep.reservoir.seasons import SEASONS, periods_of
from fewstep.reservoir.simulator import part_of
from fewstep.reservoir.study_settings import Source, StudySettings
from fewstep.reservoir.units import factor, parse_unit
from fewstep.reservoir.works import evaporation

MAX_YEARS = 5_000
FEWEST_TRAINING_MONTHS = 5 * SEASONS
FEWEST_TEST_MONTHS = SEASONS
_TEST_SHARE = 0.3
# How the inflow's file is written holds for its other columns too.
_FILE_OPTIONS = ("sheet", "date_order", "decimal", "first_month", "missing")


@dataclass(frozen=True)
class Inputs:
    unit: str
    rate: str | None
    """The unit of the record, if that was a rate."""
    dates: pd.PeriodIndex
    months: Months
    start: int
    """The place of the first test month."""
    evaporation_is_depth: bool
    """This and the recorded series are a single dam's."""
    recorded_release: Floats | None
    recorded_storage: Floats | None
    """Like the release, over the test months only. NaN where it was not recorded."""
    notes: tuple[str, ...]

    @property
    def training(self) -> Months:
        return part_of(self.months, 0, self.start)

    @property
    def test(self) -> Months:
        return part_of(self.months, self.start)


def read_inputs(study: StudySettings) -> Inputs:
    reader = _Reader(study)
    columns = {f"Inflow '{site}'": {"column": site} for site in study.sites} or {"Inflow": {}}
    records = reader.inflows(columns)
    unit, rate = records[0].unit, next((it.rate for it in records if it.rate), None)
    dates = reader.shared_dates(records)
    refuse_past(MAX_YEARS, len(dates) // SEASONS, "years of record")
    reader.notes += [*_bare_flows(study, unit, rate), *oddities(study)]
    start = _first_test_month(dates, study.test_from)
    period = periods_of(dates)

    sites = [
        reader.complete(name, study.inflow, record, dates, start, **column)
        for (name, column), record in zip(columns.items(), records, strict=True)
    ]
    flows = sites[0] if study.dam else np.column_stack(sites)
    if flows[:start].mean() <= 0:
        raise DataError("The mean inflow of the training years is not above zero.")
    if source := study.recorded.evaporation:
        record = reader.read("Evaporation", source, start=str(dates[0]), until=str(dates[-1]))
        is_depth = parse_unit(record.unit).dimension == "length"
        scale = factor(record.unit, "m" if is_depth else unit)
        losses = scale * reader.complete("Evaporation", source, record, dates, start)
    elif study.dam:
        is_depth, losses = study.dam.evaporation_is_depth, evaporation(study.dam, unit)[period]
    else:
        stated = [evaporation(reservoir, unit) for reservoir in study.reservoirs.values()]
        is_depth, losses = False, np.column_stack(stated)[period]
    months = Months(period, flows, losses)

    release = storage = None
    if source := study.recorded.release:
        span: dict[str, Any] = {"start": str(dates[start]), "until": str(dates[-1])}
        record = reader.read("Recorded release", source, to=unit, **span)
        release = _over(dates[start:], record, "Recorded release")
    if source := study.recorded.storage:
        record = reader.read("Recorded storage", source, read_storage, to=unit, fill="keep")
        storage = np.array(record.volumes.reindex(dates[start:]), dtype=float)
    notes = tuple(reader.notes)
    return Inputs(unit, rate, dates, months, start, is_depth, release, storage, notes)


class _Reader:
    """Reads series, parsing the inflow's file once and keeping what the report must mention."""

    def __init__(self, study: StudySettings) -> None:
        self.notes: list[str] = []
        self._inflow = study.inflow
        given, sheet = study.inflow.file, study.inflow.options.get("sheet")
        self._table = given if isinstance(given, Record) else open_record(given, sheet=sheet)

    def read(
        self, name: str, source: Source, read: Callable[..., Record] = read_inflow, **options: Any
    ) -> Record:
        try:
            record = self._read(source, read, options)
        except (DataError, SettingError) as error:
            if name == "Inflow":
                raise
            needed = ", for {start} to {until}".format(**options) if "start" in options else ""
            raise type(error)(f"{name}{needed}: {error}") from None
        self.notes += [f"{name}: {note}" for note in record.notes]
        return record

    def inflows(self, columns: dict[str, dict[str, str]]) -> list[Record]:
        """Return each site's record, in the unit of the first."""
        records: list[Record] = []
        for name, column in columns.items():
            options: dict[str, Any] = column | ({"to": records[0].unit} if records else {})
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

    def shared_dates(self, records: list[Record]) -> pd.PeriodIndex:
        spans = {(it.volumes.index[0], it.volumes.index[-1]) for it in records}
        first, last = max(span[0] for span in spans), min(span[1] for span in spans)
        if len(spans) > 1:
            self.notes.append(
                f"The study keeps to the months that all sites have, {first} to {last}."
            )
        return pd.period_range(first, last, freq="M", name=records[0].volumes.index.name)

    def complete(
        self,
        name: str,
        source: Source,
        record: Record,
        dates: pd.PeriodIndex,
        start: int,
        **options: Any,
    ) -> Floats:
        """Return the series over ``dates``, checking that no test month shaped the training."""
        values, last = _over(dates, record, name), dates[start - 1]
        if source.options.get("fill") == "linear":
            unfilled = self._read(source, read_inflow, options | {"fill": "keep"}).volumes
            if np.isnan(unfilled.reindex([last])).all():
                raise SettingError(
                    f"{name} has a gap in {last}, and a straight line across it would let the "
                    "test years shape the training. Start the test elsewhere, or fill by season."
                )
        return values

    def _read(self, source: Source, read: Callable[..., Record], options: dict[str, Any]) -> Record:
        data, unit, options = source.file, source.unit, source.options | options
        if data is None:
            inherited = self._inflow.options
            options = {key: inherited[key] for key in _FILE_OPTIONS if key in inherited} | options
            data = self._inflow.file if options.get("sheet") != inherited.get("sheet") else None
            if "column" not in options and "where" not in options and data is None:
                raise SettingError("A recorded series needs its own column or file.")
        if data is None or source is self._inflow:
            data = self._table
        if not isinstance(data, Record):
            return read(data, unit, **options)
        record = read(data.volumes, data.unit, **options)
        return Record(record.volumes, record.unit, data.notes + record.notes)


def _bare_flows(study: StudySettings, unit: str, rate: str | None) -> list[str]:
    """Beside a record in m3/s, a bare flow could be a rate or a month's volume."""
    bare = {name: flow for name, flow in study.flows().items() if flow and flow.is_bare}
    if not rate or not bare:
        return []
    if "to" in study.inflow.options:
        return [f"Without a unit, {' and '.join(bare)} counted in {unit} a month, not {rate}."]
    name, flow = next(iter(bare.items()))
    value = f"{flow.to(unit).max():.12g}"
    listed = ' A list takes it once: {values = [...], unit = "..."}, or last in --demand.'
    raise SettingError(
        f"Give the unit of {' and '.join(bare)}. The record is in {rate}, so the {name} of {value} "
        f'could mean "{value} {rate}" or "{value} {unit}/month".{listed * (len(flow) > 1)}'
    )


def _over(dates: pd.PeriodIndex, record: Record, name: str) -> Floats:
    values = np.array(record.volumes.reindex(dates), dtype=float)
    if (missing := ~np.isfinite(values)).any():
        raise DataError(
            f"{name} has no value for {spans(dates[missing].asi8.view('M8[M]'))}, which the study "
            "needs. Choose other months, or set fill to linear, seasonal or zero."
        )
    return values


def _first_test_month(dates: pd.PeriodIndex, test_from: str | None) -> int:
    earliest, latest = FEWEST_TRAINING_MONTHS, len(dates) - FEWEST_TEST_MONTHS
    needs = f"{earliest // SEASONS} years to train on and {FEWEST_TEST_MONTHS} months to test on"
    if earliest > latest:
        raise DataError(f"A study needs {needs}, but the record has {len(dates)} months.")
    if test_from is None:
        return min(max(SEASONS * round((1 - _TEST_SHARE) * len(dates) / SEASONS), earliest), latest)
    start = int(np.datetime64(test_from, "M").astype(int)) - dates[0].ordinal
    if not earliest <= start <= latest:
        raise SettingError(
            f"The test cannot start in {test_from}. The record runs from {dates[0]} to "
            f"{dates[-1]} and a study needs {needs}, so choose from {dates[earliest]} to "
            f"{dates[latest]}."
        )
    return start
