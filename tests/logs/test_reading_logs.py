"""Logs as people really keep them give the same transitions."""

import contextlib

import numpy as np
import pandas as pd
import pytest

import fewstep as fs
from fewstep.logs.reading import read_log
from fewstep.logs.rows import Reading

OBS, NEXT = ([f"{stem}_{at}" for at in range(4)] for stem in ("obs", "next_obs"))
SENSORS = ["Position (m)", "speed", "T", "spin"]


def read(source, **options):
    return read_log(source, Reading(**options))


def renamed(frame, now, then, **others):
    return frame.rename(columns=dict(zip(OBS + NEXT, now + then, strict=True)) | others)


def with_done(frame):
    done = frame.terminated | frame.truncated
    return frame.drop(columns=["terminated", "truncated"]).assign(done=done)


@pytest.fixture(scope="module")
def poles(logged):
    """Some poles fall, and others last until the time limit."""
    frame = logged("CartPole-v1", 900, max_episode_steps=25).astype(
        dict.fromkeys(OBS + NEXT, float)
    )
    frame["terminated"] &= ~frame.truncated
    return frame[frame.episode < frame.episode.max()]


SPELLINGS = {
    "state": lambda f: renamed(
        f, *([f"{s}[{i}]" for i in range(4)] for s in ("State", "nextState"))
    ),
    "letters": lambda f: renamed(
        f, *([f"s{i}{s}" for i in range(4)] for s in ("", "'")), action="a", reward="r"
    ),
    "prefixed sensors": lambda f: renamed(f, SENSORS, [f"next_{it}" for it in SENSORS]).assign(
        q=1.5
    ),
    "suffixed sensors": lambda f: renamed(
        f, list("wxyz"), [f"{it}_next" for it in "wxyz"], action="u"
    ),
    "columns reversed": lambda f: f.iloc[:, ::-1],
    "done": with_done,
    "done and truncated": lambda f: with_done(f).assign(truncated=f.truncated),
    "terminal at the limit": lambda f: with_done(f).rename(columns={"done": "terminal"}),
    "only episodes": lambda f: f.drop(columns=["terminated", "truncated"]),
    "no episodes": lambda f: f.drop(columns="episode"),
    "marks only where true": lambda f: f.assign(terminated=f.terminated.map({True: "yes"})),
    "units": lambda f: f.assign(obs_0=[f"{it!r} m" for it in f.obs_0]),
    "cost": lambda f: f.assign(cost=-f.reward, r=7.0).drop(columns="reward"),
    "named actions": lambda f: f.assign(action=f.action.map({0: "Left", 1: "right"})),
    "lists": lambda f: f.assign(obs=list(f[OBS].values), next_obs=list(f[NEXT].values)).drop(
        columns=OBS + NEXT
    ),
    "interleaved": lambda f: f.assign(step=f.groupby("episode").cumcount()).sort_values(
        ["step", "episode"]
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(poles, spelling):
    log = read(SPELLINGS[spelling](poles))
    np.testing.assert_array_equal(log.observations, poles[OBS])
    np.testing.assert_array_equal(log.successors, poles[NEXT])
    np.testing.assert_array_equal(log.actions[:, 0], poles.action)
    np.testing.assert_array_equal(log.rewards, poles.reward)
    np.testing.assert_array_equal(log.terminated, poles.terminated)
    np.testing.assert_array_equal(log.ended, poles.terminated | poles.truncated)


@pytest.mark.parametrize(
    "write",
    [
        lambda frame, path: frame.to_csv(path),
        lambda frame, path: frame.to_csv(path, sep=";", decimal=",", encoding="utf-16"),
        lambda frame, path: frame.to_parquet(path),
    ],
)
def test_files(poles, write, tmp_path):
    write(poles, tmp_path / "log")
    log = read(tmp_path / "log")
    np.testing.assert_array_equal(log.successors, poles[NEXT])
    np.testing.assert_array_equal(log.terminated, poles.terminated)


def test_consecutive_rows_of_sensors_never_join_across_batches(poles):
    frame = renamed(poles, SENSORS, NEXT, episode="Batch").drop(columns=NEXT)
    log = read(frame.assign(operator="Kim", cumulative_reward=frame.reward.cumsum()))
    going = ~(poles.terminated | poles.truncated).to_numpy()
    assert log.columns["observation"] == SENSORS
    np.testing.assert_array_equal(log.successors[going], poles[NEXT][going])
    np.testing.assert_array_equal(log.usable, ~poles.truncated)


def test_a_historians_export_newest_first_with_an_outage():
    clock = pd.date_range("2024-01-13 23:50", periods=40, freq="min").strftime("%d/%m/%Y %H:%M")
    level = np.arange(40) + 0.5
    frame = pd.DataFrame({"Zeit": clock, "level": level, "valve": level % 3, "kWh": 2.0})
    log = read(frame.drop(range(20, 25))[::-1].reset_index(drop=True), action="valve", cost="kWh")
    np.testing.assert_array_equal((log.successors - log.observations)[log.usable], np.ones((33, 1)))
    assert "gap after row 16" in log.notes[0]
    assert (log.rewards == -2).all()


def test_a_jittery_clock_that_restarts_does_not_mix_trials():
    clock = np.tile(np.arange(20.0), 3) + np.random.default_rng(0).uniform(0, 0.1, 60)
    log = read(pd.DataFrame({"t": clock, "y": np.arange(60) + 0.5, "u": 0, "cost": 1}))
    np.testing.assert_array_equal((log.successors - log.observations)[log.usable], np.ones((57, 1)))


def test_automatic_resets_are_not_steps(poles):
    ends = poles.terminated | poles.truncated
    early = poles.copy()
    early[NEXT] = poles[OBS].shift(-1).fillna(0).to_numpy()
    log = read(early)
    assert np.abs(log.successors - poles[NEXT].to_numpy())[log.usable].max() < 0.1

    extra = poles[ends].assign(reward=0.0, terminated=False, truncated=False)
    extra[OBS], extra[NEXT] = extra[NEXT].to_numpy(), early[NEXT][ends].to_numpy()
    late = read(
        pd.concat([poles, extra]).sort_index(kind="stable").iloc[:-1].drop(columns="episode")
    )
    np.testing.assert_array_equal(late.successors, poles[NEXT])
    assert len(late.episodes[0]) == ends.sum()


def test_a_time_limit_alone_terminates_nothing(logged):
    assert not read(with_done(logged("Pendulum-v1", 1000))).terminated.any()


def test_a_goal_that_is_always_reached_at_the_same_step_terminates(logged):
    frame = logged("fewstep/Grid-v0", 180, fs.solve("fewstep/Grid-v0").policy.item)
    np.testing.assert_array_equal(read(with_done(frame)).terminated, frame.terminated)
    assert frame.terminated.sum() == 10


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.drop(columns="action"), "Choose with --action"),
        (lambda f: f.drop(columns="reward"), "--reward or --cost"),
        (lambda f: f.assign(rew=1), "several columns that could be the reward"),
        (lambda f: f.drop(columns="next_obs_2"), "does not pair up"),
        (lambda f: f.assign(reward=f.reward.where(f.index != 4)), "'reward' is blank.* row 5"),
        (lambda f: f.assign(obs_1=f.obs_1.where(f.index != 6, "oops")), "row 7.*not a number"),
        (lambda f: f.assign(obs_1=f.obs_1.where(f.index != 6, -9999)), "fault code on row 7"),
        (lambda f: f.assign(reward="(1.5)"), "not a number"),
        (lambda f: f.assign(terminated=2), "neither true nor false"),
        (lambda f: f.iloc[:0], "no rows"),
    ],
)
def test_what_cannot_be_read_is_named(poles, spoil, message):
    with pytest.raises(fs.DataError, match=message):
        read(spoil(poles))


def test_limits(poles, monkeypatch):
    wide = pd.DataFrame(np.zeros((3, 300))).add_prefix("obs_").assign(action=0, reward=0)
    with pytest.raises(fs.LimitError, match="300 dimensions"):
        read(wide)
    monkeypatch.setattr("fewstep.tables.cells.ROWS", 100)
    with pytest.raises(fs.LimitError, match="The limits are 100 rows"):
        read(poles)


def test_a_damaged_file_is_read_soundly_or_refused(poles, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "log.csv"
    junk = [
        "",
        "nan",
        "-inf",
        "1e999",
        "1e200",
        "=1+1",
        "[1 2]",
        "[]",
        "True",
        "12:30",
        "2024-01-05",
        '"',
        "a,b",
        "obs_0",
        "-1",
        "0.5",
        "\n",
        "time",
        "next_action",
    ]
    short = poles.iloc[:60].round(3).assign(step=range(60))
    shapes = [
        short,
        with_done(short),
        short.drop(columns=NEXT),
        with_done(short).drop(columns=NEXT),
    ]
    texts, sound = [frame.to_csv(index=False) for frame in shapes], 0
    for attempt in range(60):
        rows = [line.split(",") for line in texts[attempt % 4].splitlines()]
        word, row, column = rng.choice(junk), rng.integers(4) * rng.integers(20), rng.integers(9)
        for spoilt in rows[1:] if rng.random() < 0.3 else [rows[row]]:
            spoilt[column] = word
        path.write_text("\n".join(map(",".join, rows[: rng.choice([2, 3, 61, 61, 61])])))
        with contextlib.suppress(fs.FewstepError):
            log = read(path, skip_blanks=bool(attempt % 3))
            known = log.observations, log.actions, log.rewards, log.successors[log.usable]
            assert all(np.isfinite(numbers).all() for numbers in known)
            sound += 1
    assert 10 < sound < 50
