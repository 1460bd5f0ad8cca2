"""What a rule takes along from its study: the record, past forecasts, and every set of stages."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.settings import number, whole
from fewstep.reservoir.seasons import SEASONS, step_named
from fewstep.reservoir.stages import Stages

type Forecast = float | str | Iterable[float | str]
"""One value, or an ensemble."""

_FEWEST_MONTHS = 4 * SEASONS


def members_of(forecast: Forecast) -> list[Any]:
    members = [forecast] if np.isscalar(forecast) else list(forecast)
    if not members:
        raise SettingError("The forecast has no values.")
    return members


@dataclass(frozen=True, eq=False)
class Background:
    name: str
    step: str
    record: Floats
    """Monthly inflows (rows) at each site."""
    first_month: int
    signals: Floats | None
    """The forecast as each of those months opened, or NaN."""
    heed: float
    """How much the rule heeds the forecast. At 0 it does not."""
    stages: dict[str, Stages]
    """The staged rule's and the user's own, by name."""
    baseline: str

    def signals_in(self, month: int) -> Floats:
        past = np.empty(0) if self.signals is None else self.signals
        past = past[(month - self.first_month) % SEASONS :: SEASONS]
        return past[np.isfinite(past)]

    def to_json(self) -> dict[str, Any]:
        told = self.signals
        signals = None if told is None else [None if np.isnan(it) else it for it in told.tolist()]
        return vars(self) | {
            "signals": signals,
            "stages": {k: vars(it) for k, it in self.stages.items()},
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any], sites: int, reservoirs: int, demands: int) -> Self:
        record = np.array(saved["record"], float).reshape(-1, sites)
        signals = None if saved["signals"] is None else np.array(saved["signals"], float)
        if len(record) < _FEWEST_MONTHS or not np.isfinite(record).all():
            raise ValueError("'record' is damaged")
        return cls(
            str(saved["name"]),
            step_named(saved["step"]),
            record,
            whole("first_month", saved["first_month"], least=0) % SEASONS,
            None if signals is None else signals.reshape(len(record)),
            number("heed", saved["heed"], least=0, most=10 * (signals is not None)),
            {
                str(name): Stages.from_json(it, reservoirs, demands)
                for name, it in dict(saved["stages"]).items()
            },
            str(saved["baseline"]),
        )


def signal_of(
    told: Background | None, forecast: Forecast | None, month: int, notes: list[str]
) -> float:
    """Return a forecast of the kind that the study was given as one number, or NaN for none."""
    if forecast is None:
        if told and told.heed:
            notes.append(
                "This rule heeds a forecast, which was taken as usual for such inflows: "
                "settle it with --forecast."
            )
        return np.nan
    if told is None or told.signals is None:
        raise SettingError("The study had no [forecast], so this rule cannot heed one.")
    try:
        values = [float(it) for it in members_of(forecast)]
    except ValueError:
        raise SettingError(
            "Give the forecast as plain numbers, in the unit of the study's past forecasts."
        ) from None
    mean, past = number("The forecast", np.mean(values)), told.signals_in(month)
    if len(past) and not past.min() <= mean <= past.max():
        notes.append(
            f"The forecast of {mean:g} is outside the range of that month's past ones, "
            f"{past.min():g} to {past.max():g}, so the nearer end was used."
        )
    return mean
