"""The user's own rules, as a study file or Python describes them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from fewstep.core.errors import SettingError
from fewstep.core.limits import refuse_past
from fewstep.core.settings import number
from fewstep.reservoir import amounts
from fewstep.reservoir.amounts import Amounts
from fewstep.reservoir.dam import FloodCurve
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.settings import Settings, as_given, numeric, setting, text

MAX_STAGES = 20


def _is_percent(given: Any) -> bool:
    return isinstance(given, str) and given.strip().endswith("%")


def share(given: Any) -> float:
    """Accept 0.85 or "85%"."""
    if _is_percent(given):
        return float(numeric(number, least=0, most=100)(given.strip()[:-1]) / 100)
    return float(numeric(number, least=0, most=1)(given))


def _below(given: Any) -> Amounts | tuple[float, ...]:
    items = amounts.listed(given)
    found = tuple(map(share, items)) if all(map(_is_percent, items)) else amounts.volumes(given)
    if len(found) not in (1, SEASONS):
        raise SettingError(f"it needs 1 or {SEASONS} value(s), not {len(found)}")
    return found


def _deliver(given: Any) -> float | dict[str, float]:
    if isinstance(given, Mapping):
        return {str(name): share(it) for name, it in given.items()}
    return share(given)


class Stage(Settings):
    """A drought stage: while the opening storage is ``below`` this, ``deliver`` that share."""

    below: Amounts | tuple[float, ...] = setting(_below)
    """Volumes, or shares of the capacity."""
    deliver: float | dict[str, float] = setting(_deliver)
    """In a network it may name the demands that are cut, each with its own share."""


def _stages(given: Any) -> tuple[Stage, ...]:
    if not isinstance(given, list | tuple):
        raise SettingError("it must be a list, such as [{ below = 300, deliver = 0.85 }]")
    refuse_past(MAX_STAGES, len(given), "stages in a rule")
    return tuple(map(Stage.of, given))


def _curves(given: Any) -> dict[str, FloodCurve]:
    """A network's are under their reservoirs' names, and a dam's under none."""
    named = isinstance(given, Mapping) and not given.keys() & {"storage", "values"}
    return {
        str(name): FloodCurve.of(it, "storage")
        for name, it in (given if named else {"": given}).items()
    }


class RuleTable(Settings):
    """A rule as a table, such as an edited ``rule.csv``."""

    file: Any = setting(as_given)
    sheet: str | None = setting(text, None)
    column: str | None = setting(text, None)
    decimal: str | None = setting(text, None)


class OwnRule(Settings):
    """A rule to score beside the fitted ones: stages, a rule curve or both, or else a table."""

    stages: tuple[Stage, ...] = setting(_stages, ())
    reservoirs: tuple[str, ...] = setting(lambda it: tuple(map(str, amounts.listed(it))), ())
    """In a network, those whose total storage sets the stage. By default all do."""
    rule_curve: dict[str, FloodCurve] | None = setting(_curves, None)
    table: RuleTable | None = setting(partial(RuleTable.of, shorthand="file"), None)

    def check(self) -> None:
        if bool(self.table) == bool(self.stages or self.rule_curve):
            raise SettingError("give stages, a rule_curve or both, or else a table")
