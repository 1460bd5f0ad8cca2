import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewstep as fs
from fewstep.core.task import Continuous, Countable
from fewstep.features import Fourier, RadialBasis, Tiles, choose_features

SQUARE = Continuous(np.array([-1.0, 0.0]), np.array([1.0, 4.0]))
points = st.tuples(st.floats(-1, 1), st.floats(0, 4))


def phi(encoder, state):
    x, dense = encoder.encode(state, 0), np.zeros(encoder.size)
    for k in range(x.entries()):
        dense[x.entry(k)[0]] += x.entry(k)[1]
    return dense


def unit(point):
    return (np.array(point) - SQUARE.low) / (SQUARE.high - SQUARE.low)


@given(points)
def test_fourier_features_are_cosines(point):
    expected = np.cos(np.pi * np.array(list(itertools.product(range(4), repeat=2))) @ unit(point))
    np.testing.assert_allclose(
        np.sort(phi(Fourier(3).build(SQUARE), point)), np.sort(expected), atol=1e-13
    )


@given(points)
def test_radial_features_are_gaussians(point):
    centres = np.array(list(itertools.product([0, 0.5, 1], repeat=2)))
    expected = np.exp(-((unit(point) - centres) ** 2).sum(axis=1) / (2 * 0.4**2))
    np.testing.assert_allclose(phi(RadialBasis(3, 0.8).build(SQUARE), point), [1, *expected])


@given(st.tuples(*[st.floats(-1e30, 1e30)] * 2))
def test_one_tile_is_active_in_each_tiling_even_past_the_bounds(point):
    x = phi(Tiles(4, 5).build(SQUARE), point)
    assert x.reshape(4, -1).sum(axis=1).tolist() == [1] * 4


@pytest.mark.parametrize("shift", range(9))
def test_tiles_overlap_in_proportion_to_distance(shift):
    encoder, start = Tiles(8, 4).build(SQUARE), -0.49
    assert phi(encoder, (start, 1.0)) @ phi(encoder, (start + shift / 16, 1.0)) == 8 - shift


@pytest.mark.parametrize("name", ["tiles", "radial", "fourier"])
@pytest.mark.parametrize("bound", [np.inf, 3.4e38])
def test_unbounded_dimensions_work_alike_in_any_unit(name, bound):
    space, sample = Continuous(np.array([-bound]), np.array([bound])), np.sin(np.arange(60.0))
    results = []
    for scale, shift in [(1.0, 0.0), (1e-6, 0.0), (1e4, 1e7)]:
        encoder = choose_features(name, space, dense=False).build(space)
        settled = [encoder.notice((scale * x + shift,)) for x in sample]
        assert (settled[0], settled[-1]) == (False, True)
        results.append([phi(encoder, (scale * x + shift,)) for x in (-0.7, 0.6)])
    assert np.abs(results[0][0] - results[0][1]).max() > 0.5
    np.testing.assert_allclose(results[1:], [results[0]] * 2, atol=1e-6)


def test_an_unbounded_scale_follows_data_that_far_outgrow_it():
    space = Continuous(np.array([-np.inf]), np.array([np.inf]))
    encoder = Tiles().build(space)
    for t in range(500):
        encoder.notice((np.sin(t) * (1e-3 if t < 100 else 1.0),))
    assert phi(encoder, (0.2,)) @ phi(encoder, (0.9,)) < 4


@pytest.mark.parametrize("dimensions", [1, 2, 3, 4, 5, 6, 7, 12, 30, 256])
@pytest.mark.parametrize("dense", [False, True])
def test_the_defaults_see_every_dimension_and_stay_small(dimensions, dense):
    space = Continuous(np.zeros(dimensions), np.ones(dimensions))
    encoder = choose_features(None, space, dense=dense).build(space)
    assert encoder.size <= (600 if dense else 300_000)
    for d in {0, dimensions // 2, dimensions - 1} if dimensions <= 30 else ():
        moved = tuple(0.9 * np.eye(dimensions)[d])
        assert not np.allclose(phi(encoder, (0.0,) * dimensions), phi(encoder, moved))


def test_discrete_states_have_coordinates():
    encoder = RadialBasis().build(Countable((10, 10)))
    distance = [np.linalg.norm(phi(encoder, 9) - phi(encoder, other)) for other in (19, 10)]
    assert distance[0] < distance[1] / 3


@pytest.mark.parametrize("features", [Tiles(), RadialBasis(), Fourier()], ids=repr)
def test_too_many_features_are_refused_before_allocating(features):
    with pytest.raises(fs.LimitError, match="limit"):
        features.build(Continuous(np.zeros(40), np.ones(40)))
