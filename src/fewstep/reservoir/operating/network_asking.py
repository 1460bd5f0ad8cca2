"""Reading a question about a network, which gives each amount under its reservoir or site."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError, blamed_on
from fewstep.core.settings import number, one_of
from fewstep.reports.page import number as shown
from fewstep.reservoir.network.operator import Operator
from fewstep.reservoir.operating import asking
from fewstep.reservoir.operating.asking import Amount
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.works import gauge

type ByName[T] = Mapping[str, T]


class Question:
    def __init__(self, operator: Operator, rate: str | None, month: int | str) -> None:
        self.network, self.model, self.notes = operator.network, operator.inflows, list[str]()
        self.month, record = asking.month_index(month), self.model.record
        by_month = [
            record[(m - self.model.first_season) % SEASONS :: SEASONS] for m in range(SEASONS)
        ]
        seen = np.transpose([[it.min(axis=0), it.max(axis=0)] for it in by_month], (2, 0, 1))
        self.sites = [asking.Site(self.network.unit, rate, it, self.notes) for it in seen]

    def stored(
        self, storage: ByName[Amount], in_transit: ByName[Iterable[Amount]] | None
    ) -> Floats:
        layout, unit, stored = self.network.layout, self.network.unit, []
        for name, given in _each("storage", "reservoir", storage, list(layout.reservoirs)):
            capacity = self.network.works[name].capacity
            with blamed_on(f"At '{name}'"):
                levels = gauge(layout.reservoirs[name], unit, capacity)
                stored.append(asking.storage_of(given, unit, levels, capacity))
        delays = {name: link.delay for name, link in layout.named_links.items() if link.delay}
        for name, given in _each(
            "flows (--in-transit)", "delayed link", in_transit or {}, list(delays)
        ):
            if len(sent := _listed(given)) != delays[name]:
                raise SettingError(f"The link '{name}' holds the flows of {delays[name]} month(s).")
            volumes = (
                asking.volume_of(it, unit, self.month - 1 - ago)
                for ago, it in enumerate(sent[::-1])
            )
            most = self.network.limits(name, layout.named_links[name])[:, 1].max() * (1 + 1e-3)
            stored += [number(f"The flow in '{name}'", it, least=0, most=most) for it in volumes]
        return np.array(stored)

    def state(
        self,
        last: ByName[Amount],
        earlier: ByName[Iterable[Amount]] | None,
        recent: ByName[Amount] | None,
    ) -> Floats:
        """Return the inflow model's state as the month begins."""
        past, means = self.volumes("last inflow", last, self.month - 1)[None], None
        if earlier and recent:
            raise SettingError("Give the recent mean inflows or the earlier inflows, not both.")
        if recent:
            means = np.array(
                [site.volume(it) for _, site, it in self.by_site("recent mean", recent)]
            )
        if earlier:
            given = self.by_site("earlier inflows", earlier)
            lists = [site.before(self.month - 1, _listed(it)) for _, site, it in given]
            if len(set(map(len, lists))) > 1:
                raise SettingError("Give as many earlier inflows for each site as for the others.")
            past = np.vstack([np.transpose(lists), past])
        return self.model.along(past, (self.month - len(past)) % SEASONS, means)[-1:]

    def volumes(self, what: str, given: ByName[Amount], month: int) -> Floats:
        volumes = []
        for name, site, amount in self.by_site(what, given):
            volumes.append(volume := site.volume(amount, month))
            least, most = site.seen[month]
            if not least <= volume <= most:
                self.notes.append(
                    f"The {what} at '{name}', {shown(volume)} {site.unit}, is outside the record's "
                    f"range for that month, {shown(least)} to {shown(most)}."
                )
        return np.array(volumes)

    def by_site(self, what: str, given: ByName[Any]) -> Iterator[tuple[str, asking.Site, Any]]:
        layout = self.network.layout
        nodes = {name: it.inflow for name, it in layout.places.items() if it.inflow}
        found = _each(what, "site", given, layout.sites, nodes | {it: it for it in layout.sites})
        return ((name, site, it) for site, (name, it) in zip(self.sites, found, strict=True))


def _each(
    what: str, kind: str, given: Any, names: list[str], aliases: Mapping[str, str] | None = None
) -> Iterator[tuple[str, Any]]:
    """Yield what is ``given`` for each of ``names``. If there is only one, it need not be named."""
    if not hasattr(given, "items"):
        given = dict.fromkeys(names, given) if len(names) == 1 else {}
    aliases, found = aliases or dict(zip(names, names, strict=True)), {}
    for key, value in given.items():
        if (name := aliases[one_of(kind, str(key), aliases)]) in found:
            raise SettingError(f"The {what} of '{name}' is given twice.")
        found[name] = value
    if missing := [f"'{name}'" for name in names if name not in found]:
        raise SettingError(
            f"Give the {what} of each {kind} by name. It is missing for {', '.join(missing)}."
        )
    return ((name, found[name]) for name in names)


def _listed(given: Any) -> list[Amount]:
    return [given] if np.isscalar(given) else list(given)  # type: ignore[list-item]
