import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from fewstep.core.choice import sample, softmax
from fewstep.core.elementary import exp, sin_cos
from fewstep.core.jit import kernel
from fewstep.core.rng import seeded


@kernel
def draw(rng, out):
    for k in range(len(out)):
        out[k] = rng.uniform()


def test_the_generator_is_numpys_sfc64():
    bits = np.random.SFC64(np.random.SeedSequence(7, spawn_key=(1,)))
    expected, compiled, plain = np.random.Generator(bits).random(100), np.zeros(100), seeded(7, 1)
    draw(seeded(7, 1), compiled)
    assert compiled.tolist() == expected.tolist() == [plain.uniform() for _ in range(100)]


def test_normal_draws_are_normal():
    rng = seeded(0)
    assert stats.kstest([rng.normal() for _ in range(3000)], "norm").pvalue > 0.01


def test_exp_is_good_to_the_last_bits():
    for x in np.concatenate([np.linspace(-707, 709, 3001), np.linspace(-1, 1, 1001)]):
        assert exp(x) == pytest.approx(math.exp(x), rel=1e-15, abs=0)
    assert (exp(0.0), exp(-math.inf), exp(-1e300)) == (1.0, 0.0, 0.0)


def test_sine_and_cosine_are_good_to_the_last_bits():
    for x in np.concatenate([np.linspace(-7, 7, 3001), np.linspace(-1e6, 1e6, 1001)]):
        assert sin_cos(x) == pytest.approx((math.sin(x), math.cos(x)), rel=0, abs=1e-15)


@given(st.lists(st.floats(-10_000, 10_000), min_size=1, max_size=6))
def test_softmax_is_finite_for_any_preferences_and_never_picks_a_masked_action(preferences):
    scores = np.array([-math.inf, *preferences, -math.inf])
    expected = special.softmax(scores)
    softmax(scores, len(scores), 1.0)
    np.testing.assert_allclose(scores, expected, atol=1e-14)
    assert all(scores[sample(scores, len(scores), u)] > 0 for u in (0.0, 0.5, 1 - 2**-53))
