"""A study's settings: the record, the dam or network, the objective and which years to hold out."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from fewstep.core.errors import SettingError, blamed_on
from fewstep.core.limits import refuse_past
from fewstep.core.settings import number, one_of, whole
from fewstep.reservoir import amounts
from fewstep.reservoir.amounts import Amounts
from fewstep.reservoir.dam import Dam, Objective
from fewstep.reservoir.network.layout import PARTS, Layout, named
from fewstep.reservoir.network.topology import check_topology
from fewstep.reservoir.own_rules import OwnRule, share
from fewstep.reservoir.records.options import parse_month
from fewstep.reservoir.seasons import SEASONS, step_named
from fewstep.reservoir.settings import Settings, flag, numeric, setting, text
from fewstep.reservoir.sources import Forecasts, Source, or_series

NETWORK_LEARNER = "water-values"
NETWORK_RULES = ("learned", "stages", "sop")
DAM_RULES = (*NETWORK_RULES, "hedging", "sdp")
_TAKEN = (*DAM_RULES, "recommended", "rolling", "foresight", "recorded", "no_forecast")
MAX_RULES = 20


class Recorded(Settings):
    """What was measured at the dam. A series without a ``file`` is a column of the inflow's."""

    release: Source | None = setting(Source.of, None)
    storage: Source | None = setting(Source.of, None)
    evaporation: Source | None = setting(Source.of, None)


class Learner(Settings):
    """The learner behind the ``learned`` rule. Other keys are its own settings."""

    takes_others = True
    name: str = setting(text, "replay")


def _objective(given: Any) -> Objective:
    if isinstance(given, str):
        given = {one_of("objective", given.lower(), ["supply", "hydropower"]): 1}
    return Objective.of(given)


def _shares(given: Any) -> tuple[float, ...]:
    items = amounts.listed(given)
    refuse_past(MAX_RULES, len(items), "stress tests of one kind")
    return tuple(dict.fromkeys(it for it in map(share, items) if it))


class Stress(Settings):
    """The stress tests: by what shares the inflow falls, the demand grows and storage is lost."""

    drier: tuple[float, ...] = setting(_shares, (0.1, 0.2, 0.3))
    demand_growth: tuple[float, ...] = setting(_shares, (0.1, 0.2))
    storage_loss: tuple[float, ...] = setting(_shares, (0.1, 0.2))

    def check(self) -> None:
        if 1 in self.storage_loss:
            raise SettingError("'storage_loss' must leave some storage")


def _prices(given: Any) -> tuple[float, ...]:
    prices = tuple(map(numeric(number, least=0), amounts.listed(given)))
    if len(prices) not in (1, SEASONS) or not any(prices):
        raise SettingError(f"it needs 1 or {SEASONS} prices that are not all zero, or a file")
    return prices


def _forecasts(given: Any) -> Forecasts:
    return Forecasts.of(given if isinstance(given, Mapping | Forecasts) else {"file": given})


class StudySettings(Layout):
    """Everything that decides a study's results. ``docs/reservoir-reference.md`` lists the keys."""

    inflow: Source = setting(Source.of)
    dam: Dam | None = setting(Dam.of, None)
    """One reservoir with one demand, instead of the parts of a network."""
    name: str = setting(text, "Reservoir study")
    test_from: str | None = setting(lambda given: str(parse_month(given, "it")), None)
    """The first held-out month. By default the last 30% of the record is held out."""
    step: str = setting(step_named, "month")
    inflow_known: bool = setting(flag, False)
    objective: Objective = setting(_objective, Objective(supply=1))
    recorded: Recorded = setting(Recorded.of, Recorded())
    learner: Learner = setting(partial(Learner.of, shorthand="name"), Learner())
    rule: str = setting(text, "recommended")
    """The rule to refit on the whole record and hand out."""
    rules: dict[str, OwnRule] = setting(named(OwnRule), None)
    baseline: str | None = setting(text, None)
    """The rule that gains are measured from. By default it is the first of ``rules``."""
    forecast: Forecasts | None = setting(_forecasts, None)
    energy_price: Any = setting(or_series(_prices), None)
    stress: Stress = setting(Stress.of, Stress())
    reliability: float = setting(share, 0.95)
    """That at which the yield is stated."""
    tradeoffs: bool = setting(flag, False)
    point: int | None = setting(numeric(whole), None)
    """The point of the trade-off curve whose weights are taken as the objective."""
    seed: int = setting(numeric(whole, least=0, most=2**32 - 1), 0)

    def __init__(self, /, unit: str | None = None, **given: Any) -> None:
        def source(value: Any) -> Any:
            if isinstance(value, Source | None):
                return value
            return {"unit": unit, **(value if isinstance(value, Mapping) else {"file": value})}

        if given.get("dam") is not None and (parts := [it for it in PARTS if given.get(it)]):
            raise SettingError(
                f"Give either a dam or a network, not both: with {parts[0]}, leave out [dam] and "
                "its options (--capacity, --demand, --use-spill and --lose-spill)."
            )
        if "inflow" in given:
            given["inflow"] = source(given["inflow"])
        if isinstance(recorded := given.get("recorded"), Mapping):
            given["recorded"] = {name: source(value) for name, value in recorded.items()}
        super().__init__(**given | {"rules": given.get("rules") or {}})

    def check(self) -> None:
        if self.inflow.file is None:
            raise SettingError("'inflow.file' is missing.")
        refuse_past(MAX_RULES, len(self.rules), "rules of your own")
        for name in self.rules:
            if name.lower() in _TAKEN or not name.strip():
                raise SettingError(f"'{name}' cannot name a rule of your own. Choose another name.")
        fitted = DAM_RULES if self.dam else NETWORK_RULES
        kind = "rule" + " for a network" * (not self.dam)
        with blamed_on("'rule'"):
            one_of(kind, self.rule, ["recommended", *fitted, *self.rules])
        with blamed_on("'baseline'"):
            one_of(kind, self.present_rule, [*fitted, *self.rules])
        if self.energy_price and not self.has_turbines:
            raise SettingError("'energy_price' needs turbines.")
        if self.dam is None:
            self._check_network()
        elif self.recorded.evaporation and self.dam.evaporation:
            raise SettingError("Give either dam.evaporation or recorded.evaporation, not both.")

    @property
    def present_rule(self) -> str:
        return self.baseline or next(iter(self.rules), "sop")

    @property
    def has_turbines(self) -> bool:
        return any(it.turbines for it in ([self.dam] if self.dam else self.reservoirs.values()))

    @property
    def has_river(self) -> bool:
        in_stream = any(it.in_stream for it in self.demands.values())
        return in_stream or bool(self.dam and self.dam.river_flow)

    def flows(self) -> dict[str, Amounts | None]:
        return self.dam.flows() if self.dam else super().flows()

    def _check_network(self) -> None:
        if not any(getattr(self, part) for part in PARTS):
            raise SettingError("'dam' is missing. Give that, or a network's reservoirs.")
        super().check()
        check_topology(self)
        if any(self.recorded.by_key().values()):
            raise SettingError("Recorded operations can be given only for a single [dam].")
        if "column" in self.inflow.options:
            raise SettingError("In a network each node names its own column, as its 'inflow'.")
        if self.objective.river and not self.has_river:
            raise SettingError("The river objective needs a demand with in_stream = true.")
        # "replay" is the default, and stands for the library's own learner.
        if self.learner.name != "replay":
            one_of("learner for a network", self.learner.name, [NETWORK_LEARNER])
