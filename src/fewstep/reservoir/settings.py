"""Tables of settings, as a study file or Python gives them, checked key by key."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar, Self

from fewstep.core.errors import SettingError


def setting(parse: Callable[[Any], Any], default: Any = MISSING) -> Any:
    """A key whose value goes through ``parse``. It may be None if that is its default."""
    return field(default=default, metadata={"parse": parse})


@dataclass(frozen=True, init=False)
class Settings:
    """A subclass is a frozen dataclass of ``setting`` fields. One error names all its mistakes."""

    takes_others: ClassVar[bool] = False
    others: dict[str, Any] = field(init=False, repr=False, hash=False)
    """The keys that are no field, for a table that passes them on."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, init=False)(cls)

    def __init__(self, /, **given: Any) -> None:
        # A field such as ``from_`` is the key without its underscore, and takes either.
        keys, mistakes = {key.name.rstrip("_"): key for key in fields(self) if key.init}, []
        for name, key in keys.items():
            value = given.pop(name, given.pop(key.name, key.default))
            try:
                if value is MISSING:
                    mistakes.append(f"'{name}' is missing.")
                elif value is not key.default:
                    value = key.metadata["parse"](value)
            except ValueError as error:
                mistakes.append(f"'{name}': {str(error).removesuffix('.')}.")
            object.__setattr__(self, key.name, value)
        object.__setattr__(self, "others", given)
        if given and not self.takes_others:
            mistakes += [f"'{name}' is not a known setting." for name in given]
            mistakes.append(f"This table takes {', '.join(keys)}.")
        if mistakes:
            raise SettingError(" ".join(mistakes))
        self.check()

    def check(self) -> None:
        """Refuse keys that are at odds with each other."""

    @classmethod
    def of(cls, given: Any, shorthand: str | None = None) -> Self:
        """Take one of these, a table of its keys, or the value of its key ``shorthand`` alone."""
        if isinstance(given, cls):
            return given
        if isinstance(given, Mapping) and not (shorthand and "values" in given):
            return cls(**{str(key): value for key, value in given.items()})
        if shorthand is None:
            raise SettingError(f"it must be a table of settings, not {given!r:.60}")
        return cls(**{shorthand: given})

    def changed(self, **changes: Any) -> Self:
        """Return a copy with other values, which are taken as they are."""
        other = copy(self)
        vars(other).update(changes)
        return other

    def by_key(self) -> dict[str, Any]:
        own = {key.name.rstrip("_"): getattr(self, key.name) for key in fields(self) if key.init}
        return own | self.others


def as_given(given: Any) -> Any:
    return given


def text(given: Any) -> str:
    if not isinstance(given, str):
        raise SettingError(f"it must be text in quotes, not {given!r:.60}")
    return given


def numeric(check: Callable[..., Any], **bounds: float) -> Callable[[Any], Any]:
    """Return ``check`` within ``bounds``, for a number that may be in quotes as amounts are."""

    def parse(given: Any) -> Any:
        try:
            value = float(given) if isinstance(given, str) else given
        except ValueError:
            raise SettingError(f"it must be a number without a unit, not {given!r:.60}") from None
        return check("it", value, **bounds)

    return parse


def flag(given: Any) -> bool:
    if str(given).lower() not in ("true", "false", "1", "0"):
        raise SettingError(f"it must be true or false, not {given!r:.60}")
    return str(given).lower() in ("true", "1")
