"""A long log takes short cuts, which must give what the long way does."""

import numpy as np
import pandas as pd
import pytest

import fewstep as fs
from fewstep.logs.reading import read_log
from fewstep.logs.rows import Reading
from fewstep.tables.dates import read_instants
from fewstep.tables.reading import read_table

ROWS, RARE = 30_000, 17_777  # No sample holds that row.


@pytest.fixture(scope="module")
def log():
    values = np.random.default_rng(0).normal(50, 1, (ROWS, 4)).round(5)
    return pd.DataFrame(values, columns=["level", "flow", "action", "cost"])


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), ("\t", "."), (";", ",")])
def test_rare_cells_are_read_as_in_a_short_log(log, sep, decimal, tmp_path):
    lines = log.to_csv(sep=sep, decimal=decimal, index=False).splitlines()
    for row, cell in ((RARE, "Bad Input"), (RARE + 9, f" 5{decimal}1e1 ")):
        lines[1 + row] = cell + lines[1 + row][lines[1 + row].index(sep) :]
    (path := tmp_path / "log.csv").write_text("\n".join(lines))
    expected = log["level"].mask(log.index == RARE + 9, 51).drop(RARE)
    assert np.array_equal(read_log(path, Reading()).observations[:, 0], expected)


@pytest.mark.parametrize("wild", [99, -9999, 1e6 + 0.5])
def test_one_wild_cell_is_found(log, wild):
    with pytest.raises(fs.DataError, match=f"row {RARE + 1}"):
        read_log(log.assign(level=log["level"].mask(log.index == RARE, wild)), Reading())


def test_a_short_freeze_and_an_echo_of_rare_moves_are_found(log):
    stuck = log["level"].mask((log.index >= RARE) & (log.index < RARE + 25), 50.5)
    assert len(read_log(log.assign(level=stuck), Reading())) == ROWS - 24
    seldom = log["action"].where(log.index % 100 == 0).ffill()
    with pytest.raises(fs.DataError, match="'flow' repeats the action"):
        read_log(log.assign(action=seldom, flow=seldom), Reading())


@pytest.mark.parametrize("layout", ["%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%Y%m%d:%H:%M:%S"])
def test_time_stamps_are_read_by_their_halves(layout):
    times = pd.date_range("2026-01-13", periods=6000, freq="96s")
    text = times.strftime(layout).str.removesuffix(" 00:00:00")  # as a spreadsheet writes midnight
    table = read_table(pd.DataFrame({"time": text}))
    assert np.array_equal(read_instants(table, 0), times.as_unit("s").astype(int))
