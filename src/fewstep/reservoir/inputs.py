"""A study's series, read and lined up step by step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.core.errors import DataError, SettingError
from fewstep.core.limits import refuse_past
from fewstep.reservoir.amounts import Amounts
from fewstep.reservoir.duties import Duties
from fewstep.reservoir.network.topology import oddities
from fewstep.reservoir.physics import Months
from fewstep.reservoir.records import Record, read_storage
from fewstep.reservoir.records.steps import spans
from fewstep.reservoir.seasons import (
    MONTHS,
    SEASONS,
    STEPS_A_YEAR,
    Calendar,
    Days,
    periods_of,
    regrouped,
    step_edges,
)
from fewstep.reservoir.series_reader import SeriesReader
from fewstep.reservoir.simulator import part_of, whole_months
from fewstep.reservoir.sources import Source
from fewstep.reservoir.study_settings import StudySettings
from fewstep.reservoir.units import factor, parse_unit
from fewstep.reservoir.works import evaporation

MAX_YEARS = 5_000
MAX_STEPS = 400_000
FEWEST_TRAINING_MONTHS = 5 * SEASONS
FEWEST_TEST_MONTHS = SEASONS
_TEST_SHARE = 0.3


@dataclass(frozen=True)
class Inputs:
    unit: str
    rate: str | None
    """The unit of the record, if that was a rate."""
    dates: pd.PeriodIndex
    """A step shorter than a month is dated by its first day."""
    calendar: Calendar
    steps: Months
    start: int
    """The place of the first held-out step."""
    duties: Duties
    signals: Floats | None
    """The latest forecast as each of the ``months`` opened, and the one after them, or NaN."""
    evaporation_is_depth: bool
    """This and the recorded series are a single dam's."""
    recorded_release: Floats | None
    recorded_storage: Floats | None
    """Like the release, over the test months only. NaN where it was not recorded."""
    notes: tuple[str, ...]

    @cached_property
    def months(self) -> Months:
        """The whole record in months, on which rules are fitted."""
        return whole_months(self.steps, self.calendar)

    @cached_property
    def training(self) -> Months:
        return whole_months(part_of(self.steps, 0, self.start), self.calendar)

    @property
    def test(self) -> Months:
        return part_of(self.steps, self.start)


def read_inputs(study: StudySettings) -> Inputs:
    reader = SeriesReader(study)
    columns = {f"Inflow '{site}'": {"column": site} for site in study.sites} or {"Inflow": {}}
    records = reader.inflows(columns)
    unit, rate = records[0].unit, next((it.rate for it in records if it.rate), None)
    dates, edges = reader.shared_dates(records)
    refuse_past(MAX_YEARS, int(len(dates) / STEPS_A_YEAR[study.step]), "years of record")
    refuse_past(MAX_STEPS, len(dates), "steps of record", "Use fewer years, or a longer step.")
    reader.notes += [*_bare_flows(study, unit, rate), *oddities(study)]
    start = _first_test_step(edges, study.test_from)

    wanted = {"": study.dam} if study.dam else study.demands
    sources = {name: it.demand for name, it in wanted.items() if isinstance(it.demand, Source)}
    dated = bool(sources) or isinstance(study.energy_price, Source)
    if study.step == "month" and not dated:
        calendar, period = MONTHS, periods_of(dates)
    else:
        calendar, period = Calendar.of(study.step, edges, dated)
    demands = {name: reader.demand(name, it, unit, edges, start) for name, it in sources.items()}
    prices = study.energy_price
    prices = reader.prices(prices, edges, start) if isinstance(prices, Source) else prices

    sites = []
    for (name, column), record in zip(columns.items(), records, strict=True):
        sites.append(_over(edges, record, name))
        reader.refuse_leak(name, study.inflow, dates[start - 1], step=study.step, **column)
    flows = sites[0] if study.dam else np.column_stack(sites)
    if flows[:start].mean() <= 0:
        raise DataError("The mean inflow of the training years is not above zero.")

    if source := study.recorded.evaporation:
        record = reader.covering("Evaporation", source, edges)
        is_depth = parse_unit(record.unit).dimension == "length"
        losses = factor(record.unit, "m" if is_depth else unit) * _over(
            edges, record, "Evaporation"
        )
        reader.refuse_leak("Evaporation", source, dates[start - 1], **reader.any_step)
    elif study.dam:
        is_depth = study.dam.evaporation_is_depth
        losses = evaporation(study.dam, unit, calendar)[period]
    else:
        stated = [evaporation(it, unit, calendar) for it in study.reservoirs.values()]
        is_depth, losses = False, np.column_stack(stated)[period]

    release = storage = signals = None
    if source := study.recorded.release:
        record = reader.covering("Recorded release", source, edges[start:], to=unit)
        release = _over(edges[start:], record, "Recorded release")
    if source := study.recorded.storage:
        options = {"to": unit, "fill": "keep", "step": study.step}
        levels = reader.read("Recorded storage", source, read_storage, **options).volumes
        days = pd.PeriodIndex(levels.index).asfreq("D", "S")
        storage = np.array(
            levels.set_axis(days).reindex(dates[start:].asfreq("D", "S")), dtype=np.float64
        )
    if study.forecast:
        signals = reader.signals(study.forecast, edges, start)
    return Inputs(
        unit,
        rate,
        dates,
        calendar,
        Months(period, flows, losses),
        start,
        Duties(calendar, period, demands, prices),
        signals,
        is_depth,
        release,
        storage,
        tuple(reader.notes),
    )


def _bare_flows(study: StudySettings, unit: str, rate: str | None) -> list[str]:
    """Beside a record in m3/s, a bare flow could be a rate or a month's volume."""
    bare = {
        name: it for name, it in study.flows().items() if isinstance(it, Amounts) and it.is_bare
    }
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


def _over(edges: Days, record: Record, name: str) -> Floats:
    """Return the record's total in each step."""
    own = record.edges
    inside = (edges[:-1] >= own[0]) & (edges[1:] <= own[-1])
    values = np.where(inside, regrouped(np.array(record.volumes, np.float64), own, edges), np.nan)
    if (missing := ~np.isfinite(values)).any():
        dates = edges[:-1][missing].astype("M8[M]" if record.step == "month" else "M8[D]")
        raise DataError(
            f"{name} has no value for {spans(dates)}, which the study "
            "needs. Choose other months, or set fill to linear, seasonal or zero."
        )
    return values


def _first_test_step(edges: Days, test_from: str | None) -> int:
    """The test starts with the first step that begins in or after its month."""
    months = step_edges("month", edges[0], edges[-1])
    dates = months[:-1].astype("M8[M]")
    earliest, latest = FEWEST_TRAINING_MONTHS, len(dates) - FEWEST_TEST_MONTHS
    needs = f"{earliest // SEASONS} years to train on and {FEWEST_TEST_MONTHS} months to test on"
    if earliest > latest:
        raise DataError(f"A study needs {needs}, but the record has {len(dates)} months.")
    start = min(max(SEASONS * round((1 - _TEST_SHARE) * len(dates) / SEASONS), earliest), latest)
    if test_from is not None:
        start = int((np.datetime64(test_from, "M") - dates[0]).astype(int))
    if not earliest <= start <= latest:
        raise SettingError(
            f"The test cannot start in {test_from}. The record runs from {dates[0]} to "
            f"{dates[-1]} and a study needs {needs}, so choose from {dates[earliest]} to "
            f"{dates[latest]}."
        )
    return int(np.searchsorted(edges, months[start]))
