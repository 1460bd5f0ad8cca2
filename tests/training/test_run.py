import _thread
import signal
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from toys import Scripted, same_run

import fewstep as fs
from fewstep.training.bridge.codecs import ActionCodec, ObservationCodec
from fewstep.training.bridge.spaces import describe, from_described


class Counting(gymnasium.Wrapper):
    count = 0

    def step(self, action):
        self.count += 1
        return super().step(action)


@pytest.mark.usefixtures("interpreted")
class TestInterpreted:
    def test_an_environment_is_stepped_as_given_for_exactly_the_steps_asked(self):
        env = Counting(
            gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), lambda r: 2.0)
        )
        run = fs.train(env, "sarsa", steps=123)
        assert run.evaluate(3).mean > 0
        assert env.count == run.steps == 123
        assert (run.episodes["return"] == 2 * run.episodes["length"]).all()
        assert run.episodes["steps"].tolist() == run.episodes["length"].cumsum().tolist()

    def test_your_own_loop_learns_what_the_bridge_does(self):
        env = gymnasium.make("CliffWalking-v1", max_episode_steps=40)
        run = fs.online(env.observation_space, env.action_space, "sarsa-lambda")
        for _ in range(5):
            action = run.start(env.reset()[0])
            while action is not None:
                action = run.step(*env.step(action)[:4])
        assert same_run(run, fs.train(env, "sarsa-lambda", episodes=5))
        assert same_run(
            run,
            fs.train(
                fs.envs.Grid(map=fs.envs.Grid.cliff_walking().map, max_steps=40),
                "sarsa-lambda",
                episodes=5,
            ),
        )
        with pytest.raises(fs.SettingError, match="Call start"):
            run.step(0, 0.0)

    def test_a_reused_observation_buffer_does_no_harm(self):
        runs = [
            fs.online(
                spaces.Box(0, 1, (1,)), spaces.Discrete(1), fs.agent("sarsa", opposition="type-1")
            )
            for _ in range(2)
        ]
        buffer = np.zeros(1)
        runs[0].start(buffer), runs[1].start([0.0])
        for position in (0.9, 0.1, 0.9):
            buffer[0] = position
            runs[0].step(buffer, position), runs[1].step([position], position)
        assert same_run(*runs)

    def test_a_mask_binds_continuous_states_too(self):
        run = fs.online(
            spaces.Box(0, 1, (1,)), spaces.Discrete(3), fs.agent("q-learning", epsilon=1)
        )
        action = run.start([0.5], mask=[0, 1, 0])
        for t in range(20):
            assert action == 1 + t % 2
            action = run.step([0.5], -1.0, mask=np.eye(3)[2 - t % 2])
        assert run.policy([0.5]) != 0

    @pytest.mark.parametrize(
        ("env", "message"),
        [
            (Scripted(lambda action: (0, 0.0, False, {})), "four-value step"),
            (Scripted(lambda action: (7, 0.0, False, False, {})), "observation 7 is not in"),
            (Scripted(None, spaces.Box(0, 1, (2,)), first=np.zeros(3)), "is not in"),
            (Scripted(None, spaces.Box(0, 1, (1,)), first=np.array([np.nan])), "not finite"),
            (Scripted(None, spaces.Text(3)), "Cannot learn on"),
            (Scripted(None, spaces.Box(0, 255, (84, 84), np.uint8)), "not from images"),
            (Scripted(None, spaces.Discrete(10**12)), "limit"),
            (Scripted(None, None, spaces.Box(-np.inf, np.inf)), "Actions need bounds"),
            (gymnasium.make_vec("CartPole-v1", 2), "Vector environments"),
            (object(), "not an id"),
            ("CartPol-v1", "Did you mean"),
            ("fewstep/Grids-v0", "Did you mean"),
        ],
    )
    def test_what_cannot_be_learned_on_gets_a_clear_message(self, env, message):
        with pytest.raises(fs.FewstepError, match=message):
            fs.train(env, "q-learning", steps=3)

    def test_an_environment_that_cannot_be_copied_asks_for_one(self):
        env = Scripted(lambda action: (0, 1.0, True, False, {}))
        env.port = threading.Lock()
        run = fs.train(env, "sarsa", steps=3)
        with pytest.raises(fs.TaskError, match="cannot be copied"):
            run.evaluate()
        assert run.evaluate(2, env=env).mean == 1


def test_training_stops_on_episodes_or_a_callback():
    env, seen = fs.envs.Grid(size=4), []
    assert len(fs.train(env, "q-learning", episodes=5000).episodes) == 5000
    run = fs.train(env, "q-learning", callback=lambda run: run.evaluate(1, max_steps=9).mean == -6)
    assert (run.stopped_by, run.steps) == ("callback", run.episodes["steps"].iloc[-1])
    fs.train(env, "q-learning", steps=35, callback=lambda run: seen.append(run.steps), every=10)
    assert seen == [10, 20, 30]


def test_training_stops_on_convergence_but_not_before_any_reward_arrives():
    agent = fs.agent("q-learning", gamma=1.0, epsilon=1.0)
    run = fs.train(fs.envs.Grid(size=4), agent, tolerance=1e-9, window=2000)
    assert run.stopped_by == "convergence"
    assert run.value(0) == pytest.approx(-6)
    barren = fs.envs.Grid(size=4, step_reward=0.0)
    assert fs.train(barren, agent, steps=5000, tolerance=1e-9).stopped_by == "steps"


def test_ctrl_c_keeps_what_was_learned_and_the_run_goes_on_exactly():
    env = fs.envs.Grid(size=30)
    fs.train(env, "q-learning", steps=1)
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.warns(UserWarning, match="Interrupted after"):
        run = fs.train(env, "q-learning", steps=10**12)
    assert run.stopped_by == "interrupt"
    assert same_run(run.train(100), fs.train(env, "q-learning", steps=run.steps))


def test_a_circling_policy_is_cut_off_in_evaluation():
    assert fs.train(fs.envs.Grid(), "q-learning", steps=0).evaluate(1).mean_length == 10_000


SPACES = [
    spaces.Discrete(4, start=-2),
    spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[0, 1], [-3, 0]]),
    spaces.MultiBinary([2, 2]),
    spaces.Box(-3, 4, (2,), np.int32),
    spaces.Dict([("z", spaces.Discrete(3)), ("a", spaces.Tuple([spaces.MultiBinary(2)]))]),
    spaces.Tuple([spaces.Box(-1, 1, (2, 1)), spaces.Discrete(2)]),
]


@given(st.sampled_from(SPACES), st.integers(0, 10**6))
def test_codecs_and_descriptions_round_trip(space, seed):
    space.seed(seed)
    value, observations, actions = space.sample(), ObservationCodec(space), ActionCodec(space)
    restored = observations.decode(observations.encode(value))
    assert np.array_equal(spaces.flatten(space, restored), spaces.flatten(space, value))
    restored = actions.decode(actions.encode(value))
    assert np.array_equal(spaces.flatten(space, restored), spaces.flatten(space, value))
    levels, level = actions.actions.levels, seed % len(actions.actions.grid.points)
    assert space.contains(actions.decode(levels.action(level)))
    assert levels.nearest(actions.encode(actions.decode(levels.action(level)))) == level
    assert from_described(describe(space)) == space


def test_a_newcomers_slips_are_named():
    with pytest.raises(fs.TaskError, match="not its class"):
        fs.train(gymnasium.Env)
    with pytest.raises(fs.TaskError, match="no observation_space"):
        fs.train(gymnasium.Env())
    with pytest.raises(fs.SettingError, match="An agent is"):
        fs.train("Taxi-v4", fs.agents.TDControl)
    with pytest.raises(fs.SettingError, match="callback"):
        fs.train("Taxi-v4", callback=5)


def test_ctrl_c_cuts_a_refit_short_and_the_run_goes_on_as_if_it_had_not(monkeypatch):
    env, finished = fs.envs.InvertedPendulum(), []

    def pressed(*arguments):
        signal.raise_signal(signal.SIGINT)
        finished.append(True)

    run, before = fs.Run(env), signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("fewstep.agents.model_based.dyna.RidgeModel", pressed)
        run.train(80)
    signal.signal(signal.SIGINT, before)
    assert (run.steps, finished) == (50, [])
    seen = []
    run.train(30, callback=lambda run: seen.append(run.steps), every=10)
    assert seen == [60, 70, 80]
    assert same_run(run, fs.train(env, steps=80))
