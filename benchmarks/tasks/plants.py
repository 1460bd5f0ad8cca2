"""Control tasks that Gymnasium lacks, each with a ``reference`` controller to compare with."""

import gymnasium
import numpy as np
from gymnasium import spaces
from scipy.linalg import solve_discrete_are


class Regulator(gymnasium.Env):
    """Bring a plant to rest at zero, at a quadratic cost. The reference is LQR, clipped."""

    spread: np.ndarray  # of the first state
    state_costs: np.ndarray
    effort_cost: float
    inputs = 1
    noise = 0.0
    steps = 100

    def __init__(self):
        size = len(self.spread)
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,), np.float64)
        self.action_space = spaces.Box(-1, 1, (self.inputs,), np.float64)
        nudges = 1e-6 * np.eye(size + self.inputs)
        slopes = np.array([self.move(nudge[:size], nudge[size:]) for nudge in nudges]).T / 1e-6
        a, b, r = slopes[:, :size], slopes[:, size:], self.effort_cost * np.eye(self.inputs)
        p = solve_discrete_are(a, b, np.diag(self.state_costs), r)
        self._gain = np.linalg.solve(r + b.T @ p @ b, b.T @ p @ a)

    def move(self, state, push):
        raise NotImplementedError

    def reference(self, observation):
        return np.clip(-self._gain @ observation, -1, 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._state, self._time = self.np_random.uniform(-self.spread, self.spread), 0
        return self._state, {}

    def step(self, action):
        cost = self.state_costs @ self._state**2 + self.effort_cost * action @ action
        push = action + self.noise * self.np_random.normal(size=self.inputs)
        self._state, self._time = self.move(self._state, push), self._time + 1
        return self._state, -float(cost), False, self._time == self.steps, {}


class Puck(Regulator):
    """A puck on ice, with two skewed thrusters and gusts."""

    spread, state_costs = np.array([1, 1, 0.5, 0.5]), np.array([1, 1, 0.1, 0.1])
    effort_cost, inputs, noise, steps = 0.1, 2, 0.1, 50

    def move(self, state, push):
        velocity = 0.98 * state[2:] + np.array([[0.2, 0.06], [-0.06, 0.2]]) @ push
        return np.concatenate([state[:2] + 0.1 * velocity, velocity])


class SteppedPuck(gymnasium.ActionWrapper):
    """The puck with five settings for each thruster."""

    def __init__(self):
        super().__init__(Puck())
        self.action_space = spaces.MultiDiscrete([5, 5])

    def action(self, action):
        return action / 2 - 1

    def reference(self, observation):
        return np.round(2 * self.env.reference(observation) + 2).astype(int)


class BallAndBeam(Regulator):
    """A ball rolls on a beam whose motor sets its angular acceleration. Both have end stops."""

    spread, state_costs = np.array([0.6, 0.2, 0.1, 0.1]), np.array([1, 0.1, 1, 0.01])
    effort_cost, noise = 0.01, 0.05

    def move(self, state, push):
        place, speed, angle, turn = state
        turn += 0.05 * (4 * push[0] - turn)
        speed += 0.05 * 5 / 7 * (place * turn**2 - 9.81 * np.sin(angle))
        place, angle = place + 0.05 * speed, angle + 0.05 * turn
        if abs(place) > 1:
            place, speed = np.sign(place), 0.0
        if abs(angle) > 0.4:
            angle, turn = 0.4 * np.sign(angle), 0.0
        return np.array([place, speed, angle, turn])


class Crane(Regulator):
    """A gantry crane must bring its trolley home and stop its load from swinging."""

    spread, state_costs = np.array([2, 0.3, 0.3, 0.3]), np.array([1, 0.1, 5, 0.1])
    effort_cost, noise = 0.1, 0.05

    def move(self, state, push):
        place, speed, angle, swing = state
        thrust = 2 * push[0] - 0.5 * speed
        speed += 0.1 * thrust
        swing -= 0.1 * (9.81 * np.sin(angle) + thrust * np.cos(angle)) / 2
        return np.array([place + 0.1 * speed, speed, angle + 0.1 * swing, swing])


class Chain(Regulator):
    """32 masses hang side by side, joined by springs, and every second one can be pushed."""

    spread, state_costs = np.full(64, 0.5), np.ones(64)
    effort_cost, inputs, noise = 0.1, 16, 0.05

    def move(self, state, push):
        places, speeds = np.split(state, 2)
        forces = np.diff(np.pad(places, 1), 2) - np.sin(places) - 0.05 * speeds
        forces[::2] += push
        speeds = speeds + 0.2 * forces
        return np.concatenate([places + 0.2 * speeds, speeds])


class Beacon(gymnasium.Env):
    """Reach a goal whose place is observed. Only arriving pays, so a return is a success."""

    observation_space = spaces.Box(-1, 1, (4,), np.float64)
    action_space = spaces.Box(-1, 1, (2,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (self._place, self._goal), self._time = self.np_random.uniform(-1, 1, (2, 2)), 0
        return np.concatenate([self._place, self._goal]), {}

    def step(self, action):
        self._place, self._time = np.clip(self._place + 0.1 * action, -1, 1), self._time + 1
        arrived = bool(np.linalg.norm(self._place - self._goal) < 0.15)
        seen = np.concatenate([self._place, self._goal])
        return seen, float(arrived), arrived, self._time == 50, {}


class Puddles(gymnasium.Env):
    """Sutton's (1996) puddle world: reach the far corner of a square, and keep out of the water."""

    observation_space, action_space = spaces.Box(0, 1, (2,), np.float64), spaces.Discrete(4)
    _MOVES = 0.05 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    _PUDDLES = np.array([[[0.1, 0.75], [0.45, 0.75]], [[0.45, 0.4], [0.45, 0.8]]])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._place, self._time = self.np_random.uniform([0.1, 0.45], [0.3, 0.6]), 0
        return self._place, {}

    def step(self, action):
        move = self._MOVES[action] + self.np_random.normal(0, 0.01, 2)
        self._place, self._time = np.clip(self._place + move, 0, 1), self._time + 1
        nearest = np.clip(self._place, self._PUDDLES[:, 0], self._PUDDLES[:, 1])
        depth = np.maximum(0.1 - np.linalg.norm(nearest - self._place, axis=1), 0).sum()
        return self._place, -1 - 400 * depth, self._place.sum() >= 1.9, self._time == 200, {}

    def reference(self, observation):
        """Under the water, then along the dry side."""
        x, y = observation
        if x < 0.6:
            return 3 if y > 0.3 else 0
        return 0 if x < y else 2
