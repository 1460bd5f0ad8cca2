"""Codes for missing values, and the units and parameters that a file states."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fewstep.core.errors import DataError, FewstepError, SettingError
from fewstep.reservoir.records import read_inflow

DAYS = pd.date_range("2001-01-01", "2001-03-31")
FLOWS = pd.Series(DAYS.month + 1.0, DAYS)
MM3 = np.array([5.3568, 7.2576, 10.7136])
CFS, GALLON = 0.3048**3, 4.54609e-3
RIVER = pd.Series(np.random.default_rng(0).lognormal(7, 1, len(DAYS)).round(1), DAYS)
COMPUTED = RIVER - 600  # About a quarter are below zero.


def with_cells(series, value, days):
    return series.mask(
        (series.index >= "2001-02-10") & (series.index < f"2001-02-{10 + days}"), value
    )


@pytest.fixture
def read(tmp_path):
    def read(header, row, series=FLOWS, unit=None, **options):
        rows = (day.strftime(row).format(value) for day, value in series.items())
        (tmp_path / "record").write_text("\n".join([header, *rows]), encoding="utf-8")
        return read_inflow(tmp_path / "record", unit, **options)

    return read


@pytest.mark.parametrize(
    ("series", "codes", "days"),
    [
        (FLOWS, [-100, -777, -888, -9.99, -99.9, -1000, -555, -9998, -32767, -1e10, -4321], 1),
        (FLOWS, [8888, 999.9, 65_535, np.float32(-999.9)], 1),
        (RIVER, [-100, -9.99, -7777, -88.88, 999_999], 1),
        (RIVER, [-1, -9, -50, -123], 4),
        (COMPUTED, [-9999, -8888, -10_000], 1),
        (COMPUTED, [-99, -100, -777, -9.99, -2500], 4),
    ],
)
def test_a_code_is_a_gap(series, codes, days):
    expected = with_cells(series, 0, days).resample("MS").sum()
    for code in codes:
        coded = with_cells(series, float(code), days)
        with pytest.raises(DataError, match=rf"no value for {days} days? \(2001-02-10"):
            read_inflow(coded, "af")
        np.testing.assert_allclose(read_inflow(coded, "af", fill="zero").volumes, expected)


@pytest.mark.parametrize(
    "series",
    [
        *(COMPUTED, COMPUTED.round(), COMPUTED.round(-2), (RIVER - 250).round(-2)),
        *(with_cells(COMPUTED, it, 1) for it in (-100, -99, -777, -9.99, 999, 9999)),
        *(with_cells(FLOWS, it, 5) for it in (-0.5, -2, -5.5)),
        *(with_cells(RIVER, -437, 1), with_cells(0 * FLOWS, 222, 1), -FLOWS),
    ],
)
def test_true_values_are_no_codes(series):
    np.testing.assert_allclose(read_inflow(series, "af").volumes, series.resample("MS").sum())


@pytest.mark.parametrize("missing", [-2.5, "-2.50", [7, -2.5], "7,-2.5", "7 -2.5", "['7', '-2.5']"])
def test_a_code_that_the_user_names(missing):
    record = read_inflow(with_cells(FLOWS, -2.5, 3), "m3/s", missing=missing, fill="linear")
    np.testing.assert_allclose(record.volumes, MM3)


@pytest.mark.parametrize(("code", "days"), [(9999, 3), (9999.9, 15), (7777, 15)])
def test_a_code_within_the_true_range_is_a_gap_if_it_lasts(code, days):
    with pytest.raises(DataError, match=f"no value for {days} days"):
        read_inflow(with_cells(RIVER, code, days), "cfs")


@pytest.mark.parametrize("step", [10, 25, 50])
def test_the_steps_below_zero_of_a_rounded_record_are_true(step):
    rounded = step * (COMPUTED / 300).round()
    np.testing.assert_allclose(read_inflow(rounded, "af").volumes, rounded.resample("MS").sum())


@pytest.mark.parametrize(("code", "is_offered"), [(-50, True), (-100, False), (-999, False)])
def test_only_a_number_that_may_be_true_is_offered_back(code, is_offered):
    with pytest.raises(DataError) as caught:
        read_inflow(with_cells(RIVER, code, 4), "af")
    assert ("--missing none" in str(caught.value)) == is_offered


@pytest.mark.parametrize(
    ("header", "bare", "whole", "size"),
    [
        ("date,inflow\n,1000\n,m3/s", "m3/s", "1000 m3/s", 1e3),
        ("All values in thousands\ndate,inflow (m3/s)", "m3/s", "1000 m3/s", 1e3),
        ("Flow in hundreds of cfs\ndate,q (cfs)", "cfs", "100 cfs", 100 * CFS),
        ("# Unit: m3/s\n# Scale factor: 0.001\ndate,inflow", "m3/s", "L/s", 1e-3),
        ("Daily inflow (1000 cfs)\ndate,q", "cfs", "kcfs", 1e3 * CFS),
        ("station,id,39001\ndataType,units,m3/s\ndata,last,2001-03-31", "cfs", "m3/s", 1),
        ("date,Q(万m3/s)", "m3/s", "10^4 m3/s", 1e4),
        ("date,flow (dm3/s)", "m3/s", "L/s", 1e-3),
        ("date,flow (gpm)", "cfs", "gal/min", 3.785411784e-3 / 60),
    ],
)
def test_a_unit_or_factor_outside_the_columns_name_counts(read, header, bare, whole, size):
    with pytest.raises(SettingError, match="--unit"):
        read(header, "%F,{}", unit=bare)
    np.testing.assert_allclose(read(header, "%F,{}", unit=whole, to="Mm3").volumes, MM3 * size)


@pytest.mark.parametrize(
    "title", ["Storage in thousands of acre-feet", "Scale factor: 1.0", "Gauge in Thousand Oaks"]
)
def test_other_titles_leave_the_unit_alone(read, title):
    np.testing.assert_allclose(read(f"{title}\ndate,q (m3/s)", "%F,{}").volumes, MM3)


@pytest.mark.parametrize(
    ("header", "row", "unit"),
    [
        ("date,SHA_RES ELE_FEET", "%F,{}", "cfs"),
        ("date,Storage (Mm3)", "%F,{}", None),
        ("ID,PARAM,Date,Value,SYM", "05BB,2,%F,{},", "m3/s"),
        ("site_no,datetime,1_00045_00006", "01,%F,{}", "m3/s"),
    ],
)
def test_other_quantities_are_no_flows(read, header, row, unit):
    with pytest.raises(DataError, match=r"not a flow|do not add up"):
        read(header, row, unit=unit)


def test_other_uses_of_missing():
    zeros = read_inflow(with_cells(FLOWS, 0, 3), "m3/s", missing=0, fill="linear")
    np.testing.assert_allclose(zeros.volumes, MM3)
    assert read_inflow(with_cells(RIVER, -100, 1), "af", missing="none").notes[0][:8] == "Negative"
    with pytest.raises(DataError, match="no value for 1 day"):
        read_inflow(with_cells(FLOWS.astype(object), "E01", 1), "af", missing="E01")
    with pytest.raises(SettingError, match="one code or several"):
        read_inflow(FLOWS, "af", missing="888,999")


@pytest.mark.parametrize("header", ["#RINVAL-2.5|*|", "# missing values are -2.5", "NODATA -2.50"])
def test_a_code_that_the_file_declares(read, header):
    record = read(header, "%Y%m%d1200 {}", with_cells(FLOWS, -2.5, 1), "m3/s", fill="linear")
    np.testing.assert_allclose(record.volumes, MM3)


@pytest.mark.parametrize(
    ("label", "size"),
    [
        *(
            ("Q (lakh cusecs)", 1e5 * CFS),
            ("inflow_lac_cusecs", 1e5 * CFS),
            ("Q kcfs", 1e3 * CFS),
            ("Q (k m3/s)", 1e3),
        ),
        *(("Flow (1,000 cfs)", 1e3 * CFS), ("Flow in hundreds of cfs", 100 * CFS)),
        *(("Q [10⁻³ m³/s]", 1e-3), ("Q (x10^3 m3/s)", 1e3), ("Q (crore litres/day)", 1e4 / 86_400)),
        *((it, 1e6 * GALLON / 86_400) for it in ("Q (imperial mgd)", "q_uk_mgd", "Q (mgd, imp.)")),
        *(("Folsom_cfs", CFS), ("Imperial Dam (cfs)", CFS), ("Q (daily mean, m3/s)", 1)),
        *(("Half Moon Bay cfs", CFS), ("French Quarter (cfs)", CFS), ("Min River (cfs)", CFS)),
        *(("Q (cfs) [USGS 09380000]", CFS), ("Q (cfs, provisional)", CFS), ("flow_m3s", 1)),
        *(("Gauge 09380000 (cfs)", CFS), ("Mill Creek (cfs)", CFS), ("Q (cfs) (mean)", CFS)),
    ],
)
def test_all_of_a_unit_counts(label, size):
    record = read_inflow(FLOWS.rename(label), to="Mm3")
    np.testing.assert_allclose(record.volumes, MM3 * size)
    if size not in (1, CFS):
        for bare in ("cfs", "m3/s", "mgd"):
            with pytest.raises(SettingError, match="--unit is the unit of the file"):
                read_inflow(FLOWS.rename(label), bare)


@pytest.mark.parametrize(
    "label",
    [
        *("Q (m3/s x 1000)", "Q (m3/s) x1000", "Q in thousands (m3/s)", "Q (Tsd. m3/s)"),
        *(
            "Q (m3/s/km2)",
            "Q (m3/s.km2)",
            "Q (m3/s*100)",
            "Q m3/s per sq km",
            "Q (万 m3/s)",
            "Q ('000 m3/s)",
            "Q (mil m3/s)",
        ),
        *("half m3/s", "Inflow half m3/s", "tenths of a m3/s", "½ m3/s", "Q (0.1 m3/s)"),
        *("Q (centi m3/s)", "Q (m3/s, hundredths)", "Q (m3/s/2)", "Q (2x m3/s)", "q_m3s_km2"),
        *("Q (m3/s, lakhs)", "Q (miles de m3/s)", ("m3/s", "(thousands)")),
    ],
)
def test_a_unit_with_a_factor_is_not_the_bare_unit(label):
    frame = pd.DataFrame({label: FLOWS})
    for unit in (None, "m3/s", "cfs"):
        with pytest.raises(SettingError, match="only m3/s is understood"):
            read_inflow(frame, unit)


@pytest.mark.parametrize(
    "label",
    [
        *("Q (peculiar m3/s)", "Inflow peculiar m3/s", "Q (m3/seg)", "Thousand Springs (m3/s)"),
        *("Site K (m3/s)", "Débit lac m3/s", "Q (m3/s) at Old Mill", "Gauge 105 m3/s"),
    ],
)
def test_unknown_words_leave_the_unit_to_the_user(label):
    with pytest.raises(SettingError, match="--unit"):
        read_inflow(FLOWS.rename(label))
    np.testing.assert_allclose(read_inflow(FLOWS.rename(label), "m3/s").volumes, MM3)


@pytest.mark.parametrize("header", ["# Unit of measure:  m³/s\ndate;q", "#CUNITm3/s|*|\ndate;q"])
def test_a_unit_in_the_preamble(read, header):
    np.testing.assert_allclose(read(header, "%Y-%m-%d;{}").volumes, MM3)
    with pytest.raises(SettingError, match="not cfs"):
        read(header, "%Y-%m-%d;{}", unit="cfs")


USGS = [
    ("agency_cd\tsite_no\tdatetime\t51605_CODE_00003\t51605_CODE_00003_cd", "USGS\t01\t%F\t{}\tA"),
    ("agency_cd\tsite_no\tdatetime\t69928_CODE", "USGS\t01\t%F\t{}"),
    ("agency_cd\tsite_no\tdatetime\t01_CODE_00003", "USGS\t01\t%F\t{}"),
    ("agency_cd,site_no,Date,X_CODE_00003", "USGS,01,%F,{}"),
    ("datetime,site_no,CODE_Mean", "%F,01,{}"),
    ("time,parameter_code,value", "%F,CODE,{}"),
]


@pytest.mark.parametrize("form", USGS)
def test_usgs_parameters(read, form):
    def parameter(code, unit):
        return read(*(it.replace("CODE", code) for it in form), unit=unit, to="Mm3").volumes

    np.testing.assert_allclose(parameter("00060", None), MM3 * CFS)
    np.testing.assert_allclose(parameter("30208", "m3/s"), MM3)
    with pytest.raises(SettingError, match="in cfs, not m3/s"):
        parameter("00060", "m3/s")
    for code, unit in (("00065", "cfs"), ("00065", "ft"), ("62614", None), ("00010", "cfs")):
        with pytest.raises(DataError, match="not a flow"):
            parameter(code, unit)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("agency_cd\tsite_no\tdatetime\t51605_00060_00001", "USGS\t01\t%F\t{}"),
        ("agency_cd,site_no,Date,X_00060_00002", "USGS,01,%F,{}"),
        ("datetime,site_no,00060_Maximum", "%F,01,{}"),
        ("time,parameter_code,statistic_id,value", "%F,00060,00002,{}"),
        ("date,stat_cd,value", "%F,1,{}"),
        ("date,Qmax (cfs)", "%F,{}"),
        ("date,Daily minimum discharge", "%F,{}"),
        ("date,peak_flow_cfs", "%F,{}"),
    ],
)
def test_daily_extremes_are_no_mean_flows(read, header, row):
    with pytest.raises(DataError, match=r"Volumes need .*mean"):
        read(header, row, unit="cfs")


def test_the_means_are_read_from_among_the_extremes(read):
    header = "site_no,datetime,7_00060_00001,7_00060_00002,7_00060_00003"
    np.testing.assert_allclose(read(header, "01,%F,90,1,{}", to="Mm3").volumes, MM3 * CFS)
    long = "time,statistic_id,value", "%F,00001,90\n%F,00003,{}"
    with pytest.raises(DataError, match="00003: pick those rows with --where"):
        read(*long, unit="m3/s")
    np.testing.assert_allclose(read(*long, unit="m3/s", where="statistic_id=00003").volumes, MM3)


def test_a_usgs_parameter_that_only_the_preamble_explains(read):
    header = "#  7  99001  00003  {} (Mean)\nagency_cd\tsite_no\tdatetime\t7_99001_00003"
    record = read(header.format("Discharge, cubic meters per second"), "USGS\t01\t%F\t{}")
    np.testing.assert_allclose(record.volumes, MM3)
    with pytest.raises(DataError, match="Salinity"):
        read(header.format("Salinity, parts per thousand"), "USGS\t01\t%F\t{}", unit="cfs")


@pytest.mark.parametrize("label", ["Stage", "Gage height (ft)", "Water level", "Wasserstand [cm]"])
@pytest.mark.parametrize("unit", ["m3/s", "ft", None])
def test_a_level_is_no_flow(label, unit):
    with pytest.raises(FewstepError):
        read_inflow(FLOWS.rename(label), unit)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Denver", "+13:00"])
def test_zoned_dates_count_as_written(tmp_path, zone):
    days = DAYS.tz_localize(zone).as_unit("s")
    arrow = pd.Series(days).astype(pd.ArrowDtype(pa.timestamp("s", zone)))
    for dates in (arrow, days, days.astype(object), days.astype(str)):
        frame = pd.DataFrame({"date": dates, "q": FLOWS.to_numpy()})
        frame.to_parquet(tmp_path / "a")
        for source in (frame, frame.set_index("date")["q"], tmp_path / "a"):
            np.testing.assert_allclose(read_inflow(source, "m3/s").volumes, MM3)


@pytest.mark.parametrize(
    "stamp", ["%Y%m%d/1200", "%Y%m%d_1200", "%Y%m%dT120000Z", "%F/12:00", "%d.%m.%Y-12:00", "%FZ"]
)
def test_dates_joined_to_times(read, stamp):
    np.testing.assert_allclose(read("#NOTE", stamp + " {}", unit="m3/s").volumes, MM3)
