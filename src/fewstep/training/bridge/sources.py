"""What a run trains on: an id, a Gymnasium environment, a compiled one, or bare spaces."""

import copy
import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium import wrappers

from fewstep.core.errors import SettingError, TaskError
from fewstep.core.gymnasium_ids import make_gymnasium
from fewstep.core.task import Structure
from fewstep.envs import Adapter, Environment
from fewstep.envs.making import from_id, is_bare, layers
from fewstep.training.bridge.spaces import Spaces

Env = gymnasium.Env[Any, Any]
EnvLike = str | Env | Environment | Spaces


@dataclass(frozen=True)
class Recipe:
    """How to make a Gymnasium environment again."""

    id: str
    options: Mapping[str, Any]

    def make(self) -> Env:
        try:
            return make_gymnasium(self.id, self.options, may_import=False)
        except SettingError as error:
            hint = "If it is your own, import its module first, or give --env MODULE:ID."
            raise SettingError(f"{error} {hint}") from error


def make_env(env: EnvLike, options: Mapping[str, Any] | None = None) -> Env | Environment | Spaces:
    """The environment that ``env`` stands for. ``options`` are for an id."""
    env = from_id(env, options)
    if isinstance(env, gymnasium.vector.VectorEnv):
        raise TaskError("Vector environments are not supported; give a single environment.")
    if isinstance(env, type):
        raise TaskError(f"Give an environment, as in {env.__name__}(), and not its class.")
    if not isinstance(env, gymnasium.Env | Environment | Spaces):
        raise TaskError(
            f"{env!r} is not an id, a gymnasium.Env or an fs.envs object. For an environment of "
            "the old gym package, see Gymnasium's migration guide."
        )
    for space in ("observation_space", "action_space"):
        if not hasattr(env, space):
            raise TaskError(f"The environment has no {space}. Set one from gymnasium.spaces.")
    return env


def recipe_for(env: Env) -> Recipe | None:
    """The call to ``gymnasium.make`` that gives this environment, if there is one."""
    spec = env.unwrapped.spec
    if spec is None or spec.id not in gymnasium.registry or not is_bare(env):
        return None
    registered = gymnasium.registry[spec.id]
    options = {key: value for key, value in spec.kwargs.items() if key != "render_mode"}
    limit = min(_time_limits(env), default=None)
    if limit != registered.max_episode_steps:
        options["max_episode_steps"] = -1 if limit is None else limit
    try:
        json.dumps(options)
    except TypeError:
        return None
    return Recipe(spec.id, options) if spec.entry_point == registered.entry_point else None


def spare_copy(env: Env, recipe: Recipe | None) -> Env:
    """A second environment, so that evaluating leaves the one in training where it is."""
    if recipe is not None:
        return recipe.make()
    try:
        return copy.deepcopy(env)
    except Exception as error:
        raise TaskError(
            f"The environment cannot be copied for evaluation ({error}). Pass one to use, as in "
            "run.evaluate(env=...)."
        ) from error


def structure_of(env: Env | Environment | Spaces) -> Structure:
    if isinstance(env, Environment):
        return dataclasses.replace(env.structure, dynamics=env.dynamics)
    if not (isinstance(env, gymnasium.Env) and is_bare(env)):
        return Structure()
    if not isinstance(env.unwrapped, Adapter):
        return Structure()
    compiled = env.unwrapped.environment

    def equation(observation: Any, action: int, disturbance: Any) -> tuple[Any, float, bool]:
        state = observation if isinstance(observation, int) else tuple(observation.tolist())
        return compiled.dynamics.outcome(state, action, disturbance)

    return dataclasses.replace(compiled.structure, equation=equation)


def _time_limits(env: Env) -> list[int]:
    return [layer._max_episode_steps for layer in layers(env) if type(layer) is wrappers.TimeLimit]


def is_time_limited(env: Env) -> bool:
    inner = env.unwrapped
    return bool(_time_limits(env) or (isinstance(inner, Adapter) and inner.environment.max_steps))
