"""The rule to operate a network by: its water values, and this month's releases."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, Unpack

import numpy as np
lazy import pandas as pd

from fewstep.core.arrays import Floats, Ints
from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike
from fewstep.core.settings import number, one_of
from fewstep.models.seasonal.sites import SiteInflows
from fewstep.reports.page import number as shown
from fewstep.reservoir import asking
from fewstep.reservoir.asking import Amount
from fewstep.reservoir.background import Background, Forecast
from fewstep.reservoir.network.accounts import accounts, totals
from fewstep.reservoir.network.control import Control
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.minimums import missed_minimums
from fewstep.reservoir.network.rule_file import network_fields, network_text
from fewstep.reservoir.network.rules import Learned, Priorities, fit_priorities
from fewstep.reservoir.network.simulator import months_of
from fewstep.reservoir.network.variants import curve_names, news, predictor_of
from fewstep.reservoir.rule_file import read_rule, write_rule
from fewstep.reservoir.seasons import DAYS, MONTHS, SEASONS, Calendar
from fewstep.reservoir.units import is_bare
from fewstep.reservoir.works import gauge
lazy from fewstep.reservoir.outlook.looking import Asked, Month, Outlook, followed, look_ahead

Parts = dict[str, dict[str, float]]
_TOLD = {
    "reservoir": ("storage", "release", "spill", "diverted", "end_storage", "water_value"),
    "link": ("flow",),
    "supply": ("flow",),
    "demand": ("demand", "flow", "deficit"),
}


@dataclass(frozen=True)
class NetworkAdvice:
    """A month's operation of the whole system. Each part's figures are under its name."""

    month: int
    unit: str
    flow_unit: str
    """That of every ``mean_flow``, which is a release or a flow spread evenly over the month."""
    reservoirs: Parts
    """``least_release`` is the part of the ``release`` that does not wait on spill."""
    links: Parts
    supplies: Parts
    demands: Parts
    inflow: dict[str, float]
    """This month's at each site, as given or as expected."""
    recent_inflow: dict[str, float]
    """The recent means that were used. Next month's follow from them."""
    notes: tuple[str, ...]
    days: int
    """How long the step is that the volumes are for."""
    stage: int | None
    """Under a rule of stages, the one that holds, or 0 for none."""


@dataclass(frozen=True)
class NetworkRule:
    method: str
    recommended: str
    """The method that the study recommended, which may be another."""
    rule: Learned | Priorities
    background: Background
    rate: str | None = None
    """The unit of the study's record, if that was a rate such as cfs."""

    @property
    def network(self) -> Network:
        return self.rule.operator.network

    @property
    def _inflows(self) -> SiteInflows:
        return self.rule.operator.inflows

    def table(self) -> pd.DataFrame:
        """Return each curve's water value by month, outlook and active storage."""
        names, frames = curve_names(self.network), []
        for month in range(SEASONS):
            levels, fills, slopes = self.rule.tabulated(month)
            labels = "month", "stores", "outlook", "fill"
            index = pd.MultiIndex.from_product([[month + 1], names, levels, fills], names=labels)
            storages = np.broadcast_to(self.network.spans[:, None, None] * fills, slopes.shape)
            columns = {"active_storage": storages.ravel(), "water_value": slopes.ravel()}
            frames.append(pd.DataFrame(columns, index).droplevel("fill").reset_index())
        return pd.concat(frames, ignore_index=True)

    def release(
        self,
        month: int | str,
        storage: Mapping[str, Amount],
        last_inflow: Mapping[str, Amount],
        *,
        earlier_inflows: Mapping[str, Iterable[Amount]] | None = None,
        recent_inflow: Mapping[str, Amount] | None = None,
        inflow: Mapping[str, Amount] | None = None,
        in_transit: Mapping[str, Iterable[Amount]] | None = None,
        forecast: Forecast | None = None,
        day: int | None = None,
    ) -> NetworkAdvice:
        """Return what to do in ``month``. The arguments are as for one dam, but by name.

        A site goes by its column's name or its node's. ``in_transit`` gives what each delayed link
        was sent in the months whose water has yet to arrive, oldest first.
        """
        m, network, operator = asking.month_index(month), self.network, self.rule.operator
        stored, notes = self._stored(storage, in_transit or {}, m), list[str]()
        last = self._volumes("last inflow", last_inflow, m - 1, notes)
        state = self._state(m, last, earlier_inflows, recent_inflow, notes)
        recent = self._inflows.averages(state)[0]
        into, days = asking.step_on(self.background.step, m, day)
        shifts = self._shifts(state, self.background.signal(forecast, m, notes))
        if inflow is None:
            coming = self._inflows.median(state) * (days / DAYS[m])
            what = "This rule needs" if operator.inflow_known else "Spill and deliveries depend on"
            notes.append(
                f"{what} this month's inflows. The forecast was used: settle it with --inflow."
            )
        elif day is None:
            coming = self._volumes("inflow", inflow, m, notes)[None]
        else:
            given = self._by_site("inflow", inflow)
            coming = np.array([[asking.volume_in(it, network.unit, m, days) for _, it in given]])
        if operator.inflow_known:
            state = self._inflows.after(state, coming)

        control, period = self._control(self.method), np.array([m])
        curves, expected = control.curves(state, shifts), operator.expected(state)
        if day is not None:
            network, period = _one_step(network, self.background.step, m, into, days)
            curves = control.within_months(state, shifts, np.zeros(1, int), np.array([into]))
            expected = None
        months = months_of(network, period, coming)
        run = plan = control.operate(network, months, curves, stored, expected)
        if expected is not None:
            plan = control.operate(network, months, curves, stored, expected, plan_only=True)
        told: dict[str, Parts] = {kind: {} for kind in _TOLD}
        for (kind, name), columns in accounts(network, months, run).items():
            if kind in _TOLD:
                told[kind][name] = it = {key: float(columns[key][0]) for key in _TOLD[kind]}
                flow = it["release" if kind == "reservoir" else "flow"]
                it["mean_flow"] = asking.mean_flow(flow, network.unit, days)
        for i, it in enumerate(told["reservoir"].values()):
            decided = it["release"] if run is plan else plan.flows[0, network.graph.outlets + i]
            it["least_release"] = min(float(decided), it["release"])
        notes += [
            f"There is too little water for {it}." for it in missed_minimums(network, months, run)
        ]
        if self.recommended != self.method:
            notes.append(asking.not_recommended(self.method, self.recommended))
        sites = network.layout.sites
        return NetworkAdvice(
            m + 1,
            network.unit,
            asking.flow_unit(network.unit),
            told["reservoir"],
            told["link"],
            told["supply"],
            told["demand"],
            dict(zip(sites, coming[0].tolist(), strict=True)),
            dict(zip(sites, recent.tolist(), strict=True)),
            tuple(dict.fromkeys(notes)),
            days,
            int(control.stages.stage(m, stored[: len(network.works)])) if control.stages else None,
        )

    def outlook(
        self,
        month: int | str,
        storage: Mapping[str, Amount],
        last_inflow: Mapping[str, Amount],
        *,
        earlier_inflows: Mapping[str, Iterable[Amount]] | None = None,
        recent_inflow: Mapping[str, Amount] | None = None,
        in_transit: Mapping[str, Iterable[Amount]] | None = None,
        **asked: Unpack[Asked],
    ) -> Outlook:
        """Return the outlook for the twelve months that begin with ``month``."""
        background, name = followed(self.background, self.method, asked)
        m, control, model = asking.month_index(month), self._control(name), self._inflows
        stored, notes = self._stored(storage, in_transit or {}, m), list[str]()
        last = self._volumes("last inflow", last_inflow, m - 1, notes)
        state = self._state(m, last, earlier_inflows, recent_inflow, notes)
        operator = control.rule.operator
        network, lakes = operator.network, len(operator.network.works)

        supplies = any(not it.in_stream for it in network.layout.demands.values())

        def operate(inflows: Floats, signal: float) -> Iterator[Month]:
            states, held = (np.tile(it, (len(inflows), 1)) for it in (state, stored))
            for ahead, coming in enumerate(inflows.swapaxes(0, 1)):
                shifts = None if ahead else self._shifts(states, signal)
                months, after = (
                    months_of(network, states[:, 0].astype(int), coming),
                    model.after(states, coming),
                )
                known = after if operator.inflow_known else states
                run = control.operate(
                    network, months, control.curves(known, shifts), held, operator.expected(known)
                )
                parts = accounts(network, months, run)
                spill = sum(parts["reservoir", it]["spill"] for it in network.works)
                deficit = totals(network, months, run)["taken_deficit"] * (
                    1 if supplies else np.nan
                )
                yield Month(run.closing[:, :lakes], deficit, np.asarray(spill))
                states, held = after, run.closing

        capacities = {lake: it.capacity for lake, it in network.works.items()}
        now = np.array([m, *model.averages(state)[0], *last])
        start = capacities, stored[:lakes], now, model.memory
        return look_ahead(background, name, network.unit, *start, operate, asked, notes)

    def _control(self, name: str) -> Control:
        rule, stages = self.rule, self.background.stages.get(name)
        if stages and isinstance(rule, Learned):
            network, record = replace(self.network, spares=False), self.background.record
            period = (self.background.first_month + np.arange(len(record))) % SEASONS
            rule = fit_priorities(
                replace(rule.operator, network=network), months_of(network, period, record)
            )
        return Control(rule, stages)

    def _shifts(self, states: Floats, signal: float) -> Floats | None:
        told, model = self.background, self._inflows
        if told.signals is None or not told.heed:
            return None
        last, recent = (it(states).sum(axis=1) for it in (model.inflows, model.averages))
        predictor = predictor_of(told.record, told.first_month, told.signals)
        return told.heed * news(predictor, states[:, 0], last, recent, np.full(len(states), signal))

    def text(self) -> str:
        return network_text(
            self.rule,
            method=self.method,
            recommended=self.recommended,
            rate=self.rate,
            background=self.background.to_json(),
        )

    def save(self, path: PathLike) -> None:
        write_rule(path, self.text())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the rule from a study's output folder, or from its file."""
        return cls(**read_rule(path, network_fields))

    def _stored(
        self, storage: Mapping[str, Amount], in_transit: Mapping[str, Iterable[Amount]], month: int
    ) -> Floats:
        layout, unit, stored = self.network.layout, self.network.unit, []
        for name, given in _each("storage", "reservoir", storage, list(layout.reservoirs)):
            capacity = self.network.works[name].capacity
            try:
                levels = gauge(layout.reservoirs[name], unit, capacity)
                stored.append(asking.storage_of(given, unit, levels, capacity))
            except SettingError as error:
                raise SettingError(f"At '{name}': {error}") from None
        delays = {name: link.delay for name, link in layout.named_links.items() if link.delay}
        for name, given in _each("flows (--in-transit)", "delayed link", in_transit, list(delays)):
            if len(sent := _listed(given)) != delays[name]:
                raise SettingError(f"The link '{name}' holds the flows of {delays[name]} month(s).")
            volumes = (
                asking.volume_of(it, unit, month - 1 - ago) for ago, it in enumerate(sent[::-1])
            )
            most = self.network.limits(name, layout.named_links[name])[:, 1].max() * (1 + 1e-3)
            stored += [number(f"The flow in '{name}'", it, least=0, most=most) for it in volumes]
        return np.array(stored)

    def _state(
        self,
        month: int,
        last: Floats,
        earlier: Mapping[str, Iterable[Amount]] | None,
        recent: Mapping[str, Amount] | None,
        notes: list[str],
    ) -> Floats:
        """Return the inflow model's state as ``month`` begins."""
        unit = self.network.unit
        if earlier and recent:
            raise SettingError("Give the recent mean inflows or the earlier inflows, not both.")
        if recent:
            means = [asking.volume_of(it, unit) for _, it in self._by_site("recent mean", recent)]
            return self._inflows.along(last[None], (month - 1) % SEASONS, np.array(means))
        if not earlier:
            if isinstance(self.rule, Learned):
                notes.append(
                    "Earlier months were taken as usual: settle it with --earlier-inflows."
                )
            return self._inflows.along(last[None], (month - 1) % SEASONS)
        lists = [_listed(it) for _, it in self._by_site("earlier inflows", earlier)]
        if len({len(it) for it in lists}) > 1:
            raise SettingError("Give as many earlier inflows for each site as for the others.")
        first = month - 1 - len(lists[0])
        past = [[asking.volume_of(q, unit, m) for m, q in enumerate(it, first)] for it in lists]
        return self._inflows.along(np.vstack([np.transpose(past), last]), first % SEASONS)[-1:]

    def _volumes(
        self, what: str, given: Mapping[str, Amount], month: int, notes: list[str]
    ) -> Floats:
        unit, inflows, volumes = self.network.unit, self._inflows, []
        recorded = inflows.record[(month - inflows.first_season) % SEASONS :: SEASONS].T
        for (site, amount), seen in zip(self._by_site(what, given), recorded, strict=True):
            if self.rate and is_bare(amount):
                asking.refuse_likely_rate(amount, month, unit, self.rate, seen)
                notes.append(
                    f"An inflow without a unit was taken as {unit} a month, not {self.rate}."
                )
            volumes.append(volume := asking.volume_of(amount, unit, month))
            if not seen.min() <= volume <= seen.max():
                notes.append(
                    f"The {what} at '{site}', {shown(volume)} {unit}, is outside the record's "
                    f"range for that month, {shown(seen.min())} to {shown(seen.max())}."
                )
        return np.array(volumes)

    def _by_site(self, what: str, given: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        layout = self.network.layout
        nodes = {name: it.inflow for name, it in layout.places.items() if it.inflow}
        aliases = nodes | dict(zip(layout.sites, layout.sites, strict=True))
        return _each(what, "site", given, layout.sites, aliases)


def _one_step(plan: Network, step: str, month: int, into: float, days: int) -> tuple[Network, Ints]:
    """Return the network at the study's step, and the period of one that begins so far in."""
    first = MONTHS.starts[month] + np.timedelta64(round(into * DAYS[month]), "D")
    calendar, period = Calendar.of(step, np.array([first, first + np.timedelta64(days, "D")]))
    prices = None if plan.prices is None else plan.prices[calendar.month]
    return replace(plan, calendar=calendar, prices=prices, steps=1.0), period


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
