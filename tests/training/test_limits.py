import tracemalloc

import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete

import fewstep as fs
from fewstep.features import Fourier, RadialBasis, Tiles


@pytest.mark.parametrize(
    ("observations", "actions", "agent"),
    [
        (Discrete(10**12), Discrete(4), "q-learning"),
        (Discrete(3), Discrete(10**9), "sarsa"),
        (Discrete(10**5), Discrete(2), "ac-lstd"),
        (Discrete(10**5), Discrete(2), "ac-rlstd"),
        (Discrete(9000), Discrete(3), fs.agent("ac-td", gradient="natural")),
        (Box(0, 1, (210, 160, 3)), Discrete(3), "auto"),
        (Box(0, 1, (3,)), Box(0, 1, (100,)), "auto"),
        (Box(0, 1, (3,)), MultiDiscrete([100] * 12), "auto"),
        (Box(0, 1, (10,)), Discrete(2), fs.agent("sarsa", features=Tiles(8, 100))),
        (Box(0, 1, (30,)), Discrete(2), fs.agent("sarsa", features=Fourier(9))),
        (Box(0, 1, (30,)), Discrete(2), fs.agent("sarsa", features=RadialBasis(9))),
    ],
)
def test_a_task_past_a_limit_is_refused_before_allocating(observations, actions, agent):
    start = fs.online  # Importing it is not what is measured.
    tracemalloc.start()
    try:
        with pytest.raises(fs.LimitError, match="the limit is"):
            start(observations, actions, agent)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
