import gymnasium
import numpy as np
import pytest
from scipy import sparse

import fewstep as fs
from fewstep.core.rng import seeded
from fewstep.envs import Finite, Grid, Reservoir, ToyText


def test_the_cliff_is_gymnasiums():
    grid, theirs = Grid.cliff_walking().dynamics, gymnasium.make("CliffWalking-v1").unwrapped.P
    for state in range(37):
        for action in range(4):
            assert grid.outcome(state, action, 0) == tuple(theirs[state][action][0][1:])


def test_walls_block_and_wind_pushes():
    grid = Grid(map="..#G\n.#..\nS...", wind=[0, 1, 2, 0]).dynamics
    assert grid.outcome(4, 1, 0)[0] == 4
    assert grid.outcome(9, 1, 0)[0] == 6
    assert grid.outcome(10, 1, 0) == (3, -1.0, True)


@pytest.mark.parametrize(
    ("env", "state", "action"),
    [(Grid(size=4, slip=0.3), 5, 1), (Reservoir(), 30, 4), (ToyText("FrozenLake-v1"), 14, 2)],
    ids=["grid", "reservoir", "lake"],
)
def test_sampling_follows_the_tables(env, state, action):
    tables, dynamics, rng = env.tables.checked(), env.dynamics, seeded(0)
    drawn = np.array(
        [dynamics.outcome(state, action, dynamics.disturbance(state, rng)) for _ in range(4000)]
    )
    listed = tables.pair == state * env.actions + action
    chances = np.bincount(tables.successor[listed], tables.probability[listed], env.states)
    np.testing.assert_allclose(
        np.bincount(drawn[:, 0].astype(int), minlength=env.states) / 4000, chances, atol=0.03
    )
    assert drawn[:, 1].mean() == pytest.approx(
        tables.probability[listed] @ tables.reward[listed], abs=0.03
    )


def test_toy_text_keeps_its_time_limit_and_masks():
    taxi, original = ToyText("Taxi-v4"), gymnasium.make("Taxi-v4").unwrapped
    assert taxi.max_steps == 200
    assert (~taxi.forbidden[123]).tolist() == original.action_mask(123).astype(bool).tolist()
    with pytest.raises(fs.TaskError, match="does not list its outcomes"):
        ToyText("CartPole-v1")


def test_dense_and_sparse_tables_are_the_same_task(interpreted, tmp_path):
    rng = np.random.default_rng(0)
    transitions, rewards = rng.dirichlet(np.ones(4), (4, 2)), rng.normal(size=(4, 2))
    values = []
    for given_as in (transitions, sparse.csr_matrix(transitions.reshape(8, 4))):
        env = Finite(given_as, rewards, terminal=[3], start=[0.5, 0.5, 0, 0])
        fs.train(env, "sarsa", steps=50).save(tmp_path / "run")
        values.append(fs.load(tmp_path / "run").train(50).parameters[0].tolist())
    assert values[0] == values[1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Finite(np.full((2, 1, 2), 0.4), np.zeros((2, 1))), "sum to 0.8"),
        (lambda: Finite(np.ones((3, 1, 1)), np.zeros((2, 1))), "must have the shape"),
        (lambda: Finite(admissible=[[0, 0], [1, 1]]), "State 0 has no admissible action"),
        (lambda: Finite(terminal=[5]), "terminal must list"),
        (lambda: Grid(map="S#G"), "No goal can be reached"),
        (lambda: Grid(map="S..\n.G"), "Line 2 of the map has 2 cells"),
        (lambda: Grid(map="S?G"), "Line 1 of the map has '\\?'"),
        (lambda: Grid(slip=2), "slip"),
        (lambda: Grid(size=10**6), "limit"),
        (lambda: Grid(wind=[1]), "wind needs"),
        (lambda: Grid(size=2, wind=["id", []]), "wind must"),
        (lambda: Reservoir(capacity=10**9), "limit"),
    ],
)
def test_bad_tasks_are_refused(make, message):
    with pytest.raises(fs.FewstepError, match=message):
        make()


def test_the_reservoir_conserves_water_and_its_admissible_sets_nest():
    env, cautious = Reservoir(), Reservoir(admissible="pessimistic")
    assert env.dynamics.outcome(3, 10, 2) == (21, 0.0, False)  # only 5 units are there
    assert env.dynamics.outcome(11 * 21 + 20, 0, 9) == (
        20,
        -1.0,
        False,
    )  # it spills, and the year wraps
    assert (cautious.forbidden >= env.forbidden).all()
    assert cautious.forbidden.sum() > env.forbidden.sum() > 0
