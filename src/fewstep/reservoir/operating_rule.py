"""The rule to operate by: a table, and this month's release."""

import calendar
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from fewstep.agents.replay.context import ContextGrid, Contexts
from fewstep.agents.replay.grids import interpolation
from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike
from fewstep.core.settings import number
from fewstep.reports.page import number as shown
from fewstep.reservoir.rule_file import read_rule, write_rule

if TYPE_CHECKING:
    from fewstep.reservoir.rules.base import Rule, Training


@dataclass(frozen=True)
class Advice:
    """A month's release, with what it was worked out from."""

    release: float
    unit: str
    month: int
    demand: float
    recent_inflow: float
    """The recent mean inflow that was used. Next month's follows from it."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class OperatingRule:
    """Releases over (month, recent inflow, latest inflow, storage), linear between the nodes."""

    method: str
    unit: str
    inflow_known: bool
    dead_storage: float
    demand: Floats
    flood_curve: Floats
    context: ContextGrid
    storages: Floats
    releases: Floats

    @classmethod
    def tabulate(cls, method: str, rule: "Rule", training: "Training", unit: str) -> Self:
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
            tables.append(np.maximum(rows, works.minimum[month]).reshape(*recent.shape, -1))
        known, duties = training.inflow_known, (works.demand[:12], works.flood_curve[:12])
        return cls(method, unit, known, works.dead, *duties, context, storages, np.array(tables))

    def table(self) -> pd.DataFrame:
        """Return one row for each month, storage, latest inflow and recent mean inflow."""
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

    def curve(self, month: int, latest: float, recent: float) -> Floats:
        """Return the release at each of ``storages`` in ``month`` (0 for January)."""
        weights = interpolation(self.context.axes(month, self.inflow_known), [recent, latest])
        return np.ravel(weights @ self.releases[month].reshape(weights.shape[1], -1))

    def release(
        self,
        month: int | str,
        storage: float,
        last_inflow: float,
        *,
        earlier_inflows: Sequence[float] = (),
        recent_inflow: float | None = None,
        inflow: float | None = None,
    ) -> Advice:
        """Return the release for ``month`` (1 to 12, or a name), from its opening ``storage``.

        The rule also weighs the recent mean inflow. Give that, or the ``earlier_inflows`` that led
        up to ``last_inflow``, oldest first; with neither, the usual one is assumed. ``inflow`` is
        this month's, for a rule that was fitted with the inflow known.
        """
        m = _month_index(month)
        number("storage", storage, least=0, most=self.storages[-1] * (1 + 1e-6))
        past = np.array([number("an inflow", each) for each in (*earlier_inflows, last_inflow)])
        if self.inflow_known and inflow is None:
            raise SettingError("This rule was fitted with the month's inflow known: give --inflow.")
        if inflow is not None and not self.inflow_known:
            raise SettingError("This rule does not use this month's inflow: leave out --inflow.")
        if recent_inflow is not None and len(past) > 1:
            raise SettingError("Give the recent mean inflow or the earlier inflows, not both.")
        latest = past[-1] if inflow is None else number("inflow", inflow)
        if recent_inflow is None:
            recent = self.context.after(past, (m - len(past)) % 12)
        else:
            recent = number("recent_inflow", recent_inflow)

        release = self._release(m, storage, latest, recent)
        notes: list[str] = []
        if recent_inflow is None and len(past) == 1:
            notes += self._doubt(m, storage, latest, recent)
        notes += self._cautions(m, storage, latest, release)
        return Advice(release, self.unit, m + 1, float(self.demand[m]), recent, tuple(notes))

    def save(self, path: PathLike) -> None:
        write_rule(path, asdict(self))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the rule from a study's output folder, or from its file."""
        return cls(**read_rule(path))

    def _release(self, month: int, storage: float, latest: float, recent: float) -> float:
        target = float(np.interp(storage, self.storages, self.curve(month, latest, recent)))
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


def _month_index(month: int | str) -> int:
    text = str(month).strip().lower()
    for index in range(12):
        name = calendar.month_name[index + 1].lower()
        if text.lstrip("0") == str(index + 1) or (len(text) >= 3 and name.startswith(text)):
            return index
    raise SettingError(f"The month must be 1 to 12, or a name such as March, not {month!r}.")
