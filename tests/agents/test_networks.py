"""``auto``'s networks, from training to export."""

import pickle
import runpy
import subprocess
import sys

import numpy as np
import pytest
from agents.dial import SCALE, SHIFT, Dial, reward
from export.compiled import CompiledPolicy, numbers
from gymnasium import spaces
from toys import same_run

import fewstep as fs
from fewstep.agents.model_based.coding import ActionCoding
from fewstep.core.actions import Actions
from fewstep.models.ensemble.compiling import on_one_core
from fewstep.models.ensemble.fitting import fit_model, new_fit
from fewstep.models.ensemble.potential_fit import fit_potential
from fewstep.models.ensemble.samples import Samples
from fewstep.models.ensemble.settings import Settings

WITHOUT_JAX = """
import sys
sys.modules.update(jax=None, optax=None)
import fewstep as fs
run = fs.load(sys.argv[1])
run.export(sys.argv[2])
print(run.policy([1e5, 0.0])["dial"][0], run.value([1e5, 0.0]))
"""


@pytest.fixture(scope="module")
def run():
    return fs.train(Dial(), steps=500)


def test_they_take_over_and_find_a_peak_that_no_parabola_would(run):
    points = np.random.default_rng(0).uniform(-0.9, 0.9, (100, 2))
    earned = [reward(point, run.policy(SHIFT + SCALE * point)) for point in points]
    assert np.mean(earned) > 0.93 * 1.5
    assert len({run.policy(SHIFT + SCALE * point)["dial"][0] for point in points}) == 100
    assert run.value(SHIFT + SCALE * np.array([0.2, 0.5])) == pytest.approx(1.4, abs=0.3)


def test_a_mask_binds_the_greedy_action(run):
    observation = SHIFT + SCALE * np.array([0.0, 0.8])
    masks = ({"dial": None, "gear": gears} for gears in ([1, 1, 0], [1, 0, 0]))
    assert [run.policy(observation, mask)["gear"] for mask in masks] == [1, 0]


def test_going_on_is_exact_across_a_save_and_a_pickle(run, tmp_path):
    run.save(tmp_path / "run")
    loaded, copied = fs.load(tmp_path / "run"), pickle.loads(pickle.dumps(run))
    env = Dial()
    for twin in (loaded, copied):
        twin.world.env = fs.Spaces(env.observation_space, env.action_space)
        for episode in range(50):
            observation, info = env.reset(seed=episode)
            twin.step(*env.step(twin.start(observation, info["action_mask"]))[:3])
    assert same_run(loaded, copied)
    assert not same_run(loaded, run)


def test_acting_and_exporting_need_no_jax_and_agree(run, tmp_path):
    run.save(saved := tmp_path / "run")
    command = [sys.executable, "-c", WITHOUT_JAX, saved, exported := tmp_path / "policy.py"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert [*map(float, said.split())] == [run.policy([1e5, 0])["dial"][0], run.value([1e5, 0])]
    policy = runpy.run_path(exported)["policy"]
    for point in np.random.default_rng(1).uniform(-2, 2, (30, 2)):
        ours, theirs = run.policy(SHIFT + SCALE * point), policy(SHIFT + SCALE * point)
        assert theirs["gear"] == ours["gear"]
        assert theirs["dial"] == pytest.approx(ours["dial"], abs=1e-9)


def test_c_gives_the_networks_actions(run, tmp_path):
    policy = CompiledPolicy(run, tmp_path)
    assert policy.self_test() == 0
    for point in SHIFT + SCALE * np.random.default_rng(1).uniform(-2, 2, (30, 2)):
        ours = numbers(Dial.action_space, run.policy(point))
        assert policy.act(point)[1] == pytest.approx(ours, abs=1e-9)


def test_they_can_be_forbidden_unless_there_are_too_many_actuators():
    linear = fs.agent("auto", networks=False)
    assert fs.train(Dial(), linear, steps=200).policy(SHIFT)["dial"][0] % 0.5 == 0
    readings, actuators = spaces.Box(-1, 1, (64,)), spaces.Box(-1, 1, (16,))
    assert len(set(fs.online(readings, actuators).start(np.zeros(64)))) == 16
    with pytest.raises(fs.SettingError, match="need networks"):
        fs.online(readings, actuators, linear)


def test_a_code_holds_the_continuous_dimensions_and_then_the_others():
    low, high, whole = np.array([1.0, 0, -5]), np.array([3.0, 8, 5]), np.array([True, False, False])
    coding = ActionCoding(Actions.cut(low, high, whole))
    assert coding.encode(np.array([[2.0, 6, -5]])).tolist() == [[0.5, -1, 0, 1, 0]]
    assert coding.action(25, np.array([0.5, -1])) == (2, 6, -5)
    assert coding.allowed(np.arange(75) < 49).tolist() == [False, True, True]


def test_they_learn_a_sharp_penalty_and_do_not_take_it_for_noise(run):
    """The same shape of task: a strip of the first reading costs 30, and the rest costs nothing."""
    rng, coding = np.random.default_rng(0), run.session.trainee.learner.networks.coding
    states = rng.uniform(-1, 1, (1000, 2)).astype(np.float32)
    actions = coding.encode(np.column_stack([rng.uniform(0, 20, 1000), rng.integers(3, size=1000)]))
    rewards, never = np.float32(-30) * (np.abs(states[:, 0] - 0.3) < 0.08), np.zeros(1000, bool)
    masks = np.tile([True, True, False], (1000, 1))
    data = Samples(states, actions, rewards, states, never, never, never, masks)
    with on_one_core():
        potential = fit_potential(None, data, 0, 0, rng).trusted()
        fit = new_fit(data, Settings(), rng)
        model = fit_model(fit, data, potential, 300, Settings(), rng)[1]
        expected = np.mean(model.payoff(states[None], actions[None], states[None])[0], axis=0)
    assert expected[rewards < 0].mean() < -15
    assert expected[rewards == 0].mean() > -2


@pytest.mark.parametrize(("readings", "networks"), [(6, False), (7, True)])
def test_many_readings_get_networks_before_the_first_step(readings, networks, interpreted):
    run = fs.online(spaces.Box(-1, 1, (readings,)), spaces.Box(-1, 1, (1,), np.float64))
    twentieths = 20 * run.start(np.zeros(readings))[0]
    assert (twentieths != pytest.approx(round(twentieths))) == networks
