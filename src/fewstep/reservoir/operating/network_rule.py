"""The rule to operate a network by: its water values, and this month's releases."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self, Unpack

import numpy as np
lazy import pandas as pd

from fewstep.core.arrays import Floats, Ints
from fewstep.core.files import PathLike
from fewstep.models.seasonal.sites import SiteInflows
from fewstep.reservoir.network.accounts import accounts, totals
from fewstep.reservoir.network.control import Control
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.minimums import missed_minimums
from fewstep.reservoir.network.rules import Learned, Priorities, fit_priorities
from fewstep.reservoir.network.simulator import months_of
from fewstep.reservoir.network.variants import curve_names, news, predictor_of
from fewstep.reservoir.operating import asking
from fewstep.reservoir.operating.asking import Amount
from fewstep.reservoir.operating.background import Background, Forecast, signal_of
from fewstep.reservoir.operating.network_asking import ByName, Question
from fewstep.reservoir.operating.network_file import network_fields, network_text
from fewstep.reservoir.operating.rule_file import read_rule, write_rule
from fewstep.reservoir.seasons import DAYS, MONTHS, SEASONS, Calendar
lazy from fewstep.reservoir.operating.outlook.looking import (
    Asked,
    Month,
    Outlook,
    followed,
    look_ahead,
)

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
        storage: ByName[Amount],
        last_inflow: ByName[Amount],
        *,
        earlier_inflows: ByName[Iterable[Amount]] | None = None,
        recent_inflow: ByName[Amount] | None = None,
        inflow: ByName[Amount] | None = None,
        in_transit: ByName[Iterable[Amount]] | None = None,
        forecast: Forecast | None = None,
        day: int | None = None,
    ) -> NetworkAdvice:
        """Return what to do in ``month``. The arguments are as for one dam, but by name.

        A site goes by its column's name or its node's. ``in_transit`` gives what each delayed link
        was sent in the months whose water has yet to arrive, oldest first.
        """
        network, operator = self.network, self.rule.operator
        question = self._question(month, earlier_inflows or recent_inflow)
        m, notes, stored = question.month, question.notes, question.stored(storage, in_transit)
        state = question.state(last_inflow, earlier_inflows, recent_inflow)
        recent = self._inflows.averages(state)[0]
        into, days = asking.step_on(self.background.step, m, day)
        shifts = self._shifts(state, signal_of(self.background, forecast, m, notes))
        if inflow is None:
            coming = self._inflows.median(state) * (days / DAYS[m])
            what = "This rule needs" if operator.inflow_known else "Spill and deliveries depend on"
            notes.append(
                f"{what} this month's inflows. The forecast was used: settle it with --inflow."
            )
        elif day is None:
            coming = question.volumes("inflow", inflow, m)[None]
        else:
            given = question.by_site("inflow", inflow)
            coming = np.array([[asking.volume_in(it, network.unit, m, days) for *_, it in given]])
        if operator.inflow_known:
            state = self._inflows.after(state, coming)

        control, period = self._control(self.method), np.array([m])
        curves, expected = control.rule.curves(state, shifts), operator.expected(state)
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
        storage: ByName[Amount],
        last_inflow: ByName[Amount],
        *,
        earlier_inflows: ByName[Iterable[Amount]] | None = None,
        recent_inflow: ByName[Amount] | None = None,
        in_transit: ByName[Iterable[Amount]] | None = None,
        **asked: Unpack[Asked],
    ) -> Outlook:
        """Return the outlook for the twelve months that begin with ``month``."""
        background, name = followed(self.background, self.method, asked)
        control, model = self._control(name), self._inflows
        question = self._question(month, earlier_inflows or recent_inflow)
        m, notes, stored = question.month, question.notes, question.stored(storage, in_transit)
        state = question.state(last_inflow, earlier_inflows, recent_inflow)
        operator = control.rule.operator
        network, lakes = operator.network, len(operator.network.works)

        def operate(inflows: Floats, signal: float) -> Iterator[Month]:
            states, held = (np.tile(it, (len(inflows), 1)) for it in (state, stored))
            for ahead, coming in enumerate(inflows.swapaxes(0, 1)):
                shifts = None if ahead else self._shifts(states, signal)
                months = months_of(network, states[:, 0].astype(int), coming)
                after = model.after(states, coming)
                known = after if operator.inflow_known else states
                curves = control.rule.curves(known, shifts)
                run = control.operate(network, months, curves, held, operator.expected(known))
                whole = totals(network, months, run)
                deficit = whole["taken_deficit"] * (1 if network.layout.has_supply else np.nan)
                yield Month(run.closing[:, :lakes], deficit, whole["spill"])
                states, held = after, run.closing

        capacities = {lake: it.capacity for lake, it in network.works.items()}
        now = np.array([m, *model.averages(state)[0], *model.inflows(state)[0]])
        start = capacities, stored[:lakes], now, model.memory
        return look_ahead(background, name, network.unit, *start, operate, asked, notes)

    def _question(self, month: int | str, has_past: object) -> Question:
        question = Question(self.rule.operator, self.rate, month)
        question.notes += [asking.USUAL_PAST] * (isinstance(self.rule, Learned) and not has_past)
        return question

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
        labels = {"method": self.method, "recommended": self.recommended, "rate": self.rate}
        return network_text(self.rule, **labels, background=self.background.to_json())

    def save(self, path: PathLike) -> None:
        write_rule(path, self.text())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the rule from a study's output folder, or from its file."""
        return cls(**read_rule(path, network_fields))


def _one_step(plan: Network, step: str, month: int, into: float, days: int) -> tuple[Network, Ints]:
    """Return the network at the study's step, and the period of one that begins so far in."""
    first = MONTHS.starts[month] + np.timedelta64(round(into * DAYS[month]), "D")
    calendar, period = Calendar.of(step, np.array([first, first + np.timedelta64(days, "D")]))
    prices = None if plan.prices is None else plan.prices[calendar.month]
    return replace(plan, calendar=calendar, prices=prices, steps=1.0), period
