"""The mathematics of ``auto``'s networks, in pieces that compile quickly or not at all."""

import numpy as np
import pytest

from fewstep.agents.model_based.exploration import explore, next_noise
from fewstep.agents.model_based.novelty import count_clues, visits_to
from fewstep.critics.batch import lambda_returns
from fewstep.features.networks import forward
from fewstep.models.ensemble.calibration import overconfidence
from fewstep.models.ensemble.compiling import on_one_core
from fewstep.models.ensemble.dynamics import Ensemble
from fewstep.models.ensemble.fitting import fit_baseline, new_fit
from fewstep.models.ensemble.potential_fit import fit_potential
from fewstep.models.ensemble.samples import ActionLayout, Samples, Scale
from fewstep.models.ensemble.settings import Settings
from fewstep.planning.gradient.actor_critic import new_actor_critic
from fewstep.planning.gradient.risk import Risk


def samples(reward, count=600):
    rng = np.random.default_rng(0)
    states, actions = rng.uniform(-1, 1, (2, count, 2)).astype(np.float32)
    successors, never = states + actions / 10, np.zeros(count, bool)
    rewards = reward(states, actions, successors).astype(np.float32)
    return Samples(states, actions, rewards, successors, *[never] * 3, np.ones((count, 0), bool))


def distance(states):
    return np.linalg.norm(states, axis=1)


def test_a_lambda_return_is_the_weighted_mean_of_the_n_step_returns():
    rewards, going, values = np.random.default_rng(0).random((3, 5))
    kept = np.cumprod(going)
    n_step = np.cumsum(np.append(1, kept[:-1]) * rewards) + kept * values
    weights = np.append(0.3 * 0.7 ** np.arange(4), 0.7**4)
    assert lambda_returns(rewards, going, values, 0.7)[0] == pytest.approx(weights @ n_step)


@pytest.mark.parametrize("progress", [True, False])
def test_a_potential_is_found_where_progress_is_paid_and_only_there(progress):
    data = samples(lambda s, a, after: progress * distance(s) - distance(after) - a[:, 0] ** 2 / 9)
    fit, rng = None, np.random.default_rng(0)
    with on_one_core():
        for rows in range(60, 601, 60):
            fit = fit_potential(fit, data.rows(slice(rows)), 60, 20, rng)
    truth = progress * (distance(data.states).mean() - distance(data.states))
    assert fit.trusted()(data.states) == pytest.approx(truth, abs=0.1)


def test_new_units_leave_the_critics_values_as_they_were():
    rng, data = np.random.default_rng(0), samples(lambda s, a, after: 1000 + s[:, 0])
    old = new_actor_critic(fit_baseline(data, rng), ActionLayout(2), Settings(), rng)
    new = old._replace(return_moments=np.float32([3, 13])).rescaled(old.units.discount, 0)
    before, after = (
        own.units.shift + own.units.scale * forward(own.critic, data.states, normalised=True)
        for own in (old, new)
    )
    assert new.units.scale == pytest.approx(2 * old.units.scale)
    assert after == pytest.approx(before, abs=0.05)


def test_a_cost_of_acting_is_no_clue_but_a_bonus_is():
    data = samples(lambda s, a, after: 5 - a[:, 1] ** 2)
    assert count_clues(data) == 0
    data.rewards[[7, 300]] += 1
    assert count_clues(data) == 2


@pytest.mark.parametrize("daring", [0, 1])
def test_noise_is_standard_and_lasts_with_daring_and_obeys_the_mask(daring):
    layout, rng, mask = ActionLayout(1, (3,)), np.random.default_rng(0), np.array([1, 0, 1], bool)
    now = rng.standard_normal(20_000)
    then = next_noise(now, daring, rng)
    assert np.cov(now, then)[1] == pytest.approx([daring / 2, 1], abs=0.03)
    drawn = [explore(None, layout, None, mask, noise)[1:] for noise in then.reshape(-1, 4)[:400]]
    assert np.mean(drawn, axis=0) == pytest.approx([0.5, 0, 0.5], abs=0.08)


def test_overshoot_is_measured_in_widths_and_ignores_a_constant_column():
    scale = Scale(*np.array([[0, 0, 7], [1, 1, 0], [-1, -5, 7], [1, 5, 7]]))
    assert scale.overshoot(np.array([[0.5, 5, 9], [2, -6, 7]])).tolist() == [0, 0.6]


def test_a_long_fall_leaves_the_scale_of_the_states_nearly_as_it_was():
    data, rng = samples(lambda s, a, after: s[:, 0], 4000), np.random.default_rng(0)
    earlier = fit_baseline(data, rng).states
    for states in (data.states, data.successors):
        states[3000:, 0] += 4
        states[:, 1] /= 2
    later = fit_baseline(data, rng, earlier).states
    assert (later.centre[0], later.spread[0]) == (earlier.centre[0], earlier.spread[0])
    assert later.high[0] > 5
    assert later.spread[1] == pytest.approx(earlier.spread[1] / 2)


def test_disturbances_widen_to_the_real_errors_and_never_narrow():
    data, rng = samples(lambda s, a, after: s[:, 0], 5000), np.random.default_rng(0)
    model = Ensemble(fit_baseline(data, rng), new_fit(data, Settings(), rng).networks, None)
    noise = rng.standard_normal(data.states.shape, np.float32) * np.float32([1.3, 0.5])
    with on_one_core():
        moved = model.member(0).moved(data.states, data.actions, noise)
        model = model.member(np.zeros(4, int))
        for _ in range(20):
            factors = overconfidence(model, data._replace(successors=np.asarray(moved)), rng)
            model = model._replace(baseline=model.baseline._replace(overconfidence=factors))
    assert factors == pytest.approx([1.3, 1], abs=0.06)


def test_leaving_the_known_states_costs_only_those_with_something_to_lose():
    def cost_outside(rewards):
        data = samples(lambda s, a, after: np.repeat(rewards, len(s) // 2))
        risk, inside = Risk.of(data, Scale.of(data.rewards), daring=1), data.states / 2
        assert not risk(inside, inside).any()
        return risk(inside + 3, inside).mean()

    assert cost_outside([7.0, 17.0]) == pytest.approx(10 * cost_outside([0.0, 1.0]))
    assert cost_outside([1.0, 1.0]) == cost_outside([1.0, 0.0]) == 0 < cost_outside([0.0, 1.0])


@pytest.mark.parametrize("steps", [250, 500, 1000])
def test_a_constant_reward_puts_nothing_at_stake(steps):
    data = samples(lambda s, a, after: s[:, 0])
    for reward in np.linspace(-1, 1, 201, dtype=np.float32):
        constant = data._replace(rewards=np.full(steps, reward))
        assert 0 <= Risk.of(constant, Scale.of(constant.rewards), daring=1).stake < 1e-6


def test_the_bonus_is_highest_where_visits_are_rarest_even_among_few_places():
    states = np.float32([[0, 0]] * 90 + [[1, 0]] * 10)
    often, seldom, never = visits_to(states, np.random.default_rng(0)).bonus(
        np.float32([[0, 0], [1, 0], [9, 9]])
    )
    assert often < seldom < never == pytest.approx(1, abs=1e-3)
