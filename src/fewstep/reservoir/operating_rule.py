"""The rule to operate by: a table, its file, and this month's release."""

import calendar
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from fewstep.agents.replay.context import ContextGrid, Contexts, running_average
from fewstep.agents.replay.grids import interpolation
from fewstep.core.arrays import Floats
from fewstep.core.errors import DataError, SettingError
from fewstep.core.files import PathLike, write_text
from fewstep.core.settings import number
from fewstep.tables.text import read_text

if TYPE_CHECKING:
    from fewstep.reservoir.rules.base import Rule, Training

RULE_FILE = "rule.json"
_FORMAT = 1
_MAX_BYTES = 200_000_000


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
        return np.asarray(weights @ self.releases[month].reshape(weights.shape[1], -1))[0]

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
        m, notes = _month_index(month), []
        number("storage", storage, least=0, most=self.storages[-1] * (1 + 1e-6))
        past = np.array([number("an inflow", each) for each in (*earlier_inflows, last_inflow)])
        if self.inflow_known and inflow is None:
            raise SettingError("This rule was fitted with the month's inflow known: give --inflow.")
        if inflow is not None and not self.inflow_known:
            raise SettingError("This rule does not use this month's inflow: leave out --inflow.")
        if recent_inflow is not None and len(past) > 1:
            raise SettingError("Give the recent mean inflow or the earlier inflows, not both.")
        latest = past[-1] if inflow is None else number("inflow", inflow)

        def lookup(recent: float) -> float:
            release = float(np.interp(storage, self.storages, self.curve(m, latest, recent)))
            return (
                release
                if inflow is None
                else min(release, max(storage + inflow - self.dead_storage, 0))
            )

        recents, latests = self.context.axes(m, self.inflow_known)
        if recent_inflow is None:
            usual = self.context.usual_average((m - len(past)) % 12, past[0])
            recent = float([usual, *running_average(past[1:], self.context.memory, usual)][-1])
        else:
            recent = number("recent_inflow", recent_inflow)
        release = lookup(recent)
        low, high = sorted(lookup(each) for each in np.quantile(recents, [1 / 3, 2 / 3]))
        if recent_inflow is None and len(past) == 1 and high - low > 0.005 * release:
            notes.append(
                f"The months before last were taken as usual for such an inflow. After a dry or a "
                f"wet spell the release would be about {min(low, release):.4g} or {max(high, release):.4g}: give --earlier-inflows."
            )
        if not latests[0] <= latest <= latests[-1]:
            notes.append(
                f"An inflow of {latest:g} {self.unit} is outside the rule's range for that month, "
                f"{latests[0]:.4g} to {latests[-1]:.4g}, so the nearer end was used."
            )
        if release > max(storage - self.dead_storage, 0) and inflow is None:
            notes.append(
                "That is more than the active storage, so it depends on this month's inflow."
            )
        if self.flood_curve[m] < self.storages[-1]:
            notes.append(
                f"Also let go whatever would stand above {self.flood_curve[m]:.6g} {self.unit} at the month's end."
            )
        return Advice(release, self.unit, m + 1, float(self.demand[m]), recent, tuple(notes))

    def save(self, path: PathLike) -> None:
        content = {"format": _FORMAT, **asdict(self)}
        write_text(path, json.dumps(content, default=np.ndarray.tolist))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the rule from a study's output folder, or from its file."""
        file = Path(path) / RULE_FILE if Path(path).is_dir() else Path(path)
        text = read_text(file, max_bytes=_MAX_BYTES)
        try:
            saved = json.loads(text)
            if saved["format"] != _FORMAT:
                raise ValueError(
                    f"it has format {saved['format']}, and this version reads {_FORMAT}"
                )
            grids = [np.array(saved["context"][field.name], float) for field in fields(ContextGrid)]
            levels, averages, usual, memory = grids
            arrays = [
                np.array(saved[key], float)
                for key in ("demand", "flood_curve", "storages", "releases")
            ]
            demand, flood_curve, storages, releases = arrays
            sound = (
                releases.shape == (12, averages.shape[1], levels.shape[1], len(storages))
                and (len(averages), usual.shape, demand.shape, flood_curve.shape)
                == (12, levels.shape, (12,), (12,))
                and len(levels) == 12
                and storages.ndim == 1
                and releases.size
                and memory >= 1
                and all(np.isfinite(array).all() for array in grids + arrays)
            )
            if not sound:
                raise ValueError("its tables do not fit together")
            context = ContextGrid(levels, averages, usual, float(memory))
            about = str(saved["method"]), str(saved["unit"]), bool(saved["inflow_known"])
            return cls(
                *about,
                float(saved["dead_storage"]),
                demand,
                flood_curve,
                context,
                storages,
                releases,
            )
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise DataError(
                f"{file} is not a rule that a reservoir study wrote: {error}."
            ) from None


def _month_index(month: int | str) -> int:
    text = str(month).strip().lower()
    for index in range(12):
        name = calendar.month_name[index + 1].lower()
        if text.lstrip("0") == str(index + 1) or (len(text) >= 3 and name.startswith(text)):
            return index
    raise SettingError(f"The month must be 1 to 12, or a name such as March, not {month!r}.")
