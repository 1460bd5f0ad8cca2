"""One battery for every agent. Each case is a kind of fault that other libraries have had."""

import math
import runpy

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from toys import Sampled, Scripted, same_run

import fewstep as fs
from fewstep.agents.names import AGENTS

pytestmark = pytest.mark.parametrize("name", AGENTS)


def small_grid():
    return fs.envs.Grid(size=4, slip=0.2, max_steps=30)


@pytest.mark.usefixtures("interpreted")
class TestInterpreted:
    @pytest.mark.parametrize(("terminated", "value"), [(False, 10.0), (True, 1.0)])
    def test_a_time_limit_is_not_termination_and_termination_wins(self, name, terminated, value):
        env = Scripted(lambda action: (0, 1.0, terminated, True, {}))
        run = fs.train(env, fs.agent(name, gamma=0.9), steps=1000)
        assert run.value(0) == pytest.approx(value, rel=0.01)

    def test_actions_and_observations_may_start_anywhere(self, name):
        env = Scripted(
            lambda action: (-5, float(action == -1), True, False, {}),
            spaces.Discrete(2, start=-5),
            spaces.Discrete(3, start=-1),
            first=-5,
        )
        run = fs.train(env, name, steps=300)
        assert set(env.actions) == {-1, 0, 1}
        assert run.policy(-5) == -1

    @pytest.mark.parametrize(
        "space",
        [
            spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2, start=1)]),
            spaces.MultiDiscrete([2, 3], start=[-1, 4]),
            spaces.MultiBinary(3),
            spaces.Dict(mode=spaces.Discrete(2), level=spaces.Box(0, 1, (1, 1))),
            spaces.Box(-np.inf, np.inf, (1,)),
        ],
        ids=str,
    )
    def test_composite_spaces_need_no_wrapper(self, name, space):
        few = {"features": fs.features.Fourier(1)} if name.startswith("ac") else {}
        run = fs.train(Sampled(space), fs.agent(name, **few), steps=80)
        assert run.policy(space.sample()) in (0, 1)
        assert math.isfinite(run.value(space.sample()))

    @pytest.mark.parametrize(
        "space", [spaces.MultiDiscrete([2, 2], start=[1, 5]), spaces.Box(-2, 3, (1,))], ids=str
    )
    def test_actions_come_as_the_environment_takes_them(self, name, space):
        run = fs.train(Sampled(spaces.Discrete(2), space), name, steps=30)
        assert space.contains(run.policy(0))

    @pytest.mark.parametrize("opposition", [None, "type-1", "type-2", "random", "all"])
    def test_a_mask_binds_choice_bootstrap_and_opposites(self, name, opposition):
        # Every real value is negative, so a forbidden action's untouched zero would look best.
        info = {"action_mask": np.array([0, 1, 0], np.int8)}
        env = Scripted(lambda a: (0, -1.0, False, True, info), None, spaces.Discrete(3), info=info)
        equation = fs.Equation(lambda s, a, chance: (0, -1.0 if a == 1 else 50.0, False))
        extra = {"opposition": opposition, "outcomes": equation} if opposition else {}
        run = fs.train(env, fs.agent(name, gamma=0.5, **extra), steps=300)
        assert set(env.actions) == {1}
        assert run.value(0) == pytest.approx(-2.0, rel=0.02)
        assert run.policy(0) == 1
        assert run.policy(0, mask=[1, 0, 0]) == 0

    def test_an_empty_mask_is_an_error_unless_the_episode_has_terminated(self, name):
        info = {"action_mask": np.zeros(1)}
        fs.train(Scripted(lambda action: (0, 0.0, True, False, info)), name, steps=3)
        with pytest.raises(fs.TaskError, match="mask is empty"):
            fs.train(Scripted(lambda action: (0, 0.0, False, False, info)), name, steps=3)

    def test_runs_with_one_seed_agree_and_leave_numpy_alone(self, name):
        before = np.random.get_state()[1].copy()  # noqa: NPY002
        one, other = (fs.Run("FrozenLake-v1", name, seed=3) for _ in range(2))
        different = fs.train("FrozenLake-v1", name, seed=4, steps=60)
        for _ in range(3):
            one.train(20), other.train(20)
        assert same_run(one, other)
        assert not one.episodes.equals(different.episodes)
        assert np.array_equal(before, np.random.get_state()[1])  # noqa: NPY002

    def test_going_on_through_gymnasium_is_seamless(self, name):
        def make():
            return gymnasium.make("fewstep/Grid-v0", size=3, slip=0.2, max_steps=20)

        pieces = fs.train(make(), name, steps=37)
        pieces.evaluate(2)
        assert same_run(pieces.train(63), fs.train(make(), name, steps=100))

    @pytest.mark.parametrize("reward", [math.nan, math.inf, None, np.ones(2)], ids=str)
    def test_a_bad_reward_is_refused_by_name(self, name, reward):
        with pytest.raises(fs.TaskError, match="reward"):
            fs.train(Scripted(lambda action: (0, reward, False, False, {})), name, steps=3)

    @pytest.mark.parametrize("gamma", [1.5, -0.1, math.nan, "high"])
    def test_a_bad_setting_is_refused_by_name(self, name, gamma):
        with pytest.raises(fs.SettingError, match="gamma"):
            fs.agent(name, gamma=gamma)


class Tank(gymnasium.Env):
    """Continuous in both spaces. The best push is to the full, away from the nearer wall."""

    observation_space, action_space = spaces.Box(-1, 1, (1,), float), spaces.Box(0, 100, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.time = self.np_random.uniform(-1, 1, 1), 0
        return self.level, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.level, self.time = np.clip(self.level + (action - 50.0) / 200, -1, 1), self.time + 1
        return self.level, -abs(self.level[0]), False, self.time == 8, {}


@pytest.mark.usefixtures("interpreted")
class TestContinuous:
    @pytest.fixture
    def agent(self, name):
        own = {"features": fs.features.Fourier(2)} if name not in ("auto", "lspi") else {}
        return fs.agent(name, gamma=0.7, **own)

    def test_it_learns_and_a_save_and_an_export_act_alike(self, agent, tmp_path):
        run = fs.train(Tank(), agent, steps=100 if agent.name == "auto" else 700)
        run.save(tmp_path / "run"), run.export(tmp_path / "policy.py")
        loaded, exported = fs.load(tmp_path / "run"), runpy.run_path(tmp_path / "policy.py")
        assert run.policy([-0.7]) > 50 > run.policy([0.7])
        for level in np.linspace(-1, 1, 7)[:, None]:
            assert run.policy(level) == loaded.policy(level) == exported["policy"](level)
            assert run.value(level) == loaded.value(level)

    def test_going_on_is_exact(self, agent):
        pieces = fs.train(Tank(), agent, steps=37).train(23)
        assert same_run(pieces, fs.train(Tank(), agent, steps=60))

    def test_the_log_and_an_equation_get_the_action_that_was_applied(self, name):
        equation = fs.Equation(lambda level, push, _: (push / 200, 0.0, False))
        agent = fs.agent(name, opposition="type-1", outcomes=equation)
        run = fs.online(Tank.observation_space, Tank.action_space, agent, record=True)
        run.start([0.0])
        for applied in (36, [0.125], np.array([110.0])):
            assert Tank.action_space.contains(run.step(np.ravel(applied) / 200, 0, applied=applied))
        assert run.log["action_0"].tolist() == [36, 0.125, 110]

    def test_the_log_holds_each_action_in_the_precision_that_it_was_sent_in(self, name):
        valve = gymnasium.spaces.Box(-0.3, 2.9, dtype=np.float32)
        run = fs.online(Tank.observation_space, valve, name, record=True)
        sent = [run.start([0.0]), *(run.step([0.0], 0.0) for _ in range(20))]
        assert run.log["action_0"].tolist() == np.ravel(sent[:-1]).tolist()


def test_going_on_is_exact_across_an_evaluation_and_a_save(name, tmp_path):
    pieces = fs.train(small_grid(), name, steps=137, seed=1)
    assert pieces.evaluate(5).returns.tolist() == pieces.evaluate(5).returns.tolist()
    pieces.save(tmp_path / "run.fewstep")
    whole = fs.train(small_grid(), name, steps=1000, seed=1)
    assert same_run(pieces.train(863), whole)
    assert same_run(fs.load(tmp_path / "run.fewstep").train(863), whole)


def test_compiled_and_interpreted_agree(name):
    compiled = fs.train(small_grid(), name, steps=150)
    with fs.interpreted():
        plain = fs.train(small_grid(), name, steps=150)
    assert compiled.episodes.equals(plain.episodes)
    for one, other in zip(compiled.parameters, plain.parameters, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-6, atol=1e-8)


def test_it_learns_the_way_across_a_small_grid(name):
    env = small_grid()
    run = fs.train(env, name, steps=10_000)
    assert run.evaluate(200).mean > 1.15 * fs.solve(env, gamma=1.0).values[0]
