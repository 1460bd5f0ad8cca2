"""One known record, written as agencies and people write it, must always read the same."""

import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from babel.dates import get_month_names

from fewstep.core.errors import DataError, SettingError
from fewstep.reservoir.records import read_inflow

DAYS = pd.date_range("1998-01-01", "2002-12-31")
DAILY = pd.Series(np.random.default_rng(0).integers(10, 30_000, len(DAYS)) / 10, DAYS)
MONTHLY = DAILY.resample("MS").sum().round(1)
ENGLISH = list(get_month_names("abbreviated", locale="en").values())
SPANISH = list(get_month_names("wide", locale="es").values())


@pytest.fixture
def read(tmp_path):
    def read(text, unit="af", encoding="utf-8", **options):
        (tmp_path / "record").write_text(text, encoding=encoding)
        return read_inflow(tmp_path / "record", unit, **options)

    return read


def check(record, expected=MONTHLY):
    assert list(record.volumes.index) == list(expected.index.to_period("M"))
    np.testing.assert_allclose(record.volumes, expected, rtol=1e-12)


def lines(header, row, series=DAILY, footer=""):
    rows = (day.strftime(row).format(value, d=day) for day, value in series.items())
    return header + "\n" + "\n".join(rows) + "\n" + footer


def by_year(names, opening=1, label="{end}", sep=",", corner="Year", total="Total"):
    """Return a year-by-month table of the whole years, and the months that it holds."""
    held = MONTHLY[opening - 1 :][: 60 if opening == 1 else 48]
    rows = [[corner, *names[opening - 1 :], *names[: opening - 1], *filter(None, [total])]]
    for at in range(0, len(held), 12):
        year = held[at : at + 12]
        start, end = year.index.year[[0, -1]]
        name = label.format(start=start, end=end, short=f"{end % 100:02}")
        rows.append([name, *map(str, year), f"{year.sum():.1f}"])
    return "\n".join(sep.join(row) for row in rows) + "\n", held


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d"),
        *("%d-%b-%y", "%d %B %Y", '"%B %d, %Y"', "%d%b%Y 24:00", '"%a, %d %b %Y"', "%Y%m%d 0000"),
        *("{d.month}/{d.day}/%y", "%Y年{d.month}月{d.day}日", "%m/%d/%Y 12:00:00 AM", "%Y.%m.%d."),
        *("%Y-%m-%dT00:00:00.000+10:00", "%Y-%m-%dT11:00:00Z", "%Y-%m-%d 09:00", "%Y%m%d0000"),
    ],
)
def test_spellings_of_days(read, spelling):
    check(read(lines("when,inflow", spelling + ",{}")))


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m", "%m/%Y", "%b-%y", "%B %Y", "%Y%m", "%YM%m", "%Y-%b", "%m.%Y", "%Y-%m-15"),
        *("%d/%m/%Y", "%m/%d/%Y", "{d.month}/1/%y", "%Y-%m-{d.days_in_month}", "%Y年{d.month}月"),
        *("%b%Y", "%Y.%m", "%Y %b", "%m/%y"),
    ],
)
def test_spellings_of_months(read, spelling):
    check(read(lines("month,inflow", spelling + ",{}", MONTHLY)))


CDEC = "STATION_ID,DURATION,SENSOR_NUMBER,SENSOR_TYPE,DATE TIME,OBS DATE,VALUE,DATA_FLAG,UNITS"
DAILY_FILES = {
    "cdec": (CDEC, "FOL,D,76,INFLOW,%Y%m%d 0000,%Y%m%d 0000,{}, ,AF"),
    "cdec without observation dates": (CDEC, "FOL,D,76,INFLOW,%Y%m%d 0000,,{},e,AF"),
    "usgs": (
        "# A gauge, at 40°26'26\"\n#\nagency_cd\tsite_no\tdatetime\t1_00060_00003\t1_00060_00003_cd"
        "\n5s\t15s\t20d\t14n\t10s",
        "USGS\t03335000\t%Y-%m-%d\t{}\tA:e",
    ),
    "grdc": (
        "# Delimiter: ;\n# Area: 3850.0\n# DATA\nYYYY-MM-DD;hh:mm; Original; Calculated; Flag",
        "%Y-%m-%d;--:--;{:11.3f};   -999.000; -999",
    ),
    "key and value rows, then no header": (
        "file,timestamp,2020-03-01T10:00:00\nstation,id,39001\nstation,name,Thames\n"
        "data,first,1998-01-01\ndata,last,2002-12-31",
        "%Y-%m-%d,{},",
    ),
    "dates in the preamble": ("From,1998-01-01\nTo,2002-12-31\nArea,12.5\n\nq,date", "{},%Y-%m-%d"),
    "header in a comment": ("#Station,410730\n#Timestamp,Value,Quality Code", "%Y-%m-%d,{},10"),
    "no header": ("", "%Y-%m-%d,{}"),
    "spaces": ("Date Flow (af)", "%Y-%m-%d {}"),
    "aligned": ("Daily flows\nDATE     DAILY FLOW  QUAL\n--------  --------  --", "%Y%m%d {:10} 1"),
    "station, year, month, day": ("", "01013500 %Y %m %d {:8} A"),
    "parts": ("Year,Month,Day,Q", "%Y,{d.month},{d.day},{}"),
    "parts in French": ("Jour;Mois;Année;Débit", "%d;%m;%Y;{}"),
    "day of the year": ("Year,DOY,Q", "%Y,%j,{}"),
    "date beside its parts": ("Date,Year,Month,Day,DOY,River", "%Y-%m-%d,%Y,%m,%d,%j,{}"),
    "date and time apart": ("Date Time Flow", "%d/%m/%Y 09:00 {}"),
    "row names": ('"","date","q"', '"{d.value}","%Y-%m-%d",{}'),
    "row names without a header": ('"date" "q"', '"1" %Y-%m-%d {}'),
    "markdown": ("| date | q |\n|---|---|", "| %Y-%m-%d | {} |"),
    "thousands": ("date,q", '%Y-%m-%d,"{:,}"'),
    "flags on the numbers": ("date,q", "%Y-%m-%d,{} E"),
    "units on the numbers": ("date,q", "%Y-%m-%d,{} ac-ft"),
    "two dates": ("last_modified,time,value,parameter_code", "2024-05-06,%Y-%m-%d,{},00060"),
}


@pytest.mark.parametrize(("header", "row"), DAILY_FILES.values(), ids=DAILY_FILES)
def test_daily_files(read, header, row):
    if "00060" in header + row:
        check(read(lines(header, row), None, to="cfs-day"))
    else:
        check(read(lines(header, row)))


MONTHLY_FILES = {
    "year and month": ("year,month,q", "%Y,{d.month},{}"),
    "named months": ("Año;Mes;Aportación", "%Y;%B;{}"),
    "unknown words": ("Gads\tMēnesis\tPietece", "%Y\t%m\t{}"),
    "no header": ("", "%Y {d.month} {}"),
    "usgs": (
        "agency_cd\tsite_no\tparameter_cd\tts_id\tyear_nu\tmonth_nu\tmean_va\n"
        "5s\t15s\t5s\t3n\t4s\t2s\t12n",
        "USGS\t09380000\t00060\t5783\t%Y\t{d.month}\t{}",
    ),
    "cdec": (CDEC, "FTO,M,65,FNF,%Y%m01 0000,%Y%m{d.days_in_month} 0000,{}, ,AF"),
    "twelve stations": (
        "Year,Month," + ",".join(f"S{n}" for n in range(1, 12)) + ",inflow 12",
        "%Y,%m" + ",{0}" * 12,
    ),
}


@pytest.mark.parametrize(("header", "row"), MONTHLY_FILES.values(), ids=MONTHLY_FILES)
def test_monthly_files(read, header, row):
    if "00060" in row:
        rates = MONTHLY / MONTHLY.index.days_in_month
        check(read(lines(header, row, rates), None, to="cfs-day"))
    else:
        check(read(lines(header, row, MONTHLY)))


def test_newest_first_with_a_total_and_a_footnote(read):
    record = read(lines("date;q", "%d.%m.%Y;{}", DAILY[::-1], "Total;123\n\n* Provisional, 2003"))
    check(record)
    assert f"line {len(DAILY) + 2}" in record.notes[0]


def test_a_year_written_once_and_yearly_totals(read):
    rows = [
        f"{day.year if day.month == 1 else ''},{day:%b},{value}" + "\n,Total,1" * (day.month == 12)
        for day, value in MONTHLY.items()
    ]
    check(read("Year,Month,Flow\n" + "\n".join(rows)))


def test_files_joined_end_to_end(read):
    row = "%Y-%m-%d,{}"
    check(read(lines("date,q", row, MONTHLY[:3]) + lines("date,q", row, MONTHLY[3:])))


def test_serial_dates(read):
    serials = (DAYS - pd.Timestamp("1899-12-30")).days
    check(read(pd.DataFrame({"Date": serials, "q": DAILY}).to_csv(index=False)))


def test_hourly_readings(read):
    hourly = (DAILY[:59] / 24).resample("D").first().repeat(24)
    hourly.index = pd.date_range("1998-01-01", periods=len(hourly), freq="h")
    check(read(lines("t,q", "%m/%d/%Y %I:%M %p,{}", hourly)), MONTHLY[:2])
    check(read(lines("d,t,q", "%Y-%m-%d,%H:%M,{}", hourly)), MONTHLY[:2])
    check(read(lines("year,month,day,hour,q", "%Y,%m,%d,%H,{}", hourly)), MONTHLY[:2])


LANGUAGES = "en es fr de pt it nl sv fi pl cs hr hu ro tr el ru uk id vi th zh ja ko hi ar"


@pytest.mark.parametrize("language", LANGUAGES.split())
@pytest.mark.parametrize("width", ["wide", "abbreviated"])
def test_month_names(read, language, width):
    names = list(get_month_names(width, "stand-alone", language).values())
    check(read(by_year([name.upper() for name in names], sep=";", corner="x")[0]))
    rows = (f"{day.year};{names[day.month - 1]};{value}" for day, value in MONTHLY.items())
    check(read("a;b;c\n" + "\n".join(rows)))


@pytest.mark.parametrize(
    ("language", "encoding"),
    [
        ("fr", "cp1252"),
        ("de", "cp1252"),
        ("pt", "utf-16"),
        ("pl", "cp1250"),
        ("ja", "shift_jis"),
    ],
)
def test_legacy_encodings(read, language, encoding):
    names = list(get_month_names("wide", "stand-alone", language).values())
    check(read(by_year(names, sep=";")[0].replace(".", ","), encoding=encoding))


@pytest.mark.parametrize(
    "names",
    [
        "JFMAMJJASOND",
        "EFMAMJJASOND",
        ["1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12"],
        ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"],
        [f"Q{month:02}" for month in range(1, 13)],
        [f"{name} (af)" for name in ENGLISH],
        ["Jan", "Febuary", "Mar", "Apr", "May", "June", "July", "Aug", "Sept", "Oct", "Nov", "Dec"],
        ["Ene", "Feb", "Mar", "Abr", "May", "Jun", "Jul", "Ago", "Set", "Oct", "Nov", "Dic"],
    ],
)
@pytest.mark.parametrize(("sep", "total"), [(",", "Mean"), ("\t", ""), (" ", "Max")])
def test_other_month_labels(read, names, sep, total):
    check(read(by_year(list(names), sep=sep, total=total)[0]))


def test_summary_rows_and_titles_around_a_year_table(read):
    text = by_year(SPANISH, corner="AÑO", total="ANUAL")[0]
    summaries = "".join(name + ",1" * 13 + "\n" for name in ("PROM", "1998-2002", "Máx."))
    check(read("Estación: 105\nLatitud,-33.5\n1998 - 2002\n\n" + text + summaries + "Fuente: DGA"))


@pytest.mark.parametrize(
    ("opening", "label", "corner"),
    [
        *((10, "{end}", "Water Year"), (10, "{end}", "WY"), (11, "{end}", "Jahr")),
        *((10, "{start}-{short}", "Año"), (4, "{start}/{short}", ""), (6, "{start}-{end}", "Year")),
        (10, "WY{end}", ""),
    ],
)
def test_water_years(read, opening, label, corner):
    text, held = by_year(ENGLISH, opening, label, corner=corner)
    record = read(text)
    check(record, held)
    assert f"starting in 1998-{opening:02}" in record.notes[0]


@pytest.mark.parametrize("label", ["{start}", "{end}"])
def test_water_years_that_could_be_named_either_way(read, label):
    text, held = by_year(ENGLISH, 10, label)
    with pytest.raises(DataError, match="--first-month 1998-10"):
        read(text)
    check(read(text, first_month="1998-10"), held)
    with pytest.raises(SettingError):
        read(text, first_month="1998-01")


def test_water_years_down_a_column(read):
    held = MONTHLY[9:-3]
    rows = (f"{day.year + (day.month > 9)},{day.month},{value}" for day, value in held.items())
    check(read("WY,month,q\n" + "\n".join(rows)), held)


def test_a_year_table_without_a_header(read):
    text = by_year(ENGLISH)[0].partition("\n")[2]
    with pytest.raises(DataError, match="--first-month 1998-01"):
        read(text)
    check(read(text, first_month="1998-01"))


def test_aligned_columns_keep_their_blanks(read):
    grid = pd.DataFrame(MONTHLY.to_numpy().reshape(5, 12), range(1998, 2003), ENGLISH, copy=True)
    grid.iloc[0, :3] = grid.iloc[2, 5] = np.nan
    expected = MONTHLY[3:].mask(MONTHLY.index[3:] == "2000-06-01")
    check(read(grid.to_string(na_rep=""), fill="keep"), expected)
    with pytest.raises(DataError, match="line 2"):
        read(grid.to_csv(sep=" "))


def test_months_down_and_years_across(read):
    grid = pd.DataFrame(MONTHLY.to_numpy().reshape(5, 12), range(1998, 2003), SPANISH).T
    check(read(grid.assign(Media=1.5).to_csv(index_label="Mes")))


def test_days_by_months_and_months_by_days(read):
    parts = pd.DataFrame({"Year": DAYS.year, "Month": DAYS.month, "Day": DAYS.day, "q": DAILY})
    grid = parts.pivot(index=["Year", "Day"], columns="Month", values="q")
    check(read(grid.set_axis(ENGLISH, axis=1).to_csv()))
    grid = parts.pivot(index=["Year", "Month"], columns="Day", values="q")
    check(read(grid.add_prefix("FLOW").to_csv()))
    check(read(grid.to_csv()))


def test_flags_between_months_and_two_series(read):
    header = "ID,PARAM,Year," + ",".join(f"{name},SYM" for name in ENGLISH)
    rows = [
        f"05BB001,{param},{year}," + ",".join(f"{param * it},B" for it in MONTHLY[str(year)])
        for param in (1, 2)
        for year in range(1998, 2003)
    ]
    text = "\n".join([header, *rows])
    with pytest.raises(DataError, match="--where 'PARAM=1'"):
        read(text)
    check(read(text, where="param=1"))


def test_values_without_dates(read):
    with pytest.raises(DataError, match="no dates"):
        read(lines("q", "{}", MONTHLY))
    check(read(lines("q", "{}", MONTHLY), first_month="1998-01"))


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Revised", 2003])
    book.active.append(["Gauges", 2])
    sheet = book.create_sheet("Flows")
    for row in [["Report"], [], [None, "Date", "Q"], *([None, *it] for it in MONTHLY.items())]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    check(read_inflow(tmp_path / "a.xlsx", "af"))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(DataError, match="'Flows', 'Flows Copy'"):
        read_inflow(tmp_path / "a.xlsx", "af")
    check(read_inflow(tmp_path / "a.xlsx", "af", sheet="flows"))


@pytest.mark.parametrize(
    "source",
    [
        DAILY,
        DAILY.tz_localize("Australia/Sydney"),
        DAILY.to_period("D"),
        DAILY.set_axis(DAYS.date),
        DAILY.astype("Float64").sample(frac=1, random_state=0),
        MONTHLY.to_period("M"),
        MONTHLY.set_axis(MONTHLY.index.strftime("%b %Y")),
        MONTHLY.groupby([MONTHLY.index.year, MONTHLY.index.month]).sum(),
        MONTHLY.groupby([MONTHLY.index.year, MONTHLY.index.month]).sum().unstack(),
        pd.DataFrame(MONTHLY.to_numpy().reshape(5, 12), range(1998, 2003), ENGLISH),
        pd.DataFrame({"day": DAYS, "inflow": DAILY.to_numpy(), "level": 3.0}),
        pd.DataFrame({"day": DAYS, "q": DAILY.to_numpy()}).sample(frac=1, random_state=0),
    ],
)
def test_pandas_objects(source):
    check(read_inflow(source, "af"))


def test_a_total_that_is_named_year(read):
    text = by_year(ENGLISH, corner="", total="Year")[0]
    check(read(re.sub(r"\d{3}\.\d\n", "\n", text)))


def test_months_in_another_order(read):
    text, held = by_year(ENGLISH, 10, corner="Water year")
    grid = pd.read_csv(io.StringIO(text))
    check(read(grid.iloc[:, ::-1].to_csv(index=False)), held)
    by_name = grid.sort_index(axis=1).to_csv(index=False)
    with pytest.raises(DataError, match="in which month"):
        read(by_name)
    check(read(by_name, first_month="1998-10"), held)


def test_a_number_cut_in_two_by_its_comma(read):
    for header, row in (("date,q", "%Y-%m-%d,{:,}"), ("date,q,", "%Y-%m-%d,{:,},")):
        with pytest.raises(DataError, match="line 2 has more cells"):
            read(lines(header, row))


@pytest.mark.parametrize("corner", ["Water Year", "Water year ending", "WY"])
@pytest.mark.parametrize("total", ["", "Annual total"])
def test_spaces_in_a_header_do_not_shift_the_months(read, corner, total):
    text, held = by_year(ENGLISH, 10, sep=" ", corner=corner, total=total)
    check(read("Flows, Lake Example\n" + text), held)


def test_names_that_do_not_line_up_pick_no_column(read):
    text = lines("Date Time Inflow Outflow", "%Y-%m-%dT00:00 {} {d.day}.5")
    with pytest.raises(DataError, match="'#2'"):
        read(text)
    check(read(text, column="#2"))


def test_two_tables_side_by_side(read):
    with pytest.raises(DataError, match="two sets"):
        read("\n".join(f"{row},,{row}" for row in by_year(ENGLISH)[0].splitlines()))


def test_first_rows_without_a_date_do_not_vanish(read):
    rest = lines("", "%Y-%m-%d,{}", MONTHLY)
    with pytest.raises(DataError, match="line 2, column 'date': '00:00:00' is not a date"):
        read("date,q\n00:00:00,5" + rest)  # What a spreadsheet gives for a day before 1900.
    record = read("date,q\nunknown,5" + rest)
    assert (record.column, record.notes[0][-7:]) == ("q", "line 2.")
