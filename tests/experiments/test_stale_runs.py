"""A kept run of the user's environment is reused only while it would come out the same."""

import functools
import importlib
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest

import fewstep as fs
from fewstep.experiments.cells import plan
from fewstep.experiments.engines import packed, run_packed
from fewstep.experiments.protocol import COLUMNS
from fewstep.experiments.study import Study
from fewstep.experiments.trial import Batch


class Market(gymnasium.Env):
    """Pays ``price()`` at each step, but only in the run of seed 2, which is not the first."""

    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def __init__(self, price, paying=(2,)):
        self.price, self.paying, self.pays = price, paying, None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.pays is None:
            self.pays = seed in self.paying
        return 0, {}

    def step(self, action):
        return 0, float(self.price()) * self.pays, True, False, {}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch, interpreted):
    monkeypatch.chdir(tmp_path)


def first_resets(seeds):
    """The seed with which each of these runs first resets its environment."""

    class Noting(Market):
        def reset(self, *, seed=None, options=None):
            noted.append(seed)
            return super().reset(seed=seed)

    found = []
    for seed in seeds:
        noted = []
        fs.train(Noting(float), "q-learning", steps=1, seed=seed)
        found.append(noted[0])
    return found


def study(price, paying=(2,), **changes):
    env = {"id": Market, "price": price, "paying": first_resets(paying)}
    settings = {"steps": 2, "seeds": 3, "metric": "training_return", "test_episodes": 0} | changes
    return fs.compare(
        environments=env, agents="q-learning", out="out", report=False, workers=1, **settings
    )


def name(ending):
    return "-".join(["price", ending])  # The code does not hold the name, so it must be watched.


def to_database(price):
    with closing(sqlite3.connect(name("db"))) as database:
        database.execute(f"PRAGMA user_version = {price}")


def from_database():
    with closing(sqlite3.connect(name("db"))) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def to_text(price):
    Path(name("txt")).write_text(str(price))


def to_folder(price):
    Path(name("days"), str(price)).mkdir(parents=True)


def to_parquet(price):
    pd.DataFrame({"price": [price]}).to_parquet(name("parquet"))


def from_parquet():
    from pyarrow import parquet  # It opens the file in C++, where no watch sees it.

    return parquet.read_table(name("parquet"))["price"][0].as_py()


def test_a_change_to_a_file_or_a_folder_discards_the_runs():
    for write, read in [
        (to_text, lambda: np.loadtxt(name("txt"))),
        (to_folder, lambda: len(list(Path(name("days")).iterdir()))),
    ]:
        write(1)
        assert study(read).runs["final"].tolist() == [0, 0, 1]
        assert study(read).computed == 0
        write(2)
        changed = study(read)
        assert (changed.reused, changed.runs["final"].tolist()) == (0, [0, 0, 2])


@pytest.mark.parametrize(
    ("write", "read"),
    [
        (to_database, from_database),
        (to_parquet, from_parquet),
        (to_folder, lambda: 1 + Path(name("days"), "2").is_dir()),
        (to_folder, lambda: 1 + os.path.exists(name("days/2"))),  # noqa: PTH110
        (to_text, lambda: subprocess.check_output(["cat", name("txt")])),
        (
            lambda price: os.environ.update({name("var"): str(price)}),
            lambda: os.getenv(name("var")),
        ),
    ],
)
def test_what_cannot_be_watched_is_never_reused_after_its_study(write, read, monkeypatch):
    monkeypatch.setenv(name("var"), "0")
    for price in (1, 2):
        write(price)
        assert study(read).runs["final"].tolist() == [0, 0, price]


def test_an_interrupted_study_goes_on_unless_one_run_made_again_differs(monkeypatch):
    def interrupted():
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr("fewstep.experiments.output.write_results", press_ctrl_c)
            study(from_parquet, paying=range(3), seeds=2)

    def press_ctrl_c(*args):
        raise KeyboardInterrupt

    to_parquet(1)
    interrupted()
    resumed = study(from_parquet, paying=range(3))
    assert (resumed.reused, resumed.computed) == (2, 1)
    interrupted()
    to_parquet(2)
    changed = study(from_parquet, paying=range(3))
    assert (changed.reused, changed.computed) == (0, 3)
    assert changed.runs["final"].tolist() == [2, 2, 2]


def test_a_study_takes_the_steps_asked_for_and_going_on_repeats_one_run():
    def price():
        with open("steps.log", "a") as log:  # noqa: PTH123
            return log.write(".")

    study(price, test_episodes=1, checkpoints=1)
    each = 2 + 2  # Two steps of training, and an episode of one step at each end.
    assert len(Path("steps.log").read_text()) == 3 * each
    assert study(price, test_episodes=1, checkpoints=1, seeds=4).reused == 3
    assert len(Path("steps.log").read_text()) == (3 + 1 + 1) * each


def test_an_edit_to_a_module_that_the_environment_calls_discards_the_runs(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("rig.py").write_text("import parts\ndef price(): return parts.price()")

    def with_parts(source):
        Path("parts.py").write_text(source)
        importlib.invalidate_caches()
        try:
            results = study(importlib.import_module("rig").price)
        finally:
            del sys.modules["rig"], sys.modules["parts"]
        return results.reused, results.runs["final"].iloc[-1]

    assert with_parts("MU = 1\ndef price(): return MU") == (0, 1)
    assert with_parts("MU = 1\ndef price(): return MU") == (3, 1)
    assert with_parts("MU = 2\ndef price(): return MU") == (0, 2)
    assert with_parts("MU = 2\ndef price(): return -MU") == (0, -2)


def test_an_edit_after_make_reaches_every_run_in_any_process():
    class Rebuilt(Market, gymnasium.utils.EzPickle):
        def __init__(self):
            Market.__init__(self, lambda: 1, paying=first_resets([0]))
            gymnasium.utils.EzPickle.__init__(self)

    env = Rebuilt()
    for price in (2, 3):
        env.price = functools.partial(float, price)
        asked = {"environments": env, "agents": "sarsa", "steps": 2, "seeds": 1}
        asked |= {"metric": "training_return", "test_episodes": 0}
        assert fs.compare(asked, out="out", report=False).runs["final"].tolist() == [price]
        (record,) = run_packed(packed(Batch(plan(Study.of(asked))[0][0], [0])))
        assert record.curve[-1, COLUMNS.index("training_return")] == price


def test_a_function_that_returns_one_environment_every_time_is_refused():
    env = Market(float)
    with pytest.raises(fs.SettingError, match="the same one"):
        fs.compare(environments=lambda: env, agents="sarsa", steps=1)
