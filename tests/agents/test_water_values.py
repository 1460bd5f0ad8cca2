"""The parts of the water-value learner, and the whole, against known truths."""

import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.stats import norm

from fewstep.agents.water_values import WaterValues
from fewstep.least_squares import nonnegative
from fewstep.models.rollout import rollout


@pytest.mark.parametrize("seed", range(5))
def test_nonnegative_least_squares_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(80, 30)).cumsum(axis=1)
    targets = rows @ rng.normal(0.3, 1, 30)
    found = nonnegative(rows.T @ rows, rows.T @ targets, rng.random(30) < 0.5)
    assert found.min() == 0
    assert np.linalg.norm(rows @ found - targets) == pytest.approx(nnls(rows, targets)[1], rel=1e-4)


def test_the_inflow_model_keeps_persistence_and_correlation():
    rng, logs = np.random.default_rng(0), np.zeros((1200, 3))
    shocks = rng.multivariate_normal(np.zeros(3), [[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]], len(logs))
    for step in range(1, len(logs)):
        logs[step] = [0.7, 0.7, 0] * logs[step - 1] + shocks[step]
    model = WaterValues().model(np.exp(logs), 0, seasons=12)
    starts = model.along(model.record, 0)
    *_, last = rollout(model, lambda states: states, starts, 20, rng)
    before, after = (np.log(model.inflows(it)) for it in (last.states, last.successors))
    correlations = np.corrcoef(before.T, after.T)
    assert correlations[:3, 3:].diagonal() == pytest.approx([0.7, 0.7, 0], abs=0.08)
    assert correlations[3, 4:] == pytest.approx([0.8, 0], abs=0.08)
    assert after.std(axis=0) == pytest.approx(logs.std(axis=0), rel=0.1)


def test_the_inflow_model_passes_the_driest_record_but_keeps_a_dry_or_losing_river():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(3, 40))
    sites = [np.exp(normal[0] / 2), np.maximum(normal[1], 0), normal[2], np.full(40, 2.0)]
    model = WaterValues().model(np.column_stack(sites), 0, seasons=1)
    starts = model.along(model.record, 0).repeat(100, axis=0)
    *_, last = rollout(model, lambda states: states, starts, 5, rng)
    drawn = model.inflows(last.successors)
    assert 0 < drawn[:, 0].min() < sites[0].min()
    assert np.mean(drawn[:, 1] == 0) == pytest.approx(np.mean(sites[1] == 0), abs=0.15)
    assert drawn.mean(axis=0) == pytest.approx(model.record.mean(axis=0), abs=0.15)


@pytest.mark.parametrize("shift", [-0.5, 0.5])
def test_a_long_shift_in_the_river_stays_in_the_forecast_and_a_short_one_does_not(shift):
    rng = np.random.default_rng(0)
    model = WaterValues().model(rng.normal(10, 1, (2400, 1)), 0, seasons=12)

    def five_years_after(months):
        record = np.r_[np.full((600, 1), 10.0), np.full((months, 1), 10 + shift)]
        state = model.along(record, 0)[-1:]
        for _ in range(60):
            state = model.after(state, model.median(state))
        return (model.inflows(state).item() - 10) / shift

    assert 0.3 < five_years_after(480) < 0.7
    assert abs(five_years_after(3)) < 0.15


def test_a_step_at_a_time_reaches_the_same_state_as_the_whole_record():
    record = np.random.default_rng(0).lognormal(size=(120, 2))
    model = WaterValues().model(record, 3, seasons=12)
    states = model.along(record, 3)
    assert model.after(states[:-1], record[1:]) == pytest.approx(states[1:])
    # Given only the last inflow and the recent mean, it is in the climate that the record ended in.
    told = model.along(record[-1:], 2, model.averages(states)[-1])
    assert told[0] == pytest.approx(states[-1], abs=0.03)


def test_a_skewed_river_keeps_its_low_flows():
    """Floods widen a fitted log-normal, whose dry months are then drier than the river's."""
    rng = np.random.default_rng(0)
    record = 1 + rng.lognormal(0, 1.5, (500, 1))
    model = WaterValues().model(record, 0, seasons=1)
    *_, last = rollout(model, lambda states: states, model.starts(4000, rng), 3, rng)
    drawn, shares = model.inflows(last.successors), [0.05, 0.25, 0.5]
    assert np.quantile(drawn, shares) == pytest.approx(np.quantile(record, shares), rel=0.1)


class Perishable:
    """One store whose contents last a step. A unit saves 1 if the inflow leaves a need for it."""

    members, spans, catchments = np.ones((1, 1), bool), np.array([4.0]), np.ones((1, 1))

    def step(self, contents, before, after, policy):
        is_short = contents + policy.inflows.inflows(after) < 12
        return np.linspace(0, 4, len(contents))[:, None], 1.0 * is_short


def test_a_marginal_value_is_the_chance_of_needing_the_water():
    record = np.random.default_rng(0).normal(10, 1, (2000, 1))
    learner = WaterValues(sweeps=10, states=1000, spread=1)
    policy = learner.fit(Perishable(), learner.model(record, 0, seasons=1))
    fills = np.linspace(0, 1, 9)
    slopes = policy.values[0].slopes(fills, np.zeros((1, 1)))[0, 0]
    assert slopes == pytest.approx(norm.cdf(2 - 4 * fills), abs=0.05)
