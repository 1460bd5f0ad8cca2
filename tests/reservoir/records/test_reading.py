"""Units, gaps, duplicates and choices in reading a record."""

import numpy as np
import pandas as pd
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from fewstep.cli.reservoir_inflow import inflow
from fewstep.core.errors import DataError, FewstepError, SettingError
from fewstep.reservoir import Study
from fewstep.reservoir.inputs import read_inputs
from fewstep.reservoir.records import open_record, read_inflow, read_storage

DAYS = pd.date_range("2003-11-01", "2004-03-31")
LENGTHS = np.array([30, 31, 31, 29, 31])
COLORADO = "NaturalFlows1906-2020_20221215.xlsx"


def daily(changes=(), value=1.0):
    series = pd.Series(value, DAYS, dtype=object)
    for day, changed in dict(changes).items():
        series[day] = changed
    return series


def months(*values):
    return pd.Series(values, pd.period_range("2000-01", periods=len(values), freq="M"))


@pytest.mark.parametrize(
    ("file", "unit", "options", "years", "to", "total"),
    [
        ("folsom-daily-w2016.csv", "taf", {}, (1905, 2015), "Mm3", 368_698.018),
        ("SHA.csv", "cfs", {"column": "SHA_INFLOW_CFS"}, (2001, 2019), "Mm3", 124_920.870),
        ("FTO-FNF.csv", "af", {}, (1906, 2019), "taf", 509_336.209),
        ("lake-powell-daily.csv", "cfs", {"column": "inflow"}, (1964, 2019), "Mm3", 720_433.515),
        ("wildcat-creek-usgs.txt", "cfs", {}, (1955, 2014), "Mm3", 43_476.797),
        (
            *(COLORADO, "af", {"sheet": "TotalNaturalFlow", "column": "09380000"}),
            *((1906, 2020), "taf", 1_694_520.647),
        ),
    ],
)
def test_sums_of_real_records(shared_data, file, unit, options, years, to, total):
    record = read_inflow(shared_data / file, unit, to=to, start=years[0], until=years[1], **options)
    assert len(record.volumes) == 12 * (years[1] - years[0] + 1)
    assert record.volumes.sum() == pytest.approx(total, abs=1e-3)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("lake-powell-daily.csv", r"(?s)--column.*'Inflow\*\* \(cfs\)'.*'Unregulated Inflow"),
        ("wildcat-creek-usgs.txt", "2015-04-09 to 2015-04-15"),
        (COLORADO, "--sheet: 'TotalNaturalFlow', 'InterveningNaturalFlow'."),
        ("folsom-demand.txt", "no dates"),
    ],
)
def test_real_records_that_need_a_choice(shared_data, file, message):
    with pytest.raises(DataError, match=message):
        read_inflow(shared_data / file, "cfs")


def test_rates_follow_true_month_lengths():
    for source in (daily(), daily().resample("MS").first()):
        record = read_inflow(source, "m3/s")
        assert record.unit == "Mm3"
        np.testing.assert_allclose(record.volumes, LENGTHS * 0.0864)
        np.testing.assert_allclose(read_inflow(source, "mm/day", to="m").volumes, LENGTHS / 1000)
    np.testing.assert_allclose(read_inflow(daily(), "GL", to="ML").volumes, LENGTHS * 1000)


@pytest.mark.parametrize(
    ("name", "unit"),
    [("Q (m³/s)", "cfs"), ("FNF_AF", "taf"), ("Flow [ML/d]", "ML"), ("Stage (ft)", "m3")],
)
def test_a_unit_that_the_file_contradicts(name, unit):
    with pytest.raises(SettingError, match=f"not {unit}"):
        read_inflow(months(1, 2).rename(name), unit)


@pytest.mark.parametrize(
    ("name", "unit", "result"),
    [
        *(("Q (m³/s)", None, "Mm3"), ("FNF_AF", None, "af"), ("(ac-ft/month)", "af", "af")),
        *(
            ("Flow in thousand m3", "ML", "ML"),
            ("Q (10^6 m3)", "hm3", "Mm3"),
            ("Flow in", "af", "af"),
        ),
    ],
)
def test_a_unit_that_the_file_agrees_with(name, unit, result):
    assert read_inflow(months(1, 2).rename(name), unit).unit == result


@pytest.mark.parametrize("marker", [np.nan, "Ice", "---", -999, "-9999.000", 99999, "#N/A", np.inf])
def test_a_gap_stops_the_reading(marker):
    with pytest.raises(DataError, match=r"1 day \(2004-02-29\).*--fill"):
        read_inflow(daily({"2004-02-29": marker}), "af")
    assert len(read_inflow(daily({"2004-02-29": marker}), "af", until="2004-01").volumes) == 3


def test_codes_among_like_values_are_values():
    assert read_inflow(months(999, 800, -99, -80), "af").volumes.tolist() == [999, 800, -99, -80]


@pytest.mark.parametrize(
    ("fill", "filled"), [("linear", 13), ("seasonal", 1), ("zero", 0), ("keep", np.nan)]
)
def test_ways_to_fill(fill, filled):
    series = months(*range(36))
    record = read_inflow(series.drop(series.index[13]), "af", fill=fill)
    np.testing.assert_array_equal(record.volumes, [*range(13), filled, *range(14, 36)])
    assert "1 month (2001-02)" in record.notes[0]


def test_a_garbled_number_is_named():
    with pytest.raises(DataError, match=r"row 1, .*'about 3' is not a number"):
        read_inflow(daily({"2003-11-01": "about 3"}), "af")


def test_partial_months_are_left_out_and_named():
    record = read_inflow(daily()[1:-1], "af")
    assert record.volumes.tolist() == [31, 31, 29]
    assert "2 months (2003-11, 2004-03)" in record.notes[0]
    with pytest.raises(DataError, match="from 2003-12 to 2004-02"):
        read_inflow(daily()[1:-1], "af", start="2003-11")


def test_negative_flows():
    flows = daily({"2003-11-05": -40})
    kept, zeroed = read_inflow(flows, "af"), read_inflow(flows, "af", negatives="zero")
    assert (kept.volumes.iloc[0], zeroed.volumes.iloc[0]) == (-11, 29)
    assert "kept, for 1 day (2003-11-05)" in kept.notes[0]
    assert "negative for 1 month (2003-11)" in kept.notes[1]
    assert "set to zero, for 1 day (2003-11-05)" in zeroed.notes[0]


def test_duplicates():
    record = read_inflow(pd.concat([daily(), daily()[3:4]]), "af")
    assert record.volumes.tolist() == LENGTHS.tolist()
    assert "2003-11-04" in record.notes[0]
    clashing = pd.concat([daily(), daily(value=3)[3:4]])
    with pytest.raises(DataError, match="2003-11-04"):
        read_inflow(clashing, "af")
    for rule, total in {"first": 30, "mean": 31, "last": 32}.items():
        assert read_inflow(clashing, "af", duplicates=rule).volumes.iloc[0] == total


def test_a_day_needs_most_of_its_readings():
    hours = pd.Series(1.0, pd.date_range("2004-02-01", periods=29 * 24, freq="h"))
    record = read_inflow(hours.drop(hours.index[30]), "m3/s", to="m3")
    assert record.volumes.iloc[0] == pytest.approx(29 * 86_400)
    assert "2004-02-02" in record.notes[1]
    with pytest.raises(DataError, match="2004-02-02"):
        read_inflow(hours.drop(hours.index[30:40]), "m3/s")


@pytest.mark.parametrize("step", ["14D", "10D", "QS", "YS"])
def test_other_steps_are_refused(step):
    with pytest.raises(DataError, match="days apart"):
        read_inflow(pd.Series(1.0, pd.date_range("2000-01-01", periods=40, freq=step)), "af")


def test_date_order_that_is_open():
    series = pd.Series(1.0, [f"01/{month:02}/2001" for month in range(1, 13)])
    with pytest.raises(DataError, match=r"--date-order dmy \(2001-02-01\) or --date-order mdy"):
        read_inflow(series, "af")
    assert len(read_inflow(series, "af", date_order="dmy").volumes) == 12


def test_two_digit_years_over_more_than_a_century():
    index = pd.period_range("1905-01", "2020-12", freq="M")
    assert read_inflow(pd.Series(1.0, index.strftime("%b-%y")), "af").volumes.index.equals(index)


def test_an_empty_flow_column_is_never_replaced_by_another():
    for others in ({"SENSOR_NUMBER": 76, "VALUE": "---"}, {"inflow": np.nan, "storage": 5.0}):
        with pytest.raises(DataError, match="no numbers"):
            read_inflow(pd.DataFrame(others, DAYS), "af")


def test_storage_is_the_level_at_the_start_of_the_month():
    level = pd.Series(np.arange(len(DAYS), dtype=float), DAYS)
    table = open_record(pd.DataFrame({"inflow": 1.0, "Storage (af)": level}))
    assert read_storage(table).volumes.tolist() == [0, 30, 61, 92, 121, 151]
    at_ends = read_storage(level.resample("ME").last(), "taf", to="af").volumes
    assert (str(at_ends.index[0]), at_ends.iloc[0]) == ("2003-12", pytest.approx(29_000))


@pytest.mark.parametrize(
    "options",
    [
        *({"fill": "spline"}, {"start": "soon"}, {"start": 2005, "until": 2004}, {"to": "cfs"}),
        *({"to": "ft"}, {"colum": "q"}, {"column": "q"}, {"where": "x"}, {"unit": "MW"}),
        *({"unit": None}, {"unit": "taf/month"}),
    ],
)
def test_bad_options(options):
    with pytest.raises(SettingError):
        read_inflow(daily(), **{"unit": "af"} | options)


def test_command(tmp_path):
    daily()[1:].to_csv(tmp_path / "q.csv")
    app = typer.Typer()
    app.command()(inflow)
    arguments = [str(tmp_path / "q.csv"), "--unit", "m3/s", "--to", "ML", "--until", "2004-01"]
    result = CliRunner().invoke(app, arguments)
    assert result.stdout == "date,inflow\n2003-12-01,2678.4\n2004-01-01,2678.4\n"
    assert "2003-11" in result.stderr


def test_missing_in_the_command_and_in_a_study(tmp_path):
    months(*[5.0] * 40, -2.5, 0.25, *[5.0] * 42).to_csv(tmp_path / "q.csv")
    app = typer.Typer()
    app.command()(inflow)
    words = ["--unit", "af", "--fill", "linear", "--missing", "-2.5", "--missing", "0.25"]
    assert CliRunner().invoke(app, [str(tmp_path / "q.csv"), *words]).stdout.count(",5.0") == 84
    (tmp_path / "a.toml").write_text(
        '[inflow]\nfile = "q.csv"\nunit = "af"\nfill = "linear"\nmissing = [-2.5, 0.25]\n'
        "[dam]\ncapacity = 20\ndemand = 4\n"
    )
    assert set(read_inputs(Study.from_file(tmp_path / "a.toml")).months.inflow) == {5}


SEEDS = [
    "# gauge\ndate,q\n" + "".join(f"{day:%d/%m/%y},{day.day}.5\n" for day in DAYS[:35]),
    "Año;Oct;Nov;Dic;Ene;Feb;Mar;Abr;May;Jun;Jul;Ago;Sep\n"
    + "".join(f"{year}/{year - 1899}" + ";1,5" * 12 + "\n" for year in (1950, 1951, 1952)),
    "year month flow\n" + "".join(f"{2000 + n // 12} {n % 12 + 1:5} {n:4}\n" for n in range(15)),
]
SCRAPS = [*'\n\t ,;|"#-./:0e\0é', "1e999", "9999", "0000", "Jan", "Total", "9" * 30, "T25:61", ""]
EDITS = st.lists(st.tuples(st.integers(0, 500), st.integers(0, 9), st.sampled_from(SCRAPS)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", SEEDS, ids=["dates", "years", "spaces"])
@given(edits=EDITS)
def test_damaged_files_give_a_record_or_a_message(tmp_path_factory, text, edits):
    for at, length, scrap in edits:
        at %= len(text) + 1
        text = text[:at] + scrap + text[at + length :]
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(text.encode())
    try:
        volumes = read_inflow(path, "cfs").volumes
    except FewstepError:
        return
    assert np.isfinite(volumes).all()
    assert (np.diff(volumes.index.asi8) == 1).all()
