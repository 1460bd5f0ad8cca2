"""Weekly and ten-day records, and steps shorter than a month."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from fewstep import DataError, SettingError
from fewstep.reservoir.records import read_inflow

WEEKS = pd.date_range("2003-12-29", periods=53 + 52, freq="7D")
YEARS = range(2003, 2006)
THIRDS = pd.to_datetime([f"{y}-{m}-{d}" for y in YEARS for m in range(1, 13) for d in (1, 11, 21)])
PLAIN_WEEKS = pd.to_datetime([f"{y}-01-01" for y in YEARS]).repeat(52)
PLAIN_WEEKS += pd.to_timedelta(np.tile(7 * np.arange(52), 3), "D")
ROMAN = ("I", "II", "III")


def down(header, row, dates):
    lines = (
        it.strftime(row).format(q=n + 1, d=it, k=it.day // 10 + 1) for n, it in enumerate(dates)
    )
    return "\n".join([header, *lines])


def across(header, labels, count):
    rows = np.arange(1, len(labels) * count + 1).reshape(-1, count)
    return "\n".join(
        [header, *(",".join(map(str, [it, *row])) for it, row in zip(labels, rows, strict=True))]
    )


def numbered(word, count):
    return ",".join(f"{word}{it + 1}" for it in range(count))


MONTHS = THIRDS[::3]
BY_YEARS = ["Month,Period,2003,2004,2005"] + [
    f"{it:%b},{ROMAN[n % 3]},{n + 1},{n + 37},{n + 73}" for n, it in enumerate(THIRDS[:36])
]
LAYOUTS = {
    "week starting": (down("date,q", "%F,{q}", WEEKS), WEEKS),
    "week ending": (down("Week ending,q", "%d/%m/%Y,{q}", WEEKS + pd.Timedelta(days=6)), WEEKS),
    "ISO numbers": (down("Jahr;KW;Q", "%G;%V;{q}", WEEKS), WEEKS),
    "ISO text": (down("when,q", "%G-W%V,{q}", WEEKS), WEEKS),
    "52 dated weeks": (down("date,q", "%F,{q}", PLAIN_WEEKS), PLAIN_WEEKS),
    "52 weeks across": (across(f"Year,{numbered('W', 52)}", YEARS, 52), PLAIN_WEEKS),
    "first days": (down("date,q", "%F,{q}", THIRDS), THIRDS),
    "middle days": (down("date,q", "%F,{q}", THIRDS + pd.Timedelta(days=4)), THIRDS),
    "last days": (
        down("date,q", "%F,{q}", [*THIRDS[1:] - pd.Timedelta(days=1), pd.Timestamp("2005-12-31")]),
        THIRDS,
    ),
    "thirds down": (down("year,month,dekad,q", "%Y,%m,{k},{q}", THIRDS), THIRDS),
    "thirds across": (across("Year,Month,I,II,III", MONTHS.strftime("%Y,%b"), 3), THIRDS),
    "dated thirds": (across(f"date,{numbered('Dekad ', 3)}", MONTHS.strftime("%F"), 3), THIRDS),
    "36 across": (across(f"Year,{numbered('', 36)}", YEARS, 36), THIRDS),
    "36 named": (
        across(
            "Year," + ",".join(f"{it:%b} {ROMAN[it.day // 10]}" for it in THIRDS[:36]), YEARS, 36
        ),
        THIRDS,
    ),
    "a column a year": ("\n".join(BY_YEARS), THIRDS),
}


@pytest.mark.parametrize(("text", "starts"), LAYOUTS.values(), ids=LAYOUTS)
def test_each_row_becomes_its_own_step(tmp_path, text, starts):
    (path := tmp_path / "record.csv").write_text(text)
    record = read_inflow(path, "ML", step="10 days" if starts is THIRDS else "week")
    assert list(record.volumes.index.to_timestamp()) == list(starts)
    assert record.volumes.to_numpy() == pytest.approx(np.arange(len(starts)) + 1)


@pytest.mark.parametrize("step", ["10 days", "week", "day"])
def test_steps_of_a_daily_record_are_sums_of_their_days(step):
    days = pd.date_range("2023-12-20", "2024-03-12")
    flow = pd.Series(np.random.default_rng(0).random(len(days)), days)
    record = read_inflow(flow, "m3/s", step=step)
    edges = pd.to_datetime(record.edges)
    sums = [0.0864 * flow[(days >= a) & (days < b)].sum() for a, b in pairwise(edges)]
    assert record.volumes.to_numpy() == pytest.approx(sums)
    lengths = {"10 days": {9, 10, 11}, "week": {7}, "day": {1}}
    assert set(edges.diff().days[1:]) == lengths[step]


def test_a_week_is_divided_between_its_months():
    months = read_inflow(pd.Series(7.0, WEEKS), "ML").volumes
    assert months.to_numpy() == pytest.approx(months.index.days_in_month)


def test_a_missing_week_and_a_step_finer_than_the_record_are_refused():
    with pytest.raises(DataError, match="2004-01-19 to 2004-01-25"):
        read_inflow(pd.Series(7.0, WEEKS.delete(3)), "ML", step="week")
    with pytest.raises(SettingError, match="one value a week"):
        read_inflow(pd.Series(7.0, WEEKS), "ML", step="day")
