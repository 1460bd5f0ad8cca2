"""The rule to operate a dam by: this month's release, and the outlook for the year."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Self, Unpack

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike
from fewstep.reports.page import number as shown
from fewstep.reservoir.operating import dam_notes
from fewstep.reservoir.operating.asking import (
    USUAL_PAST,
    Amount,
    Site,
    flow_unit,
    mean_flow,
    month_index,
    step_on,
    storage_of,
    volume_in,
)
from fewstep.reservoir.operating.background import Forecast, signal_of
from fewstep.reservoir.operating.dam_file import dam_fields, dam_text
from fewstep.reservoir.operating.release_table import ReleaseTable
from fewstep.reservoir.operating.rule_file import read_rule, write_rule
from fewstep.reservoir.seasons import DAYS, SEASONS
from fewstep.reservoir.units import is_bare
lazy from fewstep.reservoir.operating.outlook.looking import (
    Asked,
    Month,
    Outlook,
    followed,
    look_ahead,
)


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


class OperatingRule(ReleaseTable):
    """A dam's rule, as a study hands it out."""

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
        m, site, (stored, past, plain) = self._state(
            month, storage, last_inflow, earlier_inflows, recent_inflow
        )
        step, notes = self.background.step if self.background else "month", site.notes
        into, days = step_on(step, m, day)
        uses_inflow = step == "month" and (self.inflow_known or self.works.use_spill or self.stages)
        if inflow is not None and not uses_inflow:
            raise SettingError("This rule does not use this month's inflow: leave out --inflow.")
        rule = self if demand is None else self.with_demand(m, self._monthly(demand, m, days))
        coming = None if inflow is None else site.volume(inflow, m)
        signal = signal_of(self.background, forecast, m, notes)
        recent = float(self.revised(m, past[-1], plain, signal)[0])
        latest = coming if self.inflow_known and coming is not None else past[-1]
        if self.inflow_known and inflow is None:
            notes += dam_notes.out_of_range(self, m - 1, latest)
            latest = np.interp(latest, self.context.levels[m - 1], self.context.levels[m])
            notes.append(
                f"This rule needs this month's inflow. It was taken as {shown(latest)} "
                f"{self.unit}, as wet for the season as last month's: settle it with --inflow."
            )
        least, release = rule.decide(m, stored, latest, recent, coming)
        if step != "month":
            least = release = days / DAYS[m] * rule.within_month(m, into, stored, latest, recent)
        elif coming is None and not self.inflow_known:
            notes += dam_notes.spill_to_come(rule, m, stored, latest, recent)
        if step == "month" and recent_inflow is None and len(past) == 1:
            notes += dam_notes.sensitivity(rule, m, stored, latest, recent, coming)
        if not self.stages:
            notes += dam_notes.out_of_range(self, m if self.inflow_known else m - 1, latest)
        notes += dam_notes.cautions(rule, m, stored, least, coming)
        return Advice(
            release=release,
            least_release=least,
            unit=self.unit,
            mean_flow=mean_flow(release, self.unit, days),
            flow_unit=flow_unit(self.unit),
            month=m + 1,
            storage=stored,
            demand=float(rule.works.demand[m] * (days / DAYS[m])),
            recent_inflow=plain,
            notes=tuple(dict.fromkeys(notes)),
            days=days,
            stage=int(self.stages.stage(m, np.array([stored]))) if self.stages else None,
            for_river=rule.for_river(m, release, days),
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
        m, site, (stored, past, recent) = self._state(
            month, storage, last_inflow, earlier_inflows, recent_inflow
        )
        rule, notes = replace(self, method=name), site.notes
        notes += dam_notes.out_of_range(self, m - 1, past[-1])
        notes += [USUAL_PAST] * (recent_inflow is None and len(past) == 1)

        def operate(inflows: Floats, signal: float) -> Iterator[Month]:
            storages, last, mean = (np.full(len(inflows), it) for it in (stored, past[-1], recent))
            for ahead, coming in enumerate(inflows[..., 0].T):
                now = (m + ahead) % SEASONS
                told = rule.revised(now, last, mean, np.nan if ahead else signal)
                latest = coming if self.inflow_known else last
                decided = rule.decisions(now, storages, latest, told)
                storages, _, _, spill, deficit = rule.operate(now, storages, coming, decided)
                deficit *= 1 if self.works.demand.any() else np.nan
                yield Month(storages[:, None], deficit, spill)
                last, mean = coming, mean + (coming - mean) / self.context.memory

        lake, state = {"": self.works.capacity}, np.array([m, recent, past[-1]])
        start = lake, np.array([stored]), state, self.context.memory
        return look_ahead(background, name, self.unit, *start, operate, asked, notes)

    def text(self) -> str:
        return dam_text({it.name: getattr(self, it.name) for it in fields(self)})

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
    ) -> tuple[int, Site, tuple[float, Floats, float]]:
        """Return the month and the site, with the storage, the past inflows and their mean."""
        m, site = (
            month_index(month),
            Site(self.unit, self.rate, self.context.levels[:, [0, -1]], []),
        )
        stored = storage_of(storage, self.unit, self.gauge, self.storages[-1])
        past = site.before(m, [*earlier, last])
        if recent is None:
            return m, site, (stored, past, self.context.after(past, (m - len(past)) % SEASONS))
        if len(past) > 1:
            raise SettingError("Give the recent mean inflow or the earlier inflows, not both.")
        return m, site, (stored, past, site.volume(recent))

    def _monthly(self, demand: Amount, month: int, days: int) -> float:
        if self.rate and is_bare(demand):
            raise SettingError(
                f'Give the unit of the demand, which could mean "{demand} {self.rate}" as in the '
                f'record, or "{demand} {self.unit}".'
            )
        return volume_in(demand, self.unit, month, days) * int(DAYS[month]) / days
