"""A network as an engineer describes it, in a study file or in Python."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from fewstep.core.errors import SettingError, blamed_on
from fewstep.core.limits import refuse_past
from fewstep.core.settings import number, whole
from fewstep.reservoir import amounts
from fewstep.reservoir.amounts import Amounts
from fewstep.reservoir.dam import SMALLEST_CUT, Structure, same_length
from fewstep.reservoir.settings import Settings, flag, numeric, setting, text
from fewstep.reservoir.sources import or_series

SEA = "sea"
PARTS = ("reservoirs", "junctions", "links", "supplies", "demands")
MAX_ENTRIES = 500
MAX_STORES = 50
MAX_CORNERS = 100
_ROUNDING = 1e-6
_price = numeric(number, least=0)


def _name(given: Any) -> str:
    """A gauge or a node may be known by a number."""
    return str(given) if type(given) is int else text(given)


def _numbers(given: Any) -> tuple[float, ...]:
    items = amounts.listed(given)
    refuse_past(MAX_CORNERS, len(items), "points in one penalty")
    return tuple(map(_price, items))


class Reservoir(Structure):
    """A store of water, with any physical key of a :class:`Dam`."""

    inflow: str | None = setting(_name, None)
    """A column of the inflow record."""
    to: str = setting(_name, SEA)
    """Where the river below it leads."""
    final_value: float = setting(_price, 0.0)
    """The charge for each unit by which the storage ends lower than it began."""


class Junction(Settings):
    """A place that stores nothing. Without ``to``, only links and demands take its water away."""

    inflow: str | None = setting(_name, None)
    to: str | None = setting(_name, None)


class Supply(Settings):
    """Water that can be bought, such as from a desalination plant."""

    to: str = setting(_name)
    name: str | None = setting(_name, None)
    min_flow: Amounts | None = setting(amounts.monthly_flows, None)
    max_flow: Amounts | None = setting(amounts.monthly_flows, None)
    cost: float = setting(_price, 0.0)

    def flows(self) -> dict[str, Amounts | None]:
        return {"min_flow": self.min_flow, "max_flow": self.max_flow}


class Link(Supply):
    """A tunnel, a canal or a pipe. In Python its ``from`` may be written ``from_``."""

    from_: str = setting(_name)
    delay: int = setting(numeric(whole, least=0), 0)
    """The steps that its water takes to arrive."""


class Penalty(Settings):
    """A month's penalty at several deficits, as shares of the demand, and straight between them."""

    deficits: tuple[float, ...] = setting(_numbers)
    penalties: tuple[float, ...] = setting(_numbers)

    def check(self) -> None:
        same_length(deficits=self.deficits, penalties=self.penalties)
        steps = np.diff(self.deficits)
        if self.deficits[:1] != (0,) or self.deficits[-1] != 1 or (steps <= 0).any():
            raise SettingError("the deficits must rise from 0 to 1")
        slopes = np.diff(self.penalties) / steps
        if self.penalties[0] or (np.diff(slopes) < -_ROUNDING * slopes[:-1]).any():
            raise SettingError(
                "the penalties must start at 0, and rise at least as steeply at each deeper deficit"
            )


class Tiers(Settings):
    """What a unit of shortage costs, in tiers that each span a share of the demand."""

    costs: tuple[float, ...] = setting(_numbers)
    shares: tuple[float, ...] = setting(_numbers, (1.0,))

    def check(self) -> None:
        same_length(shares=self.shares, costs=self.costs)
        if abs(sum(self.shares) - 1) > _ROUNDING or not all(self.shares):
            raise SettingError("the shares are the tiers' widths: above 0, and adding up to 1")
        if (np.diff(self.costs) < 0).any():
            raise SettingError("the costs must not fall from one tier to the next")


class Demand(Settings):
    """A need for water. Its penalty is ``weight`` times the squared deficit share, by default."""

    at: str = setting(_name)
    demand: Any = setting(or_series(amounts.monthly_flows))
    """One flow or twelve, or the ``Source`` of a series."""
    weight: float = setting(_price, 1.0)
    in_stream: bool = setting(flag, False)
    """Whether it is met by the water that flows on, and takes none."""
    penalty: Penalty | None = setting(Penalty.of, None)
    shortage_cost: Tiers | None = setting(partial(Tiers.of, shorthand="costs"), None)
    smallest_cut: float = setting(numeric(number, least=0, most=0.99), SMALLEST_CUT)
    """Under a squared penalty, the learned rule avoids cuts of less than this share."""

    @property
    def is_squared(self) -> bool:
        return not (self.penalty or self.shortage_cost)

    def check(self) -> None:
        if self.penalty and self.shortage_cost:
            raise SettingError("give either a penalty or a shortage_cost, not both")

    def flows(self) -> dict[str, Amounts | None]:
        return {"demand": self.demand}


def named(kind: type[Settings]) -> Callable[[Any], dict[str, Any]]:
    def parse(given: Any) -> dict[str, Any]:
        if not isinstance(given, Mapping):
            raise SettingError("give each one a table under its own name")
        refuse_past(MAX_ENTRIES, len(given), "entries of one kind in a network")
        return {str(name): _entry(kind, f"'{name}'", each) for name, each in given.items()}

    return parse


def _listed(kind: type[Settings]) -> Callable[[Any], tuple[Any, ...]]:
    def parse(given: Any) -> tuple[Any, ...]:
        if not isinstance(given, list | tuple):
            raise SettingError(
                "it must be a list, which a study file writes in [[double brackets]]"
            )
        refuse_past(MAX_ENTRIES, len(given), "entries of one kind in a network")
        return tuple(_entry(kind, f"number {n}", each) for n, each in enumerate(given, start=1))

    return parse


def _entry(kind: type[Settings], label: str, given: Any) -> Settings:
    with blamed_on(label):
        return kind.of(given)


class Layout(Settings):
    """The parts of a network. ``docs/reservoir-reference.md`` describes their keys."""

    reservoirs: dict[str, Reservoir] = setting(named(Reservoir))
    junctions: dict[str, Junction] = setting(named(Junction))
    links: tuple[Link, ...] = setting(_listed(Link), ())
    supplies: tuple[Supply, ...] = setting(_listed(Supply), ())
    demands: dict[str, Demand] = setting(named(Demand))

    def __init__(self, /, **given: Any) -> None:
        super().__init__(**{"reservoirs": {}, "junctions": {}, "demands": {}} | given)

    def check(self) -> None:
        stores = len(self.reservoirs) + sum(link.delay for link in self.links)
        refuse_past(MAX_STORES, stores, "reservoirs and steps of delay")

    @property
    def parts(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in PARTS}

    @property
    def places(self) -> dict[str, Reservoir | Junction]:
        return {**self.reservoirs, **self.junctions}

    @property
    def sites(self) -> list[str]:
        return list(dict.fromkeys(place.inflow for place in self.places.values() if place.inflow))

    @property
    def has_supply(self) -> bool:
        return any(not it.in_stream for it in self.demands.values())

    @property
    def named_links(self) -> dict[str, Link]:
        return _distinct([(it.name or f"{it.from_} to {it.to}", it) for it in self.links])

    @property
    def named_supplies(self) -> dict[str, Supply]:
        return _distinct([(it.name or f"supply to {it.to}", it) for it in self.supplies])

    def flows(self) -> dict[str, Amounts | None]:
        """Return the settings that may be volumes or rates."""
        kinds: dict[str, Mapping[str, Any]] = {
            "reservoirs": self.reservoirs,
            "links": self.named_links,
            "supplies": self.named_supplies,
            "demands": self.demands,
        }
        return {
            f"{kind}.{name}.{key}": flow
            for kind, parts in kinds.items()
            for name, part in parts.items()
            for key, flow in part.flows().items()
        }


def _distinct(parts: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, part in parts:
        numbered = (f"{name} ({n})" if n > 1 else name for n in range(1, len(parts) + 1))
        found[next(label for label in numbered if label not in found)] = part
    return found
