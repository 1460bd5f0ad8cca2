"""The environment that an id stands for, and what is wrapped round one."""

from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium import wrappers

from fewstep.core.errors import SettingError
from fewstep.core.registry import ENVIRONMENTS
from fewstep.core.settings import KNOWN_SETTINGS, call_with, one_of
from fewstep.envs.adapter import Adapter
from fewstep.envs.base import Environment

_PASSIVE = (
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.TimeLimit,
)


def from_id(env: Any, options: Mapping[str, Any] | None) -> Any:
    """Make the environment if ``env`` is an id, and otherwise give it back."""
    if isinstance(env, str) and env.startswith("fewstep/"):
        kind = ENVIRONMENTS[one_of("environment", env, ENVIRONMENTS)]
        return call_with(KNOWN_SETTINGS[kind], env, options or {})
    if isinstance(env, str):
        return make_gymnasium(env, options or {}, may_import=True)
    if options:
        raise SettingError("env_options go with an environment's id, not with one already made.")
    return env


def make_gymnasium(
    env_id: str, options: Mapping[str, Any], *, may_import: bool
) -> gymnasium.Env[Any, Any]:
    """An id such as ``"module:Name-v0"`` imports that module, so one from a file may not."""
    if not may_import and env_id not in gymnasium.registry:
        raise SettingError(f"{env_id!r} is not registered with Gymnasium.")
    try:
        return gymnasium.make(env_id, **options)
    except (gymnasium.error.Error, ImportError, TypeError, ValueError, KeyError) as error:
        raise SettingError(f"Cannot make the environment {env_id!r}: {error}") from error


def layers(env: gymnasium.Env[Any, Any]) -> list[gymnasium.Env[Any, Any]]:
    return [env, *layers(env.env)] if isinstance(env, gymnasium.Wrapper) else []


def is_bare(env: gymnasium.Env[Any, Any]) -> bool:
    """Whether no wrapper changes what the environment does."""
    return all(type(layer) in _PASSIVE for layer in layers(env))


def wrapped_time_limit(env: gymnasium.Env[Any, Any]) -> int | None:
    """The shortest limit that its ``TimeLimit`` wrappers set."""
    limits = (it._max_episode_steps for it in layers(env) if isinstance(it, wrappers.TimeLimit))
    return min(map(int, limits), default=None)


def time_limit_of(env: Any) -> int | None:
    """The steps after which an environment of any kind is known to truncate an episode."""
    if not isinstance(env, gymnasium.Env):
        return int(env.max_steps) if isinstance(env, Environment) and env.max_steps else None
    own = time_limit_of(env.unwrapped.environment) if isinstance(env.unwrapped, Adapter) else None
    return min(filter(None, (own, wrapped_time_limit(env))), default=None)
