"""The report of a network."""

import calendar
import shlex
from functools import partial

import pandas as pd

from fewstep.reservoir.findings import NetworkFindings
from fewstep.reservoir.network.plans import HORIZON
from fewstep.reservoir.report import network_figures
from fewstep.reservoir.report.diagram import diagram
from fewstep.reservoir.report.figures import compared, operations
from fewstep.reservoir.report.page import Drawn, report_page

_LISTED_SUPPLIES = 12


def network_page(results: NetworkFindings) -> str:
    network, reservoirs = results.rule.network, results.study.reservoirs.values()
    sizes = {"dead": network.dead.sum(), "capacity": network.graph.works.capacity.sum()}
    drawn: Drawn = {
        "operations": partial(operations, **sizes, flow="delivered", title="Delivered to demands"),
        "diagram": diagram,
        "storages": network_figures.storages,
        "shortages": network_figures.shortages,
        "seasonal_values": network_figures.seasonal_values,
        "reservoir_values": network_figures.reservoir_values,
    }
    flows = ["inflow", "arrivals", "release", "spill", "diverted", "evaporation", "energy_gwh"]
    grouped = len(results.study.supplies) > _LISTED_SUPPLIES
    return report_page(
        results,
        "network.html",
        drawn,
        compared=compared(results),
        reservoir_columns=[*(it for it in flows if results.reservoirs[it].any()), "lowest_storage"],
        conduits=_by_destination(results) if grouped else results.conduits,
        grouped=grouped,
        charges_storage=any(it.final_value for it in reservoirs),
        is_linear=not any(
            it.evaporation_is_depth or it.max_release or (it.turbines and it.turbines.elevation)
            for it in reservoirs
        ),
        memory=results.rule.rule.operator.inflows.memory,
        horizon=HORIZON,
        command=_command(results),
    )


def _by_destination(results: NetworkFindings) -> pd.DataFrame:
    table = results.conduits
    places = {name: f"supplies to {it.to}" for name, it in results.study.named_supplies.items()}
    names = table["name"].map(places).where(table["kind"] == "supply", table["name"])
    return table.groupby(["method", names], sort=False)[["flow", "penalty"]].sum().reset_index()


def _command(results: NetworkFindings) -> str:
    """The command for the month after the record, with all that the record can fill in."""
    study, inputs, operator = results.study, results.inputs, results.rule.rule.operator
    state = operator.inflows.along(inputs.months.inflow, operator.inflows.first_season)[-1:]
    last, recent = operator.inflows.inflows(state)[0], operator.inflows.averages(state)[0]
    month = calendar.month_name[int(state[0, 0]) + 1]

    def option(name: str, key: str, value: str) -> str:
        return f"--{name} {shlex.quote(f'{key}={value}')}"

    lines = [
        f"fewstep reservoir release DIR --month {month}" + " --day 1" * (study.step != "month")
    ]
    lines += [option("storage", name, "S") for name in study.reservoirs]
    for name, link in operator.network.layout.named_links.items():
        lines += [option("in-transit", name, ",".join("Q" * link.delay))] * bool(link.delay)
    for site, *amounts in zip(study.sites, last, recent, strict=True):
        texts = (f"{amount:.5g} {inputs.unit}" for amount in amounts)
        words = list(
            map(option, ("last-inflow", "recent-inflow"), (site, site), texts, strict=True)
        )
        lines.append(" ".join(words + [option("inflow", site, "Q")] * operator.inflow_known))
    return " \\\n  ".join(lines)
