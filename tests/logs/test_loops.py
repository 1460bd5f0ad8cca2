"""Replays of a loop with dead time, a drifting load and a noisy sensor, against the truth."""

import copy
import importlib
import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from export.compiled import CompiledPolicy
from typer.testing import CliRunner

import fewstep as fs
from fewstep.cli.app import app
from fewstep.core.history import Controller, History
from fewstep.core.log import Log
from fewstep.logs.loops.behaviour import Behaviour
from fewstep.logs.reading import read_log
from fewstep.logs.returns import logged_return
from fewstep.logs.rows import Reading
from fewstep.models.loops.outside import is_idle, outside_inputs, without_doubtful
from fewstep.models.loops.plant import Plant
from fewstep.models.loops.record import BLOCKS, Record, Windows
from fewstep.models.loops.replay import Models, replayed
from fewstep.models.loops.rewards import LearnedReward

pytestmark = pytest.mark.usefixtures("interpreted")

PV, COST, DELAY = "<b>PV</b>", "(`<b>PV</b>` - goal) ** 2", 2


class Lag(gymnasium.Env):
    """x' = x + 0.2 (gain u + flow + load - x). The goal climbs and descends a staircase."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (3,), np.float64)
    action_space = gymnasium.spaces.Box(-3, 3, (1,), np.float32)
    gain = 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.flow = self.t = 0
        self.load, self.sent = self.np_random.normal(0, 0.3), [0.0] * (1 + DELAY)
        return self.read(), {}

    def read(self):
        goal = abs((self.t // 12 + 5) % 20 - 10) / 10 - 0.5
        self.seen = np.array([self.x + self.np_random.normal(0, 0.01), goal, self.flow])
        return self.seen

    def step(self, action):
        gust, drift = self.np_random.normal(0, (0.04, 0.02))
        self.sent, cost = [float(action[0]), *self.sent[:-1]], (self.seen[0] - self.seen[1]) ** 2
        self.x += 0.2 * (self.gain * self.sent[-1] + self.flow + self.load - self.x)
        self.flow, self.load, self.t = (
            0.95 * self.flow + gust,
            0.998 * self.load + drift,
            self.t + 1,
        )
        return self.read(), -cost, False, False, {}


def historian(rows=2400, gain=lambda t: 1.0):
    """The log, and copies of the plant along it."""
    env, table, moments, summed = Lag(), [], [], 0.0
    seen = env.reset(seed=0)[0]
    for t in range(rows):
        moments += [copy.copy(env)] * (t % 120 == 50)
        env.gain, error = gain(t), seen[1] - seen[0]
        summed = np.clip(summed + 0.02 * error, -2, 2)
        table.append((*seen, u := 0.2 * error + summed + env.np_random.uniform(-0.3, 0.3)))
        seen = env.step([u])[0]
    return pd.DataFrame(table, columns=[PV, "goal", "flow", "action"]), moments


def played(control, steps, env=None):
    if env is None:
        (env := Lag()).reset(seed=1)
    return np.array([env.seen] + [env.step(control(env.seen))[0] for _ in range(steps - 1)])


@pytest.fixture(scope="module")
def logged_loop():
    return historian()


@pytest.fixture(scope="module")
def log(logged_loop):
    return logged_loop[0]


@pytest.fixture(scope="module")
def truth(logged_loop):
    def truth(make_control):
        """The mean return over 60 steps from the logged moments, and every value of the PV."""
        seen = [played(make_control(), 60, copy.copy(it)) for it in logged_loop[1]]
        x, goal, _ = np.vstack(seen).T
        return -60 * np.square(x - goal).mean(), x

    return truth


@pytest.fixture(scope="module")
def remembering(log):
    with fs.interpreted():
        return fs.fit(log, cost=COST, history="auto", horizon=60, limits={PV: (None, 5)})


@pytest.fixture(scope="module")
def plant(log):
    steps = read_log(log.drop(range(500, 520)).rename_axis("t"), Reading(cost=COST))
    record = Record(steps, *logged_return(steps, 60)[:2])
    outside = outside_inputs(record, steps.columns["observation"])
    return Plant(record, outside, np.array([True, True, False]), np.random.default_rng(0)), steps


def test_a_policy_with_history_beats_the_pi_loop_by_about_what_is_said(remembering, truth):
    it = remembering.assessment
    assert (it.verdict, it.outside, it.history > 0) == ("better", ("goal", "flow"), True)
    assert it.logged_return < it.low < truth(remembering.controller)[0] < it.high
    assert 0 < it.gain_low < truth(remembering.controller)[0] - it.logged_return < it.gain_high
    assert it.modelled_return == pytest.approx(it.logged_return, rel=0.3)


def test_without_history_the_estimate_is_of_run_policy_and_a_limit_binds(log, truth):
    run = fs.fit(log, cost=COST, horizon=60, limits={0: (None, 0.4)})
    earned, readings = truth(lambda: run.policy)
    assert run.assessment.low < earned < run.assessment.high
    assert np.mean(readings > 0.4) < np.mean(log[PV] > 0.4) / 3


def test_a_replay_gives_the_log_back_and_a_true_step_response(plant):
    plant, steps = plant
    record, models = plant.record, Models.of(plant, [plant.model(np.ones(BLOCKS))])
    windows = Windows(np.array([[470]]), np.array([[60]]))  # It spans the gap.
    same, raised = (
        replayed(
            plant, steps.formula, models, lambda _, at, up=up: record.actions[at] + up, windows
        )
        for up in (0, 0.1)
    )
    np.testing.assert_allclose(same.signals[:, 0, 0], record.signals[470:530], atol=1e-6)
    np.testing.assert_allclose(same.rewards[:, 0, 0], record.rewards[470:530], atol=1e-6)
    response = 1 - 0.8 ** np.maximum(np.arange(60) - DELAY, 0)
    np.testing.assert_allclose(
        (raised.signals - same.signals)[:, 0, 0, 0] / 0.1, response, atol=0.15
    )


def test_a_column_of_costs_is_learned_well_enough_to_pay_for_other_steps(plant):
    def paid(earlier, signals, after):
        moves = signals[:, 3] - earlier[:, 3]
        return (
            -np.abs(after[:, 0] - signals[:, 1]) - 0.3 * moves**2 - 0.1 * (signals[:, 3] - 1) ** 2
        )

    record = Record(plant[1], *logged_return(plant[1], 60)[:2])
    record.rewards = paid(record.earlier, record.signals, record.successors)
    others = record.signals[::-1] / 2, record.signals / 3, record.successors / 4
    learned = LearnedReward(record, plant[0].outside)
    np.testing.assert_allclose(learned(*others), paid(*others), atol=1e-3)


def test_a_position_that_the_action_moves_only_slowly_is_no_outside_input():
    """The logged gains are LQR's, so there is nothing to gain but the dither's cost."""
    rng, rows, state = np.random.default_rng(0), [], np.zeros(2)
    for _ in range(400):
        rows.append((*state, u := rng.uniform(-0.3, 0.3) - state @ [2.762, 2.508]))
        state = state + 0.1 * np.array([state[1] + 0.05 * u, u]) + rng.normal(0, 0.03, 2)
    log = pd.DataFrame(rows, columns=["x", "v", "action"])
    run = fs.fit(log, cost="x^2 + 0.1 * v^2 + 0.1 * action^2")
    assert run.assessment.outside == ()
    assert run.policy([0.1, 0])[0] == pytest.approx(-0.276, abs=0.15)


def record_of(rows):
    readings, actions = np.hsplit(np.array(rows), [-1])
    steps = readings[:-1], actions[:-1], -(readings[:-1, 0] ** 2), readings[1:]
    return Record(Log.of_steps(*steps, np.arange(len(rows) - 1) == 0), 1, episodic=False)


def test_a_slow_reading_that_costs_nothing_is_modelled_but_a_quick_load_is_not():
    """The action warms a wall, too slowly for these steps to show."""
    rng, rows, (air, wall, load) = np.random.default_rng(0), [], np.zeros(3)
    for _ in range(1000):
        rows.append((air, wall, load, u := rng.uniform(-0.3, 0.3) - 0.5 * air))
        air += 0.2 * (u + wall + load - air)
        wall += 0.005 * (u - wall) + rng.normal(0, 0.01)
        load += rng.normal(0, 0.02) - 0.1 * load
    outside = outside_inputs(record := record_of(rows), [""] * 3)
    assert outside.tolist() == [False, True, True]
    outside = without_doubtful(outside, record, lambda _, it, __: -(it[:, 0] ** 2), outside & False)
    assert outside.tolist() == [False, False, True]


def test_a_coarse_sensor_under_tight_control_is_no_change_of_the_plant(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    log = importlib.import_module("control_loops").logged("room", "optimal, dither, drift", 100)[0]
    record, rng = record_of(log.drop(columns="cost")), np.random.default_rng(100)
    plant = Plant(record, np.array([False, True, True]), np.array([True, True, False]), rng)
    assert not Behaviour(plant).shows_a_change()


def test_a_valve_that_does_nothing_is_named(log, plant):
    assert not is_idle(plant[0].record, plant[0].outside)
    for actions, note in (
        (np.random.default_rng(0).normal(size=350), "Check"),
        ([0.5] * 20, "never"),
    ):
        steps = log[: len(actions)].assign(action=actions)
        it = fs.fit(steps, fs.agent("auto", effort=0.1), cost=COST, horizon=5).assessment
        assert it.verdict != "better"
        assert note in " ".join(it.notes)


def test_a_plant_whose_gain_turns_round_gets_no_praise():
    log = historian(1500, gain=lambda t: 1.0 if t < 1100 else -0.3)[0]
    assert fs.fit(log, cost=COST, horizon=60).assessment.reason == "changed plant"


@pytest.mark.parametrize(("feedforward", "hold", "is_clean"), [(0.5, 1, False), (0, 8, True)])
def test_feedforward_from_a_tag_that_is_missing_is_not_taken_for_a_test(
    feedforward, hold, is_clean
):
    env, rng, table = Lag(), np.random.default_rng(0), []
    x, goal, flow = env.reset(seed=0)[0]
    for dither in np.repeat(rng.choice([-0.2, 0.2], 2000 // hold), hold) * is_clean:
        table.append((x, goal, u := goal - 0.3 * x - feedforward * flow + dither))
        x, goal, flow = env.step([u])[0]
    steps = read_log(pd.DataFrame(table, columns=[PV, "goal", "action"]), Reading(cost=COST))
    record = Record(steps, *logged_return(steps, 60)[:2])
    plant = Plant(record, np.array([False, True]), np.ones(2, bool), rng)
    assert Behaviour(plant).is_informative() == is_clean


def test_feedback_goes_on_past_the_logged_readings(log, tmp_path):
    """Or else a reading that once overshot them could leave the valve open for good."""
    run, top = fs.fit(log[:700], cost=COST, horizon=20), log[PV][:700].max()
    assert run.policy([top + 0.4, 0.5, 0]) < run.policy([top + 0.05, 0.5, 0])
    run.export(tmp_path / "policy.py")
    assert runpy.run_path(str(tmp_path / "policy.py"))["ABOUT"]["seen_range"][1][0] == top


def test_a_set_point_that_hints_at_a_coarse_reading_is_no_cause():
    rng, rows, x, goal, load, summed = np.random.default_rng(0), [], 0.0, 0.0, 0.0, 0.0
    for _ in range(2000):
        seen, goal = round(x / 0.1) * 0.1, rng.uniform(-0.5, 0.5) if rng.random() < 0.02 else goal
        summed += 0.3 * (goal - x)  # Only the historian rounds.
        rows.append((seen, goal, u := 2 * (goal - x) + summed + rng.uniform(-0.05, 0.05)))
        x, load = x + 0.2 * (u + load - x), 0.995 * load + rng.normal(0, 0.02)
    steps = read_log(pd.DataFrame(rows, columns=[PV, "goal", "action"]), Reading(cost=COST))
    plant = Plant(
        Record(steps, *logged_return(steps, 60)[:2]), np.array([False, True]), np.ones(2, bool), rng
    )
    assert plant.feels_a_target
    moved = plant.features(plant.states + np.eye(len(plant.states.T))[1], steps.actions)
    np.testing.assert_array_equal(moved, plant.design)


def test_a_history_holds_lags_and_averages():
    # The action one and two steps ago, and an average of the reading.
    history, seen = History([1, 2, 0], [1, 1, 0.5], [[10, 1]]), []
    control = Controller(lambda state, mask: seen.append(state.tolist()) or [len(seen)], history)
    for reading, applied in (4, None), (8, None), (0, None), (0, [9]):
        control([reading], applied=applied)
    assert seen == [[4, 14, 14, 4], [8, 1, 14, 4], [0, 2, 1, 6], [0, 9, 2, 3]]
    control.reset()
    control([2], applied=[7])
    assert seen[-1] == [2, 7, 7, 2]


def test_a_saved_run_and_both_exports_are_the_same_controller(remembering, tmp_path):
    remembering.save(tmp_path / "run")
    (run := fs.load(tmp_path / "run")).export(tmp_path / "policy.py")
    assert run.assessment == remembering.assessment
    module, control = runpy.run_path(str(tmp_path / "policy.py")), remembering.controller()
    twins, in_c = (run.controller(), module["controller"]()), CompiledPolicy(run, tmp_path)
    assert in_c.self_test() == 0
    for t, seen in enumerate(played(remembering.controller(), 80)):
        applied = [0.1] if t % 7 == 0 else None
        action = control(seen, applied=applied).tolist()
        assert [it(seen, applied=applied).tolist() for it in twins] == [action] * 2
        assert in_c.step([np.nan, 0, 0])[0] == -1
        assert in_c.step(seen, applied)[1] == action
    assert [in_c.step([x, 0, 0])[0] for x in (0, 4, 6)] == [0, 1, 2]
    for stateless in (run.policy, module["policy"]):
        with pytest.raises((ValueError, fs.TaskError), match=r"controller\(\)"):
            stateless([0, 0, 0])


def test_an_environment_is_given_the_controllers_actions(remembering):
    class Fixed(Lag):
        def reset(self, **options):
            return super().reset(seed=1)

    x, goal, _ = played(remembering.controller(), 50).T
    score = remembering.evaluate(2, env=Fixed(), max_steps=50)
    assert score.returns == pytest.approx([-np.square(x - goal).sum()] * 2, rel=1e-4)


def test_the_command_writes_a_report_in_which_names_stay_text(log, tmp_path):
    log[:700].to_csv(file := tmp_path / "log.csv", index=False)
    line = ["fit", str(file), "--cost", COST, "--where", "flow < 9", "--limit", "flow=:9"]
    line += ["--outside", "goal", "--horizon", "20", "--report", str(page := tmp_path / "fit.html")]
    said = CliRunner().invoke(app, line, catch_exceptions=False).stdout
    assert "goal, replayed" in said
    text = page.read_text()
    assert (text.count("<svg"), PV in text, "&lt;b&gt;PV" in text) == (4, False, True)
    with pytest.raises(fs.DataError, match="left alone"):
        CliRunner().invoke(app, [*line[:-1], str(file)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limits": {"action": (0, 1)}}, "is the action"),
        ({"limits": {0: (None, -40)}}, "No row is within"),
        ({"limits": {0: (1, 0)}}, "must be under"),
        ({"limits": {0: 5}}, r"\(low, high\)"),
        ({"history": "long"}, '"auto"'),
        ({"history": 2}, "300 steps"),
    ],
)
def test_mistakes_are_named(log, options, message):
    with pytest.raises(fs.SettingError, match=message):
        fs.fit(log[:100], cost=COST, **options)
