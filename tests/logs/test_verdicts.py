"""Verdicts on control loops whose true returns are known."""

import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import fewstep as fs
from fewstep.core.rows import Transitions
from fewstep.logs.behaviour import _RATES, _averages
from fewstep.logs.reading import read_log
from fewstep.logs.rows import Reading
from fewstep.logs.set_points import SetPoints
from fewstep.models.markov import depending_on_the_past

QUICK = fs.agent("auto", effort=0.1)


def loop(control, rows=2000, seed=0, drift=0.0, delay=0, move=0.0, sensor=0.0):
    """A first-order lag that follows a stepping set point."""
    rng, table, sent = np.random.default_rng(seed), [], [0.0] * 4
    x = target = load = 0.0
    for _ in range(rows):
        seen = x + sensor * rng.normal()
        sent = [min(max(float(control(seen, target, rng)), -2), 2), *sent[:-1]]
        x += 0.2 * (sent[delay] + load - x) + 0.01 * rng.normal()
        load += -0.01 * load + 0.14 * drift * rng.normal()
        table.append((seen, target, sent[0], (x - target) ** 2 + move * (sent[0] - sent[1]) ** 2))
        target = rng.choice([-0.6, 0, 0.6]) if rng.random() < 0.05 else target
    return pd.DataFrame(table, columns=["x", "target", "action", "cost"])


def pi(dither, gain=0.3, integral=0.05):
    summed = [0.0]

    def control(x, target, rng):
        summed[0] += integral * (target - x)
        return gain * (target - x) + summed[0] + dither * rng.uniform(-1, 1)

    return control


def deadbeat(x, target, rng):
    return (target - 0.8 * x) / 0.2


def true_return(run):
    log = loop(lambda x, target, _: run.policy([x, target])[0], rows=3000, seed=1)
    return -run.assessment.horizon * log.cost.mean()


def test_a_sluggish_loop_with_dither_is_improved_on(interpreted):
    run = fs.fit(loop(pi(0.6), rows=1200), QUICK, horizon=50)
    it = run.assessment
    assert it.verdict == "better"
    assert it.modelled_return == pytest.approx(it.logged_return, rel=0.25)
    assert it.logged_return < it.low < true_return(run) < it.high


def test_nothing_beats_the_optimal_controller(interpreted):
    run = fs.fit(loop(deadbeat, rows=1200), QUICK, horizon=50)
    assert run.assessment.verdict == "unclear"
    assert run.assessment.low < true_return(run) < run.assessment.high


def test_a_model_that_misses_the_logged_return_gives_no_estimate(interpreted):
    """One termination rules out a replay, and the agent's own model passes over rare knocks."""
    rng, rows, x = np.random.default_rng(0), [], 0.0
    for knock in np.where(rng.random(2000) < 0.03, rng.choice([-1, 1], 2000), 0):
        rows.append((x, u := -0.2 * x + rng.uniform(-0.05, 0.05), x**2))
        x += u + knock + 0.005 * rng.normal()
    log = pd.DataFrame(rows, columns=["x", "action", "cost"])
    it = fs.fit(
        log.assign(terminated=log.index == 1999, truncated=False), QUICK, horizon=30
    ).assessment
    assert (it.verdict, it.reason) == ("unsupported", "back-test")
    assert all(map(math.isnan, (it.value, it.low, it.high)))
    assert "Policy's return" not in it.in_words()


def test_a_trip_that_the_log_never_shows_widens_the_interval():
    """The fast action earns 1 a step here, but may trip the plant once in 500 steps."""
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"state": np.arange(600) % 2, "action": rng.integers(2, size=600)})
    it = fs.fit(log.assign(reward=0.5 + 0.5 * log.action), horizon=40).assessment
    assert it.low < (0.998 ** np.arange(40)).sum() < it.value == pytest.approx(40)
    assert fs.fit(log.assign(reward=0.0), horizon=5).assessment.reason == "flat reward"


def test_a_staircase_is_a_set_point_but_a_coarse_sensor_is_not():
    rng = np.random.default_rng(0)
    actions, stairs = (
        np.repeat(rng.uniform(-1, 1, 200), 10),
        np.abs(np.arange(2001) // 25 % 40 - 20),
    )
    states = np.column_stack([stairs, np.append(0, np.cumsum(0.15 * actions)).round()])
    steps = Transitions(states[:-1], actions, actions, states[1:], *np.zeros((2, 2000), bool))
    held = SetPoints.among(steps)
    assert held.tolist() == [True, False]
    still = SimpleNamespace(disturbance=lambda *_: None)
    after = SetPoints(still, steps, held).disturbance(np.full((5000, 2), 7.0), rng)[1]
    assert set(after.ravel()) == {6, 7, 8}
    assert np.mean(after != 7) == pytest.approx(1 / 25, rel=0.3)


@pytest.mark.parametrize(
    ("dither", "plant", "cause"),
    [
        (0.5, {}, None),
        (0.5, {"sensor": 0.02}, None),
        (0.5, {"drift": 0.3}, "hidden state"),
        (0.0, {"drift": 0.3}, "integrator"),
        (0.5, {"delay": 2}, "hidden state"),
        (0.5, {"move": 0.05}, "cost on moves"),
        (0.0, {"move": 2.0}, "cost on moves"),
    ],
)
def test_what_the_observation_lacks_is_found(dither, plant, cause):
    found = depending_on_the_past(read_log(loop(pi(dither), **plant), Reading()), False).cause
    assert found == cause or (cause, found) == ("integrator", "hidden state")


def test_the_previous_action_mends_a_cost_on_moves():
    log = loop(pi(0.5), move=0.05)
    log = log.assign(before=log.action.shift()).dropna().reset_index(drop=True)
    assert depending_on_the_past(read_log(log, Reading()), False).cause is None


def test_a_late_cost_is_found_among_continuous_readings():
    log = loop(pi(0.5))
    log["cost"] = log.cost.shift(fill_value=0)
    assert depending_on_the_past(read_log(log, Reading()), False).cause == "late reward"


def cause_in(log, is_table=False):
    return depending_on_the_past(read_log(log, Reading()), is_table).cause


@pytest.mark.parametrize("late", [["action"], ["action", "cost"]])
@pytest.mark.parametrize("is_table", [False, True])
def test_an_observation_that_follows_its_own_action_is_found(late, is_table):
    rng, rows, x = np.random.default_rng(0), [], 0
    for _ in range(1500):
        u = int(rng.random() < 0.3) if is_table else -0.3 * x + rng.uniform(-1, 1)
        rows.append((x, u, x**2 + u))
        worn = (1 - u) * min(x + (rng.random() < 0.4), 4)
        x = worn if is_table else 0.9 * x + 0.3 * u + 0.02 * rng.normal()
    log = pd.DataFrame(rows, columns=["state", "action", "cost"])
    assert cause_in(log, is_table) is None
    log[late] = log[late].shift(fill_value=0)
    assert cause_in(log, is_table) == "late action"


@pytest.mark.parametrize("steps", [2, 3, 20])
@pytest.mark.parametrize(("worth", "cause"), [(0, None), (2, "hidden state")])
def test_an_unlogged_quality_of_each_batch_is_found(steps, worth, cause):
    rng, batch = np.random.default_rng(0), np.arange(3000) // steps
    is_good = (rng.random(3000) < 0.5)[batch]
    action = 1 * (rng.random(3000) < np.where(is_good, 0.8, 0.2))
    log = pd.DataFrame({"batch": batch, "state": rng.integers(3, size=3000), "action": action})
    log["reward"] = worth * is_good - 0.5 * action + rng.normal(0, 0.3, 3000)
    assert cause_in(log, is_table=True) == cause


@pytest.mark.parametrize(("overhaul", "cause"), [(2100, "hidden state"), (3000, None)])
def test_a_change_in_what_an_action_does_is_found(overhaul, cause):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.integers([3, 2], size=(3000, 2)), columns=["state", "action"])
    log["reward"] = (log.action == (log.index < overhaul)) + rng.normal(0, 0.3, 3000)
    assert cause_in(log, is_table=True) == cause


def test_fading_averages_start_afresh_in_each_stretch():
    signals, ages = np.random.default_rng(0).normal(size=(12, 2)), np.r_[:5, :7]
    expected, rates = [], _RATES[:, None]
    for signal, age in zip(signals, ages, strict=True):
        if age == 0:
            average = np.tile([signal[0], signals[:, 1].mean()], (len(rates), 1))
        expected.append(average.ravel())
        average = average + rates * (signal - average)
    np.testing.assert_allclose(_averages(signals, 1, ages, np.arange(12)), expected)
