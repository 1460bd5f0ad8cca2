"""``auto`` and ``lspi`` from end to end."""

import copy
import statistics

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from toys import same_run

import fewstep as fs
from fewstep.core.buffer import IMAGINED


class Homing(gymnasium.Env):
    """Push a point to zero. What is observed is ``scale`` times the point plus ``shift``."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)

    def __init__(self, action_space, push, scale=1.0, shift=0.0, pay=1.0):
        self.action_space, self.push = action_space, push
        self.scale, self.shift, self.pay = np.array(scale), shift, pay

    def seen(self, point):
        return self.scale * point + self.shift

    def info(self):
        return {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point, self.time = self.np_random.uniform(-1, 1, 2), 0
        return self.seen(self.point), self.info()

    def step(self, action):
        assert self.action_space.contains(action)
        self.point, self.time = self.point + 0.25 * self.push(action), self.time + 1
        reward = -self.pay * self.point @ self.point
        return self.seen(self.point), reward, False, self.time == 10, self.info()


def compass(kind=Homing, **units):
    return kind(
        spaces.Discrete(4), np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]).__getitem__, **units
    )


def test_the_table_reaches_q_star_without_noise_and_comes_close_with_it():
    for slip, tolerance in ((0.0, 1e-6), (0.2, 0.05)):
        env = fs.envs.Grid(size=4, slip=slip, max_steps=30)
        run, best = fs.train(env, steps=5000), fs.solve(env, gamma=0.99)
        assert run.value(0) == pytest.approx(best.start_value, rel=tolerance)
        assert fs.policy_value(env, run).start_value == pytest.approx(best.start_value, rel=0.01)
        if not slip:
            np.testing.assert_allclose([run.value(s) for s in range(15)], best.values[:15])


def test_the_table_explores_past_a_small_reward_to_a_distant_large_one(interpreted):
    # Action 0 goes home for a little. Only 15 times action 1 in a row pays more.
    moves, rewards = np.zeros((15, 2, 15)), np.zeros((15, 2))
    moves[:, 0, 0] = moves[range(15), 1, [*range(1, 15), 14]] = 1
    rewards[:, 0], rewards[14, 1] = 0.01, 1
    assert fs.train(fs.envs.Finite(moves, rewards), steps=1000).policy(0) == 1


@pytest.mark.parametrize("name", ["auto", "lspi"])
def test_it_balances_the_noisy_pendulum_from_1500_steps(name):
    assert fs.train(fs.envs.InvertedPendulum(), name, steps=1500).evaluate(50).mean_length > 900


def test_going_on_is_exact_across_refits_and_a_save(tmp_path):
    env = fs.envs.InvertedPendulum()
    pieces, whole = fs.train(env, steps=137), fs.train(env, steps=1000)
    pieces.evaluate(2), pieces.save(tmp_path / "run.fewstep")
    assert same_run(fs.load(tmp_path / "run.fewstep").train(863), whole)


def test_units_do_not_matter(interpreted):
    # Powers of two change no rounding, so the very same actions must be taken.
    plain, scaled = compass(), compass(scale=[2.0**-30, 2.0**20], pay=2.0**-25)
    one, other = (fs.train(env, steps=300) for env in (plain, scaled))
    assert other.episodes["return"].tolist() == (one.episodes["return"] * scaled.pay).tolist()
    point = np.array([0.5, -0.2])
    assert other.value(scaled.seen(point)) == pytest.approx(scaled.pay * one.value(point))


@pytest.mark.parametrize("name", ["auto", "lspi"])
def test_a_constant_added_to_every_reward_changes_only_the_values(name, interpreted):
    plain = gymnasium.wrappers.TransformReward(
        compass(), lambda reward: round(reward * 1024) / 1024
    )
    raised = gymnasium.wrappers.TransformReward(copy.deepcopy(plain), lambda reward: reward + 1000)
    one, other = (fs.train(env, name, steps=200) for env in (plain, raised))
    np.testing.assert_allclose(other.episodes["return"][:10] - 10_000, one.episodes["return"][:10])
    gain = other.value([0.5, -0.2]) - one.value([0.5, -0.2])
    assert gain == pytest.approx(1000 / (1 - one.agent.gamma), abs=2)


@pytest.mark.parametrize("wild", [-9999.0, 1e30])
def test_one_wild_reading_does_no_harm_and_is_named(wild):
    class Glitching(Homing):
        steps = 0

        def step(self, action):
            seen, *rest = super().step(action)
            self.steps += 1
            return np.array([seen[0], wild]) if self.steps == 73 else seen, *rest

    with pytest.warns(UserWarning, match="Reading 1 was once"):
        run = fs.train(compass(Glitching), steps=500)
    assert [run.policy(p) for p in ([-0.8, 0], [0.8, 0], [0, -0.8], [0, 0.8])] == [*range(4)]


def test_it_learns_far_from_the_origin():
    env = compass(scale=[-1e-3, 1e3], shift=1e5, pay=1e9)
    run = fs.train(env, steps=500)
    assert [run.policy(env.seen(p)) for p in ([-0.8, 0], [0.8, 0], [0, -0.8], [0, 0.8])] == [
        *range(4)
    ]


def test_continuous_and_discrete_action_dimensions_each_learn_their_job(interpreted):
    def push(action):
        return np.concatenate([action[0] / 2, action[1]]) - 1

    space = spaces.Tuple([spaces.Box(0, 4, (1,)), spaces.MultiDiscrete([3])])
    run = fs.train(Homing(space, push), steps=700)
    for point in np.array([[0.7, -0.7], [-0.7, -0.7], [-0.7, 0.7]]):
        np.testing.assert_allclose(push(run.policy(point)), -np.sign(point), atol=0.25)


@pytest.mark.parametrize("name", ["auto", "lspi"])
def test_masks_bind_with_continuous_observations(name):
    class Fenced(Homing):
        def info(self):
            return {"action_mask": np.array([1, self.point[0] > 0.5, 1, 1], np.int8)}

        def step(self, action):
            assert self.info()["action_mask"][action]
            return super().step(action)

    def choices(seed):
        run = fs.train(compass(Fenced), name, steps=500, seed=seed)
        return run.policy([0.9, 0], mask=[1, 1, 1, 1]), run.policy([0.3, 0.8], mask=[1, 0, 1, 1])

    assert statistics.mode(map(choices, range(3))) == (1, 3)  # lspi is often wrong so early.


def test_the_buffer_tells_real_steps_from_their_mirror_images(interpreted):
    agent = fs.agent("auto", opposition="type-1", outcomes="symmetry")
    run = fs.train(fs.envs.InvertedPendulum(), agent, steps=100, record=True)
    steps, labels, _ = run.session.trainee.learner.buffer.filled()
    assert labels[:, IMAGINED].tolist() == [0, 1] * 100
    assert labels[::2, :2].tolist() == labels[1::2, :2].tolist()
    assert labels[::2, :2].tolist() == run.log[["episode", "step"]].to_numpy().tolist()
    np.testing.assert_allclose(steps.successors[::2], -steps.successors[1::2])


def test_it_solves_a_gymnasium_control_task():
    assert fs.train("Pendulum-v1", steps=700).evaluate(10).mean > -250


@pytest.mark.parametrize("name", ["auto", "lspi"])
@pytest.mark.parametrize("pairs", ["all", "random"])
def test_redrawn_outcomes_are_never_counted_as_tries(name, pairs, interpreted):
    plain, opposed = (fs.agent(name, opposition=given) for given in (None, pairs))
    assert same_run(*(fs.train("FrozenLake-v1", agent, steps=60) for agent in (plain, opposed)))


@pytest.mark.parametrize(("gamma", "forever"), [(0.9, -10), (0.9999, -10_000), (0.99999, -100_000)])
def test_the_table_values_long_horizons_exactly(gamma, forever, interpreted):
    # The first action costs 1 for ever. The second costs half as much in all, but at once.
    moves = np.array([[[1.0, 0], [0, 1]], [[0, 1], [0, 1]]])
    env = fs.envs.Finite(moves, np.array([[-1, forever / 2], [0, 0]]), start=[1, 0], max_steps=5)
    run = fs.train(env, fs.agent("auto", gamma=gamma), steps=100)
    assert run.value(0, mask=[1, 0]) == pytest.approx(-1 + gamma * forever / 2)
    assert run.policy(0) == 1
    endless = fs.envs.Finite(np.ones((1, 1, 1)), -np.ones((1, 1)))
    run = fs.train(endless, fs.agent("auto", gamma=gamma), steps=50)
    assert run.value(0) == pytest.approx(forever)


@pytest.mark.parametrize(
    ("name", "setting"), [("auto", "effort"), ("auto", "epsilon"), ("lspi", "iterations")]
)
def test_a_bad_setting_is_refused_by_name(name, setting):
    with pytest.raises(fs.SettingError, match=setting):
        fs.agent(name, **{setting: -1})
