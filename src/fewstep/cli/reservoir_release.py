"""``fewstep reservoir release``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewstep.cli.output import JsonFlag, print_json


def release(
    folder: Annotated[Path, Argument(help="The folder that a study wrote.")],
    month: Annotated[str, Option(help="The month to release in: 1 to 12, or its name.")],
    storage: Annotated[
        str, Option(help="The storage, or the lake's level with its unit, as the month starts.")
    ],
    last_inflow: Annotated[
        str, Option(help="Last month's inflow: a volume, or a mean flow with its unit.")
    ],
    earlier_inflows: Annotated[
        str, Option(metavar="Q,Q,...", help="The months that led up to the last one, oldest first.")
    ] = "",
    recent_inflow: Annotated[
        str | None, Option(help="The recent mean inflow, instead of --earlier-inflows.")
    ] = None,
    inflow: Annotated[str | None, Option(help="This month's inflow, if you know it.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say what to release this month. A volume is in the study's unit, unless it names another."""
    from fewstep.reports.page import number
    from fewstep.reservoir.operating_rule import OperatingRule
    from fewstep.reservoir.units import split_quantities

    advice = OperatingRule.load(folder).release(
        month,
        storage,
        last_inflow,
        earlier_inflows=split_quantities(earlier_inflows) if earlier_inflows else (),
        recent_inflow=recent_inflow,
        inflow=inflow,
    )
    if as_json:
        print_json(asdict(advice))
        return
    amount = f"{number(advice.release, 4)} {advice.unit}"
    flow = f"a mean of {number(advice.mean_flow)} {advice.flow_unit}"
    share = f", {advice.release / advice.demand:.1%} of the demand" if advice.demand else ""
    print(f"Release {amount} ({flow}){share}.", *advice.notes, sep="\n")
