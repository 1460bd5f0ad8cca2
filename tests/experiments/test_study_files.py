import contextlib
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fewstep as fs
from fewstep.experiments.cells import plan
from fewstep.experiments.protocol import PROTOCOL_KEYS
from fewstep.experiments.study import Study

GRID, SARSA = 'environments = "fewstep/Grid-v0"\n', 'agents = "sarsa"\n'
TEN = str([k / 10 for k in range(10)])


@pytest.fixture
def read(tmp_path):
    def cells(text, encoding="utf-8"):
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return [candidates[0] for candidates in plan(Study.read(tmp_path / "study.toml"))]

    return cells


def test_sweeps_multiply_and_an_environment_may_have_its_own_budget(read):
    cells = read(
        """steps = 100
        [[environments]]
        id = "fewstep/Grid-v0"
        label = "grid"
        sweep.size = [3, 4]
        [[environments]]
        id = "FrozenLake-v1"
        episodes = 7
        [[agents]]
        name = "sarsa"
        sweep = { alpha = [0.1, 1.0], gamma = [0.9] }
        only = "grid"
        [[agents]]
        name = "q-learning"
        alpha = { kind = "harmonic", start = 1, scale = 100 }"""
    )
    assert [str(cell) for cell in cells[2:]] == [
        "q-learning on grid (size=3)",
        "sarsa (alpha=0.1, gamma=0.9) on grid (size=4)",
        "sarsa (alpha=1, gamma=0.9) on grid (size=4)",
        "q-learning on grid (size=4)",
        "q-learning on FrozenLake-v1",
    ]
    assert (cells[-1].place.protocol.steps, cells[-1].place.protocol.episodes) == (None, 7)
    assert cells[-1].agent.alpha == fs.schedules.Harmonic(1, 100)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (f'steps = 1e3\n{GRID}agents = ["sarsa"]', "utf-8"),
        (f'Steps = 1000\r\n{GRID}[[Agents]]\r\nName = "sarsa"\r\n', "utf-8-sig"),
        (f'steps = 1_000\n{GRID}[agents]\nname = "sarsa"', "utf-16"),
        (f"steps = 1000 # µ\n{GRID}[agents.sarsa]", "cp1252"),
        (f'steps = 1000\ntest-episodes = 10\n{GRID}[agents.mine]\nname = "sarsa"', "utf-8"),
    ],
)
def test_other_spellings_give_the_same_study(read, text, encoding):
    assert read(text, encoding)[0].key == read(f"steps = 1000\n{GRID}{SARSA}")[0].key


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GRID + SARSA, "either steps or episodes"),
        (f"step = 5\n{GRID}{SARSA}", "Did you mean 'steps'"),
        (f"steps = 5\n{GRID}", "needs agents"),
        (f"steps = 5\nseeds = [1, 1]\n{GRID}{SARSA}", "none twice"),
        (f"steps = 5\ntuning_seeds = [0]\n{GRID}{SARSA}", "cannot both choose"),
        (f'steps = 5\nbaseline = "sarza"\n{GRID}{SARSA}', "Did you mean 'sarsa'"),
        (f'steps = 5\n{GRID}agents = ["sarsa", "sarsa"]', "label of its own"),
        (f'steps = 5\n{GRID}[[agents]]\nname = "sarsa"\nseeds = 3', "put it at the top"),
        (f'{GRID}[[agents]]\nname = "sarsa"\nsteps = 3', "put it at the top"),
        (f'steps = 5\n{GRID}[[agents]]\nname = "sarsa"\nalpha = [0.1, 0.2]', "write sweep.alpha"),
        (f'steps = 5\n{GRID}[[agents]]\nname = "sarsa"\nsweep.gamma = [1, 2]', r"gamma=2\) on"),
        (f'steps = 5\n{GRID}[[agents]]\nname = "sarsa"\nonly = "Taxi"', "Unknown environment"),
        (f'steps = 5\n{SARSA}environments = "Taxy-v4"', "Taxy.*--import"),
        ("steps = ", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(fs.FewstepError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        f"seeds = 1e12\n{GRID}{SARSA}",
        f"seeds = 400_000\n{GRID}agents = ['sarsa', 'q-learning']",
        f"seeds = 400_000\ncheckpoints = 100\n{GRID}{SARSA}",
        f"{GRID}[[agents]]\nname = 'sarsa'\n" + "".join(f"sweep.k{k} = {TEN}\n" for k in range(30)),
        f"{SARSA}[[environments]]\nid = 'fewstep/Grid-v0'\nsize = 1_000_000",
    ],
)
def test_a_study_past_a_limit_is_refused_before_it_is_spread_out(read, text):
    with pytest.raises(fs.LimitError):
        read(f"steps = 1000\n{text}")


@pytest.mark.parametrize(
    "environment",
    [
        '"named_in_a_file:Rig-v0"',
        '{ id = "fewstep/ToyText-v0", source = "named_in_a_file:Rig-v0" }',
        '{ id = "fewstep/Grid-v0", sweep.id = ["named_in_a_file:Rig-v0"] }',
        '{ id = "CartPole-v1", entry_point = "named_in_a_file:Rig" }',
    ],
)
def test_a_file_never_imports_a_module(read, environment, tmp_path, monkeypatch):
    (tmp_path / "named_in_a_file.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(fs.SettingError):
        read(f"steps = 5\n{SARSA}environments = {environment}")
    assert "named_in_a_file" not in sys.modules


VOCABULARY = """id name label sweep tune only alpha lam size slip map kind sarsa ac-td linear tiles
fewstep/Grid-v0 opposition features log steps threshold max_steps wind start harmonic"""
WORDS = st.sampled_from(VOCABULARY.split())
VALUES = st.recursive(
    WORDS | st.booleans() | st.integers(-2, 9) | st.floats() | st.just(10**30) | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)
TOP = st.sampled_from([*PROTOCOL_KEYS, "seeds", "tuning_seeds", "title", "agents", "environments"])


@settings(max_examples=300)
@given(st.sampled_from(["top", "agents", "environments"]), TOP, WORDS, VALUES)
def test_any_content_gives_a_study_or_a_plain_error(where, top_key, key, value):
    content = {"steps": 9, "agents": {"name": "sarsa"}, "environments": {"id": "fewstep/Grid-v0"}}
    if where == "top":
        content[top_key] = value
    else:
        content[where][key] = value
    with contextlib.suppress(fs.FewstepError):
        assert all(plan(Study.of(content, from_file=True)))


def test_numpy_numbers_and_arrays_serve_as_counts_and_lists(study):
    assert Study.of(study | {"seeds": np.int64(3)}).seeds == range(3)
    assert Study.of(study | {"seeds": np.array([4, 2])}).seeds == [4, 2]


WHOLE_FILE = b"""title = "A study"
steps = 1000
seeds = [1, 2]
[[environments]]
id = "fewstep/Grid-v0"
sweep.size = [3, 4]
[[agents]]
name = "sarsa"
tune.alpha = [0.1, 0.5]
epsilon = { kind = "linear", start = 1, end = 0, steps = 9 }
"""


@settings(max_examples=300)
@given(st.integers(0, len(WHOLE_FILE)), st.integers(0, 12), st.binary(max_size=3))
def test_a_damaged_file_gives_a_study_or_a_plain_error(tmp_path_factory, at, lost, inserted):
    path = tmp_path_factory.getbasetemp() / "damaged.toml"
    path.write_bytes(WHOLE_FILE[:at] + inserted + WHOLE_FILE[at + lost :])
    with contextlib.suppress(fs.FewstepError):
        assert all(plan(Study.read(path)))
