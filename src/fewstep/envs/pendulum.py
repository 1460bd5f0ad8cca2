"""The inverted pendulum on a cart."""

import math
from functools import cached_property
from typing import NamedTuple

from gymnasium import spaces

from fewstep.core.elementary import clip, sin_cos
from fewstep.core.jit import jitable, part
from fewstep.core.rng import Rng
from fewstep.core.settings import number, settings
from fewstep.core.task import Dynamics, Structure
from fewstep.envs.base import Environment, box

GRAVITY, POLE_MASS, CART_MASS, POLE_LENGTH = 9.8, 2.0, 8.0, 0.5
FORCE, SECONDS = 50.0, 0.1
_WIDEST, _FASTEST = 2.5, 10.0  # Beyond the end of any fall, at the default noise.


@settings
class InvertedPendulum(Environment):
    """Keep a pole upright by pushing its cart.

    Source: Lagoudakis and Parr (2003). ``noise=0, start=0`` is the form in Yang (2014).
    Spaces: the pole's angle and angular velocity; a force of -50, 0 or 50 N.
    Dynamics: one Runge-Kutta step of 0.1 s, with up to ``noise`` newtons added to the force.
    Start: both coordinates uniform within ``start`` of zero.
    Reward and end: -1, and termination, when the angle passes π/2. Otherwise 0.
    """

    noise: float = 10.0
    start: float = 0.2
    max_steps: int | None = 1000

    actions = 3
    structure = Structure(symmetric=True, proven=True)

    @property
    def observation_space(self) -> spaces.Box:
        return box((-_WIDEST, _WIDEST), (-_FASTEST, _FASTEST))

    @cached_property
    def dynamics(self) -> Dynamics:
        noise = number("noise", self.noise, least=0, most=1000)
        return _Pendulum(noise, number("start", self.start, least=0, most=math.pi / 2))


@jitable(fuse=True)
def _acceleration(angle: float, velocity: float, force: float) -> float:
    sin, cos = sin_cos(angle)
    mass, moment = POLE_MASS + CART_MASS, POLE_MASS * POLE_LENGTH
    torque = GRAVITY * mass * sin - (force + moment * velocity * velocity * sin) * cos
    return torque / (4.0 / 3.0 * POLE_LENGTH * mass - moment * cos * cos)


@part
class _Pendulum(NamedTuple):
    noise: float
    spread: float

    def start(self, rng: Rng) -> tuple[float, float]:
        return rng.between(-self.spread, self.spread), rng.between(-self.spread, self.spread)

    def disturbance(self, state: tuple[float, float], rng: Rng) -> float:
        return rng.between(-self.noise, self.noise)

    @jitable(fuse=True)
    def outcome(
        self, state: tuple[float, float], action: int, gust: float
    ) -> tuple[tuple[float, float], float, bool]:
        (angle, v1), force, h = state, FORCE * (action - 1) + gust, SECONDS
        a1 = _acceleration(angle, v1, force)
        v2 = v1 + h / 2 * a1
        a2 = _acceleration(angle + h / 2 * v1, v2, force)
        v3 = v1 + h / 2 * a2
        a3 = _acceleration(angle + h / 2 * v2, v3, force)
        v4 = v1 + h * a3
        a4 = _acceleration(angle + h * v3, v4, force)
        angle += h / 6 * (v1 + 2 * v2 + 2 * v3 + v4)
        velocity = v1 + h / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
        if abs(angle) <= math.pi / 2 and abs(velocity) <= _FASTEST:
            return (angle, velocity), 0.0, False
        fallen = abs(angle) > math.pi / 2
        return (clip(angle, _WIDEST), clip(velocity, _FASTEST)), -1.0 if fallen else 0.0, fallen
