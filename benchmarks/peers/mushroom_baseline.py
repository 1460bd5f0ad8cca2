"""MushroomRL's nearest learners. Argument: grid, pendulum or mountain-car.

Its cart-pole has other dynamics and a slow integrator, and its mountain car needs the old gym, so
those two tasks are written here in plain Python floats, which cost it next to nothing.
"""

import json
import math
import sys
from functools import partial

import numpy as np
from mushroom_rl.algorithms.actor_critic import StochasticAC
from mushroom_rl.algorithms.value import QLearning, SARSALambdaContinuous
from mushroom_rl.approximators.parametric import LinearApproximator
from mushroom_rl.core import Core, Environment, MDPInfo
from mushroom_rl.environments import GridWorld
from mushroom_rl.features import Features
from mushroom_rl.features.basis import GaussianRBF, PolynomialBasis
from mushroom_rl.features.tiles import Tiles
from mushroom_rl.policy import EpsGreedy, ParametricPolicy
from mushroom_rl.utils import spaces
from mushroom_rl.utils.parameters import Parameter
from timing import best_of, pin_to_one_core

STEPS = 3_000


class Pendulum(Environment):
    def __init__(self):
        box = spaces.Box(np.array([-2.5, -10.0]), np.array([2.5, 10.0]))
        super().__init__(MDPInfo(box, spaces.Discrete(3), 0.95, 1000, 0.1))

    def reset(self, state=None):
        self.state = 0.0, 0.0
        return np.array(self.state)

    def step(self, action):
        force = 50.0 * (int(action[0]) - 1)

        def acceleration(angle, velocity):
            sin, cos = math.sin(angle), math.cos(angle)
            return (98.0 * sin - (force + velocity**2 * sin) * cos) / (20 / 3 - cos * cos)

        (angle, v1), h = self.state, 0.1
        a1 = acceleration(angle, v1)
        a2 = acceleration(angle + h / 2 * v1, v2 := v1 + h / 2 * a1)
        a3 = acceleration(angle + h / 2 * v2, v3 := v1 + h / 2 * a2)
        a4 = acceleration(angle + h * v3, v4 := v1 + h * a3)
        angle += h / 6 * (v1 + 2 * v2 + 2 * v3 + v4)
        self.state = angle, v1 + h / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
        fallen = abs(angle) > math.pi / 2
        return np.array(self.state), -1.0 * fallen, fallen, {}


class MountainCar(Environment):
    def __init__(self):
        box = spaces.Box(np.array([-1.2, -0.07]), np.array([0.6, 0.07]))
        super().__init__(MDPInfo(box, spaces.Discrete(3), 0.99, 200, 1.0))

    def reset(self, state=None):
        self.state = np.random.default_rng().uniform(-0.6, -0.4), 0.0
        return np.array(self.state)

    def step(self, action):
        position, velocity = self.state
        velocity += 0.001 * (int(action[0]) - 1) - 0.0025 * math.cos(3 * position)
        velocity = max(-0.07, min(velocity, 0.07))
        position = min(position + velocity, 0.6)
        self.state = (-1.2, 0.0) if position <= -1.2 else (position, velocity)
        return np.array(self.state), -1.0, position >= 0.5, {}


class Gibbs(ParametricPolicy):
    """MushroomRL's actor-critics have no policy for discrete actions of their own."""

    weights_size = 30

    def __init__(self):
        self.theta, self.rng = np.zeros((3, 10)), np.random.default_rng(0)

    def draw_action(self, x):
        odds = np.exp(self.theta @ x)
        self.chances = odds / odds.sum()
        return np.searchsorted(self.chances[:2].cumsum(), self.rng.random(1))

    def diff_log(self, x, action):
        return np.outer((np.arange(3) == action) - self.chances, x).ravel()

    def get_weights(self):
        return self.theta.ravel()

    def set_weights(self, weights):
        self.theta = weights.reshape(3, 10)


def grid():
    env = GridWorld(10, 10, goal=(9, 9))
    return QLearning(env.info, EpsGreedy(Parameter(0.1)), Parameter(0.2)), env


def pendulum(vectorised=False):
    """It has no least-squares critic, so this is the cheaper TD(λ) one.

    The features are its own basis functions, or one NumPy expression that bypasses them.
    """
    centres = np.array([(a, v) for a in (-np.pi / 4, 0, np.pi / 4) for v in (-1, 0, 1)])

    def gaussians(state):
        return np.append(1.0, np.exp(-0.5 * ((state - centres) ** 2).sum(axis=1)))

    basis = [PolynomialBasis(), *(GaussianRBF(centre, 2.0) for centre in centres)]
    features = Features(n_outputs=10, function=gaussians) if vectorised else Features(basis)
    env, steps = Pendulum(), (Parameter(0.01), Parameter(0.01))
    return StochasticAC(env.info, Gibbs(), *steps, 0.8, features, features), env


def mountain_car():
    """Eight tilings of 9 x 9 tiles, which is what eight shifted grids of 8 x 8 need."""
    env = MountainCar()
    box = env.info.observation_space
    features = Features(tilings=Tiles.generate(8, [9, 9], box.low, box.high))
    shapes = {"input_shape": (features.size,), "output_shape": (3,), "n_actions": 3}
    policy, alpha = EpsGreedy(Parameter(0.1)), Parameter(0.2 / 8)
    learner = SARSALambdaContinuous(
        env.info, policy, LinearApproximator, alpha, 0.8, features, shapes
    )
    return learner, env


def train(make):
    Core(*make()).learn(n_steps=STEPS, n_steps_per_fit=1, quiet=True)


if __name__ == "__main__":
    pin_to_one_core()
    learners = {
        "grid": {"QLearning": grid},
        "pendulum": {
            "StochasticAC": pendulum,
            "StochasticAC on NumPy features": partial(pendulum, vectorised=True),
        },
        "mountain-car": {"SARSALambdaContinuous": mountain_car},
    }[sys.argv[1]]
    times = {name: best_of(5, partial(train, make))[0] for name, make in learners.items()}
    print(json.dumps({name: STEPS / seconds for name, seconds in times.items()}))
