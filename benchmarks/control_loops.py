"""Control loops whose logs `fs.fit` is measured on, and whose true returns can be simulated.

A plant says how its states x answer its inputs u, each in [-1, 1], a load w that is never logged,
and a load d that is. The n-th input is used to hold the n-th state at a set point.
"""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize

ROWS, HORIZON, MOMENTS = 4000, 200, 200


@dataclass(frozen=True)
class Plant:
    states: int
    rates: Callable  # from x, the inputs, w and d, to each state's change
    loops: int = 1
    hidden: int = 0  # how many of the last states are never logged
    delay: int = 0
    measured: float = 0.0  # the standard deviation of d
    resolution: float = 1e-12  # of the controlled readings


DEVELOPMENT = {
    "lag": Plant(1, lambda x, u, w, d: [0.12 * (1.5 * u + w - x[0])]),
    "drain": Plant(1, lambda x, u, w, d: [0.15 * (u + w + 1.2 - 1.2 * abs(1 + x[0]) ** 0.5)]),
    "spring": Plant(2, lambda x, u, w, d: [0.2 * x[1], 0.2 * (1.5 * u + w - x[0] - 1.4 * x[1])]),
    "surge tank": Plant(1, lambda x, u, w, d: [0.08 * (u + w + d - 0.15 * x[0])], measured=0.1),
    "boiler drum": Plant(  # It first goes the wrong way.
        2, lambda x, u, w, d: [0.15 * (2.1 * x[1] - 0.6 * u + w - x[0]), 0.25 * (u - x[1])]
    ),
    "titration": Plant(  # The gain falls fivefold away from the middle.
        2,
        lambda x, u, w, d: [0.4 * (0.4 * np.arcsinh(4 * x[1]) - x[0]), 0.15 * (1.2 * u + w - x[1])],
    ),
    "exchanger": Plant(  # Three lags, behind an equal-percentage valve.
        3, lambda x, u, w, d: 0.3 * (np.array([*x[1:], 1.8 * (2.2**u - 1) + w]) - x)
    ),
    "four tanks": Plant(
        4,
        lambda x, u, v, w, d: 0.12 * (np.array([u + x[2] + w, v + x[3], 0.5 * v, 0.4 * u]) - x),
        loops=2,
        hidden=2,
    ),
    "conical tank": Plant(  # It is five times slower when high than when low.
        1,
        lambda x, u, w, d: [
            0.12 * (u + w + 1.3 - 1.3 * abs(1 + x[0]) ** 0.5) / (1 + 0.7 * np.tanh(x[0])) ** 2
        ],
    ),
    "conveyor": Plant(1, lambda x, u, w, d: [0.25 * (1.2 * u + w - x[0])], delay=6),
    "loose valve": Plant(  # The stem follows only once the backlash is taken up.
        2,
        lambda x, u, w, d: [
            0.15 * (1.4 * x[1] + w - x[0]),
            np.clip(x[1], u - 0.05, u + 0.05) - x[1],
        ],
        hidden=1,
    ),
    "room": Plant(  # Air and slow walls, the weather, and a coarse thermometer.
        2,
        lambda x, u, w, d: [0.2 * (u + w + 0.6 * x[1] - x[0]), 0.02 * (x[0] + d - x[1])],
        hidden=1,
        measured=0.4,
        resolution=0.04,
    ),
    "shaft": Plant(  # A lightly damped resonance.
        2,
        lambda x, u, w, d: [
            0.4 * (x[1] + (pull := 0.4 * (1.2 * u + w - x[0] - 0.4 * x[1]))),
            pull,
        ],
    ),
}
HELD_OUT = {
    "fan": Plant(  # A lagging drive, and a drag that grows with the square of the speed.
        2,
        lambda x, u, w, d: [
            0.1 * (1.8 * x[1] + w + 1 - (1 + x[0] / 1.5) * abs(1 + x[0] / 1.5)),
            0.5 * (u - x[1]),
        ],
        hidden=1,
        delay=1,
        resolution=0.01,
    ),
    "reactor": Plant(  # Heat speeds the reaction, which gives heat and uses up the feed.
        2,
        lambda x, u, w, d: [
            0.15 * (1.3 * u + w - 1.4 * x[0] + 0.7 * (burn := (1 + x[1]) * np.exp(x[0]) - 1)),
            0.1 * (-x[1] - 0.6 * burn),
        ],
    ),
    "blender": Plant(  # The measured flow sets the gain and the lag.
        1, lambda x, u, w, d: [0.15 * (1.3 * u + w + 0.5 - np.exp(d) * (0.5 + x[0]))], measured=0.3
    ),
    "column": Plant(  # Reflux and steam each move both ends.
        2,
        lambda x, u, v, w, d: [
            0.1 * (1.5 * u - 0.8 * v + w + d - x[0]),
            0.14 * (1.6 * v - 0.6 * u + 0.5 * (w + d) - x[1]),
        ],
        loops=2,
        delay=1,
        measured=0.1,
    ),
}
PLANTS = DEVELOPMENT | HELD_OUT


@dataclass(frozen=True)
class Case:
    gain: float = 0.15
    integral: float = 0.015
    feedforward: float = 0.0
    damping: float = 0.0  # on the last logged states
    optimal: bool = False  # The gains are then the best that a search finds.
    dither: float = 0.2
    drift: float = 0.0  # the standard deviation of w
    delay: int = 0
    sensor: float = 0.0  # With this noise, only the controlled states are logged.
    move_cost: float = 0.0
    power: int = 2  # of the error, in the cost
    steps: float = 0.015  # a set point's chance of a step


CASES = {
    "sluggish, dither": Case(),
    "sluggish, dither, no steps": Case(integral=0.0, steps=0.0),
    "sluggish, dither, drift": Case(drift=0.2, power=1),
    "sluggish, dither, dead time": Case(delay=3),
    "sluggish, dither, cost on moves": Case(move_cost=0.5, dither=0.1),
    "sluggish, dither, all faults": Case(drift=0.15, delay=2, sensor=0.02, move_cost=0.1),
    "sluggish": Case(dither=0.0),
    "moderate, drift": Case(gain=0.6, integral=0.05, dither=0.0, drift=0.2, move_cost=1.0),
    "optimal": Case(optimal=True, dither=0.0),
    "optimal, dither, drift": Case(optimal=True, dither=0.05, drift=0.2, move_cost=0.1),
}


class Loops:
    """Any number of copies of a plant under its controller, along the last axis of each array."""

    def __init__(self, plant, case, seed, count=1):
        self.plant, self.case, self.rng = plant, case, np.random.default_rng(seed)
        self.x, self.loads = np.zeros((plant.states, count)), np.zeros((2, count))
        self.target, self.summed, self.seen = np.zeros((3, plant.loops, count))
        self.sent = np.zeros((2 + plant.delay + case.delay, plant.loops, count))

    def readings(self):
        plant, case = self.plant, self.case
        inner = self.x[plant.loops : 0 if case.sensor else plant.states - plant.hidden]
        outside = [*self.target] * (case.steps > 0) + [self.loads[1]] * (plant.measured > 0)
        return np.array([*self.seen, *inner, *outside]).T

    def step(self, policy=None):
        """The actions and their costs, under ``policy`` or else the logged controller."""
        plant, case, error = self.plant, self.case, self.target - self.seen
        dither, jump, drawn, jolt = self.rng.uniform(-1, 1, (4, *error.shape))
        self.summed = np.clip(self.summed + case.integral * error, -1, 1)
        last = self.x[: plant.states - plant.hidden][-plant.loops :]
        u = case.gain * error + self.summed + case.feedforward * self.target - case.damping * last
        u = np.clip(policy(self.readings()).T if policy else u + case.dither * dither, -1, 1)
        self.sent = np.array([u, *self.sent[:-1]])
        self.x = self.x + plant.rates(self.x, *self.sent[-2], *self.loads)
        held = self.x[: plant.loops]
        held += 0.015 * jolt
        costs = abs(held - self.target) ** case.power + case.move_cost * (u - self.sent[1]) ** 2
        gusts = self.rng.normal(size=self.loads.shape)
        self.loads = [[0.995], [0.98]] * self.loads
        self.loads += [[0.1 * case.drift], [0.2 * plant.measured]] * gusts
        self.target = np.where(abs(jump) < case.steps, 0.5 * drawn, self.target)
        noisy = held + self.rng.normal(0, case.sensor, held.shape)
        self.seen = plant.resolution * np.round(noisy / plant.resolution)
        return u.T, costs.sum(axis=0)


@functools.cache
def settled(plant, case):
    def with_gains(gains):
        names = "gain", "integral", "feedforward", "damping"
        return replace(case, **dict(zip(names, gains, strict=True)))

    def cost(gains):
        loops = Loops(plant, with_gains(gains), 0, 40)
        return np.mean([loops.step()[1] for _ in range(150)])

    if not case.optimal:
        return case
    first = np.vstack([np.zeros(4), np.diag([2, -0.025, 0.4, 0.4])]) + np.array([1, 0.03, 0.6, 0.1])
    options = {"initial_simplex": first, "maxfev": 60}
    return with_gains(minimize(cost, first[0], method="Nelder-Mead", options=options).x)


def logged(plant, case, seed, rows=ROWS):
    """The log of the plant and the case of these names, and copies of the loop along it."""
    entropy, plant = [seed, *plant.encode(), *case.encode()], PLANTS[plant]
    loop, table, moments = Loops(plant, settled(plant, CASES[case]), entropy), [], []
    for row in range(rows):
        if row % (rows // MOMENTS) == 0:
            moments.append(vars(loop).copy())
        readings, (actions, costs) = loop.readings(), loop.step()
        table.append([*readings[0], *actions[0], *costs])
    names = [f"reading {at}" for at in range(readings.shape[1])]
    names += [f"action {at}" for at in range(plant.loops)]
    for name in ("x", "loads", "target", "summed", "seen", "sent"):
        setattr(loop, name, np.concatenate([it[name] for it in moments], axis=-1))
    return pd.DataFrame(table, columns=[*names, "cost"]), loop


def truth(moments, policy=None):
    """The mean return from these moments, under fresh disturbances that no policy changes."""
    loops = copy.deepcopy(moments)
    return -sum(loops.step(policy)[1].mean() for _ in range(HORIZON))
