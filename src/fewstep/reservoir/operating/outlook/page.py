"""The outlook's page: its chances, and its fan chart."""

import calendar

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from fewstep.reports.page import render
from fewstep.reservoir.evidence.case import title
from fewstep.reservoir.evidence.indices import SEVERE
from fewstep.reservoir.operating.outlook.chances import TRACES, Chances, percent
lazy from fewstep.reports.figures import COLOURS, drawing, inline_svg
lazy from fewstep.reservoir.zone_chart import zones

_EVENTS = {
    "shortage": "Any shortage",
    "severe_shortage": f"Over {SEVERE:.0%} short",
    "spill": "Spill",
}
_BANDS = {"9 years in 10": (5, 95, 0.15), "8 in 10": (10, 90, 0.25), "5 in 10": (25, 75, 0.4)}


def outlook_page(outlook: Chances) -> str:
    return render(
        "fewstep.reservoir.operating.outlook",
        "outlook.html",
        title=f"Outlook: {outlook.name}",
        outlook=outlook,
        events=events(outlook),
        months=by_month(outlook),
        reservoirs=_by_reservoir(outlook),
        fan=inline_svg(fan_chart(outlook)),
        title_of=title,
        traces=TRACES,
    )


def _named(event: str) -> str:
    return _EVENTS.get(event) or event.replace("_", " ").capitalize()


def events(outlook: Chances) -> pd.DataFrame:
    rows = []
    for event, chance in outlook.chances.items():
        whose = "" if event in _EVENTS else f" or worse, of {title(str(outlook.stages_of))}"
        rows.append((_named(event) + whose, percent(chance)))
    return pd.DataFrame(rows, columns=["At some time in these months", "Chance"])


def _storages(table: pd.DataFrame) -> dict[str, object]:
    return {
        name: table[f"storage_p{it}"] for name, it in (("Low", 10), ("Median", 50), ("High", 90))
    }


def by_month(outlook: Chances) -> pd.DataFrame:
    table = outlook.months
    chances = {f"{_named(it)} (%)": (100 * table[it]).round().astype(int) for it in outlook.chances}
    names = [calendar.month_abbr[it] for it in table["month"]]
    return pd.DataFrame({"Month": names, **_storages(table), **chances})


def _by_reservoir(outlook: Chances) -> pd.DataFrame | None:
    if outlook.reservoirs.empty:
        return None
    last = outlook.reservoirs.groupby("name", sort=False).tail(1)
    return pd.DataFrame({"Reservoir": last["name"], **_storages(last)})


def fan_chart(outlook: Chances) -> Figure:
    table, stages, blue = outlook.months, outlook.stages, COLOURS[0]
    ends = np.arange(len(table) + 1)

    def line(share: int) -> list[float]:
        return [outlook.opening, *table[f"storage_p{share}"]]

    with drawing(height=3.6) as figure:
        axes = figure.subplots()
        if stages and stages.watched.all():
            names = [f"Stage {it + 1}" for it in range(len(stages.shares))]
            zones(axes, stages, table["month"].to_numpy() - 1, names)
            for zone in axes.patches:
                zone.set_alpha(0.55)
        for name, (low, high, alpha) in _BANDS.items():
            axes.fill_between(
                ends, line(low), line(high), color=blue, alpha=alpha, lw=0, label=name
            )
        axes.plot(ends, line(50), color="#003a5c", label="Median")
        axes.set_xticks(ends[:-1] + 0.5, [calendar.month_abbr[it] for it in table["month"]])
        axes.set(xlim=(0, len(table)), ylim=(0, 1.03 * outlook.capacity))
        axes.set_ylabel(f"Storage ({outlook.unit})")
        axes.grid(visible=False, axis="x")
        figure.legend(loc="outside right center")
    return figure
