"""Plants on which a live run is measured, each with an engineer's controller and limits."""

import math

import gymnasium
import numpy as np


class Rig(gymnasium.Env):
    """Its readings end with set points, which take new values every ``hold`` steps."""

    hold, length = 100, 300

    def __init__(self):
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (self.readings,), np.float64)
        self.action_space = gymnasium.spaces.Box(*self.bounds, (self.actuators,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.goals, self.load = 0, self.np_random.uniform(*self.goal_range), 0.0
        self.begin()
        return self.observed(), {}

    def step(self, action):
        cost = self.advance(np.clip(action, *self.bounds))
        self.t += 1
        self.load += -0.005 * self.load + 0.1 * self.np_random.normal()
        if self.t % self.hold == 0:
            self.goals = self.np_random.uniform(*self.goal_range)
        return self.observed(), -float(cost), False, self.t >= self.length, {}

    def observed(self):
        return np.append(self.x + self.np_random.normal(0, self.noise), self.goals)


class PID:
    """In positional form, with a clamped integral."""

    def __init__(self, gain, integral, rest, bounds, mixing=1.0):
        self.gain, self.integral, self.rest, self.bounds = gain, integral, rest, bounds
        self.mixing = np.atleast_2d(mixing)

    def reset(self):
        self.summed = np.full(len(self.mixing), float(self.rest))

    def __call__(self, observation):
        count = len(self.mixing)
        error = self.mixing @ (observation[-count:] - observation[:count])
        self.summed = np.clip(self.summed + self.integral * error, *self.bounds)
        return np.clip(self.summed + self.gain * error, *self.bounds)


class Tank(Rig):
    """A lagging pump fills a tank that overflows at 2 m, and an unmeasured draw empties it."""

    readings, actuators, bounds, noise, goal_range = 2, 1, (0.0, 1.0), 0.005, ([0.6], [1.7])
    limits, history = {0: (None, 1.95)}, "auto"

    def begin(self):
        self.x, self.flow = np.array([1.0]), 0.45

    def advance(self, u):
        self.flow += 0.4 * (u[0] - self.flow)
        drawn = 0.45 * math.sqrt(self.x[0]) + 0.03 * self.load
        self.x = np.clip(self.x + 0.12 * (self.flow - drawn), 0, 2)
        return (self.x[0] - self.goals[0]) ** 2

    def baseline(self):
        return PID(0.5, 0.015, 0.45, self.bounds)


class Oven(Rig):
    """Eight steps of dead time, and a draught that nobody measures."""

    readings, actuators, bounds, noise, goal_range = 2, 1, (0.0, 100.0), 0.1, ([140.0], [190.0])
    limits, history = {0: (None, 205.0)}, "auto"

    def begin(self):
        self.x, self.sent = np.array([160.0]), [50.0] * 8

    def advance(self, u):
        self.sent.append(u[0])
        self.x = self.x + (20 + 2.8 * self.sent.pop(0) + 3 * self.load - self.x) / 25
        return abs(self.x[0] - self.goals[0])

    def baseline(self):
        return PID(0.25, 0.012, 50.0, self.bounds)


class Mixer(Rig):
    """Hot and cold water set a vessel's level and its temperature."""

    readings, actuators, bounds, noise = 4, 2, (0.0, 1.0), (0.003, 0.1)
    goal_range, limits, history = ([0.8, 35.0], [1.3, 48.0]), {0: (0.4, 1.6), 1: (None, 55)}, "auto"

    def begin(self):
        self.x, self.valves = np.array([1.0, 42.0]), np.full(2, 0.4)

    def advance(self, u):
        (level, heat), (hot, cold) = self.x, self.valves
        mixed = hot * (70 + self.load - heat) + cold * (15 - heat)
        self.x = self.x + 0.1 * np.array([hot + cold - 0.8 * math.sqrt(level), mixed / level])
        self.x[0], self.valves = max(self.x[0], 0.05), self.valves + 0.5 * (u - self.valves)
        return np.square((self.x - self.goals) / [0.1, 3]).sum()

    def baseline(self):
        return PID(0.3, 0.02, 0.4, self.bounds, [[1, 0.02], [1, -0.02]])


class Cruise(Rig):
    """A lorry on hills, whose engine lags and whose drag grows with the square of the speed."""

    readings, actuators, bounds, noise, goal_range = 2, 1, (-1.0, 1.0), 0.05, ([15.0], [24.0])
    limits, history = {0: (None, 26.5)}, "auto"

    def begin(self):
        self.x, self.force, self.pedal = np.array([20.0]), 0.3, 0.3

    def advance(self, u):
        self.force += 0.3 * (self.pedal * (1 if self.pedal > 0 else 1.5) - self.force)
        self.x = self.x + 0.7 * (self.force - 0.00075 * self.x**2 + 0.05 * self.load)
        move, self.pedal = u[0] - self.pedal, u[0]
        return (self.x[0] - self.goals[0]) ** 2 + 5 * move**2

    def baseline(self):
        return PID(0.08, 0.002, 0.3, self.bounds)


DEVELOPMENT, HELD_OUT = {"tank": Tank, "oven": Oven}, {"mixer": Mixer, "cruise": Cruise}
