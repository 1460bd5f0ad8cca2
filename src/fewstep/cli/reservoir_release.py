"""``fewstep reservoir release``."""

import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fewstep.cli.output import JsonFlag, print_json, print_rows
from fewstep.core.errors import SettingError
lazy from fewstep.reports.page import number
lazy from fewstep.reservoir.operating.dam_file import dam_fields
lazy from fewstep.reservoir.operating.dam_rule import Advice, OperatingRule
lazy from fewstep.reservoir.operating.network_file import network_fields
lazy from fewstep.reservoir.operating.network_rule import NetworkAdvice, NetworkRule
lazy from fewstep.reservoir.operating.rule_file import is_network, read_rule
lazy from fewstep.reservoir.units import split_quantities

Texts = list[str] | None


Folder = Annotated[Path, Argument(help="The folder that a study wrote.")]
Storage = Annotated[
    list[str], Option(help="The opening storage: a volume, a level with its unit, or '40%'.")
]
LastInflow = Annotated[
    list[str], Option(help="Last month's inflow: a volume, or a mean flow with its unit.")
]
EarlierInflows = Annotated[
    Texts, Option(metavar="Q,Q,...", help="The months that led up to the last one, oldest first.")
]
RecentInflow = Annotated[
    Texts, Option(help="The recent mean inflow, instead of --earlier-inflows.")
]
InTransit = Annotated[
    Texts, Option(metavar="LINK=Q,...", help="What a delayed link is still carrying, oldest first.")
]
Forecast = Annotated[
    str | None,
    Option(metavar="V,V,...", help="Today's value of the study's forecast, or its members."),
]


def release(
    folder: Folder,
    month: Annotated[str, Option(help="The month to release in: 1 to 12, or its name.")],
    storage: Storage,
    last_inflow: LastInflow,
    earlier_inflows: EarlierInflows = None,
    recent_inflow: RecentInflow = None,
    forecast: Forecast = None,
    day: Annotated[
        int | None, Option(help="The day of the month, if the study's steps are shorter.")
    ] = None,
    demand: Annotated[
        str | None, Option(help="One dam's demand, if it is not the usual one.")
    ] = None,
    inflow: Annotated[Texts, Option(help="This month's inflow, if you know it.")] = None,
    in_transit: InTransit = None,
    as_json: JsonFlag = False,
) -> None:
    """Say what to release now. A volume is in the study's unit, unless it names another.

    For a network, give each option once for every reservoir or site, as NAME=VALUE.
    """
    lists = {"earlier_inflows": earlier_inflows, "in_transit": in_transit}
    amounts = {"storage": storage, "last_inflow": last_inflow, "recent_inflow": recent_inflow}
    rule, given = question(folder, amounts | {"inflow": inflow}, lists)
    is_dam = isinstance(rule, OperatingRule)
    if demand is not None:
        if not is_dam:
            raise SettingError("A network's rule has its own demands: leave out --demand.")
        given["demand"] = demand
    advice = rule.release(month, **given, forecast=members(forecast), day=day)
    if as_json:
        print_json(asdict(advice))
    else:
        if advice.stage is not None:
            print(f"Stage {advice.stage} holds." if advice.stage else "No drought stage holds.")
        (_show_dam if is_dam else _show_network)(advice)
        print(*advice.notes, sep="\n", end="\n" * bool(advice.notes))


def question(
    folder: Path, amounts: dict[str, Texts], lists: dict[str, Texts]
) -> tuple[Any, dict[str, Any]]:
    """Return the folder's rule, and the options that were given as that rule takes them."""
    rule = read_rule(folder, _rule)
    is_dam = isinstance(rule, OperatingRule)
    if lists["in_transit"] and is_dam:
        raise SettingError("A single dam has no links: leave out --in-transit.")

    def read(texts: list[str], parse: Callable[[str], Any] = str) -> Any:
        return parse(texts[-1]) if is_dam else _by_name(texts, parse)

    given = {key: read(it, split_quantities) for key, it in lists.items() if it and any(it)}
    return rule, given | {key: read(texts) for key, texts in amounts.items() if texts}


def members(text: str | None) -> list[str] | None:
    if text is not None and re.fullmatch(r"\s*\d{1,3},\d{3}(\s.*)?", text):
        raise SettingError(
            f"'{text}' could be one value or two. Leave out the comma, or put a space after it."
        )
    return None if text is None else split_quantities(text)


def _rule(saved: dict[str, Any]) -> OperatingRule | NetworkRule:
    if is_network(saved):
        return NetworkRule(**network_fields(saved))
    return OperatingRule(**dam_fields(saved))


def _by_name(texts: list[str], parse: Callable[[str], Any]) -> Any:
    """Read ``NAME=VALUE`` from each text, or several with commas. A lone value has no name."""
    if len(texts) == 1 and "=" not in texts[0]:
        return parse(texts[0])
    found = {}
    for text in texts:
        for pair in re.split(r",(?=[^,]*=)", text) if text.count("=") > 1 else [text]:
            name, _, value = (part.strip() for part in pair.rpartition("="))
            if not name or name in found:
                raise SettingError(f"Give each name once, as NAME=VALUE, and not '{pair}'.")
            found[name] = parse(value)
    return found


def _show_dam(advice: Advice) -> None:
    amount = f"{number(advice.release, 4)} {advice.unit}"
    flow = f"a mean of {number(advice.mean_flow)} {advice.flow_unit}"
    is_whole = advice.demand and not advice.for_river
    share = f", {advice.release / advice.demand:.1%} of the demand" if is_whole else ""
    span = f" over {advice.days} day{'s' * (advice.days > 1)}" * (advice.days < 28)
    print(f"Release {amount}{span} ({flow}){share}.")
    if advice.demand and advice.for_river:
        delivered = advice.release - advice.for_river
        print(
            f"Of that, deliver {number(delivered, 4)}, which is {delivered / advice.demand:.1%} of "
            f"the demand, and leave {number(advice.for_river, 4)} in the river."
        )


def _show_network(advice: NetworkAdvice) -> None:
    def amount(volume: float) -> str:
        return f"{number(round(volume, 9), 4)} {advice.unit}"

    def flow(part: dict[str, float], key: str = "flow") -> str:
        return f"{amount(part[key])} ({number(round(part['mean_flow'], 9))} {advice.flow_unit})"

    def reservoir(it: dict[str, float]) -> str:
        spill = f", spill {amount(it['spill'])}" * (it["spill"] > 1e-9)
        return f"release {flow(it, 'release')}{spill}, and end with {amount(it['end_storage'])}"

    def demand(it: dict[str, float]) -> str:
        return f"{flow(it)}, " + (f"{it['deficit']:.1%} short" if it["deficit"] else "met")

    sections: dict[str, tuple[dict[str, Any], Callable[[Any], str]]] = {
        "Reservoirs": (advice.reservoirs, reservoir),
        "Links": (advice.links, flow),
        "Supplies": (advice.supplies, flow),
        "Demands": (advice.demands, demand),
    }
    for heading, (parts, describe) in sections.items():
        if parts:
            print(heading)
            print_rows({name: describe(part) for name, part in parts.items()}, indent=2)
