"""The pieces of a refit, against answers that are known exactly."""

import itertools

import numpy as np
import pytest

from fewstep.agents.batch import lspi
from fewstep.agents.batch.actions import Actions
from fewstep.agents.batch.basis import Features, frame_around, place_features
from fewstep.agents.batch.circles import Circles
from fewstep.agents.batch.experience import Experience
from fewstep.agents.batch.memory import KEPT, empty_memory
from fewstep.agents.batch.model import Model
from fewstep.agents.batch.policy import blank_policy, linear_policy
from fewstep.agents.batch.rehearsal import PUPIL, Rehearsal, lambda_returns
from fewstep.agents.batch.schedule import next_milestone
from fewstep.agents.batch.trial import judge
from fewstep.agents.batch.wraps import Wraps

THREE = Actions((3,), (False,))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def memory_of(states, actions, rewards, successors, terminated, rng):
    rows = np.column_stack([actions, rewards, terminated, 0 * rewards, states, successors])
    return empty_memory(tuple(states[0]), 3).with_log(rows, rng)


def model_of(step, rng, size=2, count=1500):
    """``step`` maps states and pushes of -1, 0 or 1 to successors, rewards and terminations."""
    states, actions = rng.uniform(-1, 1, (count, size)), rng.integers(3, size=count)
    successors, rewards, ended = step(states, actions - 1)
    memory = memory_of(states, actions, rewards, successors, ended, rng)
    return Model(Experience(memory, rng), THREE, rng)


def predict(model, states, actions):
    points = model.data.frame.points(states)
    successors, rewards, ending = model.outcome(model.situation(points), actions, 0 * points)
    return model.data.frame.states(successors), rewards * model.data.reward_unit, ending


class TestLeastSquaresPolicyIteration:
    """On 5 states and 2 actions with one-hot features. Each pair has 4 equally likely outcomes."""

    @pytest.fixture
    def mdp(self, rng):
        states, actions = np.divmod(np.arange(10).repeat(4), 2)
        next_features = np.eye(6)[rng.integers(6, size=40), :5]  # The sixth state is the end.
        samples = lspi.Samples(np.eye(5)[states], actions, next_features, np.zeros((40, 2), bool))
        rewards = rng.normal(size=40)

        def exact_q(policy):
            moves = np.zeros((10, 10))
            moves[:, 2 * np.arange(5) + policy] = next_features.reshape(10, 4, 5).mean(axis=1)
            q = np.linalg.solve(np.eye(10) - 0.9 * moves, rewards.reshape(10, 4).mean(axis=1))
            return q.reshape(5, 2)

        return samples, rewards, exact_q

    def test_lstd_q_is_the_exact_q_of_the_policy(self, mdp):
        (samples, rewards, exact_q), policy = mdp, np.array([0, 1, 1, 0, 1])
        chosen = policy[samples.next_features.argmax(axis=1)]
        weights = lspi.lstd_q(samples, rewards, chosen, 0.9, np.zeros(5))
        np.testing.assert_allclose(weights, exact_q(policy))

    def test_iteration_reaches_the_best_of_all_policies(self, mdp):
        samples, rewards, exact_q = mdp
        best = np.max([exact_q(np.array(p)) for p in itertools.product((0, 1), repeat=5)], axis=0)
        weights = lspi.iterate(samples, rewards, np.zeros((40, 2)), 0.9, np.zeros(5), cap=20)
        np.testing.assert_allclose(weights, best)

    @pytest.mark.parametrize(("cap", "solves"), [(1, 1), (1000, 2)])
    def test_it_stops_at_the_cap_or_a_cycle_with_the_least_error(self, monkeypatch, cap, solves):
        # Each policy's weights make the other one greedy. The first have the smaller error.
        answers, asked = np.array([[[0.0, 1.0]], [[5.0, 0.0]]]), []

        def contrary(samples, rewards, chosen, gamma, ridge):
            asked.append(chosen[0])
            return answers[chosen[0]]

        monkeypatch.setattr(lspi, "lstd_q", contrary)
        one = np.ones((1, 1))
        samples = lspi.Samples(one, np.array([1]), one, np.zeros((1, 2), bool))
        weights = lspi.iterate(samples, np.zeros(1), np.zeros((1, 2)), 0.9, np.zeros(1), cap)
        assert len(asked) == solves
        assert weights.tolist() == [[0.0, 1.0]]


@pytest.mark.parametrize(
    ("lam", "expected"), [(0, [11, 2, 23]), (0.5, [6.5, 2, 23]), (1, [2, 2, 23])]
)
def test_lambda_returns_mix_the_n_step_returns_and_stop_at_termination(lam, expected):
    rewards, discounts = np.array([[1.0], [2], [3]]), np.array([[0.5], [0], [0.5]])
    values = np.array([[10.0], [20], [30], [40]])
    assert lambda_returns(rewards, discounts, values, lam).ravel().tolist() == expected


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
    slopes = Features(policy.basis).slopes(frame.points(inner), policy.weights)[0]
    np.testing.assert_allclose(slopes, (ahead - behind).T / 6e-3, atol=0.01)


def test_each_action_dimension_takes_its_own_best_level():
    actions = Actions((41, 2), (True, False))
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
        frame = model.data.frame
        sizes = model.situation(frame.points(places)).noise * model.disturbances.std()
        np.testing.assert_allclose(sizes / frame.stretch, 0.02 * np.exp(places), rtol=0.15)

    def test_it_finds_where_episodes_end_and_what_that_pays(self, rng):
        def bounded(states, pushes):
            ended = np.abs(states[:, 0]) > 0.9
            return states, np.where(ended, -50.0, 1.0), ended

        states = np.column_stack([[-0.97, -0.8, 0, 0.8, 0.97], np.zeros(5)])
        _, rewards, ending = predict(model_of(bounded, rng), states, np.ones(5, int))
        np.testing.assert_allclose(ending, [1, 0, 0, 0, 1], atol=0.02)
        np.testing.assert_allclose(rewards, [-50, 1, 1, 1, -50], atol=1)


class TestPractice:
    @pytest.fixture
    def model(self, rng):
        """Pushes move nothing, and pay x u. So the best is the sign of x, worth |x| / (1 - γ)."""
        return model_of(lambda x, u: (x, x[:, 0] * u, 0 * u), rng, size=1)

    def test_rehearsal_finds_the_best_actions_and_their_value(self, model, rng):
        policy = Rehearsal(model, PUPIL, blank_policy(1, 3), 0.5, rng).practise(30)
        outputs = policy.outputs_at(np.array([[-0.8], [0.8]]))
        assert outputs[:, 1:].argmax(axis=1).tolist() == [0, 2]
        np.testing.assert_allclose(outputs[:, 0], 1.6, rtol=0.15)

    def test_a_trial_keeps_a_good_champion_and_replaces_a_bad_one(self, model, rng):
        good = Rehearsal(model, PUPIL, blank_policy(1, 3), 0.5, rng).practise(3)
        bad = good._replace(weights=-good.weights)
        assert judge(model, [good], [bad], 0.5, rng)[0] is good
        assert judge(model, [bad], [good], 0.5, rng)[0] is good


def test_a_full_memory_thins_the_crowd_and_keeps_the_rare(rng):
    states = np.vstack([rng.normal(0, 0.01, (2 * KEPT, 1)), rng.uniform(1, 2, (100, 1))])
    nothing = np.zeros(len(states))
    rows = memory_of(states, nothing, nothing, states, nothing, rng).filled()[0]
    assert len(rows) == KEPT
    assert (rows[:, -1] >= 1).sum() == 100


def test_past_1500_steps_a_policy_has_seen_three_quarters_of_them():
    t = 1500
    while t < 1_000_000:
        assert t >= 0.75 * next_milestone(t)
        t = next_milestone(t)
