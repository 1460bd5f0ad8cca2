import numpy as np
import pytest

from fewstep.core.elementary import exp, sin_cos
from fewstep.core.jit import Fixed, Lanes, contents, kernel, lane_kernel, parts
from fewstep.core.vectors import Dense, add, dot


@pytest.fixture(autouse=True)
def compiled_like_the_librarys_own(monkeypatch):
    monkeypatch.setattr(parts, "is_ours", lambda thing: True)


def tangled(lanes, rounds, wholes, table):
    """Lanes leave its loops at different times and by different ways, with values in hand."""
    for turn in range(rounds):
        number, found = wholes[turn], -1
        for step in range(12):
            if step == rounds and number % 2:
                break
            if number % 3 == 0:
                while number > 50:
                    number //= 1 + (number & 3 or 1)
                    table[number & 7] += step
                    if table[step & 7] > 40:
                        found = step
                        break
            elif number % 5 == 0:
                number += 1
                continue
            number = 3 * number + 1 if number & 1 else number // 2
            if number < 8:
                found = table[number] + 100
                break
        wholes[turn] = number + 1000 * found
    if wholes[0] == 123_456:
        raise ValueError
    return True


def rounded(lanes, x, weights, reals, wholes):
    sin, cos = sin_cos(9 * dot(x, weights))
    add(weights, exp(sin) - cos, x)
    for k in range(len(reals)):
        reals[k], wholes[k] = float(wholes[k]), int(reals[k])
    return True


def in_lanes_and_alone(function, alone, runs):
    """Each run's arrays after the lane kernel, and after ``alone``."""
    lanes = Lanes(len(runs))
    arguments = lanes.arguments(*runs[0])
    arrays = [[it for it in contents(run) if isinstance(it, np.ndarray)] for run in runs]
    for lane, own in enumerate(arrays):
        for original, array in zip(arrays[0], own, strict=True):
            lanes.of(original)[..., lane] = array
    assert function(*arguments)
    for run in runs:
        alone(1, *run)
    together = [[lanes.of(it)[..., lane].tolist() for it in arrays[0]] for lane in range(len(runs))]
    return together, [[it.tolist() for it in own] for own in arrays]


def test_lanes_that_branch_apart_do_what_plain_python_does():
    wide, rng = lane_kernel(tangled), np.random.default_rng(0)
    for _ in range(40):
        runs = [(6, rng.integers(1, 500, 6), rng.integers(0, 30, 8)) for _ in range(4)]
        together, alone = in_lanes_and_alone(wide, tangled, runs)
        assert together == alone

    lanes, wholes = Lanes(4), np.ones(1, int)
    arguments = lanes.arguments(0, wholes, np.zeros(8, int))
    assert wide(*arguments)
    lanes.of(wholes)[0, 2] = 123_456
    assert not wide(*arguments)


def test_lanes_round_as_a_kernel_for_one_run_does():
    wide, narrow, rng = lane_kernel(rounded), kernel(rounded), np.random.default_rng(0)
    for _ in range(40):
        runs = [
            (
                Dense(rng.normal(size=11), Fixed(11)),
                rng.normal(size=11),
                rng.uniform(-1, 1, 62) * 2.0 ** np.arange(62),
                rng.integers(-(2**63), 2**63, 62) >> np.arange(62),
            )
            for _ in range(4)
        ]
        together, alone = in_lanes_and_alone(wide, narrow, runs)
        assert together == alone


def test_a_sum_in_an_open_order_is_unfit():
    long = Dense(np.ones(20), 20)
    arguments = Lanes(4).arguments(long, np.ones(20), np.ones(2), np.ones(2, int))
    assert not lane_kernel(rounded)(*arguments)
