"""``auto`` on whole numbers, which may be quantities or the cells of a maze."""

import runpy

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import fewstep as fs

LINEAR = fs.agent("auto", networks=False)


class Store(gymnasium.Env):
    """Keep a stock at 60, against a demand of 0 to 8 and with orders of 0 to 8 at a time."""

    action_space = spaces.Discrete(9)

    def __init__(self, observation_space):
        self.observation_space = observation_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock, self.time = self.np_random.integers(20, 100), 0
        return np.array([self.stock, 0]), {}

    def step(self, order):
        demand, cost = self.np_random.integers(9), (self.stock - 60) ** 2
        self.stock, self.time = np.clip(self.stock + order - demand, 0, 120), self.time + 1
        return np.array([self.stock, demand]), -float(cost), False, self.time == 25, {}


@pytest.mark.parametrize(
    "space", [spaces.MultiDiscrete([121, 9]), spaces.Box(0, np.array([120, 8]), dtype=int)], ids=str
)
def test_a_stock_is_learned_for_values_never_seen(space, tmp_path, interpreted):
    run = fs.train(Store(space), LINEAR, steps=400)
    run.save(tmp_path / "run"), run.export(tmp_path / "policy.py")
    loaded = fs.load(tmp_path / "run", env=Store(space))
    for policy in (run.policy, loaded.policy, runpy.run_path(tmp_path / "policy.py")["policy"]):
        assert min(policy([stock, last]) for stock in range(30, 45) for last in range(9)) >= 6
        assert max(policy([stock, last]) for stock in range(75, 90) for last in range(9)) <= 2
    with pytest.warns(UserWarning, match="new episode"):
        assert loaded.train(10).steps == 410


def test_a_maze_stays_a_table_and_is_solved_exactly():
    maze = gymnasium.wrappers.TransformObservation(
        gymnasium.make("fewstep/Grid-v0", size=23, max_steps=200),
        lambda cell: np.array(divmod(cell, 23)),
        spaces.MultiDiscrete([23, 23]),
    )
    run = fs.train(maze, steps=8000)
    assert run.value([0, 0]) == pytest.approx(-(1 - 0.99**44) / 0.01)
