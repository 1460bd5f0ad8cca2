import sqlite3
import threading
from contextlib import closing

import gymnasium
import numpy as np
import pytest

import fewstep as fs
from fewstep.experiments import cells
from fewstep.experiments.fingerprints import fingerprint, versions


@pytest.fixture
def rerun(study, tmp_path):
    return lambda **changes: fs.compare(study | changes, out=tmp_path, report=False, workers=1)


def test_only_what_is_missing_is_run(rerun, study, assert_same):
    assert rerun().computed == 12
    assert rerun().computed == 0
    grown = rerun(seeds=8)
    assert (grown.computed, grown.reused) == (4, 12)
    assert_same(grown, fs.compare(study, seeds=8, workers=1))
    assert rerun(threshold=-9, agents={"renamed": fs.agent("q-learning", alpha=0.5)}).computed == 0


@pytest.mark.parametrize(
    "change",
    [
        {"steps": 601},
        {"checkpoints": 3},
        {"test_episodes": 2},
        {"test_steps": 49},
        {"threshold": -20, "stop_at_threshold": True},
        {"environments": {"id": "fewstep/Grid-v0", "size": 4, "slip": 0.21}},
        {"agents": {"name": "q-learning", "epsilon": 0.3, "sweep": {"alpha": [0.02, 0.5]}}},
    ],
)
def test_a_changed_study_reuses_nothing(rerun, change):
    rerun()
    assert rerun(**change).reused == 0


def test_other_versions_reuse_nothing(rerun, monkeypatch):
    rerun()
    monkeypatch.setattr(cells, "versions", lambda: versions() | {"source": "edited"})
    assert rerun().reused == 0


def test_fresh_discards_what_was_kept(rerun, study, tmp_path):
    rerun()
    assert fs.compare(study, out=tmp_path, report=False, workers=1, fresh=True).reused == 0


def test_a_change_to_the_users_own_environment_reuses_nothing(rerun, corridor):
    assert rerun(environments=corridor, steps=20).reused == 0
    assert rerun(environments=corridor, steps=20).computed == 0
    assert rerun(environments={"id": corridor, "toll": 2}, steps=20).reused == 0
    corridor.step = lambda self, action: (0, 1.0, True, False, {})
    assert rerun(environments=corridor, steps=20).reused == 0


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Taxi-v4", "Pendulum-v1", "Blackjack-v1"])
def test_gymnasiums_own_environments_have_a_steady_fingerprint(env_id):
    assert fingerprint(gymnasium.make(env_id)) == fingerprint(gymnasium.make(env_id))
    assert not fingerprint(gymnasium.make(env_id)).is_users


def test_compiling_a_users_function_does_not_change_its_fingerprint():
    def double(x):
        return 2 * x

    assert fingerprint(double) == fingerprint(fs.jitable(double))


def test_what_cannot_be_fingerprinted_matches_nothing():
    lock = threading.Lock()
    assert fingerprint(lock) != fingerprint(lock)


def test_a_sets_order_is_no_part_of_a_fingerprint():
    assert [*{0, 8}] != [*{8, 0}]
    assert fingerprint({0, 8}) == fingerprint({8, 0}) != fingerprint({0, 9})


def test_an_environment_that_is_never_made_the_same_gets_a_warning(rerun, corridor):
    with pytest.warns(UserWarning, match="differs each time"):
        rerun(environments=lambda: corridor(toll=np.random.default_rng().random()), steps=20)


@pytest.mark.parametrize(
    "damage",
    [
        "curves = substr(curves, 1, length(curves) / 5 * 4)",
        "curves = 'text'",
        "runs = '[[0]]'",
        "runs = '7'",
        "runs = NULL",
    ],
)
def test_a_damaged_run_is_never_used(rerun, tmp_path, damage):
    rerun()
    with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as database, database:
        database.execute(f"UPDATE batches SET {damage}")
    with pytest.raises(fs.DataError, match="damaged"):
        rerun()


def test_a_damaged_or_newer_store_gets_a_plain_error(rerun, tmp_path):
    rerun()
    with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(fs.DataError, match="newer fewstep"):
        rerun()
    (tmp_path / "runs.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(fs.DataError, match="not a study's store"):
        rerun()
