"""The acrobot."""

import math
from typing import NamedTuple

from gymnasium import spaces

from fewstep.core.elementary import clip, sin_cos
from fewstep.core.jit import jitable, part
from fewstep.core.rng import Rng
from fewstep.core.settings import settings
from fewstep.core.task import Dynamics
from fewstep.envs.base import Environment, box

GRAVITY, SECONDS = 9.8, 0.2
FASTEST = (4 * math.pi, 9 * math.pi)

Joints = tuple[float, float, float, float]
Point = tuple[float, float, float, float, float, float]


@settings
class Acrobot(Environment):
    """Swing the tip of a two-link chain up, with a motor only at the elbow.

    Source: Sutton (1996), as in Gymnasium's Acrobot-v1, but in float64.
    Spaces: the cosine and sine of both joints, then their velocities; a torque of -1, 0 or 1.
    Dynamics: one Runge-Kutta step of 0.2 s. Each link has unit mass, length and inertia.
    Start: hanging, with each angle and velocity uniform within 0.1 of zero.
    Reward and end: -1 a step, and 0 when the tip rises one link above the pivot.
    """

    max_steps: int | None = 500

    actions = 3

    @property
    def observation_space(self) -> spaces.Box:
        return box(*((-reach, reach) for reach in (1, 1, 1, 1, *FASTEST)))

    @property
    def dynamics(self) -> Dynamics:
        return _Acrobot()


@jitable(fuse=True)
def _rates(joints: Joints, torque: float) -> Joints:
    """Solve M(q) q'' = (0, torque) - bias for the two accelerations."""
    shoulder, elbow, v1, v2 = joints
    (sin1, cos1), (sin2, cos2) = sin_cos(shoulder), sin_cos(elbow)
    m11, m12, m22 = 3.5 + cos2, 1.25 + 0.5 * cos2, 1.25
    forearm_weight = 0.5 * GRAVITY * (sin1 * cos2 + cos1 * sin2)
    f1 = 0.5 * sin2 * v2 * (v2 + 2.0 * v1) - 1.5 * GRAVITY * sin1 - forearm_weight
    f2 = torque - 0.5 * sin2 * v1 * v1 - forearm_weight
    inverse = 1.0 / (m11 * m22 - m12 * m12)
    return v1, v2, (m22 * f1 - m12 * f2) * inverse, (m11 * f2 - m12 * f1) * inverse


@jitable(fuse=True)
def _along(q: Joints, h: float, k: Joints) -> Joints:
    return q[0] + h * k[0], q[1] + h * k[1], q[2] + h * k[2], q[3] + h * k[3]


@jitable
def _observed(q: Joints) -> Point:
    (sin1, cos1), (sin2, cos2) = sin_cos(q[0]), sin_cos(q[1])
    cos1, sin1, cos2, sin2 = clip(cos1, 1.0), clip(sin1, 1.0), clip(cos2, 1.0), clip(sin2, 1.0)
    return cos1, sin1, cos2, sin2, clip(q[2], FASTEST[0]), clip(q[3], FASTEST[1])


@part
class _Acrobot(NamedTuple):
    def start(self, rng: Rng) -> Point:
        shoulder, elbow = rng.between(-0.1, 0.1), rng.between(-0.1, 0.1)
        return _observed((shoulder, elbow, rng.between(-0.1, 0.1), rng.between(-0.1, 0.1)))

    def disturbance(self, state: Point, rng: Rng) -> float:
        return 0.0

    def outcome(self, state: Point, action: int, disturbance: float) -> tuple[Point, float, bool]:
        q = math.atan2(state[1], state[0]), math.atan2(state[3], state[2]), state[4], state[5]
        torque, h = action - 1.0, SECONDS
        k1 = _rates(q, torque)
        k2 = _rates(_along(q, h / 2, k1), torque)
        k3 = _rates(_along(q, h / 2, k2), torque)
        k4 = _rates(_along(q, h, k3), torque)
        after = _observed(_along(q, h / 6, _along(_along(k1, 1.0, k4), 2.0, _along(k2, 1.0, k3))))
        height = -after[0] - (after[0] * after[2] - after[1] * after[3])
        return after, 0.0 if height > 1.0 else -1.0, height > 1.0
