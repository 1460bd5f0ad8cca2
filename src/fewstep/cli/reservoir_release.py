"""``fewstep reservoir release``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewstep.cli.output import JsonFlag, print_json


def release(
    folder: Annotated[Path, Argument(help="The folder that a study wrote.")],
    month: Annotated[str, Option(help="The month to release in: 1 to 12, or its name.")],
    storage: Annotated[str, Option(help="The storage as the month starts.")],
    last_inflow: Annotated[str, Option(help="Last month's inflow volume.")],
    earlier_inflows: Annotated[
        str, Option(metavar="Q,Q,...", help="The months that led up to the last one, oldest first.")
    ] = "",
    recent_inflow: Annotated[
        str | None, Option(help="The recent mean inflow, instead of --earlier-inflows.")
    ] = None,
    inflow: Annotated[
        str | None, Option(help="This month's inflow, if the study took it as known.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say what to release this month. A volume is in the study's unit, unless it names another."""
    from fewstep.reports.page import number
    from fewstep.reservoir.operating_rule import OperatingRule
    from fewstep.reservoir.units import parse_quantity

    rule = OperatingRule.load(folder)

    def volume(text: str) -> float:
        return parse_quantity(text, "volume", default=rule.unit).to(rule.unit)

    advice = rule.release(
        month,
        volume(storage),
        volume(last_inflow),
        earlier_inflows=[volume(text) for text in earlier_inflows.split(",") if earlier_inflows],
        recent_inflow=None if recent_inflow is None else volume(recent_inflow),
        inflow=None if inflow is None else volume(inflow),
    )
    if as_json:
        print_json(asdict(advice))
        return
    share = f", {advice.release / advice.demand:.0%} of the demand" if advice.demand else ""
    print(f"Release {number(advice.release, 4)} {advice.unit}{share}.", *advice.notes, sep="\n")
