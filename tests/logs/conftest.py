import gymnasium
import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def logged():
    """Step an environment with a controller, or at random, and keep whole arrays in the cells."""

    def logged(name, steps, controller=None, **options):
        env, rows = gymnasium.make(name, **options), []
        env.action_space.seed(0)
        state, episode = env.reset(seed=0)[0], 0
        for _ in range(steps):
            action = controller(state) if controller else env.action_space.sample()
            after, reward, terminated, truncated, _ = env.step(action)
            rows.append((episode, state, action, reward, after, terminated, truncated))
            episode += terminated or truncated
            state = env.reset()[0] if terminated or truncated else after
        names = "episode", "obs", "action", "reward", "next_obs", "terminated", "truncated"
        columns = {}
        for name, cells in zip(names, map(np.array, zip(*rows, strict=True)), strict=True):
            many = cells.ndim > 1
            columns |= (
                {f"{name}_{at}": it for at, it in enumerate(cells.T)} if many else {name: cells}
            )
        return pd.DataFrame(columns)

    return logged
