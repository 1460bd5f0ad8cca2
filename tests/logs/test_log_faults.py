"""Faults that real logs have are named, and following the advice reads the log rightly."""

import runpy

import gymnasium
import numpy as np
import pandas as pd
import pytest

import fewstep as fs
from fewstep.logs.reading import read_log
from fewstep.logs.rows import Reading
from fewstep.logs.spaces import observation_space_of


def read(source, **options):
    return read_log(source, Reading(**options))


@pytest.fixture
def loop():
    rng = np.random.default_rng(0)
    level = 1 + 0.2 * np.sin(np.arange(400) / 9) + rng.normal(0, 0.02, 400)
    return pd.DataFrame({"level": level, "action": rng.uniform(0, 100, 400), "cost": level**2})


@pytest.mark.parametrize("column", ["level", "action", "cost"])
@pytest.mark.parametrize(
    "cells",
    [[-99], [-9999], [9999], [1e30], [32767], [-999.25], [-9999, 9999, -99, 3.4e38], [87654.3]],
)
def test_a_code_or_a_wild_cell_is_named_and_can_be_skipped(loop, column, cells):
    rows = 10 + 20 * np.arange(len(cells))
    loop.loc[rows, column] = cells
    with pytest.raises(fs.DataError, match=rf"'{column}'.* rows? 11\b.*--skip-blanks"):
        read(loop)
    log, sound = read(loop, skip_blanks=True), loop.drop(rows)
    np.testing.assert_array_equal(
        np.column_stack([log.observations, log.actions, -log.rewards]), sound
    )
    assert np.nanmax(np.abs(log.successors)) < 2


def test_a_skipped_first_cost_does_not_shift_the_others(loop):
    log = read(loop.assign(cost=loop.cost.mask(loop.index == 0, -9999)), skip_blanks=True)
    np.testing.assert_array_equal(-log.rewards, log.observations[:, 0] ** 2)


def test_a_cost_may_have_a_currency_sign(loop):
    log = read(loop.assign(cost=[f"${it!r}" for it in loop.cost]))
    np.testing.assert_array_equal(-log.rewards, loop.cost)


def test_a_sensor_that_is_dead_for_long_is_found(loop):
    loop.loc[100:250, "level"] = -99.9
    assert len(read(loop, skip_blanks=True)) == 400 - 151


@pytest.mark.parametrize(
    "event",
    [
        lambda f, at: f.assign(cost=f.cost + 1000 * at),
        lambda f, at: f.assign(cost=f.cost.mask(at, 9999), terminated=at),
        lambda f, at: f.assign(cost=1.0 * at),
        lambda f, at: f.assign(cost=np.random.default_rng(0).lognormal(0, 3, 400)),
        lambda f, at: f.assign(target=np.repeat([20, 21, 90, 20], [200, 100, 5, 95])),
        lambda f, at: f.assign(action=99 * at),
        lambda f, at: f.assign(action=f.action.clip(upper=99)),
    ],
)
def test_rare_events_are_no_faults(loop, event):
    assert len(read(event(loop, loop.index % 150 == 70))) == 400


def test_a_real_value_that_looks_like_a_code_can_be_kept(loop):
    loop.loc[7, "cost"] = 999
    with pytest.raises(fs.DataError, match="--keep-outliers"):
        read(loop)
    assert read(loop, keep_outliers=True, skip_blanks=True).rewards[7] == -999


@pytest.mark.parametrize("status", ["Bad\xa0Input", "I/O Timeout", "[-11059] No Good Data"])
@pytest.mark.parametrize("column", ["level", "action", "cost"])
def test_a_historians_status_is_a_blank(loop, status, column, tmp_path):
    loop[column] = loop[column].mask(loop.index == 200, status)
    loop.to_csv(tmp_path / "log.csv", index=False)
    log = read(tmp_path / "log.csv")
    assert len(log) == 399
    assert "line 202" in log.notes[0]


@pytest.mark.parametrize("words", ["Over Range", "see logbook"])
def test_other_words_are_skipped_only_on_request(loop, words):
    loop["level"] = loop.level.mask(loop.index == 200, words)
    with pytest.raises(fs.DataError, match=r"row 201.*--skip-blanks"):
        read(loop)
    assert len(read(loop, skip_blanks=True)) == 399


def test_a_status_is_no_named_action(loop):
    loop["action"] = np.where(
        loop.index == 9, "Comm Fail", np.where(loop.action > 50, "open", "shut")
    )
    assert read(loop, skip_blanks=True).columns["action"] == ["action (0 = open, 1 = shut)"]


def test_every_column_that_could_be_the_action_is_offered(loop):
    with pytest.raises(fs.DataError, match="--action from 'level', 'valve', 'mode'"):
        read(loop.rename(columns={"action": "valve"}).assign(mode="AUTO"))


@pytest.mark.parametrize(("role", "twin"), [("cost", "costs"), ("action", "act")])
def test_the_column_that_was_not_chosen_is_no_reading(loop, role, twin):
    loop[twin] = loop[role]
    with pytest.raises(fs.DataError, match=f"Choose with --{role}"):
        read(loop)
    assert read(loop, **{role: role}).columns["observation"] == ["level"]


def test_skipping_is_not_advised_where_a_blank_has_a_meaning(loop):
    with pytest.raises(fs.DataError, match="with 0 where nothing was paid") as caught:
        read(loop.assign(cost=loop.cost.where(loop.level > 1.15)))
    assert "--skip-blanks" not in str(caught.value)


@pytest.mark.parametrize("period", ["100ms", "750ms", "1250ms"])
@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M:%S.%fZ", "%F %T.%f+02:00", "%F %T", "%T,%f", "%I:%M:%S.%f %p"]
)
def test_only_an_outage_is_a_gap_whatever_the_clock(loop, period, form):
    clock = pd.date_range("2025-05-01", periods=400, freq=period)
    clock += pd.to_timedelta(30 * (np.arange(400) >= 200), "s")
    log = read(loop.assign(time=clock.strftime(form)))
    assert np.flatnonzero(~log.usable).tolist() == [199, 399]


def test_samples_that_are_missed_at_random_are_gaps(loop):
    steps = 1 + (np.random.default_rng(0).random(400) < 0.15)
    assert np.array_equal(read(loop.assign(t=steps.cumsum())).usable[:-1], steps[1:] == 1)


def test_a_blank_time_neither_turns_the_log_round_nor_hides_a_gap(loop):
    clock = np.r_[:200, np.nan, 230:429]
    log = read(loop.assign(t=clock)[::-1].reset_index(drop=True))
    np.testing.assert_array_equal(log.observations[:, 0], loop.level)
    assert np.flatnonzero(~log.usable).tolist() == [199, 200, 399]


def walk(low, high, count=600):
    steps = np.random.default_rng(0).integers(-1, 2, count).cumsum()
    return low + np.abs(steps % (2 * (high - low)) - (high - low))


@pytest.mark.parametrize(
    ("columns", "is_table"),
    [
        ({"room": walk(16, 25)}, False),
        ({"obs": walk(16, 25)}, False),
        ({"freezer": walk(-22, -15)}, False),
        ({"fridge (°C)": walk(0, 8)}, False),
        ({"temperature": walk(1, 8), "door": walk(0, 1)}, False),
        ({"wear": walk(0, 4)}, True),
        ({"state": walk(16, 25)}, True),
        ({"x": walk(2, 7), "y": walk(-3, 3)[::-1]}, True),
        ({"obs": 12 * walk(1, 3) + walk(0, 11)[::-1]}, True),
    ],
)
def test_whole_numbers_are_measurements_or_states(columns, is_table):
    space = observation_space_of(read(pd.DataFrame(columns).assign(action=0, reward=0)), None)
    assert isinstance(space, gymnasium.spaces.Box) != is_table


def test_a_table_has_no_rows_far_below_a_logged_scale():
    log = read(pd.DataFrame({"x": walk(16, 25), "action": 0, "reward": 0}))
    assert observation_space_of(log, None) == gymnasium.spaces.Discrete(10, start=16)


def test_minus_nine_is_a_code_except_as_a_reward(loop):
    assert len(read(loop.assign(cost=loop.cost.mask(loop.index == 7, -9)))) == 400
    with pytest.raises(fs.DataError, match=r"'level' holds -9.* row 8"):
        read(loop.assign(level=loop.level.mask(loop.index == 7, -9)))


def test_a_thermostat_heats_below_its_logged_range(interpreted, tmp_path):
    rng, rows, heat = np.random.default_rng(0), [], 20.0
    for on in rng.integers(2, size=800):
        rows.append((round(heat), on, (round(heat) - 21) ** 2))
        heat = np.clip(heat + 1.4 * (on - 0.5), 16, 25)
    log = pd.DataFrame(rows, columns=["room", "action", "cost"])
    run = fs.fit(log, fs.agent("auto", effort=0.3), horizon=20)
    assert run.assessment.coverage > 0.75
    run.export(tmp_path / "policy.py")
    for policy in run.policy, runpy.run_path(str(tmp_path / "policy.py"))["policy"]:
        assert [policy(degrees) for degrees in (-5, 14, 15, 18, 24, 30)] == [1, 1, 1, 1, 0, 0]


def test_a_late_reward_is_named_and_the_advice_mends_it():
    """Selling pays the stock that has built up. The till shows that on the next row."""
    rng, rows, stock, paid = np.random.default_rng(0), [], 0, 0.0
    for sell in rng.random(600) < 0.4:
        rows.append((stock, int(sell), paid))
        stock, paid = (0, stock**2) if sell else (min(stock + 1, 3), 0.0)
    log = pd.DataFrame(rows, columns=["state", "action", "reward"])
    agent = fs.agent("auto", gamma=0.8)
    it = fs.fit(log, agent, horizon=20).assessment
    assert (it.verdict, it.reason) == ("unsupported", "late reward")
    assert "--reward-on-next-row" in str(it)
    run = fs.fit(log, agent, horizon=20, reward_on_next_row=True)
    assert [run.policy(stock) for stock in range(4)] == [0, 0, 0, 1]
    assert (run.assessment.verdict, run.assessment.value) == ("better", pytest.approx(45))

    # The option is refused for whole transitions, so there it must not be advised.
    whole = log.assign(next_state=log.state.shift(-1)).dropna()
    assert "up by one row" in str(fs.fit(whole, agent, horizon=20).assessment)
