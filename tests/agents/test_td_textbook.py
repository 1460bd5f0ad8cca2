"""The later TD learners, against the cases in Sutton and Barto (2018) that have exact answers."""

import itertools

import numpy as np
import pytest
from gymnasium import spaces
from scipy import special, stats

import fewstep as fs
from fewstep.schedules import Harmonic


class TestExpectedSarsa:
    @pytest.mark.usefixtures("interpreted")
    @pytest.mark.parametrize(
        ("exploration", "chances"),
        [({"epsilon": 0.3}, [0.15, 0.85]), ({"temperature": 2.0}, special.softmax([1.0, 3.0]))],
    )
    def test_it_averages_over_the_admissible_actions(self, exploration, chances):
        agent = fs.agent("expected-sarsa", alpha=1.0, gamma=0.5, **exploration)
        run = fs.online(spaces.Discrete(2), spaces.Discrete(3), agent)
        for action, reward in enumerate([2.0, 100.0, 6.0]):
            run.start(1)
            run.step(0, reward, terminated=True, applied=action)
        run.start(0)
        run.step(1, 1.0, applied=0, mask=[1, 0, 1])
        assert run.parameters[0][0] == pytest.approx(1 + 0.5 * np.dot(chances, [2, 6]))

    def test_on_the_cliff_a_whole_step_gives_the_exact_values_of_its_own_policy(self):
        cliff = fs.envs.Grid.cliff_walking()
        agent = fs.agent("expected-sarsa", alpha=1.0, gamma=0.95, opposition="all")
        q = fs.train(cliff, agent, steps=500).parameters[0].reshape(-1, 4)
        policy = 0.1 / 4 + 0.9 * np.eye(4)[q.argmax(axis=1)]
        np.testing.assert_allclose(q[:37], fs.policy_value(cliff, policy, gamma=0.95).q[:37])


class TestMaximisationBias:
    """Example 6.7. From state 0, action 0 leads to ten gambles that each lose 0.1 on average."""

    def gambles(self):
        moves, rewards = np.zeros((4, 10, 4)), np.zeros((4, 10, 4))
        moves[0, 0, 1] = moves[0, 1:, 2] = moves[2:, :, 2] = 1
        moves[1, :, 2:], rewards[1, :, 2:] = 0.5, [-1.1, 0.9]
        admissible = np.ones((4, 10), bool)
        admissible[0, 2:] = False
        return fs.envs.Finite(moves, rewards, terminal=[2, 3], admissible=admissible)

    def test_q_learning_gambles_and_double_q_learning_does_not(self):
        def share_that_gamble(name):
            run, lengths = fs.Run(self.gambles(), fs.agent(name, alpha=0.1, gamma=1.0)), []
            for seed in range(100):
                run.restart(seed)
                lengths.append(run.train(episodes=300).session.episodes(last=300)[:, 1])
            return (np.array(lengths) == 2).mean(axis=0)

        single, double = share_that_gamble("q-learning"), share_that_gamble("double-q")
        assert single[15:40].mean() > 0.7 > 0.4 > double[15:40].mean()
        assert double[200:].mean() == pytest.approx(0.05, abs=0.04)  # Exploring alone gives 0.05.

    @pytest.mark.usefixtures("interpreted")
    def test_each_step_is_one_of_the_two_crossed_updates(self):
        rng, agent = np.random.default_rng(0), fs.agent("double-q", alpha=0.5, gamma=0.9)
        run, sides = fs.online(spaces.Discrete(2), spaces.Discrete(3), agent), []

        def estimates():
            mean, gap = (array.reshape(2, 3) for array in run.parameters)
            return np.stack([mean + gap, mean - gap])

        for t in range(200):
            state, action, successor = rng.integers([2, 3, 2])
            before, reward, ends = estimates(), rng.normal(), t < 60 or t % 7 == 0
            run.start(state)
            run.step(successor, reward, terminated=ends, applied=action)
            sides.append(own := np.abs(estimates() - before).sum(axis=(1, 2)).argmax())
            future = 0 if ends else before[1 - own, successor, before[own, successor].argmax()]
            before[own, state, action] += 0.5 * (reward + 0.9 * future - before[own, state, action])
            np.testing.assert_allclose(estimates(), before, atol=1e-12)
        assert 70 < sum(sides) < 130


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("lam", [0.0, 0.7, 1.0])
@pytest.mark.parametrize("dense", [False, True])
def test_true_online_sarsa_is_the_online_lambda_return_algorithm(lam, dense):
    """Section 12.4: after each step, the whole episode is learned again up to that horizon."""
    rng, gamma = np.random.default_rng(1), 0.9
    rows = rng.normal(size=(4, 3)) if dense else np.eye(4)
    features = fs.features.Lookup(rows) if dense else None
    settings = {"gamma": gamma, "lam": lam, "alpha": Harmonic(0.8, 20), "epsilon": 0.5}
    agent = fs.agent("true-online-sarsa", features=features, **settings)
    run, weights = (
        fs.online(spaces.Discrete(4), spaces.Discrete(2), agent),
        np.zeros(rows[0].size * 2),
    )

    def phi(state, action):
        return np.outer(rows[state], np.eye(2)[action]).ravel()

    for terminates in (True, False, True):
        first, began, steps, x = weights, run.steps, [], phi(0, run.start(0))
        for t in range(10):
            successor, reward, ends = rng.integers(4), rng.normal(), terminates and t == 9
            action = run.step(successor, reward, terminated=ends)
            x_next = 0 * x if ends else phi(successor, action)
            steps.append((x, reward, x_next @ weights))
            x, returns = x_next, [steps[-1][2]]
            for _, paid, value in reversed(steps):
                returns.insert(0, paid + gamma * ((1 - lam) * value + lam * returns[0]))
            weights = first
            for k, (seen, _, _) in enumerate(steps):
                alpha = 0.8 * 20 / (20 + began + k) / (seen @ seen)
                weights = weights + alpha * (returns[k] - seen @ weights) * seen
            np.testing.assert_allclose(run.parameters[0], weights, atol=1e-9)


class TestAccessControl:
    """Example 10.2. A state is the free servers and the customer, whom action 1 accepts."""

    @pytest.fixture
    def queue(self):
        moves, rewards = np.zeros((11, 4, 2, 11, 4)), np.zeros((11, 4, 2))
        for free, action in itertools.product(range(11), range(2)):
            left = max(free - action, 0)
            freed = stats.binom.pmf(np.arange(11 - left), 10 - left, 0.06)
            moves[free, :, action, left:] = freed[:, None] / 4
            rewards[free, :, action] = (free - left) * np.array([1, 2, 4, 8])
        return moves.reshape(44, 2, 44), rewards.reshape(44, 2)

    def gain(self, queue, policy):
        chain, paid = np.einsum("sa,sat->st", policy, queue[0]), (policy * queue[1]).sum(axis=1)
        return np.linalg.matrix_power(chain, 4096)[0] @ paid

    @pytest.mark.parametrize("opposition", [None, "type-1"])
    def test_differential_sarsa_learns_the_exact_average_reward(self, queue, opposition):
        relative = np.zeros(44)
        for _ in range(2000):
            best = (queue[1] + queue[0] @ relative).max(axis=1)
            optimum, relative = best[0], best - best[0]
        steps = {"alpha": Harmonic(0.1, 50_000), "beta": Harmonic(0.01, 10_000)}
        agent = fs.agent("differential-sarsa", opposition=opposition, **steps)
        weights, (average,) = fs.train(fs.envs.Finite(*queue), agent, steps=2_000_000).parameters
        greedy = np.eye(2)[weights.reshape(44, 2).argmax(axis=1)]
        assert average == pytest.approx(self.gain(queue, 0.05 + 0.9 * greedy), rel=0.02)
        assert self.gain(queue, greedy) == pytest.approx(optimum, rel=0.015)


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("name", ["double-q", "true-online-sarsa", "differential-sarsa"])
def test_a_file_holds_all_that_an_update_has_learned_also_under_an_initial_value(name, tmp_path):
    features = fs.features.Lookup(np.random.default_rng(0).random((9, 3)))
    agent = fs.agent(name, features=features, initial=3.0, opposition="type-1")
    whole = fs.train(fs.envs.Grid(size=3), agent, steps=7)
    whole.save(tmp_path / "run")
    loaded = fs.load(tmp_path / "run").train(9)
    np.testing.assert_equal(loaded.parameters, whole.train(9).parameters)
