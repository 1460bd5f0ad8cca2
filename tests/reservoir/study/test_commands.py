"""The commands, and the files that they write and read."""

import json
import re
from contextlib import suppress
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator
from typer.testing import CliRunner

from fewstep import DataError, FewstepError, SettingError
from fewstep.cli.app import app
from fewstep.reservoir import OperatingRule, Results, Study
from fewstep.reservoir.works import build_works


def run(*words):
    return CliRunner().invoke(app, ["reservoir", *map(str, words)], catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def folder(example, tmp_path_factory):
    return example.write(tmp_path_factory.mktemp("results")).parent


@pytest.fixture
def blank_report(monkeypatch):
    """Drawing takes seconds, and the tests of ``folder`` cover it."""
    monkeypatch.setattr(Results, "report", lambda results: "")


@pytest.mark.usefixtures("blank_report")
def test_a_study_from_options_alone(example_file, tmp_path):
    inflow = example_file.parent / "synthetic-inflow.csv"
    printed = run(
        *("study", "--inflow", inflow, "--unit", "Mm3", "--capacity", 5000, "--demand", 9),
        *("--until", "1965-12", "--test-from", "1955-01", "--inflow-known"),
        *("--out", tmp_path, "--json"),
    )
    result = json.loads(printed)
    assert set(result["methods"]) == {"learned", "stages", "sop", "hedging", "sdp", "foresight"}
    assert result["verdict"]["recommended"] == "sop"
    assert result["rule"] == OperatingRule.load(tmp_path).method == "sop"
    assert set(pd.read_csv(tmp_path / "rule.csv")["release"]) == {9}
    sop = result["methods"]["sop"]
    assert (sop["penalty"], sop["time_reliability"], sop["resilience"]) == (0, 1, None)
    table = pd.read_csv(tmp_path / "trajectories.csv")
    assert list(table)[:6] == ["date", "method", "inflow", "storage", "release", "spill"]
    assert table["date"].iloc[[0, -1]].tolist() == ["1955-01-01", "1965-12-01"]

    asked = "release", tmp_path, "--month", 9, "--storage", 0, "--last-inflow", 20
    assert "settle it with --inflow" in run(*asked)
    assert json.loads(run(*asked, "--inflow", 4, "--json"))["release"] == 4


@pytest.mark.usefixtures("blank_report")
def test_the_summary_names_the_verdict_and_the_report(example, example_file, tmp_path, monkeypatch):
    monkeypatch.setattr(Study, "run", lambda study: example)
    printed = run("study", example_file, "--out", tmp_path)
    assert example.verdict.headline in printed
    assert str(tmp_path / "report.html") in printed


def test_release_interpolates_the_published_table(folder):
    table = pd.read_csv(folder / "rule.csv").query("month == 7")
    names = ["recent_inflow", "last_inflow", "storage"]
    axes = [table[name].unique() for name in names]
    by_table = RegularGridInterpolator(axes, table["release"].to_numpy().reshape([*map(len, axes)]))
    asked = "--month", "July", "--storage", "200000 ML", "--last-inflow", 50, "--recent-inflow", 55
    advice = json.loads(run("release", folder, *asked, "--json"))
    assert advice["release"] == pytest.approx(by_table([55, 50, 200])[0], abs=1e-3)
    assert advice["release"] < advice["demand"] == 90


def test_release_takes_a_level_and_mean_flows(example):
    # 461.5 m is halfway from 150 to 350 Mm3. May has 31 days and June 30.
    gauged = example.rule.release(7, "461.5 m", "10 m3/s", earlier_inflows=["10 m3/s"])
    plain = example.rule.release(7, 250, 25.92, earlier_inflows=[26.784])
    assert (gauged.storage, gauged.release) == pytest.approx((250, plain.release))
    assert (gauged.mean_flow, gauged.flow_unit) == (pytest.approx(plain.release / 2.6784), "m3/s")


def test_release_keeps_to_the_smallest_cut_and_names_a_better_rule(example):
    rule = replace(example.rule, releases=0 * example.rule.releases + 85, recommended="sop")
    any_cut = replace(rule, works=rule.works._replace(smallest_cut=0.0))
    assert any_cut.release(7, 500, 75).release == pytest.approx(85)
    assert rule.release(7, 500, 75).release == 90
    assert any("--rule sop" in note for note in rule.release(7, 500, 75).notes)


def test_release_never_asks_more_than_the_outlets_pass(example):
    works = example.rule.works
    limits = 0 * works.outlet_limits + 85
    rule = replace(example.rule, works=works._replace(smallest_cut=0.1, outlet_limits=limits))
    advice = rule.release(7, 620, 75)
    assert advice.release == advice.least_release == 85
    assert rule.release(7, 620, 75, inflow=9).release == 85
    assert any("outlets pass at most 85" in note for note in advice.notes)


@pytest.mark.parametrize("inflow", [None, 40])
def test_rounding_does_not_undo_the_smallest_cut(example, inflow):
    works = example.rule.works._replace(smallest_cut=0.1)
    rule = replace(example.rule, works=works, releases=0 * example.rule.releases + 81.0001)
    assert rule.release(7, 300, 50, inflow=inflow).release == pytest.approx(81)
    assert works.operate(6, 300.0, 40.0, 0.0, 81.0001)[1] == pytest.approx(81)


def test_a_bare_inflow_after_a_record_of_rates_is_noted_or_refused(example, tmp_path):
    replace(example.rule, rate="cfs").save(tmp_path / "rule.json")
    rule = OperatingRule.load(tmp_path)
    assert "as Mm3 a month, not cfs" in rule.release(7, 200, 50).notes[0]
    assert not any("cfs" in note for note in rule.release(7, 200, "50 Mm3").notes)
    with pytest.raises(SettingError, match='"1000 cfs" as in the record, or "1000 Mm3"'):
        rule.release(7, 200, 1000)
    with pytest.raises(SettingError, match='"1000 cfs" as in the record'):
        rule.release(7, 200, "50 Mm3", earlier_inflows=[1000])
    with pytest.raises(SettingError, match='unit of the demand, which could mean "90 cfs"'):
        rule.release(7, 200, "50 Mm3", demand=90)


def test_the_flood_curve_is_named_only_where_it_can_be_reached(example):
    for inflow, is_named in ((2, False), (900, True)):
        notes = example.rule.release(1, 500, 60, inflow=inflow).notes
        assert any("below 540" in note for note in notes) == is_named


def test_release_says_what_it_assumed(folder):
    printed = run("release", folder, "--month", 1, "--storage", 60, "--last-inflow", 0.1)
    for remark in ("taken as usual", "outside the rule's range", "active storage", "below 540"):
        assert remark in printed


@pytest.mark.parametrize(
    ("month", "storage", "message"),
    [
        (13, 100, "1 to 12"),
        ("ju", 100, "1 to 12"),
        (1, 700, "at most 620"),
        (1, "9 m", "at least 410"),
    ],
)
def test_release_refuses_what_cannot_be(folder, month, storage, message):
    with pytest.raises(SettingError, match=message):
        run("release", folder, "--month", month, "--storage", storage, "--last-inflow", 50)


def test_the_report_needs_no_other_file(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 7
    assert "synthetic inflow" in page
    assert all(link.startswith("#") for link in re.findall(r'(?:href|src)="([^"]*)"', page))
    assert not re.search(r"\bnan\b", page)
    assert str(folder.parent) not in page


def test_no_command_overwrites_a_users_file(example_file, tmp_path):
    for name in ("rule.csv", "study.toml"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(DataError, match=r"rule\.csv"):
        run("study", example_file, "--out", tmp_path)
    with pytest.raises(DataError, match=r"study\.toml"):
        run("example", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:1000],
        lambda text: "[]",
        lambda text: text.replace('"format": 2', '"format": 3'),
        lambda text: text.replace('"storages": [0.0, ', '"storages": ['),
        lambda text: text.replace('"memory"', '"other"'),
    ],
)
def test_a_damaged_rule_is_a_clear_error(folder, tmp_path, damage):
    (tmp_path / "rule.json").write_text(damage((folder / "rule.json").read_text()))
    with pytest.raises(DataError, match="not a rule"):
        OperatingRule.load(tmp_path)


@pytest.fixture(scope="module")
def small_rule(example, tmp_path_factory):
    rule, path = example.rule, tmp_path_factory.mktemp("rule") / "rule.json"
    replace(rule, storages=rule.storages[[0, -1]], releases=rule.releases[..., [0, -1]]).save(path)
    return path


@given(data=st.data())
def test_any_one_fault_in_a_rule_gives_a_release_or_a_message(small_rule, data):
    saved = json.loads(small_rule.read_text())
    part = data.draw(st.sampled_from([saved, saved["context"]]))
    faults = [None, -1, 1e308, 10**400, "x", [], [[]], [[], []], [1, 2], {}, [[0]] * 12]
    part[data.draw(st.sampled_from(list(part)))] = data.draw(st.sampled_from(faults))
    path = small_rule.with_name("edited.json")
    path.write_text(json.dumps(saved))
    try:
        assert OperatingRule.load(path).release(7, 200, 50).release >= 0
    except DataError as error:
        assert "not a rule" in str(error)  # noqa: PT017


VALUES = [
    "0",
    "-1",
    "1e400",
    "nan",
    "true",
    '""',
    '"5 m"',
    "[]",
    "[[1], 2]",
    "{}",
    "{a = 1}",
    "1979-05-27",
]


@given(data=st.data())
def test_any_one_mistake_in_a_study_file_is_accepted_or_named(example_file, data):
    lines = example_file.read_text().splitlines()
    place = data.draw(st.sampled_from([at for at, line in enumerate(lines) if " = " in line]))
    lines[place] = f"{lines[place].split(' = ')[0]} = {data.draw(st.sampled_from(VALUES))}"
    path = example_file.with_name("edited.toml")
    path.write_text("\n".join(lines))
    try:
        study = Study.from_file(path)
    except FewstepError as error:
        assert lines[place].split(" = ")[0] in str(error)  # noqa: PT017
        return
    with suppress(SettingError):
        works = build_works(study.dam, study.objective, "Mm3", evaporation_is_depth=True)
        assert 0 <= works.dead < works.capacity
