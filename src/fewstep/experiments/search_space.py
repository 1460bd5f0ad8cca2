"""The ranges that ``tune`` searches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fewstep.agents.names import setting_names
from fewstep.core.errors import SettingError
from fewstep.core.settings import number
from fewstep.experiments.cells import Cell


@dataclass(frozen=True)
class Interval:
    """Whole numbers if both ends are ints and more than 1 apart, so that (0, 1) is a fraction."""

    low: float
    high: float
    log: bool = False

    @property
    def extremes(self) -> Sequence[Any]:
        return self.low, self.high

    def suggest(self, trial: Any, name: str) -> Any:
        if type(self.low) is type(self.high) is int and self.high - self.low > 1:
            return trial.suggest_int(name, self.low, self.high, log=self.log)
        drawn = trial.suggest_float(name, self.low, self.high, log=self.log)
        # Three digits are all that anyone would type, so the winner is reported exactly.
        return min(max(float(f"{drawn:.3g}"), self.low), self.high)


@dataclass(frozen=True)
class Choices:
    extremes: Sequence[Any]

    def suggest(self, trial: Any, name: str) -> Any:
        return self.extremes[trial.suggest_categorical(name, range(len(self.extremes)))]


Space = Mapping[str, Interval | Choices]

_USUAL = {
    "alpha": Interval(0.01, 1.0, log=True),
    "epsilon": Interval(0.005, 0.5, log=True),
    "lam": Interval(0.0, 0.95),
    "rho": Interval(0.1, 1000.0, log=True),
}
_DISCOUNTS = Choices((0.9, 0.95, 0.98, 0.99, 0.995))
_BETA_REACH = 30.0


def default_space(agent: str, default: Cell, fixed: Mapping[str, Any]) -> Space:
    """The agent's main settings, other than those that are ``fixed``."""
    usual: dict[str, Interval | Choices] = {**_USUAL, "gamma": _DISCOUNTS}
    # A good step for the actor depends on its gradient, so the search is centred on the default.
    if (beta := default.description["agent"].get("actor", {}).get("beta")) is not None:
        middle = beta["start"] if isinstance(beta, Mapping) else beta
        usual["beta"] = Interval(middle / _BETA_REACH, middle * _BETA_REACH, log=True)
    if default.description["agent"].get("beta") is not None:  # It learns the average reward.
        usual["beta"] = Interval(0.001, 0.1, log=True)
        del usual["gamma"]
    if "temperature" in fixed or "exploration" in fixed:
        del usual["epsilon"]
    own = set(setting_names(agent)) - fixed.keys()
    return _some({name: dimension for name, dimension in usual.items() if name in own})


def parse_space(given: Mapping[str, Any], fixed: Mapping[str, Any]) -> Space:
    for name in given.keys() & fixed.keys():
        raise SettingError(f"{name} cannot be both fixed and searched.")
    return _some({name: _dimension(name, value) for name, value in given.items()})


def _some(space: Space) -> Space:
    if not space:
        raise SettingError("There is nothing to search. Name a setting and its range.")
    return space


def _dimension(name: str, given: Any) -> Interval | Choices:
    if isinstance(given, list) and given:
        return Choices(given)
    if not (isinstance(given, tuple) and len(given) >= 2 and given[2:] in ((), ("log",))):
        raise SettingError(
            f"{name} needs a range, a log range or a list of choices, not {given!r}."
        )
    low, high, log = given[0], given[1], bool(given[2:])
    number(f"the low end of {name}", low, **({"above": 0} if log else {}))
    number(f"the high end of {name}", high, above=low)
    return Interval(low, high, log)
