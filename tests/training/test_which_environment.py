"""A run is scored, resumed and exported only as it was trained, unless the user names otherwise."""

import pickle
import runpy
import threading
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.utils import EzPickle
from toys import Scripted

import fewstep as fs
from fewstep.training.bridge.attributes import digest
from fewstep.training.bridge.copying import Copier, CopyError, faithful_copy

pytestmark = pytest.mark.usefixtures("interpreted")


class Payer(gymnasium.Env, EzPickle):
    observation_space = action_space = spaces.Discrete(1)
    bonus = 0.0

    def __init__(self):
        EzPickle.__init__(self)
        self.pay, self.table, self.lock, self.calls = 1.0, np.zeros(1), threading.Lock(), []

    def raise_pay(self):
        self.pay = 5.0

    def reset(self, *, seed=None, options=None):
        self.began = True
        return 0, {}

    def step(self, action):
        self.calls.append(action)
        return 0, self.pay + self.table[0] + self.bonus, True, False, {}


EDITS = [Payer.raise_pay, lambda env: env.table.fill(4), lambda env: setattr(env, "bonus", 4)]


@pytest.fixture(autouse=True)
def payer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gymnasium.register("Payer-v0", Payer)
    yield
    del gymnasium.registry["Payer-v0"]


def reloaded(run, **given):
    run.save("run")
    return fs.load("run", **given)


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_kept_by_a_copy_and_asked_for_by_a_file(edit):
    env = gymnasium.make("Payer-v0")
    assert reloaded(fs.train(env, "sarsa", steps=2)).evaluate(1).mean == 1
    edit((env := gymnasium.make("Payer-v0")).unwrapped)
    run = fs.train(env, "sarsa", steps=2)
    assert (run.evaluate(1).mean, len(env.unwrapped.calls)) == (5, 2)
    assert pickle.loads(pickle.dumps(Copier(env)))().step(0)[1] == 5
    with pytest.raises(fs.SettingError, match="env="):
        reloaded(reloaded(run)).evaluate(1)
    assert reloaded(run, env=env).evaluate(1).mean == 5


def test_a_study_runs_on_the_environment_as_edited():
    (env := Payer()).raise_pay()
    results = fs.compare(
        {"environments": [env], "agents": ["sarsa"], "steps": 2, "seeds": 2}, engine="threads"
    )
    assert results.replay(*results.runs[["environment", "agent"]].iloc[0]).evaluate(1).mean == 5


@pytest.mark.parametrize("name", ["MountainCar-v0", "InvertedPendulum-v5", "LunarLander-v3"])
def test_a_simulator_may_be_edited_after_its_run_is_made(name):
    pytest.importorskip({"I": "mujoco", "L": "Box2D", "M": "gymnasium"}[name[0]])

    def score(run):
        return run.evaluate(2, max_steps=150).discounted.tolist()

    run = fs.train(name, fs.agent("sarsa", features=fs.features.Tiles(1, 2)), steps=10)
    before, env = score(run), run.env.unwrapped
    assert score(reloaded(run)) == before
    if name.startswith("Inverted"):
        env.model.actuator_gear[:] = 0
    else:
        setattr(env, *(("gravity", -2.0) if name[0] == "L" else ("goal_position", -0.7)))
    assert before != score(run) == run.evaluate(2, max_steps=150, env=run.env).discounted.tolist()
    with pytest.raises(fs.SettingError, match=r"other values of (goal_position|model|gravity) "):
        score(reloaded(run))


def test_what_no_copy_can_keep_is_refused():
    inner = gymnasium.make("MountainCar-v0")
    shaped = wrappers.TransformReward(inner, lambda reward: inner.unwrapped.state[0])
    with pytest.raises(CopyError, match="go on using the original"):
        faithful_copy(shaped)
    pytest.importorskip("Box2D")
    (walker := gymnasium.make("BipedalWalker-v3")).reset(seed=0)
    faithful_copy(walker).reset(seed=0)
    walker.unwrapped.world.gravity = 0, -1
    with pytest.raises(CopyError, match="another world"):
        faithful_copy(walker)


class Centred(gymnasium.Wrapper):
    """A user's running mean, in a wrapper that does not say what it changes."""

    def __init__(self, env):
        super().__init__(env)
        self.mean = None

    def step(self, action):
        seen, *rest = self.env.step(action)
        self.mean = seen if self.mean is None else 0.9 * self.mean + 0.1 * seen
        return seen - self.mean, *rest


class Tallied(gymnasium.Wrapper):
    total = 0.0

    def step(self, action):
        self.total += 1.0
        return self.env.step(action)


def enclosed(env):
    largest = 1e-3

    def scale(seen):
        nonlocal largest
        largest = max(largest, float(abs(seen[1])))
        return seen / np.float32([1, largest / 0.07])

    return wrappers.TransformObservation(env, scale, None)


def car(*stack):
    env = gymnasium.make("MountainCar-v0", max_episode_steps=30)
    for wrap in stack:
        env = wrap(env)
    return env


def next_steps(env):
    env.reset(seed=0)
    return [(seen.tolist(), reward) for seen, reward, *_ in map(env.step, [0, 2, 2])]


NORMAL = wrappers.NormalizeObservation


@pytest.mark.filterwarnings("ignore:.*far outside")
@pytest.mark.parametrize(
    "stack",
    [(NORMAL,), (wrappers.NormalizeReward, NORMAL, Tallied, NORMAL), (Centred,), (enclosed,)],
)
def test_a_wrappers_statistics_go_with_the_run_and_do_not_drift(stack):
    run, twin = (fs.train(car(*stack), "sarsa", steps=60) for _ in range(2))
    loaded, score = reloaded(run, env=car(*stack)), run.evaluate(2).returns.tolist()
    assert run.evaluate(2, env=run.env).returns.tolist() == score
    assert fs.load("run").evaluate(2, env=car(*stack)).returns.tolist() == score
    assert next_steps(twin.env) == next_steps(run.env) == next_steps(loaded.env)
    assert next_steps(car(*stack)) != next_steps(fs.load("run", env=car(*stack)).env)
    with pytest.raises(fs.SettingError, match="statistics changed"):
        reloaded(fs.load("run")).export("policy.py")
    run.export("policy.py", wrapped=True)
    assert any(runpy.run_path("policy.py")["ABOUT"]["wrappers"].values())


def test_gymnasiums_statistics_are_frozen_within_a_test_episode():
    counts = []

    class Peeking(gymnasium.Wrapper):
        def step(self, action):
            counts.append(self.env.obs_rms.count)
            return self.env.step(action)

    run = fs.train(car(NORMAL, Peeking), "sarsa", steps=10)
    run.evaluate(2)
    assert set(counts[10:]) == {run.env.env.obs_rms.count}


def test_a_wrapper_that_changes_nothing_is_left_alone():
    run = fs.train(car(Tallied, wrappers.NormalizeReward), "sarsa", steps=10)
    with warnings.catch_warnings(action="error"):
        run.export("policy.py")
    assert reloaded(run, env=car(Tallied, wrappers.NormalizeReward)).env.env.total == 0
    with pytest.warns(UserWarning, match="behind TimeAwareObservation"):
        fs.train(car(wrappers.TimeAwareObservation), "sarsa", steps=5).export("policy.py")


class Echo(gymnasium.Env):
    """Pays for repeating the bit under "a", and for always giving 1 under "b"."""

    def __init__(self, keys):
        inner = spaces.Dict([(key, spaces.Discrete(2)) for key in keys])
        self.observation_space = self.action_space = spaces.Tuple([spaces.Dict({"in": inner})])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = dict(zip("ab", self.np_random.integers(2, size=2), strict=True))
        return ({"in": self.seen},), {}

    def step(self, action):
        paid = action[0]["in"] == {"a": self.seen["a"], "b": 1}
        return ({"in": dict(self.seen)},), float(paid), True, False, {}


@pytest.mark.filterwarnings("ignore:A Gymnasium environment's state")
def test_dict_spaces_are_matched_by_key():
    run = fs.train(Echo("ab"), fs.agent("q-learning", epsilon=1), steps=200)
    loaded = reloaded(run, env=Echo("ba"))
    assert loaded.evaluate(20).mean == loaded.train(5).evaluate(20, env=Echo("ab")).mean == 1
    with pytest.raises(fs.TaskError, match="This run learned on"):
        reloaded(run, env=Echo("ac"))
    flat = fs.Run(wrappers.FlattenObservation(Echo("ab")), "sarsa")
    with pytest.raises(fs.TaskError, match="same order"):
        reloaded(flat, env=wrappers.FlattenObservation(Echo("ba")))


PAIR, TWO = spaces.MultiDiscrete([2, 2]), spaces.Discrete(2)
MASKS = [
    (spaces.Discrete(3, start=1), [True, False, True], {(1,), (3,)}),
    (PAIR, np.array([0, 1, 1, 1]), {(1, 0), (1, 1)}),
    (PAIR, (np.array([0, 1]), np.array([1, 0])), {(1, 0)}),
    (PAIR, np.eye(2), {(0, 0), (1, 1)}),
    (spaces.MultiDiscrete([2, 3]), [1, 0, 0, 1, 1], {(0, 1), (0, 2)}),
    (spaces.MultiDiscrete([2, 3]), [1, 0, 0, 0, 0, 1], {(0, 0), (1, 2)}),
    (spaces.MultiDiscrete([[2], [2]]), (([0, 1],), ([1, 0],)), {(1, 0)}),
    (spaces.MultiBinary(3), np.int8([0, 2, 1]), {(0, 0, 1), (0, 1, 1)}),
    (spaces.MultiBinary(2), [1, 0, 0, 1], {(0, 1)}),
    (spaces.Dict(a=TWO, b=TWO), {"b": [0, 1], "a": None}, {(0, 1), (1, 1)}),
    (spaces.Tuple([spaces.MultiBinary(2), TWO]), (np.int8([1, 0]), np.int8([0, 1])), {(1, 0, 1)}),
]


def numbers(action):
    parts = action.values() if isinstance(action, dict) else action
    return tuple(np.hstack(list(parts) if isinstance(action, dict | tuple) else [np.ravel(action)]))


@pytest.mark.parametrize(("space", "mask", "allowed"), MASKS)
@pytest.mark.parametrize("by_method", [False, True])
def test_every_form_of_mask_is_obeyed(space, mask, allowed, by_method):
    info = {} if by_method else {"action_mask": mask}
    env = Scripted(lambda action: (0, -1.0, False, False, info), None, space, info=info)
    if by_method:
        env.action_masks = lambda: mask
    run = fs.train(wrappers.TimeLimit(env, 5), fs.agent("sarsa", epsilon=1), steps=30)
    run.evaluate(1, env=run.env)
    assert set(map(numbers, env.actions)) == allowed
    fs.Run(env, "sarsa").export("policy.py")
    assert numbers(runpy.run_path("policy.py")["policy"](0, mask)) in allowed


def test_bounds_that_are_not_real_get_a_message():
    huge = spaces.Box(0, np.finfo(np.float32).max)
    with pytest.raises(fs.TaskError, match="Actions need bounds"):
        fs.Run(Scripted(None, None, huge))
    far = np.array([0.5, 40.0])
    env = Scripted(lambda action: (far, 0.0, False, False, {}), spaces.Box(0, 1, (2,)), first=far)
    with pytest.warns(UserWarning, match="Reading 1 .* far outside"):
        fs.train(env, "sarsa", steps=20)


def test_a_digest_ignores_the_order_of_a_set_which_differs_between_processes():
    one, other = set([0, 8]), set([8, 0])  # noqa: C405
    assert list(one) != list(other)
    assert digest({"tags": [one]}) == digest({"tags": [other]}) != digest({"tags": [{0}]})


@pytest.mark.parametrize(
    ("name", "options", "change"),
    [
        ("MountainCar-v0", {"goal_velocity": 0.5}, {"max_episode_steps": 7}),
        ("fewstep/Grid-v0", {"step_reward": -3.0}, {"max_steps": 7}),
    ],
)
def test_a_runs_own_id_keeps_its_options(name, options, change):
    ((key, value),), (limit,) = options.items(), change
    run = fs.train(name, "sarsa", steps=5, env_options=options | {limit: 4})
    score = run.evaluate(1).mean
    assert score == run.evaluate(1, env=name).mean == reloaded(run).evaluate(1, env=name).mean
    assert reloaded(run, env=name).evaluate(1).mean == score
    changed = reloaded(run, env=name, env_options=change)
    assert getattr(getattr(changed.env, "unwrapped", changed.env), key) == value
    assert changed.evaluate(1).mean_length == 7


@pytest.mark.parametrize("where", ["AcrobotEnv.AVAIL_TORQUE", "AcrobotEnv.dt", "pi"])
def test_an_edit_to_a_simulators_class_or_module_is_asked_for(where, monkeypatch):
    with monkeypatch.context() as patch:
        edit = [-9.0, 0.0, 9.0] if "TORQUE" in where else 0.1
        patch.setattr(f"gymnasium.envs.classic_control.acrobot.{where}", edit)
        reloaded(fs.Run("Acrobot-v1", "sarsa")).evaluate(1, max_steps=1)
    with pytest.raises(fs.SettingError, match=f"other values of {where.rpartition('.')[2]} "):
        fs.load("run").evaluate(1, max_steps=1)


class Reversed(gymnasium.ActionWrapper):
    def action(self, action):
        return 1 - action


class QuietlyReversed(gymnasium.Wrapper):
    def step(self, action):
        return self.env.step(1 - action)


@pytest.mark.parametrize("wrap", [Reversed, QuietlyReversed])
def test_an_inner_mask_is_not_taken_for_the_actions_of_a_wrapper(wrap):
    env = Scripted(lambda action: (0, -1.0, False, False, {}), None, TWO)
    env.action_masks = lambda: [False, True]
    with pytest.raises(fs.TaskError, match=f"Give {wrap.__name__} an action_masks"):
        fs.train(wrap(env), "sarsa", steps=50)
    env.actions.clear()
    (mended := wrap(env)).action_masks = lambda: [True, False]
    fs.train(mended, "sarsa", steps=50)
    assert set(env.actions) == {1}


def test_a_mask_in_info_behind_a_wrapper_of_actions_draws_a_warning():
    info = {"action_mask": [0, 1]}
    env = Scripted(lambda action: (0, -1.0, False, False, info), None, TWO, info=info)
    with pytest.warns(UserWarning, match="Reversed changes the actions but not"):
        fs.train(Reversed(env), "sarsa", steps=1)
    with warnings.catch_warnings(action="error"):
        fs.train(wrappers.StickyAction(env, 0.1), "sarsa", steps=1)
