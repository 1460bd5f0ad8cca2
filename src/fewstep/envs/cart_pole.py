"""The cart and pole."""

import math
from typing import NamedTuple

from gymnasium import spaces

from fewstep.core.elementary import sin_cos
from fewstep.core.jit import part
from fewstep.core.rng import Rng
from fewstep.core.settings import settings
from fewstep.core.task import Dynamics, Structure
from fewstep.envs.base import Environment, box

GRAVITY, POLE_MASS, CART_MASS, HALF_LENGTH = 9.8, 0.1, 1.0, 0.5
FORCE, SECONDS, TRACK, TILT = 10.0, 0.02, 2.4, math.radians(12)

Point = tuple[float, float, float, float]


@settings
class CartPole(Environment):
    """Keep a pole upright on a cart without leaving the track.

    Source: Barto, Sutton and Anderson (1983), as in Gymnasium's CartPole-v1, but in float64.
    Spaces: the cart's position and velocity, the pole's angle and velocity; push left or right.
    Dynamics: one Euler step of 0.02 s under a force of 10 N.
    Start: every coordinate uniform within 0.05 of zero.
    Reward and end: 1 a step, until the cart is 2.4 m out or the pole 12 degrees over.
    """

    max_steps: int | None = 500

    actions = 2
    structure = Structure(symmetric=True, proven=True)

    @property
    def observation_space(self) -> spaces.Box:
        free = (-math.inf, math.inf)
        return box((-2 * TRACK, 2 * TRACK), free, (-2 * TILT, 2 * TILT), free)

    @property
    def dynamics(self) -> Dynamics:
        return _CartPole()


@part
class _CartPole(NamedTuple):
    def start(self, rng: Rng) -> Point:
        position, speed = rng.between(-0.05, 0.05), rng.between(-0.05, 0.05)
        return position, speed, rng.between(-0.05, 0.05), rng.between(-0.05, 0.05)

    def disturbance(self, state: Point, rng: Rng) -> float:
        return 0.0

    def outcome(self, state: Point, action: int, disturbance: float) -> tuple[Point, float, bool]:
        position, speed, angle, spin = state
        sin, cos = sin_cos(angle)
        mass, moment = POLE_MASS + CART_MASS, POLE_MASS * HALF_LENGTH
        push = (FORCE * (2 * action - 1) + moment * spin * spin * sin) / mass
        inertia = HALF_LENGTH * (4.0 / 3.0 - POLE_MASS / mass * cos * cos)
        turning = (GRAVITY * sin - push * cos) / inertia
        position, angle = position + SECONDS * speed, angle + SECONDS * spin
        speed += SECONDS * (push - moment / mass * turning * cos)
        spin += SECONDS * turning
        return (position, speed, angle, spin), 1.0, abs(position) > TRACK or abs(angle) > TILT
