"""Options that several commands share."""

import pkgutil
import re
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from fewstep.core.errors import SettingError

AgentName = Annotated[str, typer.Option("--agent", help="See `fewstep list`.")]
AgentSettings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting of the agent. May be repeated."),
]
EnvSettings = Annotated[
    list[str] | None,
    typer.Option("--env-set", metavar="KEY=VALUE", help="An option of the environment."),
]
LimitOptions = Annotated[
    list[str] | None,
    typer.Option(metavar="READING=LOW:HIGH", help="Keep a reading here. Either end may be empty."),
]
BaselineName = Annotated[
    str | None, typer.Option(metavar="MODULE:NAME", help="Your controller, which the run corrects.")
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]


def look_here_for_modules() -> None:
    """Only for a module that the user named: otherwise a stray file could pass for a library."""
    sys.path.append(str(Path.cwd()))


def importable(env_id: str | None) -> str | None:
    """The callback of an option that takes an id, which may be ``module:Name-v0``."""
    if env_id and re.fullmatch(r"[\w.]+:[\w/.-]+", env_id):
        look_here_for_modules()
    return env_id


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    """Each value is read as TOML, and is plain text if it is not that."""
    settings = {}
    for pair in pairs or []:
        key, equals, text = (piece.strip() for piece in pair.partition("="))
        if not (key and equals):
            raise SettingError(f"A setting is written KEY=VALUE, not {pair!r}.")
        settings[key.replace("-", "_")] = _value(text)
    return settings


def parse_limits(given: list[str] | None) -> dict[str, list[float | None]]:
    limits = {}
    for text in given or []:
        name, _, ends = text.rpartition("=")
        try:
            low, high = (float(end) if end.strip() else None for end in ends.split(":"))
        except ValueError:
            name = ""
        if not name:
            raise SettingError(f"--limit takes READING=LOW:HIGH, as in level=:1.8, not {text!r}.")
        if name in limits:
            raise SettingError(f"Give both limits of {name!r} in one --limit, as LOW:HIGH.")
        limits[name] = [low, high]
    return limits


def named_function(option: str, name: str | None) -> Any:
    """What MODULE:NAME stands for. A class is made with no arguments."""
    if name is None:
        return None
    if ":" not in name:
        raise SettingError(f"{option} takes MODULE:NAME, as in my_rig:pid, not {name!r}.")
    look_here_for_modules()
    try:
        found = pkgutil.resolve_name(name)
        return found() if isinstance(found, type) else found
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise SettingError(f"Cannot use {option} {name}: {error}") from None


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        pass
    try:
        return float(text)  # TOML has no .5
    except ValueError:
        return {"true": True, "false": False, "none": None}.get(text.lower(), text)
