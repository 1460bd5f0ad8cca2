"""Timestamps, to the fraction of a second."""

import numpy as np
import pandas as pd
import pytest

from fewstep.tables.dates import read_dates, read_instants
from fewstep.tables.reading import read_table
from fewstep.tables.table import Table

STAMPS = pd.date_range("2024-01-31 23:59:50", periods=40, freq="750ms")


@pytest.mark.parametrize(
    "spelling",
    [
        *(f"%Y-%m-%dT%H:%M:%S.{{}}{zone}" for zone in ("", "Z", "0000Z", "+01:00", "-0330", "+01")),
        *(f"%Y-%m-%d %H:%M:%S.{{}} {zone}" for zone in ("UTC", "GMT+1", "+0100 CET", "(UTC)")),
        *("%Y-%m-%d %H:%M:%S,{}", "%Y-%m-%dT%H:%M:%S,{}+01:00[Europe/Berlin]", "%Y%m%d %H%M%S.{}"),
        *("%d.%m.%Y %H:%M:%S,{}", "%m/%d/%Y %I:%M:%S.{} %p", "%d-%b-%y %H:%M:%S.{}"),
        *("%Y%m%dT%H%M%S.{}Z", "%Y%m%d_%H%M%S.{}", "%Y/%m/%d %H:%M:%S:{}", "%d%b%Y:%H:%M:%S.{}"),
        "%Y-%m-%d-%H.%M.%S.{}",
    ],
)
def test_fractions_of_a_second_are_kept(tmp_path, spelling):
    rows = (it.strftime(spelling).format(f"{it.microsecond // 1000:03}") + ";1" for it in STAMPS)
    (tmp_path / "log").write_text("time;x\n" + "\n".join(rows))
    table = read_table(tmp_path / "log")
    dates = read_dates(table, 0)
    np.testing.assert_array_equal(dates.days, STAMPS.to_numpy().astype("M8[D]"))
    np.testing.assert_allclose(dates.seconds, (STAMPS - STAMPS.normalize()).total_seconds())
    np.testing.assert_allclose(np.diff(read_instants(table, 0)), 0.75)


@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
def test_instants_run_on_where_the_clocks_change(day):
    stamps = pd.date_range(day, periods=12, freq="30min", tz="Europe/Berlin")
    table = Table.from_frame(pd.DataFrame({"time": stamps.astype(str)}))
    assert read_instants(table, 0).tolist() == [it.timestamp() for it in stamps]
