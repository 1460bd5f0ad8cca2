"""A dam's rule as a table of releases, and what the dam makes of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.interpolation import interpolation
from fewstep.models.seasonal.context import ContextGrid, Contexts
from fewstep.reservoir.operating.background import Background
from fewstep.reservoir.physics import CUT_TOLERANCE, Works, Zones, operate_each, with_any_cut
from fewstep.reservoir.seasons import DAYS, MONTHS, SEASONS
from fewstep.reservoir.stages import Stages
lazy from fewstep.models.seasonal.predictor import Predictor
lazy from fewstep.reservoir.simulator import relative, standard_targets


@dataclass(frozen=True)
class ReleaseTable:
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
        frames = []
        for month, triggers in enumerate(self.zones.triggers[:SEASONS]):
            ends = [0, self.works.capacity, *triggers, *(triggers - 1e-6 * self.works.capacity)]
            storages = np.unique(np.clip(ends, 0, None))
            rows = {"storage": storages, "release": self.decisions(month, storages, 0.0, 0.0)}
            frames.append(pd.DataFrame({"month": month + 1, **rows}))
        return pd.concat(frames, ignore_index=True).round(9)

    def curve(self, month: int, storages: Floats, latest: float, recent: float) -> Floats:
        """Return the release at each of ``storages`` in ``month`` (0 for January)."""
        least = self.decisions(month, storages, latest, recent)
        return self._with_spill(month, storages, self.forecast(month, latest, recent), least)

    def typical_inflows(self, month: int, wetness: float) -> tuple[float, float]:
        """Return the latest and the recent mean inflow, from the driest (0) to the wettest (1)."""
        recent, latest = self.context.axes(month, self.inflow_known)
        return float(np.quantile(latest, wetness)), float(np.quantile(recent, wetness))

    def with_demand(self, month: int, wanted: float) -> Self:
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

    @cached_property
    def _predictor(self) -> Predictor | None:
        told = self.background
        if told is None or told.signals is None or not told.heed or self.stages:
            return None
        return Predictor.fit(self.context, told.record[:, 0], told.first_month, told.signals)

    def revised(self, month: int, last: ArrayLike, recent: ArrayLike, signal: float) -> Floats:
        """Return the recent mean inflow at which the table is read."""
        given = np.array(np.broadcast_arrays(np.atleast_1d(last), recent, signal))
        if self._predictor is None:
            return np.asarray(given[1])
        return self._predictor.revised(np.full(given.shape[1], month), *given)

    @cached_property
    def zones(self) -> Zones:
        assert self.stages
        assert self.background
        targets = standard_targets(self.works, MONTHS, self.background.record.mean())
        return self.stages.zones(self.works, MONTHS, targets)

    @property
    def _dam(self) -> Works:
        """Stages serve the river first, as does a dam whose supply has no weight."""
        return with_any_cut(self.works)._replace(supply_weight=0.0) if self.stages else self.works

    def within_month(
        self, month: int, into: float, storage: float, latest: float, recent: float
    ) -> float:
        """Return the release as a month's worth, so far on the way to the next month's table."""
        now = Contexts(np.array([month]), np.array([latest]), np.array([recent]))
        both = [now, now if self.stages else self.context.a_season_on(now)]
        seasons = np.array([it.season[0] for it in both])
        tables = [self._read(it.season[0], storage, it.latest, it.average) for it in both]
        share, more = relative(np.array(tables), self.works, seasons)[..., 0] @ [1 - into, into]
        asked = share * self.works.demand[month] + more * DAYS[month]
        decision = max(float(self._allowed(month, storage, asked)), self.works.minimum[month])
        return float(min(decision, self._outlet_limit(month, storage, 0.0)))

    def _read(
        self, month: int, storages: ArrayLike, latest: ArrayLike, recent: ArrayLike
    ) -> Floats:
        if self.stages:
            stage = self.stages.stage(month, np.reshape(storages, (-1, 1)))
            return np.asarray(
                np.maximum(self.zones.releases[month, stage], self.works.minimum[month])
            )
        grids = [*self.context.axes(month, self.inflow_known), self.storages]
        return np.asarray(
            interpolation(grids, [recent, latest, storages]) @ self.releases[month].ravel()
        )

    def decisions(
        self, month: int, storages: ArrayLike, latest: ArrayLike, recent: ArrayLike
    ) -> Floats:
        return self._allowed(month, storages, self._read(month, storages, latest, recent))

    def _above_curve(self, month: int, storages: ArrayLike, inflow: ArrayLike) -> Floats:
        works, curve = self.works, self.zones.curve[month] if self.stages else np.inf
        area = np.interp(np.asarray(storages, float), works.area_storages, works.areas)
        return np.asarray(np.add(storages, inflow) - self.evaporation[month] * area - curve)

    def operate(self, month: int, storages: Floats, inflow: ArrayLike, decisions: Floats) -> Floats:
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

    def forecast(self, month: int, latest: float, recent: float) -> float:
        if self.inflow_known:
            return latest
        weights = interpolation(self.context.axes(month, observed=False), [recent, latest])
        return float((weights @ self.forecasts[month].ravel())[0])

    def _with_spill(self, month: int, storages: Floats, inflow: ArrayLike, least: Floats) -> Floats:
        passed = np.minimum(least, self._outlet_limit(month, storages, inflow))
        return np.asarray(np.maximum(passed, self.operate(month, storages, inflow, least)[2]))

    def decide(
        self, month: int, storage: float, latest: float, recent: float, inflow: float | None
    ) -> tuple[float, float]:
        """Return the decision, and the release that the study's simulator would make of it."""
        decision = float(self.decisions(month, storage, latest, recent)[0])
        coming = self.forecast(month, latest, recent) if inflow is None else inflow
        asked = max(decision, float(self._above_curve(month, storage, coming)))
        made = self._dam.operate(month, storage, coming, self.evaporation[month], asked)[1]
        if self.inflow_known or inflow is not None:
            return min(decision, float(made)), float(made)
        decision = min(decision, float(self._outlet_limit(month, storage, coming)))
        return decision, max(decision, float(made))

    def for_river(self, month: int, release: float, days: int) -> float:
        if not self.works.sharing(month)[0]:
            return 0.0
        monthly = np.array([[release * DAYS[month] / days]])
        return float(days * relative(monthly, self._dam, np.array([month]))[1].item())
