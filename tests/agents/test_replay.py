import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator
from scipy.signal import lfilter
from scipy.stats import norm

from fewstep import DataError, LimitError, SettingError, TaskError
from fewstep.agents import Replay, SeasonalProblem
from fewstep.core.interpolation import interpolation
from fewstep.models.rollout import rollout
from fewstep.models.seasonal.context import ContextGrid
from fewstep.models.seasonal.forecast import fit_forecasts
from fewstep.models.seasonal.history import History
from fewstep.models.seasonal.system import SeasonalSystem
from fewstep.planning.seasonal.backup import back_up


def persistent(correlation, steps, seed=0):
    shocks = np.random.default_rng(seed).standard_normal(steps)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], shocks)


def guess(season, state, action, disturbance):
    return state, -((action - disturbance) ** 2)


GUESSING = SeasonalProblem(guess, [[0]], np.linspace(-3, 3, 121))


@given(st.integers(0, 1000))
def test_interpolation_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    grids = [np.cumsum(rng.uniform(0.1, 1, size)) for size in (2, 5, 3)]
    values = rng.normal(size=(2, 5, 3))
    points = [rng.uniform(grid[0], grid[-1], 9) for grid in grids]
    expected = RegularGridInterpolator(grids, values)(np.column_stack(points))
    assert interpolation(grids, points) @ values.ravel() == pytest.approx(expected)


def test_a_residual_is_the_error_of_a_fit_that_left_its_year_out():
    history = History(persistent(0.6, 40), 0, 1, memory=4)
    contexts, outcomes = history.pairs(0)
    for year, residual in enumerate(fit_forecasts(history, ridge=2)[0].residuals):
        x, y = np.delete(contexts, year, axis=0), np.delete(outcomes, year)
        weights = np.linalg.solve(x.T @ x + np.diag([0.2, 2]), x.T @ y)
        assert residual == pytest.approx(outcomes[year] - contexts[year] @ weights)


def test_borrowing_from_other_seasons_steadies_a_short_records_forecast():
    errors = []
    for seed in range(10):
        history = History(persistent(0.7, 12 * 8, seed), 0, 12, memory=6)
        for season, forecast in enumerate(fit_forecasts(history, ridge=1)):
            alone = np.linalg.lstsq(*history.pairs(season))[0]
            errors.append([np.sum((w - [0.7, 0]) ** 2) for w in (forecast.weights, alone)])
    borrowed, own = np.mean(errors, axis=0)
    assert borrowed < own / 4


@pytest.mark.parametrize("observed", [False, True])
def test_backups_match_plain_value_iteration_on_two_stores(observed):
    """Two stores, two seasons and a Markov disturbance, all on whole numbers."""

    def stores(season, state, moved, supply):
        upper, lower = state
        moved = np.minimum(moved, upper + supply)
        sold = np.minimum(lower + moved, 1 + season)
        after = np.minimum(upper + supply - moved, 2), np.minimum(lower + moved - sold, 1)
        return after, (1 + 2 * season) * sold - 0.3 * moved**2

    levels = np.array([[0.0, 2.0], [0.0, 1.0]])
    probabilities = np.random.default_rng(0).dirichlet([1, 1], size=(2, 1, 2))
    problem = SeasonalProblem(stores, [[0, 1, 2], [0, 1]], [0, 1, 2], 2, observed, gamma=0.8)
    system = SeasonalSystem(stores, Replay().model(np.arange(20.0), seasons=2))
    policy = back_up(
        problem, system, ContextGrid(levels, np.zeros((2, 1)), 0 * levels, 1), probabilities
    )

    value, action = np.zeros((2, 2, 3, 2)), np.zeros((2, 2, 3, 2))
    for _, m, j, upper, lower in itertools.product(*map(range, (60, *value.shape))):
        q = np.zeros((2, 3))
        for k, a in np.ndindex(q.shape):
            after, reward = stores(m, (upper, lower), a, int(levels[m, k]))
            q[k, a] = reward + 0.8 * value[1 - m, k, *after]
        chances = probabilities[m, 0, j]
        value[m, j, upper, lower] = chances @ q.max(axis=1) if observed else (chances @ q).max()
        action[m, j, upper, lower] = (q[j] if observed else chances @ q).round(9).argmax()
    value -= value.max(axis=(1, 2, 3), keepdims=True)
    assert policy.values[:, 0] == pytest.approx(value, abs=0.01)
    assert np.array_equal(policy.actions[:, 0], action)


def test_the_newsvendor_orders_the_critical_quantile_of_each_season():
    def shop(season, state, order, demand):
        return state, 4 * np.minimum(order, demand) - order

    means, spreads = np.array([50, 100]), np.array([5, 20])
    demands = np.random.default_rng(1).normal(means, spreads, size=(1500, 2)).ravel()
    problem = SeasonalProblem(shop, [[0]], np.arange(150), seasons=2)
    policy = Replay(spread=1, levels=41, averages=3).fit(problem, demands[1:], first_season=1)
    orders = [policy.action(season, [0], means[season - 1], 75) for season in (0, 1)]
    assert orders == pytest.approx(norm.ppf(0.75, means, spreads), rel=0.03)


def test_replay_sees_that_residuals_grow_with_the_level_and_normal_errors_do_not():
    rng, record = np.random.default_rng(0), np.zeros(3000)
    for step in range(1, len(record)):
        record[step] = 0.8 * record[step - 1] + rng.normal(0, 0.8 if record[step - 1] > 0 else 0.2)

    def cover(season, state, stock, need):
        return state, -stock - 10 * np.maximum(need - stock, 0)

    problem, best = (
        SeasonalProblem(cover, [[0]], np.linspace(-2, 2, 81)),
        -0.4 + 0.2 * norm.ppf(0.9),
    )
    policies = (Replay(prior=prior, bandwidth=0.2).fit(problem, record) for prior in (40, np.inf))
    replayed, normal = (policy.action(0, [0], -0.5, -0.4) for policy in policies)
    assert abs(replayed - best) < 0.06 < abs(normal - best)


@pytest.mark.parametrize("correlation", [0.8, 0.0, -0.5])
def test_it_learns_what_the_last_disturbance_foretells(correlation):
    policy = Replay().fit(GUESSING, persistent(correlation, 3000))
    for last in (-1.0, 1.0):
        usual = policy.context.usual_average(0, last)
        assert policy.action(0, [0], last, usual) == pytest.approx(correlation * last, abs=0.1)


def test_cross_validation_finds_a_long_memory_only_where_there_is_one():
    noise = persistent(0, 4000, seed=1)
    slow, quick = (Replay().tuned(persistent(c, 4000) + noise) for c in (0.997, 0.7))
    # The Kalman filters of these two signals remember about 14 steps and 2.
    assert (slow.memory, quick.memory) == (12, 6)


def test_the_policy_follows_a_change_of_units():
    record = persistent(0.7, 200)
    moved = SeasonalProblem(guess, [[0]], 1000 * GUESSING.actions + 5)
    expected = 1000 * Replay().fit(GUESSING, record).actions + 5
    assert Replay().fit(moved, 1000 * record + 5).actions == pytest.approx(expected)


@pytest.mark.parametrize("observed", [False, True])
def test_a_context_holds_nothing_from_later_steps(observed):
    record = persistent(0.5, 60)
    grid, changed = Replay().model(record, 2, 3).history.grid(21, 7), record.copy()
    changed[30:] += 1
    before, after = (np.array(grid.along(each, 2, observed)) for each in (record, changed))
    first_step_to_differ = 1 + np.flatnonzero((before != after).any(axis=0))[0]
    assert first_step_to_differ == (30 if observed else 31)


def test_rollouts_in_the_model_have_the_records_seasons_and_persistence():
    means, spreads = np.array([10, 50, 20]), np.array([1, 8, 3])
    record = (means + spreads * persistent(0.7, 3000).reshape(-1, 3)).ravel()
    inflow = Replay(spread=1, bandwidth=3).model(record, seasons=3)
    tank = SeasonalSystem(lambda m, s, drawn, q: ([s[0] + q - drawn], q * (m == 1)), inflow)
    starts = np.tile([[0.0, 27, 20, 0], [1.0, 27, 10, 0]], (300, 1))
    steps = list(rollout(tank, lambda s: np.ones(len(s)), starts, 30, np.random.default_rng(0)))
    drawn = np.array([step.disturbances for step in steps])
    assert steps[-1].successors[:, 3] == pytest.approx(drawn.sum(axis=0) - 30)
    assert steps[0].rewards == pytest.approx(drawn[0] * starts[:, 0])
    years = record.reshape(-1, 3)
    scores = (drawn[12:, ::2].T.reshape(-1, 3) - years.mean(axis=0)) / years.std(axis=0)
    assert scores.mean(axis=0) == pytest.approx([0] * 3, abs=0.15)
    assert scores.std(axis=0) == pytest.approx([1] * 3, abs=0.1)
    assert np.corrcoef(scores.T)[[0, 1], [1, 2]] == pytest.approx(0.7, abs=0.07)


@pytest.mark.parametrize("seed", range(5))
def test_a_monotone_policy_is_the_best_of_all_that_never_fall(seed):
    rewards = np.random.default_rng(seed).normal(size=(5, 4))

    def table(season, state, action, disturbance):
        return state, rewards[state[0].astype(int), action.astype(int)]

    problem = SeasonalProblem(table, [range(5)], range(4), gamma=0, monotone=True)
    rising = itertools.combinations_with_replacement(range(4), 5)
    best = max(rising, key=lambda actions: rewards[range(5), actions].sum())
    assert (Replay(levels=2, averages=1).fit(problem, np.arange(9.0)).actions == best).all()


def test_values_that_never_settle_are_not_passed_off_as_settled():
    def swing(season, state, action, disturbance):
        return [1 - state[0]], state[0]

    with pytest.warns(UserWarning, match="not settled after 600 cycles"):
        Replay(levels=2, averages=1).fit(SeasonalProblem(swing, [[0, 1]], [0]), np.arange(9.0))


def test_gaps_ties_and_a_constant_record_are_fine():
    record = np.maximum(persistent(0.5, 300), 0)
    record[100:150] = np.nan
    assert Replay().fit(GUESSING, record).actions.min() >= 0
    assert Replay().fit(GUESSING, np.full(20, 2.0)).actions == pytest.approx(2)


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: Replay(memory=0.5), SettingError, "memory"),
        (lambda: Replay(bandwidth=np.nan), SettingError, "bandwidth"),
        (lambda: Replay().fit(GUESSING, [1, 2, 3]), DataError, "at least 4"),
        (lambda: Replay().fit(GUESSING, [1, 2, 3, 4, np.inf]), DataError, "finite"),
        (lambda: SeasonalProblem(guess, [0, 1], [0]), SettingError, "increasing grids"),
        (lambda: SeasonalProblem(guess, [[0]], [[0], [1]], 3), SettingError, "actions"),
        (lambda: fit(guess, [range(10_000)] * 2), LimitError, "coarser"),
        (lambda: fit(lambda m, s, a, q: (s, q * np.nan), [[0]]), TaskError, "not finite"),
        (lambda: fit(lambda m, s, a, q: (s[0] + q, a), [[0]]), TaskError, "list of 1"),
    ],
)
def test_mistakes_are_named(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()


def fit(equation, states):
    return Replay().fit(SeasonalProblem(equation, states, [0, 1]), np.arange(20.0))
