"""Whole studies, from Python."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewstep import DataError, SettingError
from fewstep.reservoir import Dam, Study, read_inflow, synthetic_record
from fewstep.reservoir.inputs import read_inputs
from fewstep.reservoir.report import page as report

DAM = Dam(capacity=300, demand=58, smallest_cut=0)
COARSE = {"levels": 5, "averages": 3}
REFERENCE = Path(__file__).parents[3] / "docs" / "reservoir-reference.md"


@pytest.mark.parametrize("inflow_known", [False, True])
def test_test_year_inflows_change_neither_the_rule_nor_any_earlier_release(inflow_known):
    record = synthetic_record(30)[4:]
    changed = record.where(record.index < "1960-08", record / 3)
    settings = {"unit": "Mm3", "dam": DAM, "test_from": "1956-03", "inflow_known": inflow_known}
    settings |= {"rule": "learned", "learner": COARSE}
    one, other = (Study(inflow=each, **settings).run() for each in (record, changed))

    pd.testing.assert_frame_equal(one.tested_rule.table(), other.tested_rule.table())
    assert not np.array_equal(one.rule.releases, other.rule.releases)
    before, after = (
        each.trajectories.pivot(index="date", columns="method", values="release")
        for each in (one, other)
    )
    differs = (before != after).drop(columns="foresight")
    assert not differs[:"1960-07"].any(axis=None)
    assert differs.loc["1960-08"].any() == inflow_known
    assert differs["1960-09":].any().all()
    synthetic = (each.stress.query("scenario == 'synthetic'") for each in (one, other))
    pd.testing.assert_frame_equal(*synthetic)


@pytest.mark.parametrize("fill", ["seasonal", "linear"])
def test_gaps_in_the_training_years_are_filled_without_the_test_years(fill):
    record = synthetic_record(20)
    record[["1940-05", "1949-11"]] = np.nan
    changed = record.where(record.index < "1950-01", 3 * record)
    one, other = (
        read_inputs(Study(inflow={"file": each, "fill": fill}, unit="Mm3", dam=DAM, test_from=1950))
        for each in (record, changed)
    )
    assert np.array_equal(one.training.inflow, other.training.inflow)
    assert "1940-05" in one.notes[0]


def test_a_line_is_never_drawn_from_the_test_years_back_into_training():
    record = synthetic_record(20).drop(pd.Period("1949-12"))
    study = Study(inflow={"file": record, "fill": "linear"}, unit="Mm3", dam=DAM, test_from=1950)
    with pytest.raises(SettingError, match="gap in 1949-12"):
        study.run()


def test_the_example_is_sound(example):
    methods, table = example.methods, example.trajectories
    assert methods["penalty"].idxmin() == "foresight"
    assert methods["penalty"].idxmax() == "sop"
    assert methods["balance_error"].abs().max() < 1e-8
    assert table.groupby("method")["penalty"].sum().to_dict() == pytest.approx(
        methods["penalty"].to_dict()
    )
    assert (table.groupby("method")["storage"].first() == 540).all()
    drying = example.stress.pivot(index="method", columns="scenario", values="penalty_per_year")
    assert (np.diff(drying[["held-out", "10% drier", "20% drier", "30% drier"]]) > 0).all()
    assert (np.diff(example.rule.releases) >= -1e-9).all()


def test_the_rule_gives_the_releases_that_were_tested(example):
    record = synthetic_record()
    rule = example.tested_rule
    rows = example.trajectories[example.trajectories["method"] == rule.method]
    for row in rows[~rows["date"].dt.is_leap_year].iloc[::11].itertuples():
        *earlier, last = record[record.index < row.date][-240:]
        asked = partial(rule.release, row.date.month, row.storage, last, earlier_inflows=earlier)
        assert asked(inflow=row.inflow).release == pytest.approx(row.release, rel=1e-6)
        if 41 < row.end_storage < 539:
            assert asked().least_release == pytest.approx(row.release, rel=1e-6)


def test_a_record_that_was_read_before_keeps_its_notes_and_takes_a_new_unit():
    flows = synthetic_record(10)
    record = read_inflow(flows.drop(flows.index[7]), "Mm3", fill="zero")
    inputs = read_inputs(Study(inflow={"file": record, "to": "ML"}, dam=DAM))
    assert inputs.months.inflow == pytest.approx(1000 * record.volumes.to_numpy())
    assert "1936-08" in inputs.notes[0]
    assert inputs.start == 7 * 12


@pytest.mark.parametrize(
    "flow",
    [
        {"demand": 20},
        {"demand": [20] * 12},
        {"minimum_flow": 20},
        {"max_release": 20},
        {"turbines": {"max_flow": 20, "head": "9 m"}},
    ],
)
@pytest.mark.parametrize(("name", "unit"), [("flow", "m3/s"), ("flow (m3/s)", None)])
def test_a_bare_flow_beside_a_record_of_rates_needs_its_unit(flow, name, unit):
    dam = {"capacity": 9, "demand": "1 m3/s"} | flow
    study = Study(inflow=synthetic_record(7).rename(name), unit=unit, dam=dam)
    with pytest.raises(SettingError, match=f'{next(iter(flow))}.*"20 m3/s" or "20 Mm3/month"'):
        read_inputs(study)


def test_a_bare_flow_is_taken_where_its_unit_is_not_in_doubt():
    def notes(demand, **inflow):
        dam = Dam(capacity=9, demand=demand, minimum_flow=0)
        return read_inputs(Study(inflow={"file": synthetic_record(7), **inflow}, dam=dam)).notes

    assert notes("20 Mm3/month", unit="m3/s") == notes(20, unit="Mm3/month") == ()
    assert "ML a month, not m3/s" in notes(20, unit="m3/s", to="ML")[0]


def test_what_is_said_of_a_short_dry_test_follows_from_its_data(monkeypatch):
    monkeypatch.setattr(report, "inline_svg", lambda figure: "")
    record = synthetic_record(20)[:-1]
    record = record.where(record.index < "1953-01", record / 3)
    results = Study(inflow=record, unit="Mm3", dam=DAM, test_from=1953, learner=COARSE).run()
    storage, short = 300, 0
    for inflow in record["1953":]:
        short, storage = short + (storage + inflow < 58), np.clip(storage + inflow - 58, 0, 300)
    page = results.report()
    assert f"ran short in {short} of the 35 held-out months" in page
    assert "much drier" in page
    assert "2 years and 11 months" in page
    for untrue in ("say little", "95%", "no severe drought.</p>", "resamples"):
        assert untrue not in re.sub(r"<svg.*?</svg>|\d+% (of|short|lower)", "", page, flags=re.S)


def test_a_short_ephemeral_record_with_losses_still_gives_a_report():
    record = (synthetic_record(7) - 60).clip(-3)
    dam = Dam(capacity="80000 ML", demand=[0] * 6 + [90] * 6, initial_storage=0, max_release=89)
    study = Study(
        inflow=record, unit="Mm3", dam=dam, rule="hedging", name="<script>$x$", learner=COARSE
    )
    results = study.run()
    assert results.methods["balance_error"].abs().max() < 1e-9
    assert results.methods["penalty"].min() == results.methods["penalty"]["foresight"]
    assert set(results.comparisons["outcome"]) == {"tied"}
    page = results.report()
    assert "Negative values were kept" in page
    assert "fewer than 8 held-out years" in page
    assert "times the mean inflow" in page
    assert "max_release is below the demand in 6 of the 12 months" in page
    assert "Another drought" not in page
    assert "<script>" not in page


def test_folsom_in_full_from_the_daily_file(shared_data, tmp_path):
    path = tmp_path / "folsom.toml"
    documented = re.findall(r"```toml\n(.*?)```", REFERENCE.read_text("utf-8"), re.DOTALL)
    path.write_text(next(text for text in documented if "folsom" in text))
    results = Study.from_file(path, inflow={"file": shared_data / "folsom-daily-w2016.csv"}).run()
    methods = results.methods
    # About 620 GWh a year are reported.
    assert methods["energy_gwh_per_year"].between(0.9 * 620, 1.1 * 620).all()
    assert methods["penalty"].idxmin() == "foresight"
    replayed = results.trajectories.query("method == 'recorded'")["storage"]
    assert np.corrcoef(replayed, results.inputs.recorded_storage)[0, 1] > 0.85


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"test_from": "1937-01"}, SettingError, "choose from 1941-01 to 1955-01"),
        ({"test_from": "soon"}, SettingError, "test_from"),
        ({"inflow": synthetic_record(5)}, DataError, "has 60 months"),
        ({"inflow": 0 * synthetic_record(9)}, DataError, "not above zero"),
        ({"inflow": {"file": "a.csv", "colum": "x"}}, SettingError, "Did you mean 'column'"),
        ({"unit": "mm"}, SettingError, "must be a volume"),
        ({"objective": "power"}, SettingError, "supply, hydropower"),
        ({"learner": "qlearning"}, SettingError, "Did you mean 'q-learning'"),
        ({"learner": {"memroy": 3}}, SettingError, "Did you mean 'memory'"),
        ({"rule": "foresight"}, SettingError, "'rule'"),
        ({"dam": {"capacity": 9, "demand": 1, "initial_storage": 10}}, SettingError, "initial"),
        ({"recorded": {"release": synthetic_record(17)}}, DataError, "Recorded release"),
        ({"recorded": {"release": {"unit": "Mm3"}}}, SettingError, "own column or file"),
    ],
)
def test_a_mistaken_study_is_refused_by_name(change, error, message):
    with pytest.raises(error, match=message):
        Study(**{"inflow": synthetic_record(20), "unit": "Mm3", "dam": DAM} | change).run()
