import numpy as np
import pytest
from gymnasium import spaces
from scipy.special import softmax
from toys import same_run

import fewstep as fs
from fewstep.agents import ActorCritic, FixedPolicy, Gibbs
from fewstep.critics import ILSTD, LSTD, RLSTD, TD
from fewstep.schedules import Harmonic

PENDULUM = "fewstep/InvertedPendulum-v0"


def gaussians(state):
    centres = [(a, v) for a in (-np.pi / 4, 0, np.pi / 4) for v in (-1, 0, 1)]
    return np.array([1, *np.exp(-0.5 * ((np.array(state) - centres) ** 2).sum(axis=1))])


def test_the_paper_preset_follows_the_papers_equations(interpreted):
    run = fs.train(PENDULUM, fs.agent("ac-rlstd", preset="paper"), steps=400, record=True)
    w, z, f, theta = np.zeros(10), np.zeros(10), 500 * np.eye(10), np.zeros((3, 10))
    for t, (action, reward, fell, _, *ends) in enumerate(run.session.trainee.recorder.rows[:400]):
        x = gaussians(ends[:2])
        d, z = x - 0.95 * (not fell) * gaussians(ends[2:]), 0.95 * 0.8 * z + x
        gain = f @ z / (1 + d @ f @ z)
        w, f = w + gain * (reward - d @ w), f - np.outer(gain, d @ f)
        psi = np.outer(np.eye(3)[int(action)] - softmax(theta @ x), x)
        theta += 0.01 * 1e6 / (1e6 + t) * (reward - d @ w) * psi
        z *= not fell
    np.testing.assert_allclose(run.parameters[0], w, atol=1e-8)
    np.testing.assert_allclose(run.parameters[1], theta.ravel(), atol=1e-8)


@pytest.mark.usefixtures("interpreted")
def test_the_natural_gradient_is_the_inverse_fisher_times_the_score():
    actor = Gibbs(0.7, "natural", normalised=False, damping=2.0, entropy=0.0)
    agent = ActorCritic(TD(0.0), actor, gamma=0.0)
    run = fs.online(spaces.Discrete(1), spaces.Discrete(3), agent)
    theta, fisher, action = np.zeros(3), 2.0 * np.eye(3), run.start(0)
    for reward in np.random.default_rng(0).normal(size=20):
        psi = np.eye(3)[action] - softmax(theta)
        fisher += np.outer(psi, psi)
        theta += 0.7 * reward * np.linalg.solve(fisher, psi)
        action = run.step(0, reward)
    np.testing.assert_allclose(run.parameters[1], theta, atol=1e-12)


def test_the_defaults_balance_the_noisy_pendulum_and_the_papers_do_not():
    def balanced(agent, seed):
        run = fs.train(PENDULUM, agent, episodes=100, steps=15_000, seed=seed)
        return run.evaluate(10).mean_length >= 950

    assert sum(balanced("ac-rlstd", seed) for seed in range(10)) >= 9
    assert not any(balanced(fs.agent("ac-rlstd", preset="paper"), seed) for seed in range(10))


def test_the_defaults_find_the_goal_beyond_the_cliff():
    runs = (
        fs.train(fs.envs.Grid.cliff_walking(), "ac-rlstd", steps=20_000, seed=s) for s in range(4)
    )
    assert all(run.evaluate(1, max_steps=99).mean >= -17 for run in runs)


def test_curiosity_leaves_the_critic_alone(interpreted):
    curious, plain = (fs.agent("ac-rlstd", beta=0.0, curiosity=weight) for weight in (4.0, 0.0))
    assert same_run(*(fs.train(fs.envs.Grid(size=3), it, steps=50) for it in (curious, plain)))


def test_it_learns_gymnasiums_cart_pole():
    assert fs.train("CartPole-v1", "ac-rlstd", steps=15_000).evaluate(10).mean > 150


def test_the_defaults_do_not_depend_on_the_scale_of_rewards(interpreted):
    small, large = (fs.envs.Grid(size=3, step_reward=reward) for reward in (-(2.0**-10), -1024.0))
    runs = [fs.train(env, "ac-rlstd", steps=200) for env in (small, large)]
    np.testing.assert_allclose(runs[0].parameters[1], runs[1].parameters[1])


CRITICS = [TD(Harmonic(0.5, 300)), LSTD(), RLSTD(), ILSTD(), ILSTD(selection="random")]


@pytest.mark.parametrize("critic", CRITICS, ids=repr)
def test_a_critic_alone_finds_boyans_weights(critic):
    chain = fs.envs.BoyanChain()
    agent = ActorCritic(critic, FixedPolicy(), 1.0, features=fs.features.Lookup(chain.features))
    weights = fs.train(chain, agent, episodes=5000).parameters[0]
    np.testing.assert_allclose(weights, [-24, -16, -8, 0], atol=0.25)


def test_a_critic_alone_finds_the_values_of_the_random_walk():
    run = fs.train(fs.envs.RandomWalk(), ActorCritic(RLSTD(), FixedPolicy(), 1.0), episodes=5000)
    values = [run.value(state) for state in range(1, 20)]
    np.testing.assert_allclose(values, (np.arange(1, 20) - 10) / 10, atol=0.04)


def test_a_critic_alone_evaluates_a_given_policy(interpreted):
    right_then_down = [1, 1, 2] * 3
    agent = ActorCritic(LSTD(1e9), FixedPolicy(right_then_down), gamma=1.0)
    assert fs.train(fs.envs.Grid(size=3), agent, episodes=2).value(0) == pytest.approx(-4)


def test_sparse_ilstd_grows_its_matrix_and_goes_on_exactly(tmp_path):
    agent = fs.agent("ac-ilstd", features=fs.features.Tiles(8, 12), lam=0.9)
    run = fs.train("fewstep/MountainCar-v0", agent, steps=1500)
    run.save(tmp_path / "car")
    assert same_run(fs.load(tmp_path / "car").train(1500), run.train(1500))
    assert same_run(run, fs.train("fewstep/MountainCar-v0", agent, steps=3000))
