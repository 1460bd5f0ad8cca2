"""The rows of the tables. A mark is the mean return that a seed's final policy must reach."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import gymnasium

from tasks.plants import BallAndBeam, Beacon, Chain, Crane, Puck, Puddles, SteppedPuck
from tasks.wrappers import Disguised, Distracted, Governed, Nested


@dataclass(frozen=True)
class Row:
    make: Callable[[int], object]  # from a seed to an environment
    steps: int
    mark: float | None = None  # or else within a tenth of the reference controller or the optimum
    episodes: int = 100
    by_length: bool = False  # whether the mark is a number of steps survived instead
    pay: float = 1.0  # what the rewards have been multiplied by
    settings: dict = field(default_factory=dict)


def gym(name, *wrappers, **options):
    def make(seed):
        env = gymnasium.make(name, **options)
        for wrapper in wrappers:
            env = wrapper(env)
        return env

    return make


def disguised(row, pay):
    return replace(row, make=lambda seed: Disguised(row.make(seed), seed, pay), pay=pay)


def opposed(row, **settings):
    return replace(row, settings={"opposition": "type-1", **settings})


MAIN = {
    "CartPole-v1": Row(gym("CartPole-v1"), 1_000, 475),
    "Acrobot-v1": Row(gym("Acrobot-v1"), 2_000, -100),
    "MountainCar-v0": Row(gym("MountainCar-v0"), 4_000, -110),
    "Pendulum-v1": Row(gym("Pendulum-v1"), 600, -200),
    "InvertedPendulum": Row(gym("fewstep/InvertedPendulum-v0"), 1_000, 950, by_length=True),
    "Taxi-v4": Row(gym("Taxi-v4"), 20_000, 7.5, episodes=1_000),
}
DISGUISED = {
    f"{name}, disguised": disguised(MAIN[name], pay)
    for name, pay in zip(list(MAIN)[:5], (1e3, 1e-3, 1e2, 1e-2, 1e4), strict=True)
}
SPACES = {
    "MountainCarContinuous-v0": Row(gym("MountainCarContinuous-v0"), 10_000, 90),
    "Puck, two Box actions": Row(lambda seed: Puck(), 5_000),
    "Puck, MultiDiscrete": Row(lambda seed: SteppedPuck(), 5_000),
    "Chain, 64 readings and 16 actuators": Row(lambda seed: Chain(), 3_000, episodes=20),
    "Beacon, a sparse goal": Row(lambda seed: Beacon(), 5_000, 0.9),
    "Puddle world": Row(lambda seed: Puddles(), 5_000),
    "CartPole, Dict and Tuple": Row(gym("CartPole-v1", Nested), 5_000, 475),
    "CartPole, 26 of noise": Row(gym("CartPole-v1", partial(Distracted, count=26)), 5_000, 475),
    "MountainCar, 4 drifting": Row(
        gym("MountainCar-v0", partial(Distracted, count=4, memory=0.95)), 10_000, -110
    ),
    "MountainCar, masked": Row(gym("MountainCar-v0", Governed), 10_000, -110),
    "CartPole, mirrored": opposed(MAIN["CartPole-v1"], outcomes="symmetry"),
}
TABULAR = {
    "FrozenLake 4x4": Row(gym("FrozenLake-v1"), 20_000),
    "FrozenLake 8x8": Row(gym("FrozenLake8x8-v1"), 100_000),
    "Taxi, rainy": Row(gym("Taxi-v4", is_rainy=True), 50_000),
    "Cliff, slippery": Row(gym("CliffWalkingSlippery-v1", max_episode_steps=500), 20_000),
    # Basic strategy earns -0.043, and copying the dealer -0.076.
    "Blackjack-v1": Row(gym("Blackjack-v1"), 100_000, -0.06, episodes=50_000),
}
HELD_OUT = {
    "Ball and beam": Row(lambda seed: BallAndBeam(), 10_000),
    "Gantry crane": Row(lambda seed: Crane(), 10_000),
}
CONTROL = {
    "InvertedPendulum-v5": Row(gym("InvertedPendulum-v5"), 500, 950, episodes=20),
    "InvertedDoublePendulum-v5": Row(gym("InvertedDoublePendulum-v5"), 1_000, 9_100, episodes=20),
    "Reacher-v5": Row(gym("Reacher-v5"), 2_500, -5),
    "LunarLanderContinuous-v3": Row(gym("LunarLanderContinuous-v3"), 8_000, 200, episodes=30),
    "LunarLander-v3": Row(gym("LunarLander-v3"), 15_000, 200, episodes=30),
    "HalfCheetah-v5": Row(gym("HalfCheetah-v5"), 12_500, 4_800, episodes=10),
    "Hopper-v5": Row(gym("Hopper-v5"), 25_000, 3_000, episodes=10),
    "Swimmer-v5": Row(gym("Swimmer-v5"), 50_000, 300, episodes=10),
}
DISGUISED["Reacher-v5, disguised"] = disguised(CONTROL["Reacher-v5"], 1e3)
# No default was tuned on these. Their marks are well beyond what standing still earns.
UNSEEN = {
    "Pusher-v5": Row(gym("Pusher-v5"), 10_000, -35, episodes=50),
    "Walker2d-v5": Row(gym("Walker2d-v5"), 10_000, 1_500, episodes=10),
    "BipedalWalker-v3": Row(gym("BipedalWalker-v3"), 10_000, 200, episodes=10),
}
TABLES = {
    "main": MAIN,
    "control": CONTROL,
    "unseen": UNSEEN,
    "disguised": DISGUISED,
    "spaces": SPACES,
    "tabular": TABULAR,
    "held-out": HELD_OUT,
}
