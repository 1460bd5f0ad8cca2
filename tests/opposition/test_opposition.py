import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from toys import Corridor, same_run

import fewstep as fs
from fewstep.schedules import Harmonic

LEARNERS = ["q-learning", "sarsa", "q-lambda", "sarsa-lambda"]


def backed_up(opposition, table=None, state=1, action=0, **settings):
    """The pairs that one step in a world of 5 states and 4 actions asks the equation about."""
    asked = []

    def equation(state, action, disturbance):
        asked.append((state, action))
        return 0, 100.0, True

    agent = fs.agent(
        "q-learning", opposition=opposition, outcomes=fs.Equation(equation), **settings
    )
    run = fs.online(spaces.Discrete(5), spaces.Discrete(4), agent)
    run.session.trainee.learner.weights[:] = 0.0 if table is None else np.ravel(table)
    run.start(state)
    run.step(0, 100.0, terminated=True, applied=action)
    assert asked[0] == (state, action)  # the check of the equation against the real step
    return asked[1:]


@pytest.mark.usefixtures("interpreted")
class TestPairs:
    def test_type_1_mirrors_the_input(self):
        assert backed_up("type-1") == [(1, 3), (3, 0), (3, 3)]
        assert backed_up("type-1", scope="actions") == [(1, 3)]
        assert backed_up("type-1", scope="states") == [(3, 0)]
        assert backed_up("type-1", state=2) == [(2, 3)]

    def test_type_2_mirrors_the_value_as_it_was_before_the_update(self):
        table = [[9, 0, 0, 0], [2, 0, 1, 7], [0, 0, 0, 0], [0, 0, 5, 0], [0.5, 1.8, 0, 2]]
        assert backed_up("type-2", table, action=2) == [(1, 3), (4, 2), (4, 3)]

    def test_random_makes_as_many_backups_and_all_makes_every_one(self):
        pairs = backed_up("random", state=0)
        assert len(set(pairs) - {(0, 0)}) == len(pairs) == 3
        assert {*backed_up("all"), (1, 0)} == set(np.ndindex(5, 4))
        assert len(backed_up("all")) == 19

    def test_the_grid_declares_left_as_the_opposite_of_right(self):
        run = fs.train(
            fs.envs.Grid(size=4),
            fs.agent("q-learning", opposition="type-1", scope="actions"),
            steps=1,
        )
        assert np.flatnonzero(run.parameters[0]).tolist() in ([0, 2], [1, 3])

    def test_the_season_is_not_the_operators_to_vary(self):
        run = fs.train(
            fs.envs.Reservoir(), fs.agent("sarsa", opposition="all", initial=1.0), steps=1
        )
        changed = (run.parameters[0].reshape(12, 21, 11) != 1.0).reshape(-1, 11)
        assert np.array_equal(changed[:21], ~run.env.forbidden[:21])
        assert not changed[21:].any()

    def test_extra_backups_leave_the_real_trace_alone(self):
        agent = fs.agent("sarsa-lambda", opposition="all")
        run = fs.train(fs.envs.Grid(size=4), agent, steps=3)
        assert run.session.trainee.learner.trace.z.entries() <= 3

    @pytest.mark.parametrize("name", [*LEARNERS, "ac-rlstd"])
    def test_with_opposition_off_each_learner_is_its_base(self, name):
        env = fs.envs.Grid(size=2, slip=0.2)
        off = fs.train(env, fs.agent(name, opposition="none"), steps=60)
        assert same_run(off, fs.train(env, name, steps=60))
        assert not same_run(off, fs.train(env, fs.agent(name, opposition="type-1"), steps=60))

    def test_the_equation_is_the_same_through_gymnasium(self):
        agent = fs.agent("q-learning", opposition="type-1")
        through = fs.train(gymnasium.make("fewstep/Grid-v0", size=4), agent, steps=200)
        assert same_run(through, fs.train(fs.envs.Grid(size=4), agent, steps=200))


@pytest.mark.parametrize(
    "settings",
    [
        {"opposition": "type-1"},
        {"opposition": "type-2"},
        {"opposition": "type-2", "values": "approximator"},
        {"opposition": "random"},
        {"opposition": "all"},
    ],
    ids=str,
)
def test_with_true_outcomes_q_learning_reaches_q_star_on_a_slippery_grid(settings):
    env = fs.envs.Grid(size=4, slip=0.3)
    agent = fs.agent("q-learning", gamma=0.9, epsilon=0.5, alpha=Harmonic(0.5, 500), **settings)
    learned = fs.train(env, agent, steps=800_000).parameters[0].reshape(16, 4)
    np.testing.assert_allclose(learned, fs.solve(env, gamma=0.9).q, atol=0.05)


@pytest.mark.parametrize("opposition", ["type-1", "all", "mirror"])
def test_a_critic_stays_on_policy_under_opposition(opposition):
    # The policy leans right, so an unweighted mirror image or extra action would bias its value.
    transitions = np.zeros((7, 2, 7))
    for cell in range(1, 6):
        transitions[cell, [0, 1], [cell - 1, cell + 1]] = 1
    env = fs.envs.Finite(transitions, np.full((7, 2), -1.0), terminal=[0, 6], start=3)
    policy = np.tile([0.35, 0.65], (7, 1))
    agent = fs.agents.ActorCritic(
        actor=fs.agents.FixedPolicy(policy), gamma=1.0, opposition=opposition
    )
    run = fs.train(env, agent, steps=200_000)
    moves = np.einsum("sa,sat->st", policy, transitions)[1:6, 1:6]
    exact = np.linalg.solve(np.eye(5) - moves, -np.ones(5))
    np.testing.assert_allclose([run.value(cell) for cell in range(1, 6)], exact, rtol=0.03)


def test_mirroring_cuts_the_episodes_to_a_first_balance_by_a_third():
    def episodes(opposition, seed):
        agent = fs.agent("ac-rlstd", opposition=opposition)
        run = fs.train("fewstep/InvertedPendulum-v0", agent, steps=3000, seed=seed)
        return run.episodes["terminated"].cumprod().sum()

    plain, mirrored = (
        np.median([episodes(o, seed) for seed in range(10)]) for o in (None, "type-1")
    )
    assert mirrored < plain * 2 / 3


def test_learned_outcomes_speed_up_a_black_box():
    def score(opposition):
        agent = fs.agent("q-learning", alpha=1.0, opposition=opposition)
        return fs.train("Taxi-v4", agent, steps=8000).evaluate(50).mean

    assert score("all") > 7 > score(None) + 50


def test_an_equation_of_your_own_gets_the_disturbance_in_the_compiled_loop():
    env = Corridor(left_reward=0.0, slip=0.2)
    agent = fs.agent("q-learning", opposition="all", outcomes=fs.Equation(env.equation))
    run = fs.train(env, agent, steps=300)
    assert [run.policy(cell) for cell in range(2, 6)] == [1] * 4

    blind = fs.Equation(lambda cell, action, slipped: env.equation(cell, action, False))
    run = fs.Run(env, fs.agent("q-learning", opposition="all", outcomes=blind))
    with pytest.raises(fs.ContradictionError, match=r"At step \d+: The declared equation is wrong"):
        run.train(300)
    with pytest.raises(fs.ContradictionError):
        run.policy(3)

    with pytest.raises(ZeroDivisionError):
        fs.train(
            env, fs.agent("q-learning", opposition="all", outcomes=fs.Equation(lambda *_: 1 / 0))
        )


def mirrored(env, symmetry, steps, seed=0):
    agent = fs.agent("q-learning", opposition="type-1", outcomes=symmetry)
    return fs.train(env, agent, steps=steps, seed=seed)


@pytest.mark.parametrize("slip", [0.0, 0.2])
def test_a_discrete_symmetry_is_checked_against_the_steps(slip):
    symmetry = fs.Symmetry(lambda cell: 6 - cell, lambda action: 1 - action)
    for seed in range(3):
        assert mirrored(Corridor(slip=slip), symmetry, 3000, seed).steps == 3000
    for env, declared in [
        (Corridor(left_reward=0.9, slip=slip), symmetry),
        (Corridor(slip=slip), fs.Symmetry(lambda cell: 6 - cell, lambda action: action)),
    ]:
        with pytest.raises(fs.ContradictionError, match="symmetry is wrong"):
            mirrored(env, declared, 3000)


def test_a_continuous_symmetry_is_checked_against_the_steps():
    pendulum = gymnasium.make("fewstep/InvertedPendulum-v0")
    for seed in range(3):
        assert (
            mirrored(pendulum, fs.Symmetry(lambda s: -s, lambda a: 2 - a), 2000, seed).steps == 2000
        )
    with pytest.raises(fs.ContradictionError, match="symmetry is wrong"):
        mirrored(pendulum, fs.Symmetry(lambda s: -s, lambda a: a), 2000)
    with pytest.raises(fs.ContradictionError, match="symmetry is wrong"):
        mirrored(
            "MountainCar-v0", fs.Symmetry(lambda s: [-0.6 - s[0], -s[1]], lambda a: 2 - a), 5000
        )


def test_settings_that_cannot_work_are_refused():
    with pytest.raises(fs.SettingError, match="needs type-1"):
        fs.agent("sarsa", opposition="all", outcomes="symmetry")
    with pytest.raises(fs.SettingError, match="declares no equation"):
        fs.Run("Taxi-v4", fs.agent("sarsa", opposition="all", outcomes="equation"))


@pytest.mark.parametrize(("low", "high"), [(0, 5), (0, 5e8), (-3e12, 1e12), (1e9, 1e9 + 4)])
def test_type_1_mirrors_in_any_units(low, high, interpreted):
    asked = set()

    def equation(state, action, disturbance):
        asked.add((state[0], float(action[0])))
        return state, 0.0, False

    agent = fs.agent("q-learning", opposition="type-1", outcomes=fs.Equation(equation))
    box, quarter = spaces.Box(low, high, (1,), float), (high - low) / 4
    run = fs.online(box, box, agent)
    run.start([low + quarter])
    run.step([low + quarter], 0.0, applied=low)
    assert asked == {(x, u) for x in (low + quarter, high - quarter) for u in (low, high)}
