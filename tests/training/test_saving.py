import contextlib
import errno
import os
import pickle
import sys
import zipfile

import gymnasium
import numpy as np
import pytest
from toys import Corridor, drift, same_run

import fewstep as fs
from fewstep.training.saving.archive import read_archive, write_archive

pytestmark = pytest.mark.usefixtures("interpreted")


@pytest.fixture
def saved(tmp_path, interpreted):
    fs.train(fs.envs.Grid(size=3), "q-lambda", steps=50).save(path := tmp_path / "run.fewstep")
    return path


def tampered(path, change):
    header, arrays = read_archive(path)
    change(header, arrays)
    write_archive(path, header, arrays)
    return path


@pytest.mark.parametrize(
    "settings",
    [
        {"epsilon": fs.schedules.Linear(1.0, 0.0, 80), "opposition": "type-2"},
        {"temperature": 0.5, "opposition": "type-2", "values": "approximator"},
        {"opposition": "random", "outcomes": "learned", "features": "fourier"},
        {"opposition": "mirror", "features": fs.features.Tiles(2, 3)},
    ],
    ids=str,
)
def test_schedules_scales_and_opposition_all_carry_on(settings, tmp_path):
    env, agent = fs.envs.InvertedPendulum(), fs.agent("sarsa-lambda", **settings)
    fs.train(env, agent, steps=17, record=True).save(tmp_path / "run")
    assert same_run(fs.load(tmp_path / "run").train(23), fs.train(env, agent, steps=40))


def test_a_gymnasium_run_keeps_its_masks_and_says_it_starts_a_new_episode(tmp_path):
    run = fs.train("Taxi-v4", "q-learning", steps=150)
    run.save(tmp_path / "taxi")
    loaded = fs.load(tmp_path / "taxi")
    assert [loaded.policy(s) for s in range(500)] == [run.policy(s) for s in range(500)]
    assert loaded.evaluate(2).mean == run.evaluate(2).mean
    with pytest.warns(UserWarning, match="starts a new episode"):
        assert loaded.train(10).steps == 160


def test_options_and_time_limits_come_back_but_a_wrapper_is_never_dropped_silently(tmp_path):
    env = gymnasium.make("FrozenLake-v1", is_slippery=False, max_episode_steps=7)
    fs.train(env, "sarsa", steps=1).save(tmp_path / "plain")
    assert fs.load(tmp_path / "plain").evaluate(3).lengths.tolist() == [7] * 3
    fs.train(gymnasium.wrappers.TransformReward(env, abs), "sarsa", steps=1).save(
        tmp_path / "wrapped"
    )
    with pytest.raises(fs.SettingError, match="no environment to step"):
        fs.load(tmp_path / "wrapped").evaluate()
    with pytest.raises(fs.TaskError, match="This run learned on"):
        fs.load(tmp_path / "wrapped", env="Taxi-v4")


def test_a_users_environment_must_be_given_again_but_the_policy_works_without(tmp_path):
    run = fs.train(drift(), fs.agent("q-learning", opposition="type-1"), steps=37)
    run.save(tmp_path / "run")
    bare = fs.load(tmp_path / "run")
    assert bare.value([0.1]) == run.value([0.1])
    with pytest.raises(fs.SettingError, match="env="):
        bare.train(1)
    bare.save(tmp_path / "again")
    assert same_run(fs.load(tmp_path / "again", env=drift()).train(20), run.train(20))


def test_a_users_equation_must_be_given_again(tmp_path):
    agent = fs.agent("sarsa", opposition="all", outcomes=fs.Equation(Corridor().equation))
    run = fs.train(Corridor(), agent, steps=20)
    run.save(tmp_path / "run")
    assert fs.load(tmp_path / "run").value(3) == run.value(3)
    with pytest.raises(fs.SettingError, match="agent="):
        fs.load(tmp_path / "run", env=Corridor()).train(1)
    with pytest.warns(UserWarning, match="new episode"):
        assert fs.load(tmp_path / "run", env=Corridor(), agent=agent).train(5).steps == 25


def test_cut_short_foreign_and_newer_files_get_a_clear_message(saved, tmp_path):
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:-200])
    (tmp_path / "pickle").write_bytes(pickle.dumps({}))
    np.savez(tmp_path / "arrays.npz", np.ones(3))
    tampered(saved, lambda header, arrays: header.update(version=99))
    for name, message in {
        "cut": "cut short or damaged",
        "pickle": "not a fewstep run",
        "arrays.npz": "not a fewstep run",
        "absent": "Cannot read",
        saved.name: "newer release",
    }.items():
        with pytest.raises(fs.DataError, match=message):
            fs.load(tmp_path / name)


def test_a_flipped_byte_is_noticed_or_harmless(saved, tmp_path):
    original, good, rng = saved.read_bytes(), fs.load(saved), np.random.default_rng(0)
    for place in rng.integers(len(original), size=150):
        damaged = bytearray(original)
        damaged[place] ^= 1 << rng.integers(8)
        (tmp_path / "damaged").write_bytes(damaged)
        with contextlib.suppress(fs.DataError, fs.LimitError):
            assert same_run(fs.load(tmp_path / "damaged"), good)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, arrays: header.update(state=[99]),
        lambda header, arrays: header.update(action=4),
        lambda header, arrays: header.update(shape=[2]),
        lambda header, arrays: header["agent"].update(kind="os.system"),
        lambda header, arrays: arrays["trace.places"].fill(10**6),
        lambda header, arrays: arrays["tally.counts"].fill(10**6),
        lambda header, arrays: arrays.update({"action_values": np.zeros(2)}),
        lambda header, arrays: arrays["action_values"].fill(np.nan),
        lambda header, arrays: arrays.pop("episodes"),
    ],
)
def test_a_file_cannot_hand_compiled_code_a_bad_index(saved, change):
    with pytest.raises(fs.DataError, match="damaged"):
        fs.load(tampered(saved, change))


def test_loading_never_imports_or_unpickles(saved, tmp_path):
    recipe = {"id": "this:Zen-v0", "options": {}}
    tampered(saved, lambda header, arrays: header.update(environment=None, gymnasium=recipe))
    with pytest.raises(fs.SettingError, match="not registered"):
        fs.load(saved).evaluate()
    assert "this" not in sys.modules
    with zipfile.ZipFile(saved, "a") as archive, archive.open("extra.npy", "w") as member:
        np.save(member, np.array([{}]), allow_pickle=True)
    with pytest.raises(fs.DataError, match="pickle"):
        fs.load(saved)


def test_a_full_disk_leaves_the_earlier_file_whole(saved, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before, run = saved.read_bytes(), fs.load(saved).train(10)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(fs.DataError, match="No space left"):
        run.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_saving_never_replaces_an_unrelated_file(saved, tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(fs.DataError, match="not a fewstep run"):
        fs.load(saved).save(tmp_path / "thesis.tex")
    assert (tmp_path / "thesis.tex").read_text() == "years of work"


@pytest.mark.parametrize("env", ["fewstep/MountainCar-v0", "Pendulum-v1"])
def test_a_pickled_run_goes_on_from_the_middle_of_an_episode(env):
    run = fs.train(env, "sarsa", steps=17)
    run.evaluate(1, max_steps=2)
    assert same_run(pickle.loads(pickle.dumps(run)).train(23), run.train(23))


def test_a_tilde_is_the_home_folder(saved, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(fs.DataError, match="not a fewstep run"):
        fs.load(f"~/{saved.name}").save("~/thesis.tex")
    fs.load(saved).save("~/again")
    assert (tmp_path / "again").exists()
