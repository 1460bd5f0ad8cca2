"""Making a saved run's Gymnasium environment again, provided that it comes out the same."""

import json
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field

import gymnasium

from fewstep.core.errors import SettingError
from fewstep.envs.making import is_bare, make_gymnasium
from fewstep.training.bridge.attributes import digests_of
from fewstep.training.bridge.sources import Env, time_limit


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
        if self.expected and (edited := differing(self.expected, digests_of(env.unwrapped))):
            env.close()
            raise SettingError(
                f"This run was trained on {self.id} with other values of {', '.join(edited)} than "
                "gymnasium.make gives, and a file does not hold them. Give the environment as "
                "you had it, with fs.load(path, env=...)."
            )
        return env


def options_meant(named: object, saved: Recipe | None) -> Mapping[str, object] | None:
    """``MODULE:ID`` only says where a saved run's own id is registered, so its options hold."""
    id_after_module = named.partition(":")[2] if isinstance(named, str) else None
    return saved.options if saved and saved.id == id_after_module else None


def recipe_for(env: Env) -> Recipe | None:
    """The call to ``gymnasium.make`` that gave this environment, if there was one."""
    spec = env.unwrapped.spec
    if spec is None or spec.id not in gymnasium.registry or not is_bare(env):
        return None
    registered = gymnasium.registry[spec.id]
    options = {key: value for key, value in spec.kwargs.items() if key != "render_mode"}
    if (limit := time_limit(env)) != registered.max_episode_steps:
        options["max_episode_steps"] = -1 if limit is None else limit
    try:
        json.dumps(options)
    except TypeError:
        return None
    return Recipe(spec.id, options) if spec.entry_point == registered.entry_point else None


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
