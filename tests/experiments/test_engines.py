import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

import fewstep as fs
from fewstep.experiments import cluster, engines
from fewstep.experiments.cells import plan
from fewstep.experiments.fingerprints import versions
from fewstep.experiments.study import Study
from fewstep.experiments.trial import Batch

LONG_STUDY = """
environments = { id = "fewstep/Grid-v0", size = 4, slip = 0.2 }
agents = "q-learning"
steps = 400_000
seeds = 160
"""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def batches_in(folder):
    if not (folder / "runs.sqlite").exists():
        return 0
    with closing(sqlite3.connect(folder / "runs.sqlite", timeout=60)) as database:
        if not database.execute("SELECT name FROM sqlite_master").fetchall():
            return 0
        return database.execute("SELECT count(*) FROM batches").fetchone()[0]


@pytest.fixture(scope="module")
def long_study(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "study.toml"
    path.write_text(LONG_STUDY)
    return path, fs.compare(path, engine="threads")


def test_every_engine_gives_the_same_bits(study, corridor, assert_same):
    study["environments"].append(corridor)
    expected = fs.compare(study, workers=1)
    assert_same(fs.compare(study, workers=3, engine="threads"), expected)
    assert_same(fs.compare(study, workers=2, engine="processes"), expected)


def test_a_thread_and_a_process_share_a_study_to_the_same_bits(
    long_study, assert_same, monkeypatch
):
    path, expected = long_study
    opened, sent = engines.ThreadAndProcesses.capacity, []

    def capacity_once_open(engine):
        wait_for(lambda: opened(engine) > 1)
        return opened(engine)

    monkeypatch.setattr(engines.ThreadAndProcesses, "capacity", capacity_once_open)
    monkeypatch.setattr(engines, "packed", lambda b, pack=engines.packed: sent.append(b) or pack(b))
    assert_same(fs.compare(path, workers=2), expected)
    assert 0 < len({seed for batch in sent for seed in batch.seeds}) < 160


def test_an_environment_that_cannot_travel_stays_on_threads(study, corridor):
    corridor.lock = threading.Lock()
    study["environments"] = corridor
    with pytest.warns(UserWarning, match="never reused"):
        assert fs.compare(study, workers=2).computed == 12
    with (
        pytest.warns(UserWarning, match="never reused"),
        pytest.raises(fs.SettingError, match="Use threads"),
    ):
        fs.compare(study, workers=2, engine="processes")


def test_closing_stops_a_run_on_a_thread(study):
    threads = engines.Threads(1)
    future = threads.submit(Batch(plan(Study.of(study | {"steps": 10**14}))[0][0], [0]))
    wait_for(future.running)
    threads.close()
    assert isinstance(future.exception(timeout=60), KeyboardInterrupt)


def test_a_killed_study_goes_on_without_loss_or_repeats(long_study, tmp_path, assert_same):
    path, expected = long_study
    command = [sys.executable, "-m", "fewstep", "compare", path, "--out", tmp_path]
    process = subprocess.Popen(
        [*command, "--engine", "processes", "--workers", "1"], stderr=subprocess.PIPE
    )
    wait_for(lambda: batches_in(tmp_path) >= 3 or process.poll() is not None)
    process.kill()
    process.communicate(timeout=60)  # This returns only once the workers have gone too.
    resumed = fs.compare(path, out=tmp_path, report=False, workers=1)
    assert 3 <= resumed.reused < 160
    assert resumed.computed == 160 - resumed.reused
    assert_same(resumed, expected)


def test_a_cluster_that_loses_a_worker_gives_the_same_bits(long_study, tmp_path, assert_same):
    distributed = pytest.importorskip("distributed")
    path, expected = long_study
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as workers:
        victim, left_to_do = workers.workers[0].pid, []

        def kill():
            wait_for(lambda: batches_in(tmp_path) >= 2)
            os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
            left_to_do.append(batches_in(tmp_path))

        killer = threading.Thread(target=kill, daemon=True)
        killer.start()
        results = fs.compare(path, out=tmp_path, report=False, scheduler=workers.scheduler_address)
        killer.join()
    assert left_to_do[0] < batches_in(tmp_path)
    assert_same(results, expected)


@pytest.mark.filterwarnings("ignore:The Dask scheduler")
def test_a_cluster_without_workers_or_without_its_scheduler_says_so(study, monkeypatch):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    monkeypatch.setattr(cluster, "_RECOUNT", 0.05)
    quick = pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "1s"})
    with quick, distributed.LocalCluster(n_workers=0, **local) as empty:
        with monkeypatch.context() as patch:
            patch.setattr(cluster, "_WORKER_WAIT", 0.2)
            with pytest.raises(fs.FewstepError, match="has had no workers"):
                fs.compare(study, scheduler=empty.scheduler_address)

        def stop():
            wait_for(lambda: len(empty.scheduler.clients) > 1 and empty.scheduler.tasks)
            empty.sync(empty.scheduler.close)

        wait_for(lambda: not empty.scheduler.tasks)
        threading.Thread(target=stop, daemon=True).start()
        with pytest.raises(fs.FewstepError, match=r"scheduler at .* was lost"):
            fs.compare(study, scheduler=empty.scheduler_address)


def test_a_worker_with_other_versions_is_refused():
    with pytest.raises(fs.SettingError, match="A worker has numpy"):
        cluster._run_remotely(b"", versions() | {"numpy": "0.1"})
