import numpy as np
import pytest

from fewstep.core.log import Log
from fewstep.models.explaining import standard
from fewstep.models.markov import hidden_readings


@pytest.mark.parametrize("offset", [0, 101_325, 1e8])
@pytest.mark.parametrize(("shown", "hidden"), [(2, []), (1, ["reading 0"])])
def test_an_offset_does_not_change_what_counts_as_hidden(offset, shown, hidden):
    rng = np.random.default_rng(0)
    actions, states = rng.uniform(-1, 1, (800, 1)), np.zeros((801, 2))
    for t, (push,) in enumerate(actions):
        first, second = states[t] + 0.02 * rng.normal(size=2)
        states[t + 1] = 0.9 * first + 0.3 * second, 0.8 * second + 0.35 * push
    readings = (states * [20, 0.05] + [573, offset])[:, :shown]
    log = Log.of_steps(readings[:-1], actions, np.zeros(800), readings[1:], np.arange(800) == 0)
    assert hidden_readings(log) == hidden


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_a_constant_with_rounding_errors_has_no_spread(precision):
    factors = np.random.default_rng(0).uniform(1, 9, (500, 1)).astype(precision)
    rounded = (precision(101_325.3) * factors / factors).astype(float)
    assert np.ptp(rounded) > 0
    assert not standard(rounded).any()
