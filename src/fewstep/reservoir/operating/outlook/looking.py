"""Running a rule through the years that may come, for the chance of each trouble."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike
from fewstep.core.settings import one_of, whole
from fewstep.models.seasonal.predictor import FEWEST_YEARS
from fewstep.models.seasonal.traces import traces
from fewstep.reports.folder import write_folder
from fewstep.reports.page import number
from fewstep.reservoir.evidence.indices import SEVERE
from fewstep.reservoir.operating.asking import volume_of
from fewstep.reservoir.operating.background import Background, Forecast, members_of, signal_of
from fewstep.reservoir.operating.outlook.chances import TRACES, Chances
from fewstep.reservoir.seasons import SEASONS, noun
from fewstep.reservoir.units import parse_quantity
from fewstep.tables.writing import csv_text
lazy from fewstep.reservoir.operating.outlook.page import outlook_page

PERCENTILES = (5, 10, 25, 50, 75, 90, 95)
_ALIKE = 50
_TRACE = 1e-5


class Asked(TypedDict, total=False):
    """The keywords of an outlook that a dam and a network share."""

    forecast: Forecast | None
    """Today's value of the study's forecast or predictor."""
    volume_forecast: Forecast | None
    """The total inflow expected over the next ``forecast_months``, which needs no past values."""
    forecast_months: int | None
    rule: str | None
    """A rule of stages to follow, instead of the one that was written."""
    seed: int


class Month(NamedTuple):
    """What a month comes to in each trace (rows)."""

    storages: Floats
    """By reservoir, at its end."""
    deficit: Floats
    """NaN where there is no demand at all."""
    spill: Floats


class Outlook(Chances):
    """What ``outlook`` returns, for a dam or for a network."""

    def report(self) -> str:
        return outlook_page(self)

    def write(self, folder: PathLike) -> Path:
        """Write the page with its fan chart, and the numbers, to ``folder``. Return the first."""
        texts = {
            "outlook.html": self.report(),
            "outlook.csv": csv_text(self.months),
            "outlook.json": json.dumps(self.summary(), indent=1),
        }
        return write_folder(folder, "reservoir outlook", texts.items()) / "outlook.html"


def followed(background: Background | None, method: str, asked: Asked) -> tuple[Background, str]:
    """Return the background, which an old rule lacks, and the name of the rule to follow."""
    for key in asked:
        one_of("keyword", key, list(Asked.__annotations__))
    if background is None:
        raise SettingError("This rule's file holds no record. For an outlook, run the study again.")
    choices = list(dict.fromkeys([method, *background.stages]))
    try:
        return background, one_of("rule", asked.get("rule") or method, choices)
    except SettingError as error:
        raise SettingError(
            f"{error} An outlook follows the written rule, or stages. For any other of the "
            "study's rules, run the study again with that --rule."
        ) from None


def look_ahead(
    background: Background,
    rule: str,
    unit: str,
    capacities: dict[str, float],
    opening: Floats,
    now: Floats,
    memory: float,
    operate: Callable[[Floats, float], Iterable[Month]],
    asked: Asked,
    notes: list[str],
) -> Outlook:
    """``now`` is the inflow's state (m, *u, *q). ``operate`` gets the traces and the forecast."""
    month, rng = int(now[0]), np.random.default_rng(whole("seed", asked.get("seed", 0), least=0))
    forecast, volumes = asked.get("forecast"), asked.get("volume_forecast")
    if forecast is not None and background.signals is None:
        raise SettingError(
            "The study had no past forecasts to tell what this one means. If it is the inflow to "
            "come, give it as --volume-forecast."
        )
    signal, told = signal_of(background, forecast, month, notes), None
    last = now[1 + len(now) // 2 :].sum()
    basis = [f"last month's inflow of {number(last)} {unit}"]
    if background.signals is not None and forecast is not None:
        if len(background.signals_in(month)) > FEWEST_YEARS:
            told = background.signals, signal
            basis.append(f"a forecast of {signal:g}")
        else:
            notes.append("That month has too few past forecasts, so the inflows do not heed it.")
    record = background.record, background.first_month, SEASONS
    inflow = traces(*record, memory, now, TRACES, rng, told)
    if volumes is not None:
        given = asked.get("forecast_months")
        months = SEASONS if given is None else whole("forecast_months", given)
        if months > SEASONS:
            raise SettingError("An outlook ends after twelve months, and so must its forecast.")
        totals = [_volume(it, unit, month, months) for it in members_of(volumes)]
        inflow = _with_totals(inflow, np.array(totals), months, rng, notes)
        span = " to ".join(dict.fromkeys(number(it) for it in (min(totals), max(totals))))
        basis.append(f"an inflow of {span} {unit} to come in {months} month{'s' * (months > 1)}")
    elif asked.get("forecast_months") is not None:
        raise SettingError("--forecast-months goes with --volume-forecast.")
    if background.step != "month":
        notes.append(
            f"The outlook goes by months, where the study went by {noun(background.step)}s, so it "
            "can miss a brief spill or shortage."
        )

    storages, deficit, spill = map(np.array, zip(*operate(inflow, signal), strict=True))
    seasons = (month + np.arange(SEASONS)) % SEASONS
    events = {"shortage": deficit > _TRACE, "severe_shortage": deficit > SEVERE + _TRACE}
    events = {} if np.isnan(deficit).all() else events
    events["spill"] = spill > _TRACE * sum(capacities.values())
    names = (it for it in (rule, background.baseline, "stages") if it in background.stages)
    name = next((it for it in names if len(background.stages[it].shares)), None)
    stages = background.stages[name] if name else None
    if stages:
        opened = [np.broadcast_to(opening, storages[0].shape), *storages[:-1]]
        reached = np.array([stages.stage(*it) for it in zip(seasons.tolist(), opened, strict=True)])
        events |= {f"stage_{it + 1}": reached > it for it in range(len(stages.shares))}

    table = {"month": seasons + 1, **_percentiles("storage_", storages.sum(axis=2).T)}
    table |= _percentiles("inflow_", inflow.sum(axis=2))
    each = [
        pd.DataFrame(
            {"name": it, "month": seasons + 1, **_percentiles("storage_", storages[..., i].T)}
        )
        for i, it in enumerate(capacities)
        if it
    ]
    return Outlook(
        background.name,
        unit,
        rule,
        name,
        stages,
        sum(capacities.values()),
        float(opening.sum()),
        pd.DataFrame(table | {event: it.mean(axis=1) for event, it in events.items()}),
        pd.concat(each, ignore_index=True) if each else pd.DataFrame(),
        {event: float(it.any(axis=0).mean()) for event, it in events.items()},
        {key: float(it) for key, it in _percentiles("", inflow.sum(axis=(1, 2))).items()},
        f"It rests on {' and '.join(basis)}.",
        tuple(dict.fromkeys(notes)),
    )


def _percentiles(prefix: str, values: Floats) -> dict[str, Any]:
    found = np.percentile(values, PERCENTILES, axis=0)
    return {f"{prefix}p{share}": it for share, it in zip(PERCENTILES, found, strict=True)}


def _volume(given: float | str, unit: str, month: int, months: int) -> float:
    """A volume is that of all the months together, and a rate their mean."""
    if parse_quantity(given, "volume", default=unit).unit.per is None:
        return volume_of(given, unit)
    return sum(volume_of(given, unit, month + it) for it in range(months))


def _with_totals(
    inflow: Floats, totals: Floats, months: int, rng: np.random.Generator, notes: list[str]
) -> Floats:
    """Give each member traces that are about as wet, scaled to its total."""
    sums = inflow[:, :months].sum(axis=(1, 2))
    if totals.min() < 0 or np.count_nonzero(sums > 0) < _ALIKE:
        raise SettingError("A forecast of volume needs inflows that are above zero.")
    if len(totals) == 1:
        notes.append("One value was taken as exact. Give an ensemble to allow for its error.")
    if totals.min() < sums.min() or totals.max() > sums.max():
        notes.append(
            f"The forecast goes beyond what the record suggests for {months} month(s), "
            f"{sums.min():.4g} to {sums.max():.4g}. Check its unit and --forecast-months."
        )
    wanted = np.sort(totals)[np.arange(len(inflow)) * len(totals) // len(inflow)]
    order = np.argsort(sums)[np.count_nonzero(sums <= 0) :]
    first = (np.searchsorted(sums[order], wanted) - _ALIKE // 2).clip(0, len(order) - _ALIKE)
    chosen = order[first + rng.integers(_ALIKE, size=len(first))]
    scaled: Floats = inflow[chosen]
    scaled[:, :months] *= (wanted / sums[chosen])[:, None, None]
    return scaled
