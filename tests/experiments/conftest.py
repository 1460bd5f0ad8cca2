import gymnasium
import numpy as np
import pytest

from fewstep.experiments.cells import plan
from fewstep.experiments.output import Comparison
from fewstep.experiments.protocol import COLUMNS
from fewstep.experiments.scores import scored
from fewstep.experiments.trial import Record


@pytest.fixture
def study():
    """A small study. Every test shares its one composition, so that little is compiled."""
    return {
        "environments": [{"id": "fewstep/Grid-v0", "size": 4, "slip": 0.2}],
        "agents": [{"name": "q-learning", "sweep": {"alpha": [0.02, 0.5]}}],
        "steps": 600,
        "seeds": 6,
        "checkpoints": 4,
        "test_steps": 50,
    }


@pytest.fixture
def assert_same():
    def check(results, expected):
        for table in ("runs", "curves", "summary"):
            assert getattr(results, table).equals(getattr(expected, table)), table

    return check


@pytest.fixture
def invented():
    """Results whose every score is ``score(cell, seed)``. NaN marks where a run diverged."""

    def make(study, score):
        cells, records = [candidates[0] for candidates in plan(study)], []
        for cell in cells:
            marks = cell.place.protocol.marks
            curves = np.zeros((len(study.seeds), len(marks), len(COLUMNS)))
            curves[:, :, :2] = np.array(marks)[:, None]
            for curve, seed in zip(curves, study.seeds, strict=True):
                curve[:, 2:] = np.reshape(score(cell, seed), (-1, 1))
            records.append([Record(c, "diverged" * int(np.isnan(c).any()), 0, 0) for c in curves])
        return Comparison(study, scored(cells, records), [], 0, 0)

    return make


@pytest.fixture
def corridor():
    """A Gymnasium environment that is defined on the spot, as in a notebook."""

    class Corridor(gymnasium.Env):
        observation_space = gymnasium.spaces.Discrete(5)
        action_space = gymnasium.spaces.Discrete(2)

        def __init__(self, toll=1.0):
            self.toll, self.place, self.clock = toll, 0, 0

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.place, self.clock = int(self.np_random.integers(2)), 0
            return self.place, {}

        def step(self, action):
            self.place, self.clock = max(self.place + 2 * action - 1, 0), self.clock + 1
            return self.place, -self.toll, self.place == 4, self.clock == 20, {}

    return Corridor
