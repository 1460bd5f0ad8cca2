"""A run that began with a log: its columns, and how it meets an environment later."""

from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from fewstep.core.errors import TaskError
from fewstep.envs import Adapter, Environment
from fewstep.training.bridge.spaces import Space, Spaces, aligned, bounds_of, flatten, unflatten


@dataclass(frozen=True)
class Origin:
    observation: list[str]
    """The log's columns, in the order that the policy takes them."""
    action: list[str]
    inferred: bool
    """Whether the spaces were read off the log, so that an environment's may be wider."""


class Narrowed(gymnasium.Wrapper[Any, Any, Any, Any]):
    """An environment seen through the spaces of a log, and so held to the logged actions."""

    def __init__(self, env: gymnasium.Env[Any, Any], spaces: Spaces, origin: Origin) -> None:
        super().__init__(env)
        self._own = _in_logged_order(env, origin)
        self.observation_space, self.action_space = spaces.observation_space, spaces.action_space

    def reset(self, **options: Any) -> Any:
        observation, info = self.env.reset(**options)
        return self._seen(observation), info

    def step(self, action: Any) -> Any:
        own = unflatten(self._own.action_space, iter(flatten(self.action_space, action)))
        observation, *rest = self.env.step(own)
        return self._seen(observation), *rest

    def _seen(self, observation: Any) -> Any:
        numbers = flatten(self._own.observation_space, observation)
        seen = unflatten(self.observation_space, iter(numbers))
        if not isinstance(self.observation_space, gymnasium.spaces.Box) and (
            seen not in self.observation_space
        ):
            raise TaskError(
                f"The observation {observation!r} lies beyond the states in the log. Fit the log "
                "again with this environment (--env), which gives the run all of its states."
            )
        return seen


def admitted(env: Any, spaces: Spaces, origin: Origin | None) -> Any:
    """``env`` with the run's own ``spaces``, or an error if it cannot be given them."""
    try:
        aligned(env, spaces)
    except TaskError:
        if origin is None or not origin.inferred or isinstance(env, Spaces):
            raise
        if not _holds(_in_logged_order(env, origin), spaces):
            raise
        return Narrowed(Adapter(env) if isinstance(env, Environment) else env, spaces, origin)
    return env


def _in_logged_order(env: Any, origin: Origin) -> Spaces:
    """A Dict whose keys are the log's columns is matched by name. Anything else goes by place."""

    def ordered(space: Space, names: list[str]) -> Space:
        if isinstance(space, gymnasium.spaces.Dict) and set(space) == set(names):
            return gymnasium.spaces.Dict([(name, space[name]) for name in names])
        return space

    seen = ordered(env.observation_space, origin.observation)
    return Spaces(seen, ordered(env.action_space, origin.action))


def _holds(env: Spaces, spaces: Spaces) -> bool:
    seen, shown = bounds_of(spaces.observation_space), bounds_of(env.observation_space)
    tried, offered = bounds_of(spaces.action_space), bounds_of(env.action_space)
    if (len(seen.low), len(tried.low)) != (len(shown.low), len(offered.low)):
        return False
    slack = 1e-6 * np.maximum(np.abs(tried.low), np.abs(tried.high))
    inside = (tried.low + slack >= offered.low) & (tried.high - slack <= offered.high)
    return bool((inside & (tried.whole | ~offered.whole)).all() and shown.whole[seen.whole].all())
