"""The rule to operate by: a table, and this month's release."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self, Unpack

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike
from fewstep.core.interpolation import interpolation
from fewstep.models.seasonal.context import ContextGrid, Contexts
from fewstep.reports.page import number as shown
from fewstep.reservoir.asking import (
    Amount,
    flow_unit,
    mean_flow,
    month_index,
    not_recommended,
    refuse_likely_rate,
    step_on,
    storage_of,
    volume_in,
    volume_of,
)
from fewstep.reservoir.background import Background, Forecast
from fewstep.reservoir.physics import CUT_TOLERANCE, Works, Zones, operate_each, with_any_cut
from fewstep.reservoir.rule_file import dam_fields, read_rule, rule_text, write_rule
from fewstep.reservoir.seasons import DAYS, MONTHS, SEASONS
from fewstep.reservoir.stages import Stages
from fewstep.reservoir.units import is_bare
lazy from fewstep.models.seasonal.predictor import Predictor
lazy from fewstep.reservoir.outlook.looking import Asked, Month, Outlook, followed, look_ahead
lazy from fewstep.reservoir.simulator import relative, standard_targets

_WORTH_SAYING = 0.005


@dataclass(frozen=True)
class Advice:
    """A month's release, with what it was worked out from."""

    release: float
    """It includes what the demand or the turbines can take of the water that would spill."""
    least_release: float
    """The rule's own decision, which holds however little inflow comes."""
    unit: str
    mean_flow: float
    """The release spread evenly over the month, in ``flow_unit``."""
    flow_unit: str
    month: int
    storage: float
    demand: float
    recent_inflow: float
    """The recent mean inflow that was used. Next month's follows from it."""
    notes: tuple[str, ...]
    days: int = 0
    """How long the step is that the release and the demand are for."""
    stage: int | None = None
    """Under a rule of stages, the one that holds, or 0 for none."""
    for_river: float = 0.0
    """The part of the release that is left in the river, if the dam has a ``river_flow``."""


@dataclass(frozen=True)
class OperatingRule:
    """Releases over (month, recent inflow, latest inflow, storage), linear between the nodes."""

    method: str
    recommended: str
    """The method that the study recommended, which may be another."""
    unit: str
    inflow_known: bool
    works: Works
    evaporation: Floats
    """Each month's mean, as the ``works`` take it."""
    gauge: Floats
    """A row of storages and a row of their levels in metres. They may be empty."""
    context: ContextGrid
    forecasts: Floats
    """The month's inflow, as known or as expected, over (month, recent inflow, latest inflow)."""
    storages: Floats
    releases: Floats
    """The rule's decisions, to which water that would spill is added."""
    rate: str | None = None
    """The unit of the study's record, if that was a rate such as cfs."""
    background: Background | None = None

    @property
    def stages(self) -> Stages | None:
        """Those that it goes by, if it is such a rule."""
        return self.background.stages.get(self.method) if self.background else None

    def table(self) -> pd.DataFrame:
        """Return one row for each month, storage, latest inflow and recent mean inflow."""
        if self.stages:
            return self._staged_table()
        latest_name, frames = "inflow" if self.inflow_known else "last_inflow", []
        for month, releases in enumerate(self.releases):
            axes = *self.context.axes(month, self.inflow_known), self.storages
            recent, latest, storage = (axis.ravel() for axis in np.meshgrid(*axes, indexing="ij"))
            least, inflow = releases.ravel(), self.forecasts[month].repeat(len(self.storages))
            used = self._with_spill(month, storage, inflow, least)
            state = {"storage": storage, latest_name: latest, "recent_inflow": recent}
            answers = {"release": used, "least_release": least}
            frames.append(pd.DataFrame({"month": month + 1, **state, **answers}))
        table = pd.concat(frames)
        # Seven digits of the capacity are finer than any gauge.
        table = table.round(7 - int(np.ceil(np.log10(self.works.capacity))))
        return table.drop_duplicates(table.columns[:-2], ignore_index=True)

    def _staged_table(self) -> pd.DataFrame:
        frames, zones = [], self._zones
        for month, triggers in enumerate(zones.triggers[:SEASONS]):
            ends = [0, self.works.capacity, *triggers, *(triggers - 1e-6 * self.works.capacity)]
            storages = np.unique(np.clip(ends, 0, None))
            release = self._decisions(month, storages, 0.0, 0.0)
            frames.append(
                pd.DataFrame({"month": month + 1, "storage": storages, "release": release})
            )
        return pd.concat(frames, ignore_index=True).round(9)

    def curve(self, month: int, storages: Floats, latest: float, recent: float) -> Floats:
        """Return the release at each of ``storages`` in ``month`` (0 for January)."""
        least = self._decisions(month, storages, latest, recent)
        return self._with_spill(month, storages, self._forecast(month, latest, recent), least)

    def typical_inflows(self, month: int, wetness: float) -> tuple[float, float]:
        """Return the latest and the recent mean inflow, from the driest (0) to the wettest (1)."""
        recent, latest = self.context.axes(month, self.inflow_known)
        return float(np.quantile(latest, wetness)), float(np.quantile(recent, wetness))

    def release(
        self,
        month: int | str,
        storage: Amount,
        last_inflow: Amount,
        *,
        earlier_inflows: Iterable[Amount] = (),
        recent_inflow: Amount | None = None,
        inflow: Amount | None = None,
        forecast: Forecast | None = None,
        day: int | None = None,
        demand: Amount | None = None,
    ) -> Advice:
        """Return the release for ``month`` (1 to 12, or a name), from its opening ``storage``.

        A number is in the rule's unit. Text may name another, such as ``"35 m3/s"`` for an inflow
        or the lake's level for the storage.

        The rule also weighs the recent mean inflow. Give that, or the ``earlier_inflows`` that led
        up to ``last_inflow``, oldest first; with neither, the usual one is assumed. ``inflow`` is
        this month's. Without it, the water that would spill is worked out from a forecast.

        ``forecast`` is today's value of the study's. With steps shorter than a month, ``day`` is
        that of the month, and the answer is for one step. ``demand`` replaces the usual one.
        """
        m, stored, past, recent = self._state(
            month, storage, last_inflow, earlier_inflows, recent_inflow
        )
        step = self.background.step if self.background else "month"
        into, days = step_on(step, m, day)
        if inflow is not None and (
            step != "month" or not (self.inflow_known or self.works.use_spill or self.stages)
        ):
            raise SettingError("This rule does not use this month's inflow: leave out --inflow.")
        if demand is not None:
            wanted = volume_in(demand, self.unit, m, days) * DAYS[m] / days
            return self._with_demand(m, wanted).release(
                month,
                storage,
                last_inflow,
                recent_inflow=recent,
                inflow=inflow,
                forecast=forecast,
                day=day,
            )

        coming = None if inflow is None else volume_of(inflow, self.unit, m)
        latest = coming if self.inflow_known and coming is not None else past[-1]
        notes = list(self._bare_inflows(m, last_inflow, inflow))
        plain, recent = (
            recent,
            float(self._revised(m, past[-1], recent, self._signal(forecast, m, notes))[0]),
        )
        if self.inflow_known and inflow is None:
            notes += self._out_of_range(m - 1, latest)
            latest = np.interp(latest, self.context.levels[m - 1], self.context.levels[m])
            notes.append(
                f"This rule needs this month's inflow. It was taken as {shown(latest)} "
                f"{self.unit}, as wet for the season as last month's: settle it with --inflow."
            )
        least, release = self._release(m, stored, latest, recent, coming)
        if step != "month":
            least = release = days / DAYS[m] * self._within_month(m, into, stored, latest, recent)
        elif coming is None and not self.inflow_known:
            notes += self._spill_to_come(m, stored, latest, recent)
        if step == "month" and recent_inflow is None and len(past) == 1:
            notes += self._sensitivity(m, stored, latest, recent, coming)
        if not self.stages:
            notes += self._out_of_range(m if self.inflow_known else m - 1, latest)
        notes += self._cautions(m, stored, least, coming)
        return Advice(
            release=release,
            least_release=least,
            unit=self.unit,
            mean_flow=mean_flow(release, self.unit, days),
            flow_unit=flow_unit(self.unit),
            month=m + 1,
            storage=stored,
            demand=float(self.works.demand[m] * (days / DAYS[m])),
            recent_inflow=plain,
            notes=tuple(notes),
            days=days,
            stage=int(self.stages.stage(m, np.array([stored]))) if self.stages else None,
            for_river=self._for_river(m, release, days),
        )

    def outlook(
        self,
        month: int | str,
        storage: Amount,
        last_inflow: Amount,
        *,
        earlier_inflows: Iterable[Amount] = (),
        recent_inflow: Amount | None = None,
        **asked: Unpack[Asked],
    ) -> Outlook:
        """Return the outlook for the twelve months that begin with ``month``."""
        background, name = followed(self.background, self.method, asked)
        m, stored, past, recent = self._state(
            month, storage, last_inflow, earlier_inflows, recent_inflow
        )
        rule, notes = replace(self, method=name), list(self._bare_inflows(m, last_inflow, None))
        notes += self._out_of_range(m - 1, past[-1])
        if recent_inflow is None and len(past) == 1:
            notes.append("Earlier months were taken as usual: settle it with --earlier-inflows.")

        def operate(inflows: Floats, signal: float) -> Iterator[Month]:
            storages, last, mean = (np.full(len(inflows), it) for it in (stored, past[-1], recent))
            for ahead, coming in enumerate(inflows[..., 0].T):
                now = (m + ahead) % SEASONS
                told = rule._revised(now, last, mean, np.nan if ahead else signal)
                decided = rule._decisions(
                    now, storages, coming if self.inflow_known else last, told
                )
                storages, _, _, spill, deficit = rule._operate(now, storages, coming, decided)
                deficit *= 1 if self.works.demand.any() else np.nan
                yield Month(storages[:, None], deficit, spill)
                last, mean = coming, mean + (coming - mean) / self.context.memory

        lake, state = {"": self.works.capacity}, np.array([m, recent, past[-1]])
        start = lake, np.array([stored]), state, self.context.memory
        return look_ahead(background, name, self.unit, *start, operate, asked, notes)

    def text(self) -> str:
        return rule_text({it.name: getattr(self, it.name) for it in fields(self)})

    def save(self, path: PathLike) -> None:
        write_rule(path, self.text())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the rule from a study's output folder, or from its file."""
        return cls(**read_rule(path, dam_fields))

    def _state(
        self,
        month: int | str,
        storage: Amount,
        last: Amount,
        earlier: Iterable[Amount],
        recent: Amount | None,
    ) -> tuple[int, float, Floats, float]:
        """Return the month, the storage, the past inflows and their recent mean."""
        m, given = month_index(month), [*earlier, last]
        stored = storage_of(storage, self.unit, self.gauge, self.storages[-1])
        past = np.array(
            [volume_of(q, self.unit, m + ago) for ago, q in enumerate(given, -len(given))]
        )
        if recent is None:
            return m, stored, past, self.context.after(past, (m - len(past)) % SEASONS)
        if len(past) > 1:
            raise SettingError("Give the recent mean inflow or the earlier inflows, not both.")
        return m, stored, past, volume_of(recent, self.unit)

    def _with_demand(self, month: int, wanted: float) -> Self:
        """Return the rule that delivers the same shares of another demand."""
        usual = self.works.demand[month]
        if not usual or wanted < 0:
            raise SettingError(
                "A demand can be given only in a month that has one, and not below 0."
            )
        shares = relative(self.releases.reshape(SEASONS, -1), self.works, np.arange(SEASONS))[0]
        met = (shares * self.works.demand[:SEASONS, None]).reshape(self.releases.shape)
        works = self.works._replace(demand=self.works.demand * (wanted / usual))
        return replace(self, works=works, releases=self.releases + met * (wanted / usual - 1))

    def _signal(self, forecast: Forecast | None, month: int, notes: list[str]) -> float:
        if self.background is None and forecast is not None:
            raise SettingError("The study had no [forecast], so this rule cannot heed one.")
        return self.background.signal(forecast, month, notes) if self.background else np.nan

    @cached_property
    def _predictor(self) -> Predictor | None:
        told = self.background
        if told is None or told.signals is None or not told.heed or self.stages:
            return None
        return Predictor.fit(self.context, told.record[:, 0], told.first_month, told.signals)

    def _revised(self, month: int, last: ArrayLike, recent: ArrayLike, signal: float) -> Floats:
        """Return the recent mean inflow at which the table is read."""
        given = np.array(np.broadcast_arrays(np.atleast_1d(last), recent, signal))
        if self._predictor is None:
            return np.asarray(given[1])
        return self._predictor.revised(np.full(given.shape[1], month), *given)

    @cached_property
    def _zones(self) -> Zones:
        assert self.stages
        assert self.background
        targets = standard_targets(self.works, MONTHS, self.background.record.mean())
        return self.stages.zones(self.works, MONTHS, targets)

    @property
    def _dam(self) -> Works:
        """Stages serve the river first, as does a dam whose supply has no weight."""
        return with_any_cut(self.works)._replace(supply_weight=0.0) if self.stages else self.works

    def _within_month(
        self, month: int, into: float, storage: float, latest: float, recent: float
    ) -> float:
        """Return the release as a month's worth, so far on the way to the next month's table."""
        now = Contexts(np.array([month]), np.array([latest]), np.array([recent]))
        both = [now, now if self.stages else self.context.a_season_on(now)]
        seasons = np.array([it.season[0] for it in both])
        tables = [self._read(it.season[0], storage, it.latest, it.average) for it in both]
        share, more = relative(np.array(tables), self.works, seasons)[..., 0] @ [1 - into, into]
        decision = self._allowed(
            month, storage, share * self.works.demand[month] + more * DAYS[month]
        )
        return float(
            min(max(decision, self.works.minimum[month]), self._outlet_limit(month, storage, 0.0))
        )

    def _read(
        self, month: int, storages: ArrayLike, latest: ArrayLike, recent: ArrayLike
    ) -> Floats:
        if self.stages:
            stage = self.stages.stage(month, np.reshape(storages, (-1, 1)))
            return np.asarray(
                np.maximum(self._zones.releases[month, stage], self.works.minimum[month])
            )
        grids = [*self.context.axes(month, self.inflow_known), self.storages]
        return np.asarray(
            interpolation(grids, [recent, latest, storages]) @ self.releases[month].ravel()
        )

    def _decisions(
        self, month: int, storages: ArrayLike, latest: ArrayLike, recent: ArrayLike
    ) -> Floats:
        return self._allowed(month, storages, self._read(month, storages, latest, recent))

    def _above_curve(self, month: int, storages: ArrayLike, inflow: ArrayLike) -> Floats:
        works, curve = self.works, self._zones.curve[month] if self.stages else np.inf
        lost = self.evaporation[month] * np.interp(
            np.asarray(storages, float), works.area_storages, works.areas
        )
        return np.asarray(np.add(storages, inflow) - lost - curve)

    def _operate(
        self, month: int, storages: Floats, inflow: ArrayLike, decisions: Floats
    ) -> Floats:
        """Return rows of end storage, penalty, release, spill and deficit."""
        decisions = np.maximum(decisions, self._above_curve(month, storages, inflow))
        cases = np.array(np.broadcast_arrays(storages, inflow, decisions), dtype=float)
        results = np.empty((5, cases.shape[1]))
        operate_each(self._dam, month, self.evaporation[month], cases, results)
        return results

    def _allowed(self, month: int, storages: ArrayLike, releases: Floats) -> Floats:
        if not self._dam.smallest_cut:
            return np.asarray(releases)
        whole, after_cut = self.works.uncut(month)
        is_slight = releases > after_cut + CUT_TOLERANCE * whole
        is_slight |= np.asarray(storages) >= self.works.brim[month]
        allowed = np.minimum(releases, after_cut)
        return np.asarray(np.where(is_slight, np.maximum(releases, whole), allowed))

    def _outlet_limit(self, month: int, storages: ArrayLike, inflow: ArrayLike) -> Floats:
        works = self.works
        midway = np.add(storages, np.minimum(np.add(storages, inflow), works.capacity)) / 2
        return np.asarray(np.interp(midway, works.outlet_storages, works.outlet_limits[month]))

    def _forecast(self, month: int, latest: float, recent: float) -> float:
        if self.inflow_known:
            return latest
        weights = interpolation(self.context.axes(month, observed=False), [recent, latest])
        return float((weights @ self.forecasts[month].ravel())[0])

    def _with_spill(self, month: int, storages: Floats, inflow: ArrayLike, least: Floats) -> Floats:
        passed = np.minimum(least, self._outlet_limit(month, storages, inflow))
        return np.asarray(np.maximum(passed, self._operate(month, storages, inflow, least)[2]))

    def _release(
        self, month: int, storage: float, latest: float, recent: float, inflow: float | None
    ) -> tuple[float, float]:
        """Return the decision, and the release that the study's simulator would make of it."""
        decision = float(self._decisions(month, storage, latest, recent)[0])
        coming = self._forecast(month, latest, recent) if inflow is None else inflow
        asked = max(decision, float(self._above_curve(month, storage, coming)))
        made = self._dam.operate(month, storage, coming, self.evaporation[month], asked)[1]
        if self.inflow_known or inflow is not None:
            return min(decision, float(made)), float(made)
        decision = min(decision, float(self._outlet_limit(month, storage, coming)))
        return decision, max(decision, float(made))

    def _for_river(self, month: int, release: float, days: int) -> float:
        if not self.works.sharing(month)[0]:
            return 0.0
        monthly = np.array([[release * DAYS[month] / days]])
        return float(days * relative(monthly, self._dam, np.array([month]))[1].item())

    def _spill_to_come(
        self, month: int, storage: float, latest: float, recent: float
    ) -> Iterator[str]:
        least, most = self._release(month, storage, latest, recent, self.context.levels[month, -1])
        if most - least > _WORTH_SAYING * most:
            yield (
                f"Release {shown(least, 4)} {self.unit} whatever the inflow, and more only from "
                f"water that would spill: up to {shown(most, 4)} in a very wet month. The figure "
                f"given is for an inflow of {shown(self._forecast(month, latest, recent))}: "
                "settle it with --inflow."
            )

    def _sensitivity(
        self, month: int, storage: float, latest: float, assumed: float, inflow: float | None
    ) -> Iterator[str]:
        """Say how much it matters that the recent mean inflow was assumed."""
        nodes = self.context.averages[month - 1]
        places = np.arange(len(nodes))
        nearby = np.interp(np.interp(assumed, nodes, places) + np.array([-1, 1]), places, nodes)
        low, high = sorted(self._release(month, storage, latest, u, inflow)[1] for u in nearby)
        if high - low > _WORTH_SAYING * high:
            yield (
                "The months before last were taken as usual. Other likely ones would give "
                f"{shown(low)} to {shown(high)}: settle it with --earlier-inflows."
            )

    def _bare_inflows(self, month: int, last: Amount, coming: Amount | None) -> Iterator[str]:
        """After a record in cfs, 5000 is a volume as ever, unless only a rate would be likely."""
        given = {month - 1: last, month: coming}
        bare = {m: it for m, it in given.items() if self.rate and it is not None and is_bare(it)}
        for m, amount in bare.items():
            refuse_likely_rate(amount, m, self.unit, str(self.rate), self.context.levels[m])
        if bare:
            yield f"An inflow without a unit was taken as {self.unit} a month, not {self.rate}."

    def _out_of_range(self, month: int, inflow: float) -> Iterator[str]:
        least, most = self.context.levels[month, [0, -1]]
        if not least <= inflow <= most:
            yield (
                f"An inflow of {inflow:g} {self.unit} is outside the rule's range for that month, "
                f"{shown(least)} to {shown(most)}, so the nearer end was used."
            )

    def _cautions(
        self, month: int, storage: float, release: float, inflow: float | None
    ) -> Iterator[str]:
        works = self.works
        if self.recommended != self.method:
            yield not_recommended(self.method, self.recommended)
        if (limit := works.outlet_limits[month].max()) < works.demand[month]:
            yield f"The outlets pass at most {shown(limit, 4)} {self.unit}, short of the demand."
        if release > max(storage - works.dead, 0) and not self.inflow_known:
            yield "That is more than the active storage, so it depends on this month's inflow."
        ceiling, end = works.flood_curve[month], storage - release + (inflow or 0)
        if ceiling < works.capacity and (inflow is None or end > ceiling):
            yield f"Also let go enough to end the month at or below {shown(ceiling)} {self.unit}."
        if self.stages and self.stages.has_curves and inflow is None:
            curve = shown(self._zones.curve[month])
            yield f"Also let go whatever would end the month above {curve} {self.unit}."
        if not (works.demand.any() or works.plant.flow.any()):
            yield (
                "Also pass through the turbines any water that would spill. This rule's file "
                "does not describe them: run the study again to have that flow counted."
            )
