"""The rule to operate by: a table, and this month's release."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike
from fewstep.core.interpolation import interpolation
from fewstep.models.seasonal.context import ContextGrid
from fewstep.reports.page import number as shown
from fewstep.reservoir.asking import (
    Amount,
    flow_unit,
    mean_flow,
    month_index,
    not_recommended,
    refuse_likely_rate,
    storage_of,
    volume_of,
)
from fewstep.reservoir.physics import CUT_TOLERANCE, Works, operate_each
from fewstep.reservoir.rule_file import dam_fields, read_rule, rule_text, write_rule
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.units import is_bare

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

    def table(self) -> pd.DataFrame:
        """Return one row for each month, storage, latest inflow and recent mean inflow."""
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
    ) -> Advice:
        """Return the release for ``month`` (1 to 12, or a name), from its opening ``storage``.

        A number is in the rule's unit. Text may name another, such as ``"35 m3/s"`` for an inflow
        or the lake's level for the storage.

        The rule also weighs the recent mean inflow. Give that, or the ``earlier_inflows`` that led
        up to ``last_inflow``, oldest first; with neither, the usual one is assumed. ``inflow`` is
        this month's. Without it, the water that would spill is worked out from a forecast.
        """
        m, stored = (
            month_index(month),
            storage_of(storage, self.unit, self.gauge, self.storages[-1]),
        )
        given = [*earlier_inflows, last_inflow]
        past = np.array(
            [volume_of(q, self.unit, m + ago) for ago, q in enumerate(given, -len(given))]
        )
        if inflow is not None and not (self.inflow_known or self.works.use_spill):
            raise SettingError("This rule does not use this month's inflow: leave out --inflow.")
        if recent_inflow is not None and len(past) > 1:
            raise SettingError("Give the recent mean inflow or the earlier inflows, not both.")
        if recent_inflow is None:
            recent = self.context.after(past, (m - len(past)) % SEASONS)
        else:
            recent = volume_of(recent_inflow, self.unit)

        coming = None if inflow is None else volume_of(inflow, self.unit, m)
        latest = coming if self.inflow_known and coming is not None else past[-1]
        notes = list(self._bare_inflows(m, last_inflow, inflow))
        if self.inflow_known and inflow is None:
            notes += self._out_of_range(m - 1, latest)
            latest = np.interp(latest, self.context.levels[m - 1], self.context.levels[m])
            notes.append(
                f"This rule needs this month's inflow. It was taken as {shown(latest)} "
                f"{self.unit}, as wet for the season as last month's: settle it with --inflow."
            )
        least, release = self._release(m, stored, latest, recent, coming)
        if coming is None and not self.inflow_known:
            notes += self._spill_to_come(m, stored, latest, recent)
        if recent_inflow is None and len(past) == 1:
            notes += self._sensitivity(m, stored, latest, recent, coming)
        notes += self._out_of_range(m if self.inflow_known else m - 1, latest)
        notes += self._cautions(m, stored, least, coming)
        return Advice(
            release=release,
            least_release=least,
            unit=self.unit,
            mean_flow=mean_flow(release, self.unit, m),
            flow_unit=flow_unit(self.unit),
            month=m + 1,
            storage=stored,
            demand=float(self.works.demand[m]),
            recent_inflow=recent,
            notes=tuple(notes),
        )

    def text(self) -> str:
        return rule_text(vars(self))

    def save(self, path: PathLike) -> None:
        write_rule(path, self.text())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the rule from a study's output folder, or from its file."""
        return cls(**read_rule(path, dam_fields))

    def _decisions(self, month: int, storages: ArrayLike, latest: float, recent: float) -> Floats:
        grids = [*self.context.axes(month, self.inflow_known), self.storages]
        releases = interpolation(grids, [recent, latest, storages]) @ self.releases[month].ravel()
        demand, cut = self.works.demand[month], self.works.smallest_cut
        if not cut:
            return np.asarray(releases)
        is_slight = releases > demand * (1 - cut + CUT_TOLERANCE)
        allowed = np.minimum(releases, demand * (1 - cut))
        return np.asarray(np.where(is_slight, np.maximum(releases, demand), allowed))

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
        cases = np.array(np.broadcast_arrays(storages, inflow, least), dtype=float)
        results = np.empty_like(cases)
        operate_each(self.works, month, self.evaporation[month], cases, results)
        passed = np.minimum(least, self._outlet_limit(month, storages, inflow))
        return np.asarray(np.maximum(passed, results[-1]))

    def _release(
        self, month: int, storage: float, latest: float, recent: float, inflow: float | None
    ) -> tuple[float, float]:
        """Return the decision, and the release that the study's simulator would make of it."""
        decision = float(self._decisions(month, storage, latest, recent)[0])
        coming = self._forecast(month, latest, recent) if inflow is None else inflow
        made = self.works.operate(month, storage, coming, self.evaporation[month], decision)[1]
        if self.inflow_known or inflow is not None:
            return min(decision, float(made)), float(made)
        decision = min(decision, float(self._outlet_limit(month, storage, coming)))
        return decision, max(decision, float(made))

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
        if not (works.demand.any() or works.plant.flow.any()):
            yield (
                "Also pass through the turbines any water that would spill. This rule's file "
                "does not describe them: run the study again to have that flow counted."
            )
