"""Making a saved run's Gymnasium environment again, provided that it comes out the same."""

import json
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field

import gymnasium

from fewstep.core.errors import SettingError
from fewstep.core.registry import ENVIRONMENTS
from fewstep.core.settings import fields_of, is_settings
from fewstep.envs.making import is_bare, make_gymnasium, wrapped_time_limit
from fewstep.training.bridge.attributes import constants_of, digests_of
from fewstep.training.bridge.sources import AnyEnv, Env


@dataclass(frozen=True)
class Recipe:
    id: str
    options: Mapping[str, object]
    expected: Mapping[str, str] = field(default_factory=dict)
    """Digests of the attributes that may have been edited after ``gymnasium.make``."""

    def make(self) -> Env:
        try:
            env = make_gymnasium(self.id, self.options, may_import=False)
        except SettingError as error:
            hint = "If it is your own, import its module first, or give --env MODULE:ID."
            raise SettingError(f"{error} {hint}") from error
        found = constants_of(env.unwrapped) | digests_of(env.unwrapped) if self.expected else {}
        if edited := differing(self.expected, found):
            env.close()
            raise SettingError(
                f"This run was trained on {self.id} with other values of {', '.join(edited)} than "
                "gymnasium.make gives, and a file does not hold them. Give the environment as "
                "you had it, with fs.load(path, env=...)."
            )
        return env


def options_meant(
    named: object, given: Mapping[str, object] | None, own: Recipe | None
) -> Mapping[str, object] | None:
    """A run's ``own`` id names no other environment, so its options hold unless others are given.

    ``MODULE:ID`` only says where the id is registered.
    """
    if not (own and isinstance(named, str) and own.id == named.rpartition(":")[2]):
        return given
    options = dict(own.options)
    if named in ENVIRONMENTS and "kind" in options:  # It was made through Gymnasium's registry.
        del options["kind"]
        if limit := options.pop("max_episode_steps", None):
            options["max_steps"] = limit
    return options | dict(given or {})


def made_from(env: AnyEnv) -> Recipe | None:
    """The id and the options behind ``env``, whatever has been done to it since."""
    if is_settings(env):
        ids = (name for name, kind in ENVIRONMENTS.items() if kind == type(env).__name__)
        return Recipe(next(ids, ""), fields_of(env))
    spec = env.unwrapped.spec if isinstance(env, gymnasium.Env) else None
    if not isinstance(env, gymnasium.Env) or spec is None or spec.id not in gymnasium.registry:
        return None
    options = {key: value for key, value in spec.kwargs.items() if key != "render_mode"}
    if (limit := wrapped_time_limit(env)) != gymnasium.registry[spec.id].max_episode_steps:
        options["max_episode_steps"] = -1 if limit is None else limit
    return Recipe(spec.id, options)


def recipe_for(env: Env) -> Recipe | None:
    """The call to ``gymnasium.make`` that gives this environment, if a file can hold one."""
    recipe, spec = made_from(env), env.unwrapped.spec
    if recipe is None or spec is None or not is_bare(env):
        return None
    try:
        json.dumps(recipe.options)
    except TypeError:
        return None
    return recipe if spec.entry_point == gymnasium.registry[spec.id].entry_point else None


def simulator_edits(env: Env, recipe: Recipe) -> dict[str, str]:
    """Digests of what was edited in a simulator, found by comparing it with a new one."""
    own = digests_of(env.unwrapped)
    with closing(recipe.make()) as fresh:
        edited = differing(own, before := digests_of(fresh.unwrapped))
        if edited:  # State can also change in place, as MuJoCo's does, and one step shows which.
            fresh.reset(seed=0)
            fresh.step(fresh.action_space.sample())
            state = differing(digests_of(fresh.unwrapped), before)
            edited = [name for name in edited if name not in state]
    return {name: own[name] for name in edited}


def differing(these: Mapping[str, str], others: Mapping[str, str]) -> list[str]:
    return [name for name in these if these[name] != others.get(name)]
