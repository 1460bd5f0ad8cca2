"""The rule to operate by: a table, and this month's release."""

import calendar
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from fewstep.agents.replay.context import ContextGrid, Contexts
from fewstep.agents.replay.grids import interpolation
from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike
from fewstep.core.settings import number
from fewstep.reports.page import number as shown
from fewstep.reservoir.rule_file import read_rule, write_rule
from fewstep.reservoir.units import monthly, parse_quantity

if TYPE_CHECKING:
    import pandas as pd

    from fewstep.reservoir.rules.base import Rule, Training

Amount = float | str
_US_VOLUMES = ("af", "taf", "maf", "ft3", "Mcft", "TMC", "cfs-day", "Mgal")
_MEAN_MONTH = 365.25 / 12


@dataclass(frozen=True)
class Advice:
    """A month's release, with what it was worked out from."""

    release: float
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
    dead_storage: float
    demand: Floats
    smallest_cut: float
    flood_curve: Floats
    gauge: Floats
    """A row of storages and a row of their levels in metres. They may be empty."""
    context: ContextGrid
    storages: Floats
    releases: Floats

    @classmethod
    def tabulate(
        cls,
        rule: "Rule",
        training: "Training",
        *,
        method: str,
        recommended: str,
        unit: str,
        gauge: Floats,
    ) -> Self:
        context, works = training.context, training.simulator.works
        storages, tables = training.simulator.storages, []
        for month in range(12):
            recent, latest = np.meshgrid(*context.axes(month, training.inflow_known), indexing="ij")
            curves = rule.curves(
                Contexts(np.full(recent.size, month), latest.ravel(), recent.ravel())
            )
            rows = [
                np.interp(storages, *curve)
                for curve in zip(*np.broadcast_arrays(*curves), strict=True)
            ]
            allowed = np.clip(rows, works.minimum[month], works.outlet_limits[month].max())
            tables.append(allowed.reshape(*recent.shape, -1))
        return cls(
            method=method,
            recommended=recommended,
            unit=unit,
            inflow_known=training.inflow_known,
            dead_storage=works.dead,
            demand=works.demand[:12],
            smallest_cut=works.smallest_cut,
            flood_curve=works.flood_curve[:12],
            gauge=gauge,
            context=context,
            storages=storages,
            releases=np.array(tables),
        )

    def table(self) -> "pd.DataFrame":
        """Return one row for each month, storage, latest inflow and recent mean inflow."""
        import pandas as pd

        latest_name, frames = "inflow" if self.inflow_known else "last_inflow", []
        for month, releases in enumerate(self.releases):
            axes = *self.context.axes(month, self.inflow_known), self.storages
            recent, latest, storage = (axis.ravel() for axis in np.meshgrid(*axes, indexing="ij"))
            columns = {"storage": storage, latest_name: latest, "recent_inflow": recent}
            frames.append(
                pd.DataFrame({"month": month + 1, **columns, "release": releases.ravel()})
            )
        table = pd.concat(frames)
        # Seven digits of the capacity are finer than any gauge.
        table = table.round(7 - int(np.ceil(np.log10(self.storages[-1]))))
        return table.drop_duplicates(table.columns[:-1], ignore_index=True)

    def curve(self, month: int, storages: ArrayLike, latest: float, recent: float) -> Floats:
        """Return the release at each of ``storages`` in ``month`` (0 for January)."""
        grids = [*self.context.axes(month, self.inflow_known), self.storages]
        releases = interpolation(grids, [recent, latest, storages]) @ self.releases[month].ravel()
        demand = self.demand[month]
        slight = releases > demand * (1 - self.smallest_cut + 1e-12)
        return np.asarray(np.where(slight, np.maximum(releases, demand), releases))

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
        this month's, for a rule that was fitted with the inflow known.
        """
        m, stored = _month_index(month), self._storage(storage)
        given = [*earlier_inflows, last_inflow]
        past = np.array([self._volume(q, m + ago) for ago, q in enumerate(given, -len(given))])
        if inflow is not None and not self.inflow_known:
            raise SettingError("This rule does not use this month's inflow: leave out --inflow.")
        if recent_inflow is not None and len(past) > 1:
            raise SettingError("Give the recent mean inflow or the earlier inflows, not both.")
        if recent_inflow is None:
            recent = self.context.after(past, (m - len(past)) % 12)
        else:
            recent = self._volume(recent_inflow, None)

        latest, notes = past[-1] if inflow is None else self._volume(inflow, m), []
        if self.inflow_known and inflow is None:
            latest = np.interp(latest, self.context.levels[m - 1], self.context.levels[m])
            notes.append(
                f"This rule needs this month's inflow. It was taken as {shown(latest)} "
                f"{self.unit}, as wet for the season as last month's: settle it with --inflow."
            )
        release = self._release(m, stored, latest, recent)
        if recent_inflow is None and len(past) == 1:
            notes += self._doubt(m, stored, latest, recent)
        notes += self._cautions(m, stored, latest, release)
        rate = "cfs" if self.unit in _US_VOLUMES else "m3/s"
        return Advice(
            release=release,
            unit=self.unit,
            mean_flow=release / float(monthly(1.0, rate, self.unit, _days(m))),
            flow_unit=rate,
            month=m + 1,
            storage=stored,
            demand=float(self.demand[m]),
            recent_inflow=recent,
            notes=tuple(notes),
        )

    def save(self, path: PathLike) -> None:
        write_rule(path, asdict(self))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the rule from a study's output folder, or from its file."""
        return cls(**read_rule(path))

    def _storage(self, given: Amount) -> float:
        quantity, (storages, levels) = parse_quantity(given, default=self.unit), self.gauge
        if quantity.unit.dimension != "length":
            stored = quantity.to(self.unit)
        elif not len(levels):
            raise SettingError("The study had no [dam.levels], so give the storage as a volume.")
        else:
            level = number("the level in m", quantity.to("m"), least=levels[0], most=levels[-1])
            stored = min(float(np.interp(level, levels, storages)), self.storages[-1])
        most = self.storages[-1] * (1 + 1e-6)
        return number(f"The storage in {self.unit}", stored, least=0, most=most)

    def _volume(self, given: Amount, month: int | None) -> float:
        days = _MEAN_MONTH if month is None else _days(month)
        return float(parse_quantity(given, "volume", default=self.unit).monthly(self.unit, days))

    def _release(self, month: int, storage: float, latest: float, recent: float) -> float:
        target = float(self.curve(month, storage, latest, recent)[0])
        if self.inflow_known:
            return min(target, max(float(storage + latest - self.dead_storage), 0.0))
        return target

    def _doubt(self, month: int, storage: float, latest: float, assumed: float) -> Iterator[str]:
        """Say how much it matters that the recent mean inflow was assumed."""
        nodes = self.context.averages[month - 1]
        places = np.arange(len(nodes))
        nearby = np.interp(np.interp(assumed, nodes, places) + np.array([-1, 1]), places, nodes)
        low, high = sorted(self._release(month, storage, latest, recent) for recent in nearby)
        if high - low > 0.005 * high:
            yield (
                "The months before last were taken as usual. Other likely ones would give "
                f"{shown(low)} to {shown(high)}: settle it with --earlier-inflows."
            )

    def _cautions(self, month: int, storage: float, latest: float, release: float) -> Iterator[str]:
        if self.recommended != self.method:
            yield (
                f"This is the {self.method} rule, but the study recommended {self.recommended}. "
                f"For that one, run the study again with --rule {self.recommended}."
            )
        least, most = self.context.axes(month, self.inflow_known)[1][[0, -1]]
        if not least <= latest <= most:
            yield (
                f"An inflow of {latest:g} {self.unit} is outside the rule's range for that month, "
                f"{shown(least)} to {shown(most)}, so the nearer end was used."
            )
        if release > max(storage - self.dead_storage, 0) and not self.inflow_known:
            yield "That is more than the active storage, so it depends on this month's inflow."
        if (ceiling := self.flood_curve[month]) < self.storages[-1]:
            yield f"Also let go enough to end the month at or below {shown(ceiling)} {self.unit}."


def _days(month: int) -> int:
    return calendar.monthrange(2001, month % 12 + 1)[1]


def _month_index(month: int | str) -> int:
    text = str(month).strip().lower()
    for index in range(12):
        name = calendar.month_name[index + 1].lower()
        if text.lstrip("0") == str(index + 1) or (len(text) >= 3 and name.startswith(text)):
            return index
    raise SettingError(f"The month must be 1 to 12, or a name such as March, not {month!r}.")
