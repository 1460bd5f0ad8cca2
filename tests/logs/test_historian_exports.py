"""Formulas, row filters and quality columns, against the same sums done by hand."""

import numpy as np
import pandas as pd
import pytest

import fewstep as fs
from fewstep.logs.reading import read_log
from fewstep.logs.rows import Reading

PV, SP, OP = "TIC101.PV [degC]", "TIC101.SP [degC]", "TIC101.OP [%]"
ERROR = "(`TIC101.PV` - `TIC101.SP`) ** 2"


@pytest.fixture
def export():
    rng, clock = np.random.default_rng(0), pd.date_range("2026-03-02", periods=100, freq="min")
    tags = {PV: rng.normal(60, 1, 100), SP: np.repeat([59.5, 61], 50), OP: rng.uniform(20, 80, 100)}
    mode = np.where(np.arange(100) // 10 == 4, "MAN", "AUTO")
    return pd.DataFrame({"Timestamp": clock, **tags, "MODE": mode})


def read(source, cost=ERROR, **options):
    return read_log(source, Reading(action="TIC101.OP", cost=cost, **options))


@pytest.mark.parametrize(
    ("formula", "by_hand"),
    [
        (ERROR, lambda f: (f[PV] - f[SP]) ** 2),
        ("2*ABS(TIC101.PV-TIC101.SP)^2 + 1", lambda f: 2 * (f[PV] - f[SP]) ** 2 + 1),
        ("-`TIC101.OP`", lambda f: -f[OP]),
        (
            f"max(`{PV}` - 60, 0) + 10 * (TIC101.OP > 70)",
            lambda f: (f[PV] - 60).clip(0) + 10 * (f[OP] > 70),
        ),
        ("abs(TIC101.OP - prev(TIC101.OP))", lambda f: f[OP].diff().abs().fillna(0)),
        ("next(TIC101.PV) - TIC101.SP", lambda f: f[PV].shift(-1).ffill() - f[SP]),
    ],
)
def test_a_cost_is_a_formula_that_holds_for_any_step(export, formula, by_hand):
    log = read(export, formula)
    np.testing.assert_allclose(-log.rewards, by_hand(export))
    assert log.columns["observation"] == [PV, SP]
    signals = np.hstack([log.observations, log.actions])
    again = log.formula(signals[:-2], signals[1:-1], log.successors[1:-1])
    np.testing.assert_allclose(again, log.rewards[1:-1])


def test_a_name_stays_a_name_but_a_sign_counts(export):
    export["Net profit (EUR)"] = np.arange(100.0)
    for name, sign in ("net-profit", -1), ("net profit (eur)", -1), ("-net_profit", 1):
        assert read(export, name).rewards[7] == 7 * sign


def test_a_move_is_not_counted_across_a_gap(export):
    log = read(export.drop(range(20, 30)), "abs(TIC101.OP - prev(TIC101.OP))")
    assert np.flatnonzero(log.rewards == 0).tolist() == [0, 20]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("__import__('pathlib').Path('made').touch()", "cannot hold"),
        ("[x for x in TIC101.PV]", "cannot hold"),
        ("TIC101.PV.__class__ + 1", "no column"),
        ("TIC101.PV + 1 # + TIC101.SP", "cannot hold"),
        ("prev(prev(TIC101.PV))", "only one row"),
        ("TIC101.PV % 2", "unknown operator"),
        ("(TIC101.PV", "unmatched bracket"),
        ("-" * 990 + "MODE", "cannot be read"),
        ("1 + " * 300 + "1", "limit"),
        ("1 + 1", "names no column"),
        ("2 * MODE", "not a number"),
        ("TIC101.PV + 9 ** 9 ** 9", "no finite value"),
        ("log(TIC101.SP - 60)", "no finite value on rows 1, 2"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_formula_is_named_and_never_run(export, formula, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fs.FewstepError, match=message):
        read(export, formula)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "where",
    [
        "MODE == 'AUTO'",
        'mode = "auto" AND TIC101.PV > 0',
        "MODE not in ('MAN',)",
        "running == 1 & TIC101.OP >= 0",
        "Timestamp < '2026-03-02 00:40' or '2026-03-02 00:50' <= Timestamp",
    ],
)
def test_no_step_is_drawn_across_rows_that_are_left_out(export, where, tmp_path):
    manual = export.MODE == "MAN"
    if "running" in where:
        export["running"] = 1 * ~manual
    export[OP] = export[OP].mask(manual, "hand")
    export[PV] = export[PV].mask(manual, -9999)
    export.to_csv(tmp_path / "log.csv", index=False)
    log = read(tmp_path / "log.csv", where=where)
    np.testing.assert_allclose(log.observations, export.loc[~manual, [PV, SP]])
    assert np.flatnonzero(~log.usable).tolist() == [39, 89]


def test_leaving_out_the_first_row_does_not_shift_the_costs(export):
    log = read(export, where="Timestamp > '2026-03-02'")
    np.testing.assert_allclose(-log.rewards, ((export[PV] - export[SP]) ** 2)[1:])


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("MODE != 'MANUAL'", "never 'MANUAL'.*'AUTO', 'MAN'"),
        ("MODE == AUTO", "in quotes"),
        ("TIC101.PV", "needs a condition"),
        ("TIC101.PV > 99", "no row"),
        ("Timestamp > '02/03/2026'", "a time such as"),
    ],
)
def test_a_bad_filter_is_named(export, where, message):
    with pytest.raises(fs.FewstepError, match=message):
        read(export, where=where)


@pytest.mark.parametrize(
    ("name", "good", "bad", "kept"),
    [
        ("TIC101.PV.Quality", "Good", "Bad", 99),
        ("TIC101 status", 192, 0, 99),
        ("FI102.Quality", "Good", "Bad", 100),
        ("quality", "good", "bad", 100),
    ],
)
def test_a_tags_own_quality_column_leaves_rows_out(export, name, good, bad, kept):
    export[name] = np.where(export.index == 7, bad, good)
    log = read(export)
    assert (len(log), log.columns["observation"]) == (kept, [PV, SP])


@pytest.fixture
def days():
    rng, clock = np.random.default_rng(0), pd.date_range("2026-03-02", periods=400, freq="min")
    tags = {PV: rng.normal(60, 1, 400), SP: np.repeat([59.5, 61], 200), OP: rng.normal(50, 5, 400)}
    return pd.DataFrame({"Timestamp": clock, **tags})


@pytest.mark.parametrize(
    "rows", [[*range(400), *range(200, 220)], [*range(250), *range(200, 400)], [*range(400)] * 2]
)
def test_exports_that_overlap_count_each_row_once(days, rows):
    log = read(days.iloc[rows].reset_index(drop=True))
    np.testing.assert_array_equal(log.successors[:-1], days[[PV, SP]][1:])
    assert len(log.notes) == 1


def test_a_frozen_sensor_is_left_out_but_a_tank_that_is_full_is_not(days):
    days.loc[100:150, PV] = days[PV][100]
    assert read(days).lines[100:102].tolist() == [101, 152]
    assert len(read(days, keep_outliers=True)) == 400
    days.loc[100:150, PV] = days[PV].max()
    assert len(read(days)) == 400


@pytest.mark.parametrize("every", [1, 3, 6, 20])
def test_a_reading_that_was_interpolated_is_noted_but_a_ramp_is_not(days, every):
    days[PV] = days[PV].where(days.index % every == 0).interpolate().round(3)
    days[SP] = 59 + np.abs(days.index % 200 - 100) / 70
    notes = [it for it in read(days).notes if "interpolated" in it]
    assert [PV in it for it in notes] == [True] * (every > 1)


def test_a_totaliser_and_a_valves_own_position_are_no_readings(days):
    log = read(days.assign(total=days[PV].cumsum()))
    assert (log.columns["observation"], log.formula is None) == ([PV, SP], False)
    position = days[OP] + 0.1 * (days[PV] - 60)
    with pytest.raises(fs.DataError, match="'POS' repeats the action"):
        read(days.assign(POS=position))
    assert len(read(days.assign(POS=position), observation="TIC101.PV,TIC101.SP,POS")) == 400
    assert len(read(days.assign(POS=position.shift(fill_value=50))).columns["observation"]) == 3
