"""The notice that an observation hides state stays silent where it does not."""

import numpy as np
import pytest
from gymnasium import spaces

import fewstep as fs
from fewstep.agents.batch.hidden import CHECKED_FROM


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("length", [1, 2, 100])
def test_episodes_of_any_length_pass_without_a_notice(length, interpreted):
    rng, agent = np.random.default_rng(0), fs.agent("auto", effort=0.1)
    run = fs.online(spaces.Box(-np.inf, np.inf, (1,), np.float64), spaces.Discrete(2), agent)
    run.session.trainee.learner.clock[0] = CHECKED_FROM  # The earlier refits would only take time.
    while run.steps <= CHECKED_FROM:
        action = run.start(level := rng.normal(size=1))
        for step in range(1, length + 1):
            level = 0.8 * level + action - 0.5 + rng.normal(0, 0.1)
            action = run.step(level, -(level[0] ** 2), step == length, False)
    assert (run.episodes["length"] == length).all()
