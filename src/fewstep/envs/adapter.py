"""A compiled environment behind Gymnasium's interface."""

from typing import Any

import gymnasium
import numpy as np

from fewstep.core.arrays import State
from fewstep.core.errors import TaskError
from fewstep.core.jit import Entry, brief_kernel
from fewstep.core.rng import Rng, seeded
from fewstep.core.settings import KNOWN_SETTINGS, call_with
from fewstep.core.task import Dynamics
from fewstep.envs.base import Environment


def make(kind: str, render_mode: None = None, **settings: Any) -> Adapter:
    """The entry point of every id under ``fewstep/``."""
    environment: Environment = call_with(KNOWN_SETTINGS[kind], kind, settings)
    return Adapter(environment)


class Adapter(gymnasium.Env[Any, Any]):
    """``info`` has the step's ``disturbance``, and an ``action_mask`` where one applies."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.observation_space = environment.observation_space
        self.action_space = environment.action_space
        self.state: State = None
        self._rng, self._steps = seeded(0), 0
        self._advance = Entry(_advance)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._rng.words[:] = self.np_random.bit_generator.random_raw(4)
        self.state, self._steps = self.environment.dynamics.start(self._rng), 0
        return self._observation(), self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.state is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        if not 0 <= action < self.environment.actions:
            raise TaskError(f"The action {action!r} is not in {self.action_space}.")
        arguments = self.environment.dynamics, self.state, int(action), self._rng
        disturbance, (self.state, reward, terminated) = self._advance.call(*arguments)
        self._steps += 1
        truncated = self._steps >= (self.environment.max_steps or np.inf)
        info = self._info() | {"disturbance": disturbance}
        return self._observation(), float(reward), bool(terminated), bool(truncated), info

    def _observation(self) -> Any:
        if isinstance(self.state, tuple):
            return np.array(self.state, self.observation_space.dtype)
        return int(self.state)

    def _info(self) -> dict[str, Any]:
        if (forbidden := self.environment.forbidden) is not None:
            return {"action_mask": (~forbidden[self.state]).astype(np.int8)}
        if (rule := self.environment.rule) is not None:
            allowed = [rule.allows(self.state, action) for action in range(rule.actions)]
            return {"action_mask": np.array(allowed, np.int8)}
        return {}


@brief_kernel
def _advance(dynamics: Dynamics, state: State, action: int, rng: Rng) -> tuple[Any, Any]:
    disturbance = dynamics.disturbance(state, rng)
    return disturbance, dynamics.outcome(state, action, disturbance)
