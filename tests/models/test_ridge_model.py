"""The pieces of ``auto``'s refit, against answers that are known exactly."""

import numpy as np
import pytest

from fewstep.agents.batch.schedule import next_refit
from fewstep.core.actions import Actions
from fewstep.core.buffer import STEP, Buffer
from fewstep.core.rows import Transitions
from fewstep.features.actions import ActionFeatures
from fewstep.features.placed import PlacedFeatures, frame_around, place_features
from fewstep.models.dataset import Dataset, thinned
from fewstep.models.ridge.angles import Circles, Wraps
from fewstep.models.ridge.dynamics import InOwnUnits, RidgeModel
from fewstep.planning.improvement import FLAT_REWARD, Improvement
from fewstep.planning.linear_policy import blank_policy, linear_policy
from fewstep.planning.selection import select

THREE = ActionFeatures(Actions.cut(np.zeros(1), np.full(1, 2.0), np.ones(1, bool)))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def buffer_of(states, actions, rewards, successors, terminated):
    ended = np.broadcast_to(terminated, rewards.shape).astype(bool)
    steps = Transitions(states, actions, rewards, successors, ended, np.zeros_like(ended))
    empty = steps.rows()[:0], np.zeros((0, 3), int), np.zeros((0, 3), bool), np.zeros(3, int)
    return Buffer(0 if actions.ndim == 1 else (0.0,), *empty).extended(steps)


def model_of(step, rng, size=2, count=1500):
    """``step`` maps states and pushes of -1, 0 or 1 to successors, rewards and terminations."""
    states, actions = rng.uniform(-1, 1, (count, size)), rng.integers(3, size=count)
    successors, rewards, ended = step(states, actions - 1)
    buffer = buffer_of(states, actions, rewards, successors, ended)
    return RidgeModel(Dataset(buffer, rng), THREE, rng)


def predict(model, states, actions):
    return InOwnUnits(model).outcome(states, actions, np.zeros(states.shape))


def test_features_agree_one_by_one_in_bulk_and_with_their_slopes(rng):
    states = rng.normal(size=(300, 3)) * [1, 100, 0.01]
    frame, relevance = frame_around(states), np.diag([0.7, 0.2, 0.1])
    features = place_features(frame, frame.points(states), relevance, 20, 2.0, rng)
    policy = linear_policy(features.basis, rng.normal(size=(len(features), 2)), relevance)
    outputs, inner = np.zeros(2), states[:1] / 2
    policy.evaluate(tuple(inner[0]), outputs)
    np.testing.assert_allclose(policy.outputs_at(inner)[0], outputs, atol=1e-4)
    ahead, behind = (
        policy.outputs_at(inner + s * np.diag(1 / frame.stretch)) for s in (3e-3, -3e-3)
    )
    slopes = PlacedFeatures(policy.basis).slopes(frame.points(inner), policy.weights)[0]
    np.testing.assert_allclose(slopes, (ahead - behind).T / 6e-3, atol=0.01)


def test_each_action_dimension_takes_its_own_best_level():
    actions = ActionFeatures(
        Actions.cut(np.zeros(2), np.ones(2), np.array([False, True]), fine=True)
    )
    parabola = -np.square(np.array([-1, 0, 1]) - 0.35)
    preferences = np.array([[*parabola, 0, 1]])
    assert np.unravel_index(actions.best(preferences, None, None)[0], (41, 2)) == (27, 1)
    assert (preferences @ actions.spread).argmax() == 27 * 2 + 1


def test_an_angle_is_found_in_any_units_and_turns_on_its_circle(rng):
    angles, others = rng.uniform(-np.pi, np.pi, (2, 200))

    def observed(angles):
        return np.column_stack([0.5 * np.cos(angles) + 0.2, others / 4, 0.9 * np.sin(angles)])

    before, after = observed(angles), observed(angles + 3)
    circles = Circles(before)
    changes = circles.changes(before, after)
    np.testing.assert_allclose(changes, np.tile([3, 0, 0], (200, 1)), atol=1e-4)
    np.testing.assert_allclose(circles.moved(before, changes), after, atol=1e-4)
    assert Circles(rng.uniform(-1, 1, (200, 3))).pairs.size == 0


def test_a_wrapped_angle_is_told_from_a_clock_and_from_noise(rng):
    def wrapped(turns):
        return (turns + 1) % 2 - 1

    before, strides = rng.uniform(-1, 1, (500, 3)), rng.uniform(-0.2, 0.2, 500)
    after = wrapped(before + np.column_stack([strides, np.full(500, 0.1), rng.uniform(0, 2, 500)]))
    wraps = Wraps(after - before)
    assert wraps.dimensions.tolist() == [0]
    changes = wraps.wrap(after - before)
    np.testing.assert_allclose(changes[:, 0], strides)
    np.testing.assert_allclose(wraps.wrap(before + changes), after)


class TestModel:
    @staticmethod
    def linear(states, pushes):
        successors = states @ [[0.9, -0.2], [0.1, 0.8]] + np.outer(pushes, [0, 0.1])
        return successors, -np.square(states[:, 0]) - 0.1 * pushes**2, 0 * pushes

    def test_it_recovers_a_linear_system_and_its_cost(self, rng):
        states, actions = rng.uniform(-0.8, 0.8, (100, 2)), rng.integers(3, size=100)
        successors, rewards, _ = predict(model_of(self.linear, rng), states, actions)
        true_successors, true_rewards, _ = self.linear(states, actions - 1)
        np.testing.assert_allclose(successors, true_successors, atol=1e-3)
        np.testing.assert_allclose(rewards, true_rewards, atol=5e-3)

    def test_it_finds_how_noisy_each_place_is(self, rng):
        def noisy(states, pushes):
            noise = 0.02 * np.exp(states) * rng.normal(size=states.shape)
            return 0.5 * states + noise, 0.0 * pushes, 0 * pushes

        model, places = model_of(noisy, rng, size=1, count=4000), np.array([[-0.7], [0.7]])
        states, own = places.repeat(2000, axis=0), InOwnUnits(model)
        successors = own.outcome(states, np.ones(4000, int), own.disturbance(states, rng))[0]
        spreads = successors.reshape(2, -1).std(axis=1)
        np.testing.assert_allclose(spreads, 0.02 * np.exp(places[:, 0]), rtol=0.15)

    def test_it_finds_how_noisy_each_action_is(self, rng):
        def noisy(states, pushes):
            noise = (0.01 + 0.04 * (pushes[:, None] == 1)) * rng.normal(size=states.shape)
            return 0.5 * states + noise, 0.0 * pushes, 0 * pushes

        own, states = InOwnUnits(model_of(noisy, rng, size=1, count=4000)), np.zeros((6000, 1))
        successors = own.outcome(states, np.arange(3).repeat(2000), own.disturbance(states, rng))[0]
        np.testing.assert_allclose(
            successors.reshape(3, -1).std(axis=1), [0.01, 0.01, 0.05], rtol=0.2
        )

    def test_it_learns_from_the_very_actions_that_were_applied(self, rng):
        states, pushes = rng.uniform(-1, 1, (2, 500, 1))
        buffer = buffer_of(states, pushes, 0 * states[:, 0], 0.5 * states + 0.4 * pushes, False)
        five = Actions.cut(-np.ones(1), np.ones(1), np.zeros(1, bool))
        model = RidgeModel(Dataset(buffer, rng), ActionFeatures(five), rng)
        successors = predict(model, np.zeros((2, 1)), np.array([[0.13], [-0.71]]))[0]
        np.testing.assert_allclose(successors.ravel(), [0.052, -0.284], atol=1e-3)

    def test_it_finds_where_episodes_end_and_what_that_pays(self, rng):
        def bounded(states, pushes):
            ended = np.abs(states[:, 0]) > 0.9
            return states, np.where(ended, -50.0, 1.0), ended

        states = np.column_stack([[-0.97, -0.8, 0, 0.8, 0.97], np.zeros(5)])
        _, rewards, ending = predict(model_of(bounded, rng), states, np.ones(5, int))
        np.testing.assert_allclose(ending, [1, 0, 0, 0, 1], atol=0.02)
        np.testing.assert_allclose(rewards, [-50, 1, 1, 1, -50], atol=1)

    @pytest.mark.parametrize(("pay", "hazard"), [(1.0, 0.1), (-1.0, 0.0)])
    def test_the_unknown_is_a_risk_only_where_episodes_end_in_failure(self, rng, pay, hazard):
        def drifting(states, pushes):
            return states * [1, 1.2], np.full(len(states), pay), states[:, 0] > 0.9

        states = np.array([[0.0, 0.5], [0.0, 1.3]])
        termination = predict(model_of(drifting, rng), states, np.ones(2, int))[2]
        np.testing.assert_allclose(termination, [0, hazard], atol=0.01)


class TestImprovement:
    @pytest.fixture
    def model(self, rng):
        """Pushes move nothing, and pay x u. So the best is the sign of x, worth |x| / (1 - γ)."""
        return model_of(lambda x, u: (x, x[:, 0] * u, 0 * u), rng, size=1)

    def test_it_finds_the_best_actions_and_their_value(self, model, rng):
        policy = Improvement(model, FLAT_REWARD, blank_policy(1, 3), 0.5, rng).improved(30)
        outputs = policy.outputs_at(np.array([[-0.8], [0.8]]))
        assert outputs[:, 1:].argmax(axis=1).tolist() == [0, 2]
        np.testing.assert_allclose(outputs[:, 0], 1.6, rtol=0.15)

    def test_selection_keeps_a_good_policy_and_replaces_a_bad_one(self, model, rng):
        good = Improvement(model, FLAT_REWARD, blank_policy(1, 3), 0.5, rng).improved(3)
        bad = good._replace(weights=-good.weights)
        assert select(model, [good], [bad], 0.5, rng)[0] is good
        assert select(model, [bad], [good], 0.5, rng)[0] is good


def test_a_full_buffer_drops_whole_stretches_of_the_crowd_and_keeps_the_rare(rng):
    states = np.vstack([rng.normal(0, 0.01, (8192, 1)), rng.uniform(1, 2, (96, 1))])
    nothing = np.zeros(len(states), int)
    full = buffer_of(states, nothing, nothing, states, False)
    steps, labels, _ = thinned(full, 4096, rng).filled()
    assert len(labels) == 4096
    assert (steps.states >= 1).sum() == 96
    assert steps.states.tolist() == states[labels[:, STEP]].tolist()
    assert (np.diff(labels[:, STEP].reshape(-1, 32)) == 1).all()


def test_past_1500_steps_a_policy_has_seen_three_quarters_of_them():
    t = 1500
    while t < 1_000_000:
        assert t >= 0.75 * next_refit(t)
        t = next_refit(t)
