"""What a compiled environment is."""

from typing import Any

import numpy as np
from gymnasium import spaces

from fewstep.core.admissible import Ruled
from fewstep.core.arrays import Flags
from fewstep.core.settings import whole
from fewstep.core.task import Dynamics, Structure


class Environment:
    """Compiled dynamics with their spaces. It holds no state, so runs can share one."""

    max_steps: int | None
    """Episodes are truncated after this many steps."""

    @property
    def dynamics(self) -> Dynamics:
        raise NotImplementedError

    @property
    def observation_space(self) -> spaces.Space[Any]:
        raise NotImplementedError

    @property
    def actions(self) -> int:
        raise NotImplementedError

    @property
    def action_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(self.actions)

    @property
    def shape(self) -> tuple[int, ...] | None:
        """The rows, columns and so on that discrete states are numbered through, if any."""
        return None

    @property
    def forbidden(self) -> Flags | None:
        """For discrete states, which actions are not admissible in each."""
        return None

    @property
    def rule(self) -> Ruled | None:
        """For states that no table can list, what says which actions are admissible."""
        return None

    @property
    def structure(self) -> Structure:
        return Structure()

    def __post_init__(self) -> None:
        if self.max_steps is not None:
            whole("max_steps", self.max_steps)
        _ = self.dynamics  # Building the dynamics checks every other setting.


def box(*bounds: tuple[float, float]) -> spaces.Box:
    low, high = np.array(bounds, float).T
    return spaces.Box(low, high, dtype=np.float64)
