"""A run that began with a log: its columns, and how it meets an environment later."""

from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium
import numpy as np

from fewstep.core.errors import TaskError
from fewstep.core.history import History
from fewstep.envs import Adapter, Environment
from fewstep.training.bridge.spaces import Space, Spaces, aligned, bounds_of, flatten, unflatten


@dataclass(frozen=True)
class Origin:
    observation: list[str]
    """The log's columns, in the order that the policy takes them."""
    action: list[str]
    inferred: bool
    """Whether the spaces were read off the log, so that an environment's may be wider."""
    limits: dict[str, list[float | None]] = field(default_factory=dict)
    """The lowest and the highest value, or None, of each reading that has a limit."""
    history: History | None = None
    """What the run's own observation holds after the readings, if anything."""
    seen: list[list[float]] | None = None
    """The lowest and the highest logged readings, if the fitted policy reaches beyond them."""
    assessment: dict[str, Any] | None = None
    """Of the policy as it was fitted, as plain data."""

    @property
    def readings(self) -> Space:
        return gymnasium.spaces.Box(-np.inf, np.inf, (len(self.observation),), np.float64)

    def to_data(self) -> dict[str, Any]:
        return vars(self) | {"history": self.history and self.history._asdict()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Origin:
        history = data.get("history") and History(**data["history"])
        # Exported C uses the sources as indices. One that is too large fails in ``roots``.
        if history and (min(history.sources) < 0 or len(history.roots()) != len(history.rates)):
            raise ValueError("its history is not sound")
        return replace(cls(**data), history=history)


class Narrowed(gymnasium.Wrapper[Any, Any, Any, Any]):
    """An environment seen through the spaces of a log, and so held to the logged actions.

    Its observations hold the history that the run's policy uses.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], spaces: Spaces, origin: Origin) -> None:
        super().__init__(env)
        self._own, self._history = _in_logged_order(env, origin), origin.history
        self._offered = bounds_of(self._own.action_space)[:2]
        self.observation_space, self.action_space = spaces.observation_space, spaces.action_space

    def reset(self, **options: Any) -> Any:
        observation, info = self.env.reset(**options)
        return self._seen(observation, None), info

    def step(self, action: Any) -> Any:
        numbers = np.clip(flatten(self.action_space, action), *self._offered)
        observation, *rest = self.env.step(unflatten(self._own.action_space, iter(numbers)))
        return self._seen(observation, numbers), *rest

    def _seen(self, observation: Any, action: Any) -> Any:
        numbers: Any = flatten(self._own.observation_space, observation)
        if self._history is not None:
            if action is None:
                self._memory = self._history.first(np.array(numbers, float))
            else:
                self._memory = self._history.after(self._memory, self._readings, action)
            self._readings: Any = np.array(numbers, float)
            numbers = np.concatenate([self._readings, self._memory])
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
    if origin is None or isinstance(env, Spaces):
        aligned(env, spaces)
        return env
    try:
        # Even within the same bounds, an environment wants actions in its own shape and precision.
        if aligned(env, spaces).action_space == spaces.action_space or isinstance(env, Environment):
            return env
    except TaskError:
        if not (origin.inferred and _holds(env, spaces, origin)):
            raise
    return Narrowed(Adapter(env) if isinstance(env, Environment) else env, spaces, origin)


def _in_logged_order(env: Any, origin: Origin) -> Spaces:
    """A Dict whose keys are the log's columns is matched by name. Anything else goes by place."""

    def ordered(space: Space, names: list[str]) -> Space:
        if isinstance(space, gymnasium.spaces.Dict) and set(space) == set(names):
            return gymnasium.spaces.Dict([(name, space[name]) for name in names])
        return space

    seen = ordered(env.observation_space, origin.observation)
    return Spaces(seen, ordered(env.action_space, origin.action))


def _holds(env: Any, spaces: Spaces, origin: Origin) -> bool:
    env = _in_logged_order(env, origin)
    seen = bounds_of(spaces.observation_space if origin.history is None else origin.readings)
    shown = bounds_of(env.observation_space)
    tried, offered = bounds_of(spaces.action_space), bounds_of(env.action_space)
    if (len(seen.low), len(tried.low)) != (len(shown.low), len(offered.low)):
        return False
    slack = 1e-6 * np.maximum(np.abs(tried.low), np.abs(tried.high))
    inside = (tried.low + slack >= offered.low) & (tried.high - slack <= offered.high)
    return bool((inside & (tried.whole | ~offered.whole)).all() and shown.whole[seen.whole].all())
