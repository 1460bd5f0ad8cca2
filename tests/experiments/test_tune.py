import json

import pytest
from typer.testing import CliRunner

import fewstep as fs
from fewstep.cli.app import app

pytest.importorskip("optuna")

GRID = fs.envs.Grid(8, slip=0.1)
QUICK = {"steps": 1500, "test_steps": 100, "trials": 8, "seeds": 2, "fresh_seeds": 8}


def test_the_winner_is_confirmed_on_seeds_that_the_search_never_saw():
    tuning = fs.tune(
        GRID,
        "q-learning",
        space={"alpha": [0.0, 0.9]},
        workers=1,
        **QUICK | {"steps": 4000, "fresh_seeds": 20},
    )
    assert (tuning.settings, tuning.verdict) == ({"alpha": 0.9}, "better")
    assert tuning.agent == fs.agent("q-learning", alpha=0.9)
    results = tuning.confirmation
    assert not set(results.runs["seed"]) & set(results.tuning["seed"])
    assert tuning.scores == pytest.approx(dict(results.runs.groupby("agent")["average"].mean()))


def test_the_default_wins_if_no_trial_beats_it():
    tuning = fs.tune(
        GRID, "q-learning", space={"alpha": [0.0]}, workers=1, **QUICK | {"steps": 9000}
    )
    assert (tuning.settings, tuning.verdict) == ({}, "unclear")


def test_the_search_does_not_depend_on_the_workers():
    one, two = (fs.tune(GRID, "q-learning", workers=n, **QUICK | {"trials": 14}) for n in (1, 2))
    assert one.trials.equals(two.trials)
    assert {"alpha", "epsilon", "gamma"} < set(one.trials.columns)
    dots = one.confirmation.figures()["1-grid-tuning-1-alpha"].axes[0].lines[0]
    assert dots.get_xydata() == pytest.approx(one.trials[["alpha", "average"]][1:].to_numpy())


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"gamma": (0.5, 2.0)}, "gamma must be"),
        ({"alpha": (0, 1, "log")}, "above 0"),
        ({"alfa": (0, 1)}, "Did you mean 'alpha'"),
        ({"alpha": 0.5}, "needs a range"),
    ],
)
def test_a_bad_range_is_refused(space, message):
    with pytest.raises(fs.SettingError, match=message):
        fs.tune(GRID, "q-learning", space=space)


def test_the_command():
    command = "tune fewstep/Grid-v0 --env-set size=4 --agent q-learning --search alpha=0.1:1:log"
    options = "--steps 300 --trials 4 --seeds 2 --fresh-seeds 5 --workers 1"
    answer = json.loads(CliRunner().invoke(app, f"{command} {options} --json").stdout)
    assert all(0.1 <= trial["alpha"] <= 1 for trial in answer["trials"][1:])
    gap = answer["confirmation"]
    assert gap["difference"] == pytest.approx(gap["tuned"] - gap["default"])
    assert "on 5 fresh seeds" in CliRunner().invoke(app, f"{command} {options}").stdout
