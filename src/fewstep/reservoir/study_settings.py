"""A study's settings: the record, the dam or network, the objective and which years to hold out."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from fewstep.core.errors import SettingError
from fewstep.core.settings import one_of, whole
from fewstep.reservoir.amounts import Amounts
from fewstep.reservoir.dam import Dam, Objective
from fewstep.reservoir.network.layout import PARTS, Layout
from fewstep.reservoir.network.topology import check_topology
from fewstep.reservoir.records.options import Options, parse_month
from fewstep.reservoir.settings import Settings, as_given, flag, numeric, setting, text

NETWORK_LEARNER = "water-values"
_NETWORK_RULES = ("recommended", "learned", "sop")
_RULES = (*_NETWORK_RULES, "hedging", "sdp")


class Source(Settings):
    """A series in a file or a pandas object, with the options of ``read_inflow``."""

    takes_others = True
    file: Any = setting(as_given, None)
    unit: str | None = setting(text, None)

    def check(self) -> None:
        for key in self.others:
            one_of("setting", key, ["file", "unit", "from", *Options.__annotations__])

    @property
    def options(self) -> Any:
        given = {key: value for key, value in self.others.items() if value is not None}
        return {"start" if key == "from" else key: str(value) for key, value in given.items()}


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


class StudySettings(Layout):
    """Everything that decides a study's results. ``docs/reservoir-reference.md`` lists the keys."""

    inflow: Source = setting(Source.of)
    dam: Dam | None = setting(Dam.of, None)
    """One reservoir with one demand, instead of the parts of a network."""
    name: str = setting(text, "Reservoir study")
    test_from: str | None = setting(lambda given: str(parse_month(given, "it")), None)
    """The first held-out month. By default the last 30% of the record is held out."""
    step: str = setting(partial(one_of, "step", choices=["month"]), "month")
    inflow_known: bool = setting(flag, False)
    objective: Objective = setting(_objective, Objective(supply=1))
    recorded: Recorded = setting(Recorded.of, Recorded())
    learner: Learner = setting(partial(Learner.of, shorthand="name"), Learner())
    rule: str = setting(partial(one_of, "rule", choices=_RULES), "recommended")
    """The rule to refit on the whole record and hand out."""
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
        super().__init__(**given)

    def check(self) -> None:
        if self.inflow.file is None:
            raise SettingError("'inflow.file' is missing.")
        if self.dam is None:
            self._check_network()
        elif self.recorded.evaporation and self.dam.evaporation:
            raise SettingError("Give either dam.evaporation or recorded.evaporation, not both.")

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
        one_of("rule for a network", self.rule, _NETWORK_RULES)
        # "replay" is the default, and stands for the library's own learner.
        if self.learner.name != "replay":
            one_of("learner for a network", self.learner.name, [NETWORK_LEARNER])
