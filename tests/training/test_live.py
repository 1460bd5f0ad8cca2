"""Runs on a plant: a baseline, limits, a history, a deadline and automatic saves."""

import json
import runpy
import threading
import time

import gymnasium
import numpy as np
import pytest
from export.compiled import CompiledPolicy
from gymnasium.spaces import Box, Dict, Discrete
from typer.testing import CliRunner

import fewstep as fs
from fewstep.cli.app import app
from fewstep.core.guard import Override
from fewstep.core.reading_limits import Limits
from fewstep.core.supervision import Supervision

READINGS, VALVE = Box(-np.inf, np.inf, (2,), np.float64), Box(-2.0, 2.0, (1,), np.float64)
QUICK, REMEMBERING = (fs.agent("auto", effort=0.1, history=it) for it in (0, "auto"))


class Lag(gymnasium.Env):
    """It reads (y, set point). The valve acts after ``delay`` steps, beside an unmeasured load."""

    observation_space, action_space = READINGS, VALVE

    def __init__(self, delay=0, load=0.0, noise=0.005):
        self.delay, self.load, self.noise, self.gain = delay, load, noise, 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.y, self.t, self.sent = 0.0, 0, [0.0] * self.delay
        self.goal = self.np_random.uniform(-0.5, 0.5)
        return np.array([self.y, self.goal]), {}

    def step(self, action):
        self.sent.append(action[0])
        self.y += 0.2 * (self.gain * self.sent.pop(0) + self.load - self.y)
        self.y += self.np_random.normal(0, self.noise)
        reward, self.t = -((self.y - self.goal) ** 2), self.t + 1
        if self.t % 25 == 0:
            self.goal = self.np_random.uniform(-0.5, 0.5)
        return np.array([self.y, self.goal]), reward, False, self.t == 50, {}


def weak(x):
    return [x[1] + 0.5 * (x[1] - x[0])]


def lqr(x):
    """For a mass, whose position hardly answers the action within a step."""
    return [-2.762 * x[0] - 2.508 * x[1]]


class PI:
    def reset(self):
        self.summed = 0.0

    def __call__(self, x):
        self.summed += 0.04 * (x[1] - x[0])
        return [self.summed + 0.3 * (x[1] - x[0])]


def cost(control, env):
    total = 0.0
    for seed in range(10):
        x, over = env.reset(seed=seed)[0], False
        getattr(control, "reset", lambda: None)()
        while not over:
            x, reward, _, over, _ = env.step(control(x))
            total -= reward
    return total


def drive(run, env, steps, other=None):
    action = None
    for step in range(steps):
        if action is None:
            action = run.start(x := env.reset(seed=None if step else 0)[0])
        applied = other and other(x)
        x, *outcome, _ = env.step(action if applied is None else applied)
        action = run.step(x, *outcome, applied=applied)
    return run


@pytest.fixture(scope="module")
def plain():
    return fs.train(Lag(), QUICK, steps=500, baseline=weak, limits={0: (-0.7, 0.7)}, record=True)


@pytest.fixture(scope="module")
def remembering():
    options = {"baseline": PI(), "max_move": 0.8, "limits": {0: (None, 0.9)}, "record": True}
    return fs.train(Lag(delay=2), REMEMBERING, steps=700, **options)


def test_it_starts_as_the_baseline_and_ends_near_the_best_controller(plain):
    log = plain.log
    departures = np.abs(log["action_0"] - 1.5 * log["obs_1"] + 0.5 * log["obs_0"])
    assert departures[:200].max() <= 0.04 * 4
    assert departures[:300].max() <= (0.1 + 0.05) * 4
    assert (plain.status.trust, plain.status.breaches) == (1, 0)
    assert cost(plain.policy, Lag()) < 0.1 * cost(weak, Lag())


@pytest.mark.parametrize("observation", [(0.695, 0.3), (-0.8, 0.0), (0.0, 1.2)])
def test_it_is_the_baseline_at_a_limit_and_outside_what_is_known(plain, observation):
    assert plain.policy(np.array(observation)) == pytest.approx(weak(observation))


def test_a_baseline_that_cannot_be_beaten_stays_in_charge():
    rng, x = np.random.default_rng(0), np.zeros(2)
    run = fs.online(READINGS, VALVE, QUICK, baseline=lqr)
    (u,) = run.start(x)
    for _ in range(200):
        paid = -(x[0] ** 2 + 0.1 * x[1] ** 2 + 0.1 * u**2)
        x = x + 0.1 * np.array([x[1] + 0.05 * u, u]) + rng.normal(0, 0.03, 2)
        (u,) = run.step(x, paid)
    assert (run.status.refitted_at, run.status.trust) == (200, 0)
    assert run.policy(np.array([0.1, 0.0])) == pytest.approx(-0.2762)


def test_a_wound_up_baseline_does_not_get_to_push_past_a_limit():
    limits, actions = Limits(np.array([-9.0]), np.array([1.0])), fs.online(READINGS, VALVE)
    rules = Supervision(limits, np.ones(1), "stateful", None, True)
    guard = rules.guard(actions.session.task.action_space)
    raises = Override(0, -9.0, 9.0, [0.0, 0.0], [1.0], [1.0])
    guard = guard._replace(trust=[9.0], overrides=[raises], band=[0.1])
    assert guard.wanted([0.95], [-1.0], [2.0]) == [-1.0]
    assert guard.wanted([0.95], [2.0], [-1.0]) == [-1.0]
    assert guard.wanted([0.85], [2.0], [-1.0]) == pytest.approx([0.5])


def test_an_override_asks_of_one_actuator_what_another_cannot_give():
    actions = fs.online(READINGS, Box(0, 1, (2,))).session.task.action_space
    limits = Limits(np.array([-9.0]), np.array([1.0]))
    guard = Supervision(limits, np.ones(2), "none", None, True).guard(actions)
    guard = guard._replace(overrides=guard.overriding([[0.0, 1.0, 1.0, 1.0]], [0.1]))
    assert guard.wanted([0.0], [0.3, 0.4], None) == [0.3, 0.4]
    assert guard.wanted([0.0], [0.5, 0.8], None) == pytest.approx([0.3, 0.6])
    assert guard.wanted([0.5], [0.0, 1.0], None) == pytest.approx([0, 0.4], abs=0.04)


def test_a_limit_is_held_where_the_baseline_would_pass_it(tmp_path):
    with pytest.warns(UserWarning, match="ended past a limit") as caught:
        run = fs.train(Lag(delay=1), REMEMBERING, steps=200, baseline=PI(), limits={0: (None, 0.2)})
    assert len(caught) == 1 < run.status.breaches
    for load in (0, 0.6):  # The second is far beyond any that it has seen.
        env, control, levels = Lag(delay=1, load=load), run.controller(), []
        x = env.reset(seed=0)[0]
        for t in range(200):
            x = env.step(control([x[0], -0.3 if t < 100 else 0.5]))[0]
            levels.append(x[0])
        assert 0.1 < min(levels[-50:]) <= max(levels[50:]) <= 0.2
    assert CompiledPolicy(run, tmp_path).self_test() == 0


@pytest.mark.parametrize("width", [2, 20, 2000])
def test_the_first_dither_costs_little_however_wide_the_range(width):
    def paid(run):
        rng, x, total = np.random.default_rng(0), np.zeros(2), 0
        (u,) = run.start(x) if run else lqr(x)
        for _ in range(199):
            total += (cost := x[0] ** 2 + 0.1 * x[1] ** 2 + 0.1 * u**2)
            x = x + 0.1 * np.array([x[1] + 0.05 * u, u]) + rng.normal(0, 0.03, 2)
            (u,) = run.step(x, -cost) if run else lqr(x)
        return total

    run = fs.online(READINGS, Box(-width, width, (1,), np.float64), baseline=lqr)
    assert paid(None) != paid(run) < 1.15 * paid(None)


def test_a_baseline_that_never_moves_is_dithered_too():
    run = fs.online(READINGS, VALVE, baseline=lambda x: [1.0], record=True)
    assert 0 < (drive(run, Lag(), 50).log["action_0"] - 1).abs().max() <= 0.04


@pytest.mark.parametrize(
    "use", [lambda it: it.evaluate(1, env=Lag()), lambda it: it.controller()([9, 0])]
)
def test_trying_the_policy_in_mid_loop_leaves_the_baseline_alone(use):
    tried, left = (fs.online(READINGS, VALVE, REMEMBERING, baseline=it) for it in (PI(), PI()))
    for run in (tried, left):
        run.start([0.0, 1.0])
        [run.step([0.0, 1.0], 0.0) for _ in range(9)]
    use(tried)
    assert tried.step([0.0, 1.0], 0.0) == pytest.approx(left.step([0.0, 1.0], 0.0), abs=0.05)


def test_a_baseline_in_service_that_cannot_be_copied_is_not_lent():
    (control := PI()).port = threading.Lock()
    run = fs.online(READINGS, VALVE, baseline=control)
    run.start([0.0, 1.0])
    with pytest.raises(fs.SettingError, match="another instance"):
        run.evaluate(1, env=Lag())
    run.step([0.0, 1.0], 0.0)
    assert (run.steps, control.summed) == (1, 0.08)


@pytest.mark.parametrize("fault", [([5.0, 0.0], -1), ([np.nan, 0.0], -1), ([0.0, 0.0], np.nan)])
def test_after_a_step_that_fails_the_episode_goes_on_and_the_gap_is_not_fitted(fault):
    run = fs.online(READINGS, VALVE, baseline=lambda x: [1 / float(5 - x[0])])
    run.start([0.0, 0.0])
    run.step([0.1, 0.0], -1)
    with pytest.raises((ZeroDivisionError, fs.TaskError)):
        run.step(*fault)
    assert run.step([1.0, 0.0], -1) == pytest.approx(0.25, abs=0.01)
    run.step([1.1, 0.0], -1, truncated=True)
    assert run.episodes["return"].tolist() == [-3]
    assert run.session.trainee.learner.log().successors[:, 0].tolist() == [0.1, 1.1]


def test_history_beats_the_pi_and_leaves_no_offset_under_a_new_load(remembering):
    assert cost(remembering.controller(), Lag(delay=2)) < 0.75 * cost(PI(), Lag(delay=2))
    env, control = Lag(delay=2, load=0.3, noise=0), remembering.controller()
    x = env.reset(seed=0)[0]
    for _ in range(400):
        x = env.step(control([x[0], 0.2]))[0]
    assert x[0] == pytest.approx(0.2, abs=1e-4)


def test_no_move_is_larger_than_max_move(remembering):
    moves = remembering.log.groupby("episode")["action_0"].diff().abs()
    assert moves.max() == pytest.approx(0.8)
    with pytest.raises(fs.SettingError, match="controller"):
        remembering.policy(np.zeros(2))


def test_both_exports_act_as_the_controller_does(remembering, tmp_path):
    remembering.export(tmp_path / "policy.py")
    module, compiled = runpy.run_path(tmp_path / "policy.py"), CompiledPolicy(remembering, tmp_path)
    with pytest.raises(ValueError, match="baseline"):
        module["controller"]()
    with pytest.raises(ValueError, match="an instance"):
        module["controller"](PI)
    own, exported, pi = remembering.controller(PI()), module["controller"](PI()), PI()
    pi.reset()
    for t in range(150):
        x, applied = np.array([np.sin(t / 9), 0.8 * np.sin(t / 5)]), None if t % 7 else [0.3]
        action = own(x, applied=applied)
        assert exported(x, applied=applied) == action
        assert compiled.correct(x, pi(x), applied)[1] == pytest.approx(action, abs=1e-9)
    assert compiled.self_test() == 0


def test_a_saved_run_asks_for_its_baseline_and_is_then_the_same(remembering, tmp_path):
    remembering.save(path := tmp_path / "run.fewstep")
    for use in (fs.Run.controller, fs.Run.train, lambda it: it.evaluate(1, env=Lag())):
        with pytest.raises(fs.SettingError, match="baseline="):
            use(fs.load(path, env=Lag()))
    again = fs.load(path, baseline=PI())
    assert again.evaluate(3, env=Lag(2)).mean == remembering.evaluate(3, env=Lag(2)).mean


def test_trust_is_lost_under_stricter_rules_and_kept_under_looser_ones(remembering, tmp_path):
    remembering.save(path := tmp_path / "run.fewstep")
    for looser in ({"max_move": 0.8}, {"max_move": np.inf, "limits": {0: (None, 1)}}):
        assert fs.load(path, **looser).status.trust == remembering.status.trust > 0
    for stricter in ({"limits": {0: (-0.9, 0.9)}}, {"max_move": 0.1}):
        with pytest.warns(UserWarning, match="tuned again"):
            run = fs.load(path, **stricter)
        assert run.status.trust == 0
    assert run.controller(PI())([0.0, 0.2]) == pytest.approx(0.068)


def test_the_steps_of_another_controller_teach_it_too():
    rng = np.random.default_rng(0)
    run = fs.online(READINGS, VALVE, QUICK, limits={0: (-0.9, 0.9)})
    drive(run, Lag(), 300, lambda x: weak(x) + rng.uniform(-0.5, 0.5, 1))
    assert cost(run.policy, Lag()) < 0.15 * cost(weak, Lag())


@pytest.mark.parametrize("form", [lambda it: it, float])
def test_a_known_reward_is_learned_from_and_the_plants_is_reported(form):
    def opposite(x, u, after):
        return -form((after[0] + x[1]) ** 2)

    run = fs.train(Lag(), QUICK, steps=300, baseline=weak, reward=opposite, record=True)
    assert run.policy(np.array([0.0, 0.3]))[0] < 0 < weak([0.0, 0.3])[0]
    own = -np.square(run.log["next_obs_0"] - run.log["obs_1"]).sum()
    assert run.episodes["return"].sum() == pytest.approx(own)


@pytest.mark.filterwarnings("ignore:Step .* past a limit")
def test_the_baseline_takes_over_when_the_plant_turns_against_the_correction(plain, tmp_path):
    plain.save(tmp_path / "run.fewstep")
    run, env = (
        fs.load(tmp_path / "run.fewstep", env=fs.Spaces(READINGS, VALVE), baseline=weak),
        Lag(),
    )
    env.gain = -1.5
    assert drive(run, env, 150).status.trust == 0


def test_a_run_without_history_says_that_state_is_hidden():
    rng, run = np.random.default_rng(0), fs.online(READINGS, VALVE, QUICK, baseline=weak)
    run.session.trainee.learner._clock[0] = 1500  # The earlier refits would only take time.
    with pytest.warns(UserWarning, match="reading 0.*history"):
        drive(run, Lag(delay=3), 1500, lambda x: rng.uniform(-1, 1, 1))


def test_choices_get_a_history_and_a_max_move_too(tmp_path, interpreted):
    agent = fs.agent("auto", history=1, networks=False)
    run = fs.train("fewstep/MountainCar-v0", agent, steps=40, max_move=1, record=True)
    assert run.log["action"].diff().abs().max() == 1
    assert CompiledPolicy(run, tmp_path).self_test() == 0
    run.save(tmp_path / "run.fewstep")
    scores = [it.evaluate(1, max_steps=20).mean for it in (run, fs.load(tmp_path / "run.fewstep"))]
    assert scores[0] == scores[1]


def test_a_loop_that_is_killed_during_a_refit_goes_on_at_once_with_every_step(tmp_path):
    path = tmp_path / "run.fewstep"
    killed = fs.online(READINGS, VALVE, QUICK, baseline=weak, deadline=9, autosave=path)
    drive(killed, Lag(), 200).catch_up()
    assert killed.status.trust == 0.1
    background = killed._live._background
    drive(killed, Lag(), 99).catch_up()
    drive(killed, Lag(), 1)
    time.sleep(0.05)  # The second refit begins.
    drive(killed, Lag(), 37)
    background._finish.detach()
    for pipe in (background._in, background._out):  # This is all that the other sees of a kill.
        pipe.close()
    time.sleep(0.3)
    run = fs.online(READINGS, VALVE, baseline=weak, autosave=path)
    assert (run.steps, background._process.wait()) == (337, 0)
    assert run.status.trust >= 0.1
    with pytest.raises(fs.SettingError, match="another file"):
        fs.online(READINGS, VALVE, autosave=path)


def test_limits_are_named_by_the_keys_of_a_dict():
    space = Dict({"speed": Box(-1, 1, (2,)), "level": Box(0, 2, ())})
    run = fs.online(space, VALVE, limits={"level": (None, 1.5), "speed[1]": (-0.5, 0.5)})
    assert run.session.supervision.limits.by_name(run.session.observations.names or [0, 1, 2]) == {
        [*space].index("level") * 2: [None, 1.5],
        2 - [*space].index("level"): [-0.5, 0.5],
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": PI}, "an instance, as PI"),
        ({"baseline": 3}, "function from an observation"),
        ({"baseline": weak, "agent": "q-learning"}, "need the agent auto"),
        ({"limits": {"level": (0, 1)}}, "position"),
        ({"limits": {2: (0, 1)}}, "0 to 1"),
        ({"history": 2}, r'agent=fs.agent\("auto", history='),
        ({"dedline": 2}, "Did you mean 'deadline'"),
        ({"max_move": 0}, "above 0"),
        ({"max_move": [1, 1]}, "each of 1"),
        ({"deadline": 0.01, "agent": "sarsa"}, "auto or lspi"),
        ({"baseline": weak, "observation_space": Discrete(3)}, "labels"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(fs.SettingError, match=message):
        fs.online(**{"observation_space": READINGS, "action_space": VALVE} | options)


def test_options_that_train_does_not_take_are_sent_to_their_place():
    for start in (fs.train, fs.Run, fs.load):
        with pytest.raises(fs.SettingError, match='"auto", history='):
            start(Lag(), history="auto")
    with pytest.raises(fs.SettingError, match=r"fs\.online"):
        fs.train(Lag(), deadline=0.01)


def test_the_commands_take_a_baseline_by_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "damper.py").write_text("def control(x):\n    return [-x[2]]\n")
    options = "--baseline damper:control --limit 2=-9:9 --max-move 1 --steps 30 --test-episodes 0"
    result = CliRunner().invoke(app, f"train Pendulum-v1 {options} --out r.fewstep --json")
    assert json.loads(result.stdout)["status"]["trust"] == 0
    command = "evaluate r.fewstep --episodes 1"
    assert "--baseline" in str(CliRunner().invoke(app, command).exception)
    assert CliRunner().invoke(app, f"{command} --baseline damper:control").exit_code == 0
