import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import fewstep as fs
from fewstep.cli.app import app
from fewstep.experiments.study import Study
from fewstep.training.evaluation.plotting import state_map

HOSTILE = "=1+1 <script>alert(1)</script> [bold] $x$ ../.."
STUDY = f"""
title = "{HOSTILE}"
steps = 600
seeds = 5
test_steps = 50
threshold = -12
environments = {{ id = "fewstep/Grid-v0", label = "{HOSTILE}", size = 4, slip = 0.2 }}
agents = {{ name = "q-learning", label = "{HOSTILE}", sweep.alpha = [0.5, 50] }}
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.text += data


def test_the_command_writes_a_report_in_which_names_stay_text(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    out = tmp_path / "out"
    command = ["compare", str(tmp_path / "study.toml"), "--out", str(out), "--workers", "1"]
    answer = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert (answer["runs"], answer["failed"]) == (10, 5)
    assert answer["differences"][0]["verdict"] == "worse"

    page = Page(out / "report.html")
    assert "script" not in page.tags
    assert f"{HOSTILE} (alpha=50)" in page.text
    assert "5 of the runs diverged" in page.text
    assert all(link.startswith(("#", "data:")) for link in page.links)
    names = sorted(file.name for file in (out / "figures").iterdir())
    assert page.tags.count("svg") == len(names) / 2 == 4
    assert all(re.fullmatch(r"[a-z0-9-]+\.(svg|pdf)", name) for name in names)
    assert pd.read_csv(out / "runs.csv")["agent"].str.startswith("'=").all()

    (out / "figures" / "mine.svg").write_text("mine")
    shown = CliRunner().invoke(app, [*command, "--no-report"]).stdout
    assert HOSTILE in shown
    assert "0 runs made and 10 kept" in shown
    assert [file.name for file in (out / "figures").iterdir()] == ["mine.svg"]
    assert not (out / "report.html").exists()


@pytest.mark.parametrize(
    "name", ["report.html", "runs.csv", "runs.sqlite", "figures/1-grid-v0-maps.pdf"]
)
def test_a_users_own_file_is_never_overwritten(study, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(fs.DataError, match=name):
        fs.compare(study, out=tmp_path)
    assert [file.read_text() for file in tmp_path.rglob("*.*")] == ["mine"]


def test_figures_draw_the_tables_numbers(study, invented):
    study |= {"maps": False}
    results = invented(Study.of(study), lambda c, seed: np.arange(5) * c.given["alpha"] + seed)
    figures = results.figures()
    curve = figures["1-grid-v0-curves"].axes[0].lines[1]
    assert curve.get_xydata().tolist() == [[150 * k, 2.5 + k / 2] for k in range(5)]
    slope = figures["1-grid-v0-sensitivity-1-alpha"].axes[0].lines[0]
    assert slope.get_xydata() == pytest.approx(results.summary[["alpha", "mean"]].to_numpy())


def test_a_runs_map_has_its_values_in_their_places():
    run = fs.train(fs.envs.Grid(map=["S.#", "..G"]), fs.agent("q-learning", gamma=1), steps=3000)
    found = state_map(run.session, run.env)
    assert found.values == pytest.approx(
        np.array([[-3, -2, np.nan], [-2, -1, np.nan]]), 0.01, nan_ok=True
    )
    assert [found.action_names[int(a)] for a in found.actions[:, 1]] == ["down", "right"]
    assert run.plot()._repr_png_().startswith(b"\x89PNG")


def test_a_slice_of_a_larger_space():
    with fs.interpreted():
        run = fs.train("CartPole-v1", fs.agent("q-learning", features="fourier"), steps=50)
        found = state_map(run.session, run.env, [2], [(-0.1, 0.1)])
        assert found.values[0, -1] == pytest.approx(run.value(np.array([0, 0, 0.1, 0])), rel=1e-5)
        with pytest.raises(fs.SettingError, match="at most 3"):
            run.plot(dimensions=(0, 4))
