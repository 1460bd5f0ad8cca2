"""Settings: frozen descriptions of what to build, and the checks that refuse bad ones by name."""

import dataclasses
import difflib
import inspect
import math
import numbers
from collections.abc import Callable, Collection, Mapping
from typing import Any, dataclass_transform

from fewstep.core.errors import SettingError

KNOWN_SETTINGS: dict[str, type] = {}
"""The only classes that a saved run may name."""


@dataclass_transform(frozen_default=True)
def settings[T](cls: type[T]) -> type[T]:
    """Make ``cls`` a frozen dataclass that a saved run can hold."""
    if cls.__module__.partition(".")[0] == "fewstep":
        KNOWN_SETTINGS[cls.__name__] = cls
    return dataclasses.dataclass(frozen=True)(cls)


def is_settings(value: object) -> bool:
    return KNOWN_SETTINGS.get(type(value).__name__) is type(value)


def fields_of(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def number(
    name: str,
    value: object,
    *,
    least: float = -math.inf,
    above: float = -math.inf,
    most: float = math.inf,
) -> float:
    """``value`` as a finite float within the given bounds."""
    if not isinstance(value, numbers.Real) or isinstance(value, bool) or not math.isfinite(value):
        raise SettingError(f"{name} must be a finite number, not {value!r}.")
    result = float(value)
    if result < least or result <= above or result > most:
        bounds = {"at least": least, "above": above, "at most": most}
        wanted = " and ".join(f"{word} {b:g}" for word, b in bounds.items() if math.isfinite(b))
        raise SettingError(f"{name} must be {wanted}, not {value!r}.")
    return result


def fraction(name: str, value: object) -> float:
    """``value`` as a float from 0 to 1."""
    return number(name, value, least=0, most=1)


def whole(name: str, value: Any, *, least: int = 1, most: int = 2**62) -> int:
    """``value`` as an int within the given bounds. ``1e6`` counts as whole."""
    if type(value) is int and least <= value <= most:
        return value  # The test for numbers.Integral is slow, and this runs at every checkpoint.
    integral = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (integral or (isinstance(value, float) and value.is_integer())) or value < least:
        raise SettingError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if value > most:
        raise SettingError(f"{name} must be at most {most:,}, not {value!r}.")
    return int(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """``value`` if it is among ``choices``."""
    if isinstance(value, str) and value in choices:
        return value
    close = difflib.get_close_matches(str(value), list(choices), n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise SettingError(f"Unknown {name} {value!r}.{hint} The choices are: {', '.join(choices)}.")


def call_with[T](make: Callable[..., T], owner: str, given: Mapping[str, Any]) -> T:
    """``make(**given)``, with a clear error for a setting that ``make`` does not take."""
    accepted = inspect.signature(make).parameters
    for key in given:
        one_of(f"{owner} setting", key, accepted)
    for key, parameter in accepted.items():
        if key not in given and parameter.default is parameter.empty:
            raise SettingError(f"{owner} needs the setting {key}.")
    return make(**given)
