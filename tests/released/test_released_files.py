"""Files that a release saved must open whole in every later one.

Each file here was written once, by ``write_released_files.py`` under the release that its folder
names, and is never written again. When a format's version goes up, add a migration and a folder.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from released.write_released_files import STUDY, advice, answers, history, own_environment

import fewstep as fs
from fewstep.logs.reading import Reading, read_log
from fewstep.reservoir import OperatingRule
from fewstep.training.saving.archive import VERSION

HERE = Path(__file__).parent
RUNS, RULES = sorted(HERE.glob("*/*.fewstep")), sorted(HERE.glob("*/rule.json"))
RECORDINGS, STUDIES = sorted(HERE.glob("*/recording.csv")), sorted(HERE.glob("*/study"))


def named(path):
    return f"{path.parent.name}/{path.stem}"


def as_saved(path, file="answers.json"):
    return pytest.approx(json.loads((path.parent / file).read_text())[path.name])


def test_the_current_version_has_its_folder():
    assert any(path.parent.name == f"version-{VERSION}" for path in RUNS)


@pytest.mark.filterwarnings("ignore:A Gymnasium environment's state")
@pytest.mark.parametrize("path", RUNS, ids=named)
def test_a_run_answers_as_it_did_and_trains_on(path, interpreted, tmp_path):
    env = own_environment(path.stem)
    run = fs.load(path, env=env)
    run.save(tmp_path / "again.fewstep")
    for opened in (run, fs.load(tmp_path / "again.fewstep", env=env)):
        assert answers(opened) == as_saved(path)
        assert history(opened) == as_saved(path, "histories.json")
    assert run.steps + 45 == run.train(45).steps


def test_a_run_from_before_the_networks_goes_on_without_them():
    runs = [fs.load(path) for path in HERE.glob("version-1/*.fewstep")]
    assert {run.agent.networks for run in runs if run.agent.name == "auto"} == {False}


@pytest.mark.parametrize("path", RULES, ids=named)
def test_a_release_rule_answers_as_it_did(path):
    assert advice(OperatingRule.load(path)) == as_saved(path)


@pytest.mark.parametrize("path", RECORDINGS, ids=named)
def test_every_step_of_a_recording_is_read(path):
    assert len(read_log(path, Reading()).rewards) == len(pd.read_csv(path)) == 120


@pytest.mark.parametrize("path", STUDIES, ids=named)
def test_a_study_goes_on_in_its_folder_and_loses_no_kept_run(path, interpreted, tmp_path):
    def kept():
        with closing(sqlite3.connect(folder / "runs.sqlite")) as database:
            return set(database.execute("SELECT cell, runs, curves FROM batches"))

    folder = shutil.copytree(path, tmp_path / "study")
    # The column of every default grows with each new setting.
    before, runs = kept(), pd.read_csv(folder / "runs.csv").drop(columns=["versions", "settings"])
    fs.compare(STUDY, out=folder, report=False, engine="threads", workers=1)
    assert before
    assert before <= kept()
    pd.testing.assert_frame_equal(pd.read_csv(folder / "runs.csv")[runs.columns], runs)
