"""``fewstep reservoir outlook``."""

import textwrap
from pathlib import Path
from typing import Annotated

from typer import Option

from fewstep.cli import reservoir_release as asking
from fewstep.cli.output import JsonFlag, print_json, print_rows
lazy from fewstep.reports.page import number
lazy from fewstep.reservoir.operating.outlook.page import by_month, events


def outlook(
    folder: asking.Folder,
    month: Annotated[str, Option(help="The month that is starting: 1 to 12, or its name.")],
    storage: asking.Storage,
    last_inflow: asking.LastInflow,
    earlier_inflows: asking.EarlierInflows = None,
    recent_inflow: asking.RecentInflow = None,
    in_transit: asking.InTransit = None,
    forecast: asking.Forecast = None,
    volume_forecast: Annotated[
        str | None,
        Option(metavar="Q,Q,...", help="The total inflow to come: one value, or an ensemble."),
    ] = None,
    forecast_months: Annotated[
        int | None, Option(help="The months that --volume-forecast covers (default: 12).")
    ] = None,
    rule: Annotated[
        str | None, Option(help="Follow 'stages' or stages of your own, not the written rule.")
    ] = None,
    seed: Annotated[int, Option(help="Seeds the inflows that are drawn.")] = 0,
    out: Annotated[
        Path | None, Option(help="The folder for the page and its numbers (default: FOLDER).")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Give the chance of each drought stage, of shortage and of spill over the coming year.

    For a network, give each amount once for every reservoir or site, as NAME=VALUE.
    """
    amounts = {"storage": storage, "last_inflow": last_inflow, "recent_inflow": recent_inflow}
    lists = {"earlier_inflows": earlier_inflows, "in_transit": in_transit}
    written, given = asking.question(folder, amounts, lists)
    found = written.outlook(
        month,
        **given,
        forecast=asking.members(forecast),
        volume_forecast=asking.members(volume_forecast),
        forecast_months=forecast_months,
        rule=rule,
        seed=seed,
    )
    page = found.write(out or (folder if folder.is_dir() else folder.parent))
    if as_json:
        print_json(found.summary() | {"report": str(page)})
        return
    print(
        textwrap.fill(found.headline, 100), "The chance at some time in those months:", sep="\n\n"
    )
    print_rows(dict(events(found).itertuples(index=False)), indent=2)
    print(f"\nStorage at the month's end in {found.unit}, and chances in that month:")
    print(by_month(found).map(number).to_string(index=False), "", *found.notes, sep="\n")
    print(f"Fan chart: {page}")
