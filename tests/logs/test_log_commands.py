"""From ``train --log`` through ``fit`` to ``export``."""

import json
import runpy

import pytest
from typer.testing import CliRunner

import fewstep as fs
from fewstep.cli.app import app


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(line):
    result = CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


@pytest.mark.parametrize("log", ["steps.csv", "steps.parquet"])
def test_record_fit_go_on_and_export(log):
    grid = "fewstep/Grid-v0 --env-set size=3"
    walker = "--agent sarsa --set epsilon=1 --steps 1000 --test-episodes 0"
    with fs.interpreted():
        command(f"train {grid} {walker} --log {log}")
        fitted = command(f"fit {log} --out run.fewstep")
        later = command(f"train run.fewstep --resume --env {grid} --steps 5 --test-episodes 2")
        command("export run.fewstep --out policy.py")
    assert (fitted["value"], fitted["coverage"], fitted["transitions"]) == (-4, 1, 1000)
    assert later["evaluation"]["mean_return"] == -4
    assert runpy.run_path("policy.py")["policy"](7) == fs.load("run.fewstep").policy(7)


@pytest.mark.parametrize("line", ["fit log.csv --out log.csv", "train FrozenLake-v1 --log log.csv"])
def test_a_users_log_is_never_written_over(line, tmp_path):
    (tmp_path / "log.csv").write_text(text := "state,action,reward\n0,0,1\n0,0,1\n")
    with pytest.raises(fs.DataError, match="left alone"):
        command(line)
    assert (tmp_path / "log.csv").read_text() == text
