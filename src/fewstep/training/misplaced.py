"""Saying where an option goes, when it has been given to the wrong function."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

from fewstep.agents.names import AGENTS, setting_names
from fewstep.core.errors import SettingError
from fewstep.core.settings import one_of

_ELSEWHERE = {
    "deadline": "is for a loop of your own. Give it to fs.online",
    "autosave": "goes on from its file by itself. Give it to fs.train or fs.online",
}


def refuse_misplaced(function: Callable[..., Any], names: Collection[str]) -> None:
    """``names`` are those of the options that ``function`` does not take."""
    for name in names:
        owners = [agent for agent in AGENTS if name in setting_names(agent)]
        if name in _ELSEWHERE:
            raise SettingError(f"{name} {_ELSEWHERE[name]}.")
        if owners:
            raise SettingError(
                f'{name} is a setting of the agent. Give agent=fs.agent("{owners[0]}", {name}=...).'
            )
        options = inspect.signature(function).parameters.keys() - {"misplaced"}
        one_of(f"fs.{function.__name__} option", name, sorted(options))
