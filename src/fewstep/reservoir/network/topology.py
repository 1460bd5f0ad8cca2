"""How a network's places join up, and the mistakes that can be seen from that alone."""

from collections import Counter
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from fewstep.core.errors import SettingError, blamed_on
from fewstep.core.settings import one_of
from fewstep.reservoir.network.layout import SEA, Layout

type Joins = list[tuple[str, str]]


def check_topology(layout: Layout) -> None:
    """Refuse unknown names, loops, water with nowhere to go and needs that no water reaches."""
    _check_names(layout)
    links = layout.links
    free = [(it.from_, it.to) for it in links if not (it.max_flow or it.cost or it.delay)]
    _refuse_loop(_rivers(layout), "A river cannot flow back to where it has been.")
    _refuse_loop(_rivers(layout) + free, "Give a link in it a max_flow or a cost.")

    unlimited = _rivers(layout) + [(it.from_, it.to) for it in links if it.max_flow is None]
    drained = reached([SEA], [(lower, upper) for upper, lower in unlimited])
    fed = [name for name, it in layout.places.items() if it.inflow or name in layout.reservoirs]
    for name in fed:
        if name not in drained:
            last = [name, *river_below(layout, name)][-1]
            raise SettingError(
                f"A flood at '{name}' has nowhere to go"
                + f" beyond '{last}'" * (last != name)
                + f". Give '{last}' a river, with to = \"{SEA}\" or another node."
            )

    watered = reached([*fed, *(it.to for it in layout.supplies)], joins(layout))
    needs = {f"demand '{name}'": it.at for name, it in layout.demands.items()}
    needs |= {f"link '{name}'": it.from_ for name, it in layout.named_links.items()}
    for need, place in needs.items():
        if place not in watered:
            raise SettingError(
                f"No river, link or supply brings water to '{place}', for the {need}."
            )
    onward = {upper for upper, _ in joins(layout)}
    for name, demand in layout.demands.items():
        if demand.in_stream and demand.at not in onward:
            raise SettingError(
                f"The demand '{name}' is in-stream, but no river or link leaves '{demand.at}'."
            )
    used = onward | {demand.at for demand in layout.demands.values()}
    for name in layout.junctions:
        if name in watered and name not in used:
            raise SettingError(
                f"Water that reaches '{name}' has nowhere to go. Give it a demand, a link, or a "
                f'river with to = "{SEA}".'
            )


def oddities(layout: Layout) -> Iterator[str]:
    """Yield notes on what is allowed, but is more often a slip."""
    for site in layout.sites:
        fed = [f"'{name}'" for name, it in layout.places.items() if it.inflow == site]
        if len(fed) > 1:
            yield f"The whole inflow '{site}' enters at each of {' and '.join(fed)}."
    below = {lower for _, lower in _rivers(layout)}
    for name, reservoir in layout.reservoirs.items():
        if not reservoir.inflow and name not in below:
            yield f"The reservoir '{name}' has no inflow of its own, and no river leads to it."


def joins(layout: Layout) -> Joins:
    return _rivers(layout) + [(link.from_, link.to) for link in layout.links]


def reached[T](starts: Iterable[T], through: list[tuple[T, T]]) -> set[T]:
    found = set(starts)
    while more := {head for tail, head in through if tail in found} - found:
        found |= more
    return found


def river_below(layout: Layout, name: str) -> list[str]:
    """Return the places that the river passes after ``name``, in order and without the sea."""
    places, below = layout.places, []
    while (name := places[name].to or SEA) != SEA:
        below.append(name)
    return below


def _rivers(layout: Layout) -> Joins:
    return [(name, place.to) for name, place in layout.places.items() if place.to]


def _check_names(layout: Layout) -> None:
    if not layout.reservoirs:
        raise SettingError("A network needs a reservoir: add [reservoirs.NAME].")
    for name in layout.junctions.keys() & layout.reservoirs.keys():
        raise SettingError(f"'{name}' is both a reservoir and a junction.")
    places = list(layout.places)
    if SEA in places:
        raise SettingError(f"'{SEA}' is where every river may end, so no node can have that name.")
    if not layout.sites:
        raise SettingError('No node has an inflow: give one inflow = "its column in the record".')
    links, supplies = layout.named_links.items(), layout.named_supplies.items()
    ends = [(f"The river below '{upper}'", lower) for upper, lower in _rivers(layout)]
    ends += [(f"The link '{name}'", it.to) for name, it in links]
    others = [(f"The link '{name}'", it.from_) for name, it in links]
    others += [(f"The supply '{name}'", it.to) for name, it in supplies]
    others += [(f"The demand '{name}'", it.at) for name, it in layout.demands.items()]
    for mentions, choices in ((ends, [*places, SEA]), (others, places)):
        for owner, name in mentions:
            with blamed_on(owner):
                one_of("node", name, choices)
    for kind, conduits in (("links", layout.links), ("supplies", layout.supplies)):
        for name, count in Counter(it.name for it in conduits if it.name).items():
            if count > 1:
                raise SettingError(f"'{name}' is the name of {count} {kind}. Give each its own.")
    for name, link in links:
        if link.from_ == link.to:
            raise SettingError(f"The link '{name}' is a loop from '{link.to}' to itself.")


def _refuse_loop(through: Joins, remedy: str) -> None:
    order: TopologicalSorter[str] = TopologicalSorter()
    for upper, lower in through:
        order.add(lower, upper)
    try:
        order.prepare()
    except CycleError as error:
        loop = " to ".join(f"'{name}'" for name in error.args[1])
        raise SettingError(f"There is a loop, from {loop}. {remedy}") from None
