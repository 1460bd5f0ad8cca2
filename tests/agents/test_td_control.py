import numpy as np
import pytest
from gymnasium import spaces
from toys import same_run

import fewstep as fs
from fewstep.schedules import Exponential, Harmonic, Linear, rate


def online(name, states=5, actions=2, **settings):
    agent = fs.agent(name, **{"alpha": 0.5, "gamma": 0.9, **settings})
    return fs.online(spaces.Discrete(states), spaces.Discrete(actions), agent)


def table(run, actions=2):
    return run.parameters[0].reshape(-1, actions)


@pytest.mark.usefixtures("interpreted")
class TestRules:
    def test_q_learning_bootstraps_from_the_best_action(self):
        run = online("q-learning")
        run.start(1)
        run.step(2, 4.0, terminated=True, applied=1)
        run.start(0)
        run.step(1, 1.0, applied=0)
        assert table(run)[:2].tolist() == [[0.5 * (1 + 0.9 * 2), 0], [0, 2]]

    def test_sarsa_bootstraps_from_the_action_it_then_takes(self):
        seen = set()
        for seed in range(12):
            agent = fs.agent("sarsa", alpha=0.5, gamma=0.9, epsilon=1.0)
            run = fs.online(spaces.Discrete(3), spaces.Discrete(2), agent, seed=seed)
            run.start(1)
            run.step(2, 4.0, terminated=True, applied=1)
            run.start(0)
            seen.add(action := run.step(1, 1.0, applied=0))
            assert table(run)[0, 0] == 0.5 * (1 + 0.9 * 2 * action)
        assert seen == {0, 1}

    @pytest.mark.parametrize("name", ["q-lambda", "sarsa-lambda"])
    def test_a_trace_does_not_outlive_a_truncation(self, name):
        run = online(name)
        run.start(0)
        run.step(1, 0.0)
        run.step(2, 0.0, truncated=True)
        run.start(3)
        run.step(4, 1.0)
        assert np.count_nonzero(table(run)) == 1

    @pytest.mark.parametrize(("action", "reaches_back"), [(0, False), (1, True)])
    def test_watkins_cuts_at_the_exploratory_action(self, action, reaches_back):
        run = online("q-lambda", lam=0.8)
        run.start(1)
        run.step(4, 2.0, terminated=True, applied=1)
        run.start(0)
        run.step(1, 0.0, applied=0)
        before = table(run)[0, 0]
        run.step(4, 8.0, terminated=True, applied=action)
        assert table(run)[0, 0] - before == pytest.approx(0.5 * 7 * 0.72 if reaches_back else 0)

    @pytest.mark.parametrize(("trace", "eligibility"), [("accumulating", 1.45), ("replacing", 1)])
    def test_a_revisit_accumulates_or_replaces(self, trace, eligibility):
        run = online("sarsa-lambda", actions=1, lam=0.5, trace=trace)
        run.start(0)
        run.step(0, 0.0)
        run.step(1, 1.0, terminated=True)
        assert run.value(0) == pytest.approx(0.5 * eligibility)

    @pytest.mark.parametrize("names", [("q-lambda", "q-learning"), ("sarsa-lambda", "sarsa")])
    def test_lambda_zero_is_the_one_step_learner(self, names):
        env = fs.envs.Grid(size=4, slip=0.1)
        traced = fs.train(env, fs.agent(names[0], lam=0), steps=500)
        assert same_run(traced, fs.train(env, names[1], steps=500))

    def test_tied_leaders_are_explored_evenly_and_evaluated_repeatably(self):
        run = online("q-learning", actions=3, alpha=1.0, epsilon=0.0)
        for action in (0, 1):
            run.start(0)
            run.step(1, 1.0, terminated=True, applied=action)
        counts = np.bincount([run.start(0) for _ in range(2000)], minlength=3)
        assert counts[2] == 0
        assert abs(counts[0] - 1000) < 90
        assert {run.policy(0) for _ in range(20)} == {0}

    @pytest.mark.parametrize(
        ("settings", "chance"), [({"epsilon": 0.3}, 0.85), ({"temperature": 2.0}, 0.62246)]
    )
    def test_exploration_has_the_stated_probabilities(self, settings, chance):
        run = online("q-learning", alpha=1.0, **settings)
        run.start(0)
        run.step(1, 1.0, terminated=True, applied=1)
        assert np.mean([run.start(0) for _ in range(4000)]) == pytest.approx(chance, abs=0.025)

    @pytest.mark.parametrize("features", ["tiles", "radial", "fourier"])
    def test_alpha_and_initial_mean_the_same_for_any_features(self, features):
        agent = fs.agent("q-learning", alpha=0.25, initial=3.0, features=features)
        run = fs.online(spaces.Box(0, 1, (2,)), spaces.Discrete(1), agent)
        assert run.value([0.3, 0.6]) == pytest.approx(3.0)
        run.start([0.3, 0.6])
        run.step([0.9, 0.9], 7.0, terminated=True)
        assert run.value([0.3, 0.6]) == pytest.approx(4.0)

    @pytest.mark.parametrize("matrix", [np.eye(3), [[1, 0], [0, 1], [1, 1]], [[0.5], [0], [-2]]])
    def test_initial_holds_for_features_with_no_constant(self, matrix):
        run = online("q-learning", 3, 1, initial=5, features=fs.features.Lookup(matrix))
        assert [run.value(state) for state in range(3)] == [5, 5, 5]
        run.start(0)
        run.step(1, 2.0)
        assert run.value(0) == pytest.approx(5 + 0.5 * (2 + 0.9 * 5 - 5))
        run.start(0)
        run.step(1, 1.75, terminated=True)
        assert run.value(0) == pytest.approx(3.75)


def test_live_traces_match_dense_ones():
    env, alpha, gamma, lam = fs.envs.Grid(size=12, slip=0.1), 0.3, 0.99, 0.8
    agent = fs.agent("sarsa-lambda", alpha=alpha, gamma=gamma, lam=lam)
    run = fs.train(env, agent, steps=6000, record=True)
    rows = run.session.trainee.recorder.rows[:6000]
    actions = [*rows[1:, 0].astype(int), run.session.action]
    q, z = np.zeros((144, 4)), np.zeros((144, 4))
    for (action, reward, done, _, state, successor), following in zip(rows, actions, strict=True):
        pair = int(state), int(action)
        z *= gamma * lam
        z[pair] = 1
        q += alpha * (reward + (0 if done else gamma * q[int(successor), following]) - q[pair]) * z
        z *= not done
    np.testing.assert_allclose(table(run, 4), q, rtol=0, atol=1e-6)


def test_on_the_cliff_q_learning_finds_the_optimum_and_sarsa_earns_more():
    q, sarsa = (
        fs.train(
            fs.envs.Grid.cliff_walking(), fs.agent(name, gamma=1.0, alpha=0.1), episodes=20_000
        )
        for name in ("q-learning", "sarsa")
    )
    online_q, online_sarsa = (run.episodes["return"][2000:].mean() for run in (q, sarsa))
    assert q.evaluate(1).mean == -13
    assert online_q == pytest.approx(-50.80, abs=2.5)
    assert online_sarsa > online_q + 20


def test_in_the_wind_q_learning_finds_the_optimum():
    run = fs.train(fs.envs.Grid.windy(), fs.agent("q-learning", gamma=1.0), episodes=20_000)
    assert run.evaluate(1).mean_length == 15
    assert run.episodes["length"][5000:].mean() == pytest.approx(17.053, abs=0.15)


def test_q_learning_solves_taxi():
    assert (
        fs.train(
            "fewstep/ToyText-v0", "q-learning", steps=500_000, env_options={"source": "Taxi-v4"}
        )
        .evaluate(1000)
        .mean
        >= 7.5
    )


def test_tile_coded_sarsa_climbs_the_mountain(tmp_path):
    run = fs.train("fewstep/MountainCar-v0", "sarsa-lambda", steps=100_037)
    run.save(tmp_path / "car")
    assert run.evaluate(50).mean > -150
    assert same_run(fs.load(tmp_path / "car").train(500), run.train(500))


def test_divergence_names_the_step_and_the_setting():
    run = fs.Run(fs.envs.Grid(size=4), fs.agent("q-learning", alpha=5.0))
    with pytest.raises(fs.DivergenceError, match=r"at step [\d,]+\. Lower alpha"):
        run.train(100_000)
    with pytest.raises(fs.DivergenceError):
        run.policy(0)


@pytest.mark.parametrize(
    ("schedule", "t", "value"),
    [
        (Harmonic(0.1, 1, 2 / 3), 8, 0.02),
        (Harmonic(0.01, 1e6), 1e6, 0.005),
        (Linear(1, 0.2, 100), 50, 0.6),
        (Linear(1, 0.2, 100), 500, 0.2),
        (Exponential(1, 0.2, 10), 20, 0.4),
    ],
)
def test_schedules(schedule, t, value):
    assert rate("alpha", schedule).at(t) == pytest.approx(value)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("q-learning", {"alpha": -0.1}, "alpha must be at least 0"),
        ("sarsa", {"epsilon": Linear(2, 0, 10)}, "epsilon must be"),
        ("sarsa", {"lam": 0.5}, "Unknown sarsa setting 'lam'"),
        ("sarsa", {"heat": 1}, "choices are: alpha, epsilon, features.*temperature"),
        ("expected-sarsa", {"epsilon": 0.1, "temperature": 1}, "Give epsilon or temperature"),
        ("true-online-sarsa", {"trace": "replacing"}, "use sarsa-lambda"),
        ("q-lambda", {"lamb": 0.5}, "Did you mean 'lam'"),
        ("ac-rlstd", {"rho": 0}, "rho must be above 0"),
        ("ac-td", {"preset": "book"}, "Unknown preset"),
        ("qlearning", {}, "Did you mean 'q-learning'"),
        ("sarsa", {"opposition": "type-3"}, "Unknown opposition"),
        ("sarsa", {"alpha": {"kind": "linear", "start": 1}}, "needs the setting end"),
    ],
)
def test_bad_settings_are_refused_by_name(name, settings, message):
    with pytest.raises(fs.SettingError, match=message):
        fs.agent(name, **settings)


def test_the_greedy_policy_does_not_circle_on_ties_that_training_seldom_meets():
    # With α = 1 the values are exact, so many tie. The first action is "up", into the edge.
    agent = fs.agent("q-learning", alpha=1.0)
    runs = [fs.train(fs.envs.Grid(size=30), agent, steps=300_000, seed=seed) for seed in range(10)]
    assert sum(run.evaluate(1).mean == -58 for run in runs) >= 9
