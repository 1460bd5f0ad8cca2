"""The mountain car."""

from typing import NamedTuple

from gymnasium import spaces

from fewstep.core.elementary import clip, sin_cos
from fewstep.core.jit import part
from fewstep.core.rng import Rng
from fewstep.core.settings import settings
from fewstep.core.task import Dynamics
from fewstep.envs.base import Environment, box

LEFT, GOAL, RIGHT, FASTEST = -1.2, 0.5, 0.6, 0.07


@settings
class MountainCar(Environment):
    """Rock an underpowered car out of a valley.

    Source: Moore (1990), in the standard form that Gymnasium's MountainCar-v0 has too.
    Spaces: position and velocity; push left, coast or push right.
    Dynamics: v += 0.001 push - 0.0025 cos 3x, then x += v. The left wall stops the car.
    Start: at rest, between -0.6 and -0.4.
    Reward and end: -1 a step, until the position reaches 0.5.
    """

    max_steps: int | None = 200

    actions = 3

    @property
    def observation_space(self) -> spaces.Box:
        return box((LEFT, RIGHT), (-FASTEST, FASTEST))

    @property
    def dynamics(self) -> Dynamics:
        return _MountainCar()


@part
class _MountainCar(NamedTuple):
    def start(self, rng: Rng) -> tuple[float, float]:
        return rng.between(-0.6, -0.4), 0.0

    def disturbance(self, state: tuple[float, float], rng: Rng) -> float:
        return 0.0

    def outcome(
        self, state: tuple[float, float], action: int, disturbance: float
    ) -> tuple[tuple[float, float], float, bool]:
        position, velocity = state
        velocity += 0.001 * (action - 1) - 0.0025 * sin_cos(3.0 * position)[1]
        velocity = clip(velocity, FASTEST)
        position = min(position + velocity, RIGHT)
        if position <= LEFT:
            position, velocity = LEFT, max(velocity, 0.0)
        return (position, velocity), -1.0, position >= GOAL and velocity >= 0.0
