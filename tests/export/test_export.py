"""An exported policy is the run's own, and needs only NumPy or a C compiler."""

import pickle
import runpy
import subprocess
import sys

import gymnasium
import numpy as np
import pandas as pd
import pytest
from export.compiled import CompiledPolicy, numbers
from gymnasium import spaces

import fewstep as fs

pytestmark = pytest.mark.usefixtures("interpreted")

SMALL = fs.features.RadialBasis(centres=2)
AGENTS = ["auto", "lspi", "q-learning", "sarsa", "q-lambda", "sarsa-lambda", "ac-td"]
AGENTS += ["expected-sarsa", "double-q", "true-online-sarsa", "differential-sarsa"]
BOX, OPEN = spaces.Box(-1, 2, (2,)), spaces.Box(-np.inf, np.inf, (1, 2))
SPACES = [
    (spaces.Discrete(5, start=-2), spaces.Discrete(3, start=1)),
    (BOX, spaces.Discrete(3)),
    (OPEN, spaces.Box(-2, 2, (1,))),
    (spaces.MultiDiscrete([2, 3], start=[1, 0]), spaces.MultiDiscrete([2, 2])),
    (spaces.MultiBinary(3), spaces.Box(0, 1, (2,))),
    (spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, ())]), spaces.MultiBinary(2)),
    (
        spaces.Dict({"on": spaces.Discrete(2), "at": spaces.Box(0, 1, (1,))}),
        spaces.Dict({"gear": spaces.Discrete(2), "push": spaces.Box(0, 1, (1,))}),
    ),
]
WITHOUT_FEWSTEP = """
import pickle, runpy, sys
sys.modules.update(dict.fromkeys("fewstep numba scipy pandas gymnasium".split()))
answers = []
for path, questions in pickle.load(sys.stdin.buffer):
    policy = runpy.run_path(path)["policy"]
    answers.append([policy(*question) for question in questions])
pickle.dump(answers, sys.stdout.buffer)
"""


class Puzzle(gymnasium.Env):
    """Random observations, with a reward that makes the best action depend on them."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.seen = self.observation_space.sample()
        return self.seen, {}

    def step(self, action):
        x, a = (
            spaces.flatten(self.observation_space, self.seen),
            spaces.flatten(self.action_space, action),
        )
        reward = np.sin(3 * x @ np.arange(1, len(x) + 1) + 2 * a @ np.arange(1, len(a) + 1))
        self.seen = self.observation_space.sample()
        return self.seen, float(reward), False, False, {}


def exported(run, folder):
    run.export(folder / "policy.py")
    return runpy.run_path(str(folder / "policy.py"))


def test_every_agent_and_space_agrees_without_fewstep(tmp_path):
    features = fs.features.Tiles(), fs.features.Fourier(), fs.features.RadialBasis()
    cases = [(agent, pair) for agent in AGENTS for pair in SPACES[:2]]
    cases += [(agent, pair) for agent in ("auto", "sarsa") for pair in SPACES[2:]]
    for name in ("ac-lstd", "ac-rlstd", "ac-ilstd"):
        cases += [(name, SPACES[0]), (fs.agent(name, features=SMALL), SPACES[1])]
    cases += [(fs.agent("sarsa", features=it), SPACES[2]) for it in features]
    asked, expected = [], []
    for number, (agent, (seen, done)) in enumerate(cases):
        run = fs.train(Puzzle(seen, done), agent, steps=70 if agent in AGENTS[:2] else 30)
        run.export(path := tmp_path / f"policy{number}.py")
        questions = [(seen.sample(), None) for _ in range(25)]
        if isinstance(done, spaces.Discrete):
            questions += [(seen.sample(), np.array([1, 0, 1])) for _ in range(5)]
        asked.append((str(path), questions))
        expected.append([run.policy(*question) for question in questions])
        assert path.stat().st_size < 100_000

    command = [sys.executable, "-c", WITHOUT_FEWSTEP]
    output = subprocess.run(command, input=pickle.dumps(asked), capture_output=True)
    assert output.returncode == 0, output.stderr.decode()
    for case, answers, own in zip(cases, pickle.loads(output.stdout), expected, strict=True):
        assert repr(answers) == repr(own), case
    assert sum(len(set(map(repr, own[:25]))) > 1 for own in expected) > 0.7 * len(cases)


def in_c_and_python():
    features = fs.features.Tiles(), fs.features.Fourier(), fs.features.RadialBasis(centres=3)
    own_grid = fs.features.RadialBasis(centres=[[-1, 0, 2], [0, 1, 2]])
    yield from ((fs.agent("sarsa", features=it), SPACES[2]) for it in features)
    yield from ((fs.agent("ac-td", features=it), SPACES[1]) for it in (own_grid, features[1]))
    yield from (("double-q", SPACES[1]), ("differential-sarsa", SPACES[0]))
    yield from (("sarsa", SPACES[at]) for at in (0, 3, 4, 6))
    yield from (("auto", SPACES[5]), ("lspi", SPACES[1]))


@pytest.mark.parametrize(("agent", "pair"), list(in_c_and_python()))
def test_c_gives_the_runs_actions(agent, pair, tmp_path):
    (seen, done), rng = pair, np.random.default_rng(0)
    run = fs.train(Puzzle(seen, done), agent, steps=70 if agent in AGENTS[:2] else 30)
    policy = CompiledPolicy(run, tmp_path)
    assert policy.self_test() == 0
    answers = set()
    for turn in range(60):
        observation, mask = seen.sample(), None
        if turn % 2 and isinstance(done, spaces.Discrete):
            mask = rng.permutation([1, 1, 0])
        status, action = policy.act(numbers(seen, observation), mask)
        assert status >= 0
        assert action == pytest.approx(numbers(done, run.policy(observation, mask)), rel=1e-6)
        answers.add(tuple(action))
    assert len(answers) > 1


def test_c_refuses_bad_input_and_its_test_vectors_catch_a_wrong_number(tmp_path):
    run = fs.train("Taxi-v4", "q-learning", steps=300)
    policy = CompiledPolicy(run, tmp_path)
    assert all(policy.act([state]) == (0, [run.policy(state)]) for state in range(500))
    assert [policy.act([it])[0] for it in (-1, 500, 0.5, np.nan, np.inf)] == [-1] * 5
    assert policy.act([3], np.zeros(6))[0] == -2

    program, source = tmp_path / "check", policy.source
    command = ["cc", "-std=c99", "-DPOLICY_MAIN", source, "-o", program]
    for text, status in (
        (source.read_text(), 0),
        (source.read_text().replace("0.0, 1.0,", "1.0, 0.0,"), 1),
    ):
        source.write_text(text)
        subprocess.run(command, check=True)
        assert subprocess.run(program, capture_output=True).returncode == status
    with pytest.raises(fs.DataError, match="left alone"):
        run.export(source)


@pytest.mark.parametrize("env", ["Taxi-v4", "fewstep/Reservoir-v0"])
def test_masks_seen_in_training_are_kept(env, tmp_path):
    run = fs.train(env, "q-learning", steps=300)
    policy, space = exported(run, tmp_path)["policy"], run.env.observation_space
    space.seed(0)
    assert all(policy(state) == run.policy(state) for state in (space.sample() for _ in range(400)))


def test_column_names_stay_text_and_can_be_used(tmp_path):
    names = ['=a"""\'\\z', "b'); raise SystemExit #{code}é */ #error ??/ %s {{x}}\\"]
    log = pd.DataFrame(
        np.random.default_rng(0).integers(2, size=(60, 3)), columns=[*names, "action"]
    )
    run = fs.fit(log.assign(reward=1.0 * (log.action == log[names[0]])))
    module = exported(run, tmp_path)
    assert module["ABOUT"]["observation_columns"] == names
    assert [module["policy"]({names[1]: 0, names[0]: bit}) for bit in (0, 1)] == [0, 1]
    assert CompiledPolicy(run, tmp_path, "2 */ odd.c", "policy_2_odd").names(2) == names


@pytest.mark.parametrize("observation", [[0.0], [np.nan, 0], "no", None])
def test_a_misfit_is_refused(observation, tmp_path):
    policy = exported(fs.Run(Puzzle(*SPACES[1]), "sarsa"), tmp_path)["policy"]
    with pytest.raises(ValueError, match="does not fit"):
        policy(observation)


def test_only_an_earlier_export_is_replaced(tmp_path):
    run, own = fs.Run("FrozenLake-v1", "sarsa"), tmp_path / "own.py"
    own.write_text("print('mine')")
    with pytest.raises(fs.DataError, match="left alone"):
        run.export(own)
    with pytest.raises(fs.SettingError, match=r"\.py file"):
        run.export(tmp_path / "run.fewstep")
    assert own.read_text() == "print('mine')"
    assert exported(run, tmp_path)["ABOUT"] == exported(run, tmp_path)["ABOUT"]

    file = tmp_path / "policy.py"
    text = file.read_text()
    unsigned = "# Exported by fewstep, format 1\n" + text.partition("\n")[2]
    for edited in (text + "x = 1\n", text.replace("greedy", "best"), unsigned + "x = 1\n"):
        file.write_text(edited)
        with pytest.raises(fs.DataError, match="left alone"):
            run.export(file)
    for intact in (unsigned, text.replace("\n", "\r\n")):
        file.write_bytes(intact.encode())
        run.export(file)
