"""Against every policy of small MDPs, and linear algebra on larger ones."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fewstep as fs
from fewstep.envs import Finite, Grid
from fewstep.planning.mdp import mdp_of
from fewstep.planning.methods import METHODS
from fewstep.planning.optimum import optimal_values

seeds = st.integers(0, 10**6)


def small_mdp(rng, ending, states=4, actions=3):
    weights = rng.integers(3, size=(states, actions, states)) * (
        rng.random((states, actions, states)) < 0.4
    )
    weights += np.eye(states, dtype=int)[rng.integers(states, size=(states, actions))]
    moves, rewards = weights / weights.sum(2, keepdims=True), rng.integers(-2, 3, (states, actions))
    admissible = (rng.random((states, actions)) < 0.8) | (np.arange(actions) == 1)
    if ending:
        moves[-1], rewards[-1], admissible[-1] = np.eye(states)[-1], 0, True
    return moves, rewards, admissible


def every_policy(admissible):
    return map(np.array, itertools.product(*map(np.flatnonzero, admissible)))


def dense_values(moves, rewards, policy, gamma):
    states = np.arange(len(policy))
    system = np.eye(len(policy)) - gamma * moves[states, policy]
    return np.linalg.solve(system, rewards[states, policy])


def garnet(states, branching, seed=0):
    rng, pairs = np.random.default_rng(seed), 3 * states
    chances = rng.dirichlet(np.ones(branching), pairs).ravel()
    places = np.repeat(np.arange(pairs), branching), rng.integers(states, size=len(chances))
    return sparse.coo_array((chances, places), (pairs, states)), rng.random((states, 3))


@given(seeds, st.booleans(), st.sampled_from([0.3, 0.95]), st.sampled_from([3, 0.1, 1e-9]))
def test_the_error_bound_holds_for_values_and_policy(seed, ending, gamma, tolerance):
    moves, rewards, admissible = small_mdp(np.random.default_rng(seed), ending)
    env = Finite(moves, rewards, terminal=[3] * ending, admissible=admissible)
    best = np.max([dense_values(moves, rewards, p, gamma) for p in every_policy(admissible)], 0)
    for method in METHODS:
        solution = fs.solve(env, gamma, method=method, tolerance=tolerance)
        attained = dense_values(moves, rewards, solution.policy, gamma)
        assert admissible[np.arange(4), solution.policy].all()
        assert np.abs([solution.values - best, attained - best]).max() <= solution.error_bound
        assert solution.error_bound <= tolerance


@given(seeds, st.booleans(), st.sampled_from([0.5, 0.9999]), st.sampled_from([None, 1, 1e6]))
def test_bare_arrays_are_solved_from_any_guess(seed, ending, gamma, spread):
    rng = np.random.default_rng(seed)
    moves, rewards, admissible = small_mdp(rng, ending)
    moves[:, :, -1] *= not ending
    best = np.max([dense_values(moves, rewards, p, gamma) for p in every_policy(admissible)], 0)
    rows, paid = sparse.csr_array(moves.reshape(-1, 4)), np.where(admissible, rewards, -np.inf)
    guess = spread and rng.normal(0, spread, 4)
    values = optimal_values(mdp_of(rows, paid.ravel(), 3), gamma, guess)
    assert values == pytest.approx(best, rel=1e-7, abs=1e-6)


@given(seeds, st.sampled_from(list(METHODS)))
def test_undiscounted_optima_are_the_limit_of_discounted_ones(seed, method):
    rng = np.random.default_rng(seed)
    moves, rewards, admissible = small_mdp(rng, ending=True)
    rewards = np.where(moves[:, :, -1] > 0, rewards, np.minimum(rewards, 0))  # No cycle pays.
    env = Finite(moves, rewards, terminal=[3], start=3, admissible=admissible)
    best = np.max([dense_values(moves, rewards, p, 1 - 1e-9) for p in every_policy(admissible)], 0)
    best[best < -1e5] = -np.inf
    if (rewards[np.isinf(best)] > 0).any():
        rewards[np.isinf(best)] = -1
        env = Finite(moves, rewards, terminal=[3], start=3, admissible=admissible)
    solution = fs.solve(env, gamma=1, method=method)
    assert solution.values == pytest.approx(best, abs=1e-4)
    assert fs.policy_value(env, solution, gamma=1).values == pytest.approx(best, abs=1e-4)


@given(seeds)
def test_stochastic_policies_match_powers_of_their_chain(seed):
    rng = np.random.default_rng(seed)
    moves, rewards, _ = small_mdp(rng, ending=rng.random() < 0.5, states=6, actions=2)
    policy, start = rng.choice([0, 0.3, 1], 6), rng.dirichlet(np.ones(6))
    policy = np.column_stack([policy, 1 - policy])
    chain, earned = np.einsum("sa,sat->st", policy, moves), (policy * rewards).sum(1)
    env = Finite(moves, rewards, start=start)

    values = np.linalg.solve(np.eye(6) - 0.9 * chain, earned)
    scored = fs.policy_value(env, policy, gamma=0.9)
    assert scored.q == pytest.approx(rewards + 0.9 * moves @ values)
    assert scored.start_value == pytest.approx(start @ values)
    three = earned + chain @ earned + chain @ chain @ earned
    assert fs.policy_value(env, policy, gamma=1, steps=3).values == pytest.approx(three)
    limit = np.linalg.matrix_power((np.eye(6) + chain) / 2, 2**20)
    assert fs.average_reward(env, policy) == pytest.approx(start @ limit @ earned, abs=1e-8)


@pytest.mark.parametrize("gamma", [0.95, 0.9999])
@pytest.mark.parametrize(
    "env",
    [
        Finite(*garnet(700, 1)),
        Finite(*garnet(700, 4)),
        Finite(*garnet(700, 4), terminal=[5]),
        Grid(26, slip=0.5),
    ],
)
def test_larger_solutions_satisfy_bellmans_equation(env, gamma):
    tables = env.tables
    for method in ("auto", "policy-iteration"):
        solution = fs.solve(env, gamma, method=method, max_iterations=500)
        future = np.where(tables.terminated, 0, solution.values[tables.successor])
        q = np.bincount(tables.pair, tables.probability * (tables.reward + gamma * future))
        assert solution.q.ravel() == pytest.approx(q)
        residual = np.abs(q.reshape(env.states, -1).max(1) - solution.values).max()
        assert residual <= (1 - gamma) * solution.error_bound


def test_sparse_stays_sparse_even_where_factors_would_not():
    env = Finite(*garnet(30_000, 4))
    tracemalloc.start()
    solution = fs.solve(env, gamma=0.999)
    scored, average = fs.policy_value(env, solution, gamma=0.999), fs.average_reward(env, solution)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert np.abs(scored.values - solution.values).max() <= solution.error_bound
    assert average == pytest.approx(0.001 * solution.values.mean(), rel=1e-3)


def test_a_task_too_large_for_the_cache():
    moves, rewards = garnet(210_000, 2)
    solution = fs.solve(Finite(moves, rewards), gamma=0.5)
    q = rewards + 0.5 * (moves @ solution.values).reshape(rewards.shape)
    assert np.abs(q.max(axis=1) - solution.values).max() <= solution.error_bound


def test_single_precision_probabilities_do_not_leak_value():
    moves, _ = garnet(50, 4)
    solution = fs.solve(Finite(moves.astype(np.float32), np.ones((50, 3))), gamma=1 - 1e-6)
    assert solution.values == pytest.approx(1e6, rel=1e-8)


def test_a_task_keeps_its_own_copy_of_the_arrays():
    moves, rewards = garnet(50, 4)
    moves = moves.tocsr()
    env = Finite(moves, rewards)
    before = fs.solve(env).start_value
    moves.data[:], rewards[:] = 0, 0
    assert fs.solve(env).start_value == before


def test_interpreted_sweeps_agree_with_compiled_ones():
    env = Grid(3, slip=0.3)
    with fs.interpreted():
        interpreted = fs.solve(env, gamma=0.5)
    assert interpreted.values == pytest.approx(fs.solve(env, gamma=0.5).values, abs=1e-12)
