"""A network's study, its files and its advice."""

import json
import re
import shlex
from html import unescape

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from fewstep import DataError, SettingError
from fewstep.cli.app import app
from fewstep.reservoir import (
    NetworkRule,
    OperatingRule,
    Study,
    network_study,
    synthetic_sites,
    write_example,
)
from fewstep.reservoir.network import variants

QUICK = {
    "learner": {"sweeps": 3, "states": 30, "knots": 5, "memory": 6, "ridge": 3},
    "rule": "learned",
}
RECORD = synthetic_sites(12)


@pytest.fixture(scope="module")
def run_example(tmp_path_factory):
    path = write_example(tmp_path_factory.mktemp("network"), network=True)

    def run(record):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(network_study, "SYNTHETIC_YEARS", 5)
            patch.setattr(network_study, "_YIELD_TRIES", 3)
            patch.setattr(variants, "_MOST_YEARS", 5)
            patch.setattr(variants, "_FEWEST_YEARS", 5)
            patch.setattr(variants, "_TRIALS", 4)
            return Study.from_file(
                path, inflow={"file": record}, test_from="1946-01", **QUICK
            ).run()

    return run


@pytest.fixture(scope="module")
def results(run_example):
    return run_example(RECORD)


@pytest.fixture(scope="module")
def folder(results, tmp_path_factory):
    return results.write(tmp_path_factory.mktemp("results")).parent


def test_the_files_agree_with_each_other(folder):
    methods = json.loads((folder / "results.json").read_text())["methods"]
    assert list(methods) == ["learned", "stages", "sop", "rolling", "foresight"]
    penalties = {name: it["penalty"] for name, it in methods.items()}
    table = pd.read_csv(folder / "trajectories.csv")
    assert table.groupby("method")["penalty"].sum().to_dict() == pytest.approx(penalties)
    shortages = table[table["kind"] == "demand"].groupby("method")["penalty"].sum()
    assert {name: it["supply_penalty"] for name, it in methods.items()} == pytest.approx(
        dict(shortages)
    )
    assert min(penalties, key=penalties.get) == "foresight"
    assert max(abs(it["balance_error"]) for it in methods.values()) < 1e-8
    curves = pd.read_csv(folder / "rule.csv").groupby(["month", "stores", "outlook"])
    assert curves["water_value"].diff().max() <= 1e-12


def test_no_rule_sees_the_future(results, run_example):
    changed = run_example(RECORD.where(RECORD.index.to_series() < "1947-03", RECORD / 2, axis=0))
    one, other = (
        it.trajectories[it.trajectories["method"] != "foresight"] for it in (results, changed)
    )
    pd.testing.assert_frame_equal(*(it[it["date"] < "1947-03"] for it in (one, other)))
    # The inflow is unknown, so what the tunnels take in the month of the change is the same too.
    taken = [it[(it["date"] == "1947-03") & (it["name"] == "Eastdale")] for it in (one, other)]
    open_lake = (taken[0]["end_storage"] < 189).to_numpy()
    assert open_lake.any()
    assert list(taken[0]["diverted"][open_lake]) == pytest.approx(
        list(taken[1]["diverted"][open_lake])
    )


def test_the_saved_rule_gives_the_releases_that_were_tested(results, tmp_path):
    results.tested_rule.save(tmp_path / "rule.json")
    rule, table = NetworkRule.load(tmp_path), results.trajectories
    rows = table[(table["method"] == "learned") & (table["kind"] == "reservoir")]
    for date, lakes in list(rows.set_index("name").groupby("date"))[::5]:
        past = RECORD[RECORD.index < date]
        advice = rule.release(
            date.month,
            lakes["storage"],
            past.iloc[-1],
            earlier_inflows=dict(past.iloc[:-1]),
            inflow=RECORD.loc[date],
        )
        for column in ("release", "diverted", "end_storage"):
            told = {name: it[column] for name, it in advice.reservoirs.items()}
            assert told == pytest.approx(lakes[column].to_dict(), abs=1e-6)


def test_the_reports_own_command_answers_for_the_whole_system(folder):
    page = (folder / "report.html").read_text("utf-8")
    command = unescape(re.search(r"<pre>fewstep (.*?)</pre>", page, re.S)[1]).replace("\\\n", "")
    words = [it.replace("DIR", str(folder)).replace("=S", "=100") for it in shlex.split(command)]
    printed = CliRunner().invoke(app, words, catch_exceptions=False).stdout
    for name in ("Highmoor", "Eastdale to Waterworks", "Desalination", "Salmon"):
        assert name in printed
        assert name in page


def test_a_question_that_leaves_something_out_is_refused_by_name(results):
    storage, last = {"Highmoor": "650 m", "Millford": 80, "Eastdale": 90}, RECORD.iloc[-1]
    assert 20 < results.rule.release(1, storage, last).reservoirs["Highmoor"]["storage"] < 120
    with pytest.raises(SettingError, match="missing for 'Lowland'"):
        results.rule.release(1, storage, last[:3])
    with pytest.raises(SettingError, match=r"At 'Millford'.*at most 160"):
        results.rule.release(1, storage | {"Millford": 161}, last)


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved.update(weights=np.negative(saved["weights"]).tolist()),
        lambda saved: saved["loadings"].pop(),
        lambda saved: saved["layout"]["reservoirs"].pop("Eastdale"),
        lambda saved: saved["layout"]["reservoirs"]["Highmoor"].update(levels="survey.csv"),
        lambda saved: saved["background"].update(record=saved["background"]["record"][:20]),
        lambda saved: saved.update(format=4),
    ],
)
def test_a_damaged_rule_is_refused(results, tmp_path, damage):
    damage(saved := json.loads(results.rule.text()))
    (tmp_path / "rule.json").write_text(json.dumps(saved))
    with pytest.raises(DataError, match="not a rule"):
        NetworkRule.load(tmp_path)


def test_the_other_kind_of_rule_says_what_reads_it(folder):
    with pytest.raises(DataError, match=r"NetworkRule\.load"):
        OperatingRule.load(folder)
