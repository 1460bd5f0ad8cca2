from typing import NamedTuple

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from scipy.integrate import solve_ivp
from toys import Drift, drift

import fewstep as fs
from fewstep.core.registry import ENVIRONMENTS


@pytest.mark.usefixtures("interpreted")
@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("env_id", ENVIRONMENTS)
def test_every_id_passes_gymnasiums_checker_and_stays_in_its_space(env_id):
    env = gymnasium.make(env_id).unwrapped
    check_env(env)
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(300):
        observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
        assert env.observation_space.contains(observation)
        if terminated or truncated:
            env.reset()


def acrobot_observation(q):
    return (np.cos(q[0]), np.sin(q[0]), np.cos(q[1]), np.sin(q[1]), q[2], q[3])


@pytest.mark.parametrize(
    ("ours", "theirs", "observe", "push"),
    [
        (fs.envs.CartPole(), "CartPole-v1", tuple, lambda s: 0),
        (fs.envs.MountainCar(), "MountainCar-v0", tuple, lambda s: 2 * (s[1] > 0)),
        (fs.envs.Acrobot(), "Acrobot-v1", acrobot_observation, lambda s: 2 * (s[5] > 0)),
    ],
    ids=["cart-pole", "mountain car", "acrobot"],
)
def test_each_step_is_gymnasiums(ours, theirs, observe, push):
    env, copy, rng, ends = (
        gymnasium.make(theirs),
        fs.envs.Adapter(ours),
        np.random.default_rng(0),
        0,
    )
    assert env.spec.max_episode_steps == ours.max_steps
    env.reset(seed=0), copy.reset(seed=0)
    for _ in range(1500):
        copy.state = observe(np.array(env.unwrapped.state, float))
        action = int(push(copy.state) if rng.random() < 0.7 else rng.integers(ours.actions))
        _, reward, terminated, truncated, _ = env.step(action)
        observation, our_reward, our_end, _, _ = copy.step(action)
        np.testing.assert_allclose(observation, observe(env.unwrapped.state), rtol=1e-9, atol=1e-10)
        assert (our_reward, our_end) == (reward, terminated)
        if terminated or truncated:
            ends += terminated
            env.reset()
    assert ends > 0


@pytest.mark.parametrize(
    ("state", "action", "gust"), [((0.1, -0.3), 2, 0.0), ((-0.6, 1.0), 0, 7.0)]
)
def test_the_pendulum_follows_its_equation(state, action, gust):
    def rates(_, y):  # as Lagoudakis and Parr write it
        alpha, u = 1 / 10, 50 * (action - 1) + gust
        top = (
            9.8 * np.sin(y[0]) - alpha * y[1] ** 2 * np.sin(2 * y[0]) / 2 - alpha * np.cos(y[0]) * u
        )
        return y[1], top / (2 / 3 - alpha * np.cos(y[0]) ** 2)

    exact = solve_ivp(rates, (0, 0.1), state, rtol=1e-10, atol=1e-12).y[:, -1]
    successor = fs.envs.InvertedPendulum().dynamics.outcome(state, action, gust)[0]
    np.testing.assert_allclose(successor, exact, atol=1e-3)


def test_the_papers_pendulum_balances_by_doing_nothing_and_the_noisy_one_falls(interpreted):
    def last_step(**options):
        env = gymnasium.make("fewstep/InvertedPendulum-v0", **options)
        env.reset(seed=0)
        while not any((result := env.step(1))[2:4]):
            pass
        return result[1:4]

    assert last_step(noise=0, start=0) == (0.0, False, True)
    assert last_step() == (-1.0, True, False)


@pytest.mark.parametrize("env", [fs.envs.InvertedPendulum(), fs.envs.CartPole()], ids=repr)
def test_the_declared_symmetries_hold(env):
    assert env.structure.proven
    rng = np.random.default_rng(0)
    for _ in range(200):
        state = rng.normal(size=env.observation_space.shape) * 0.7
        action, gust = int(rng.integers(env.actions)), rng.normal()
        after, *rest = env.dynamics.outcome(tuple(state), action, gust)
        image, *image_rest = env.dynamics.outcome(tuple(-state), env.actions - 1 - action, -gust)
        assert rest == image_rest
        np.testing.assert_allclose(image, -np.array(after), atol=1e-12)


def test_a_users_environment_trains_compiled_and_through_gymnasium():
    assert fs.train(drift(), "q-learning", steps=20_000).evaluate(50).mean > -6
    with fs.interpreted():
        check_env(fs.envs.Adapter(drift()), skip_render_check=True)


def test_a_users_states_are_checked():
    with pytest.raises(fs.TaskError, match="must be an int"):
        fs.envs.Compiled(Drift(), spaces.Discrete(3), actions=3)
    with pytest.raises(fs.TaskError, match="a tuple of 2 floats"):
        fs.envs.Compiled(Drift(), spaces.Box(-1, 1, (2,)), actions=3)


@fs.part
class Ladder(NamedTuple):
    def start(self, rng):
        return 0

    def disturbance(self, state, rng):
        return 0.0

    def outcome(self, state, action, disturbance):
        return state + action, 1, False

    def admissible(self, state, action):
        return action == 1 or state == 7


def test_a_state_outside_its_space_is_an_error_not_a_stray_write():
    env = fs.envs.Compiled(Ladder(), spaces.Discrete(5), actions=2)
    with pytest.raises(fs.TaskError, match=r"At step 5: .*outside its Discrete space"):
        fs.train(env, "q-learning", steps=100)
