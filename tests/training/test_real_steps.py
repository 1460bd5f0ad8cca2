"""A user's environment takes only the steps asked for, and no work is lost."""

import gc
import json
import os
import pickle
import signal
import sys

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from toys import Corridor, Scripted, same_run

import fewstep as fs
from fewstep.cli.app import main
from fewstep.training.saving.archive import read_archive, write_archive

pytestmark = [
    pytest.mark.usefixtures("interpreted"),
    pytest.mark.filterwarnings("ignore:.*out of date"),
]
PLANT = {}


class Rig(gymnasium.Env):
    """Every instance, and every copy, moves the one plant: a counter that a reset zeroes."""

    observation_space, action_space = spaces.Box(0, 100, (1,), np.float64), spaces.Discrete(2)

    def __init__(self):
        PLANT["opened"] += 1
        self.test = PLANT["test"]

    def reset(self, *, seed=None, options=None):
        PLANT["at"] = 0.0
        return np.zeros(1), {}

    def step(self, action):
        PLANT["steps"] += 1
        PLANT["at"] += 1
        reading, reward = PLANT["at"], -1.0
        if PLANT["steps"] == PLANT["fails_at"]:
            reading, reward = PLANT["fault"]()
        return np.array([reading]), reward, False, PLANT["at"] == 20, {}

    def close(self):
        PLANT["closed"] += self.test == PLANT["test"]  # An earlier test's may be collected late.


@pytest.fixture(autouse=True)
def rig(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PLANT.update(test=tmp_path.name, opened=0, closed=0, steps=0, fails_at=None)
    gymnasium.register("CartPole-v9", Rig)  # The id says nothing of whose it is.
    yield
    del gymnasium.registry["CartPole-v9"]


@pytest.fixture
def train(monkeypatch, capsys):
    """Run ``fewstep train``. Give its status or error, and what it printed."""

    def run(words, env="CartPole-v9 --agent sarsa"):
        monkeypatch.setattr(sys, "argv", f"fewstep train {env} {words} --json".split())
        with pytest.raises((SystemExit, TimeoutError)) as stop:
            main()
        return getattr(stop.value, "code", stop.value), json.loads(capsys.readouterr().out or "{}")

    return run


def counts():
    return PLANT["opened"], PLANT["steps"], PLANT["closed"]


def time_out():
    raise TimeoutError("no reading")


def signalled(*names):
    def fault():
        for name in names:
            try:
                signal.raise_signal(getattr(signal, name))
            except SystemExit:
                if name == names[-1]:
                    raise
        raise SystemExit(143)

    return fault


FAULTS = {
    "exception": time_out,
    "NaN reading": lambda: (np.nan, 0.0),
    "NaN reward": lambda: (1.0, np.nan),
    "exit": sys.exit,
    "SIGTERM": signalled("SIGTERM"),
    "two signals": signalled("SIGTERM", "SIGTERM"),
    **({"SIGUSR1": signalled("SIGUSR1")} if hasattr(signal, "SIGUSR1") else {}),
}


@pytest.mark.parametrize(("asked", "steps"), [("", 50), ("--test-episodes 2", 90)])
def test_a_rig_is_opened_once_stepped_as_asked_and_closed(train, asked, steps):
    status, printed = train(f"--steps 50 --out a {asked}")
    assert (status, counts(), "evaluation" in printed) == (0, (1, steps, 1), bool(asked))


def test_looking_at_a_run_takes_no_step():
    with fs.train("CartPole-v9", "sarsa", steps=30, progress=True) as run:
        run.plot(), run.save("a"), run.export("a.py"), fs.load("a").export("a.py")
    run.close()
    assert counts() == (1, 30, 1)


def test_a_rig_is_closed_when_its_run_is_dropped_or_cannot_start():
    fs.train("CartPole-v9", "sarsa", steps=3)
    with pytest.raises(fs.FewstepError):
        fs.Run("CartPole-v9", fs.agent("sarsa", features=fs.features.Tiles(10**5, 10**5)))
    gc.collect()
    assert counts() == (2, 3, 2)


@pytest.mark.parametrize("by_id", [True, False])
@pytest.mark.parametrize("where", [lambda run: None, lambda run: run.env, lambda run: Rig()])
def test_no_transition_spans_an_evaluation(by_id, where):
    def test(run):
        run.evaluate(1, max_steps=3, env=where(run))

    env = "CartPole-v9" if by_id else Rig()
    log = fs.train(env, "sarsa", episodes=4, callback=test, every=7, record=True).log
    assert len(log) == 28
    assert (log["next_obs_0"] - log["obs_0"] == 1).all()


@pytest.mark.parametrize(
    "meddle",
    [
        lambda env: fs.Run(env, "sarsa").evaluate(1, max_steps=3),
        lambda env: fs.Run(Rig(), "sarsa").evaluate(1, max_steps=3),
        lambda env: fs.train(env, "sarsa", steps=3),
    ],
)
def test_nor_does_one_span_the_steps_of_another_run(meddle):
    run = fs.train(Rig(), "sarsa", steps=5, record=True)
    meddle(run.env)
    log = run.train(episodes=3, callback=lambda run: meddle(run.env) is None, every=7).log
    assert len(log) == 5 + 3 * 7
    assert (log["next_obs_0"] - log["obs_0"] == 1).all()


def test_runs_on_separate_instances_take_turns_without_a_cut():
    one, other = (fs.Run(Corridor(), "sarsa") for _ in range(2))
    for run in (one, other) * 5:
        run.train(3)
    assert same_run(one, fs.train(Corridor(), "sarsa", steps=15))


def test_nor_does_one_in_your_own_loop():
    run, rig = fs.online(Rig.observation_space, Rig.action_space, "sarsa", record=True), Rig()
    action = run.start(rig.reset()[0])
    run.evaluate(1, max_steps=5, env=rig)
    while action is not None:
        action = run.step(*rig.step(action)[:4])
    assert run.log["obs_0"].tolist() == list(range(6, 20))


@pytest.mark.parametrize("env", ["CartPole-v1", gymnasium.make("CartPole-v1")])
def test_evaluating_a_simulator_leaves_training_as_it_is(env):
    run = fs.train(env, "sarsa", steps=40, callback=lambda run: run.evaluate(1) is None, every=7)
    assert same_run(run, fs.train("CartPole-v1", "sarsa", steps=40))


@pytest.mark.parametrize("fault", FAULTS)
def test_the_command_keeps_both_files_whatever_ends_it(train, fault):
    PLANT.update(fails_at=33, fault=FAULTS[fault])
    status, _ = train("--steps 50 --out a --log a.csv")
    assert status
    assert (fs.load("a").steps, len(pd.read_csv("a.csv")), counts()) == (32, 32, (1, 33, 1))
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


@pytest.mark.parametrize(
    ("fault", "kind"),
    [("exception", TimeoutError), ("NaN reward", fs.TaskError), ("SIGTERM", SystemExit)],
)
def test_in_python_the_error_carries_the_run(fault, kind):
    PLANT.update(fails_at=33, fault=FAULTS[fault])
    with pytest.raises(kind) as caught:
        fs.train(Rig(), "sarsa", steps=50, record=True)
    log = caught.value.run.train(5).log
    assert len(log) == 37
    assert (log["next_obs_0"] - log["obs_0"] == 1).all()
    assert not hasattr(pickle.loads(pickle.dumps(caught.value)), "run")


def test_a_failure_in_scoring_costs_no_file(train):
    PLANT.update(fails_at=35, fault=time_out)
    status, printed = train("--steps 30 --out a --test-episodes 1")
    assert isinstance(status, TimeoutError)
    assert fs.load(printed["saved"]).steps == 30


def test_a_diverged_learner_still_leaves_its_recording(train):
    status, printed = train("--set alpha=50 --steps 5000 --out a --log a.csv")
    assert "diverged" in status
    assert "saved" not in printed
    assert len(pd.read_csv("a.csv")) == PLANT["steps"] - 1


def test_a_place_that_is_lost_during_training_is_replaced(train):
    PLANT.update(fails_at=5, fault=lambda: (os.mkdir("a") or 5.0, 0.0))  # noqa: PTH102
    status, printed = train("--steps 9 --out a")
    assert "is a folder" in status
    assert fs.load(printed["saved"]).steps == 9


def test_the_files_stay_where_they_were_asked_for_if_the_rig_changes_folder(train, tmp_path):
    (tmp_path / "other").mkdir()
    PLANT.update(fails_at=5, fault=lambda: (os.chdir("other") or 5.0, 0.0))
    printed = train("--steps 9 --out a --log a.csv")[1]
    assert all((tmp_path / printed[name]).exists() for name in ("saved", "log"))


def test_the_command_says_beforehand_that_nothing_will_be_saved(train, capsys):
    notes = []
    PLANT.update(fails_at=1, fault=lambda: (notes.append(capsys.readouterr().err) or 1.0, 0.0))
    train("--steps 2")
    assert "no --out" in notes[0]


@pytest.mark.parametrize("log", ["a.csv", "a.parquet"])
def test_a_recording_is_only_ever_continued(train, tmp_path, log):
    train(f"--steps 30 --out a --log {log}")
    assert "earlier recording" in train(f"--steps 5 --log {log}")[0]
    assert "Cannot write" in train(f"--steps 5 --out {log}/a")[0]
    assert PLANT["steps"] == 30
    with pytest.warns(UserWarning, match="new episode"):
        assert train(f"--steps 5 --log {log}", "a --resume")[0] == 0
    assert len((pd.read_csv if log.endswith("csv") else pd.read_parquet)(log)) == 35


def test_a_nan_in_any_saved_array_is_named():
    fs.train(Rig(), "q-lambda", steps=25, record=True).save("a")
    header, arrays = read_archive("a")
    floats = [name for name, array in arrays.items() if array.dtype.kind == "f" and array.size]
    assert len(floats) > 3
    for name in floats:
        write_archive("b", header, arrays | {name: arrays[name] * np.nan})
        with pytest.raises(fs.DataError, match=f"{name} holds NaN"):
            fs.load("b")


def test_a_cut_in_a_test_episode_is_stated():
    env = Scripted(lambda action: (0, 1.0, False, False, {}))
    with pytest.warns(UserWarning, match="cut off at 10,000"):
        score = fs.Run(env, "sarsa").evaluate(1)
    assert (score.cut_off, "1 cut off" in repr(score)) == (1, True)
    assert fs.Run(env, "sarsa").evaluate(1, max_steps=5).cut_off == 0
