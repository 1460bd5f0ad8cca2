"""What a run may be given to train on, and whose code that is."""

from collections.abc import Mapping
from typing import Any

import gymnasium

from fewstep.core.errors import TaskError
from fewstep.envs import Environment
from fewstep.envs.making import from_id, layers
from fewstep.training.bridge.spaces import Spaces

Env = gymnasium.Env[Any, Any]
AnyEnv = Env | Environment | Spaces
EnvLike = str | AnyEnv


def make_env(env: EnvLike, options: Mapping[str, Any] | None = None) -> AnyEnv:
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


def is_simulator(env: AnyEnv) -> bool:
    """Whether all of ``env`` is Gymnasium's code or ours. Anything else may drive a real plant."""
    if not isinstance(env, gymnasium.Env):
        return isinstance(env, Environment)
    parts = [*layers(env), env.unwrapped]
    patched = any(getattr(it.step, "__func__", None) is not type(it).step for it in parts)
    return all(map(is_library_code, parts)) and not patched


def is_library_code(layer: Env) -> bool:
    return type(layer).__module__.startswith(("gymnasium.envs.", "gymnasium.wrappers.", "fewstep."))
