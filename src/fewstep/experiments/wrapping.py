"""The wrappers that a study puts round an environment."""

import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
from gymnasium import wrappers

from fewstep.core.errors import SettingError
from fewstep.core.settings import one_of
from fewstep.envs import Environment
from fewstep.envs.adapter import Adapter
from fewstep.training.bridge.sources import Env

_UNFIT = {
    wrappers.NormalizeReward: "each run would be scored in a unit of its own",
    wrappers.RecordVideo: "the runs would write over each other's files",
    wrappers.HumanRendering: "every run would open a window",
    wrappers.Autoreset: "a study resets its environments itself",
}


class Wrapping(NamedTuple):
    wrapper: Callable[..., Any]
    options: Mapping[str, Any]

    @property
    def name(self) -> str:
        return str(getattr(self.wrapper, "__name__", type(self.wrapper).__name__))


def wrappings(given: Any, *, may_import: bool) -> list[Wrapping]:
    """Each is a name or a callable, or a table with that as its ``name`` beside its options."""
    found = []
    for item in given if isinstance(given, list | tuple) else [given]:
        options = dict(item) if isinstance(item, Mapping) else {"name": item}
        named = options.pop("name", None)
        wrapper = _named(named, may_import) if isinstance(named, str) else named
        if not callable(wrapper):
            raise SettingError(
                'A wrapper is a name, a class, or a table such as { name = "TimeLimit", '
                f"max_episode_steps = 200 }}, and not {item!r:.80}."
            )
        if isinstance(wrapper, type) and (refusal := _refusal(wrapper)):
            raise refusal
        found.append(Wrapping(wrapper, options))
    return found


def wrapped(make: Callable[[], Any], layers: Sequence[Wrapping]) -> Env:
    """What ``make`` makes, inside the ``layers``. The first is innermost."""
    made = make()
    env = Adapter(made) if isinstance(made, Environment) else made
    for layer in layers:
        try:
            outer = layer.wrapper(env, **layer.options)
        except Exception as error:  # Gymnasium's own refuse with assertions of every kind.
            env.close()
            raise SettingError(f"Cannot wrap it in {layer.name}: {error!r}") from error
        if not isinstance(outer, gymnasium.Env):
            env.close()
            raise SettingError(f"The wrapper {layer.name} gave {outer!r:.60}, not an environment.")
        added = outer  # A function may have put on any wrappers.
        while added is not env and isinstance(added, gymnasium.Wrapper):
            if refusal := _refusal(type(added)):
                outer.close()
                raise refusal
            added = added.env
        env = outer
    return env


def _refusal(wrapper: type) -> SettingError | None:
    for unfit, reason in _UNFIT.items():
        if issubclass(wrapper, unfit):
            return SettingError(f"A study cannot take {wrapper.__name__}, since {reason}.")
    return None


def _named(name: str, may_import: bool) -> Any:
    """A name reaches only wrapper classes, so that a file cannot call anything else."""
    module, _, own = name.rpartition(":")
    if module and module not in sys.modules:
        if not may_import:
            raise SettingError(
                f"A study file cannot import a module. Import {module!r} yourself: with --import "
                "on the command line, or before calling fs.compare."
            )
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise SettingError(f"Cannot import {module}: {error}.") from error
    classes = {
        key: value
        for key, value in vars(sys.modules[module] if module else wrappers).items()
        if isinstance(value, type) and issubclass(value, gymnasium.Wrapper)
    }
    try:
        return classes[one_of("wrapper", own, classes)]
    except SettingError as error:
        raise SettingError(f"{error} Name a class of your own as MODULE:CLASS.") from None
