import json
import signal
import subprocess
import sys

import gymnasium
import pytest

import fewstep as fs
from fewstep.cli.app import main


@pytest.fixture
def fewstep(monkeypatch, capsys, tmp_path):
    """Run a command line, and return what it printed or the message that it failed with."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["fewstep", *" ".join(words).split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or capsys.readouterr().out

    return run


def test_train_resume_and_evaluate(fewstep):
    start = (
        "train fewstep/Grid-v0 --agent q-learning --env-set size=4 --set alpha=.5 --out a.fewstep"
    )
    trained = json.loads(fewstep(start, "--steps 3000 --json"))
    assert (trained["loop"], trained["steps"]) == ("compiled", 3000)
    assert trained["evaluation"]["mean_return"] == -6
    assert "3,500 steps" in fewstep("train a.fewstep --resume --steps 500 --out a.fewstep")
    assert json.loads(fewstep("evaluate a.fewstep --episodes 3 --json"))["mean_length"] == 6
    assert fs.load("a.fewstep").agent.alpha == 0.5


def test_a_map_and_a_schedule_can_be_given(fewstep, tmp_path, interpreted):
    (tmp_path / "maze.txt").write_text("S#G\n...\n")
    schedule = 'epsilon={kind="linear",start=1,end=0,steps=200}'
    printed = fewstep(
        "train fewstep/Grid-v0 --agent sarsa --map maze.txt --steps 400 --set", schedule
    )
    assert "mean return -4 " in printed


def test_an_environment_in_the_current_folder_trains(fewstep, tmp_path, interpreted):
    (tmp_path / "my_envs.py").write_text(
        "import gymnasium, toys; gymnasium.register('Mine-v0', toys.Corridor)"
    )
    fewstep("train FrozenLake-v1 --agent sarsa --steps 1 --test-episodes 0")
    assert str(tmp_path) not in sys.path
    assert "not scored" in fewstep(
        "train my_envs:Mine-v0 --agent sarsa --steps 300 --out a.fewstep"
    )
    del gymnasium.registry["Mine-v0"], sys.modules["my_envs"]
    assert "--env MODULE:ID" in fewstep("evaluate a.fewstep")
    assert "Greedy" in fewstep("evaluate a.fewstep --env my_envs:Mine-v0")
    fewstep("train my_envs:Mine-v0 --env-set left_reward=9 --agent sarsa --steps 300 --out b")
    for again in ("evaluate b", "train b --resume --steps 1 --test-episodes 1"):
        assert "mean return 8.8 " in fewstep(again, "--env my_envs:Mine-v0")


def test_an_interrupted_run_replaces_no_finished_one(fewstep, monkeypatch, interpreted):
    def pressed(*arguments):
        raise KeyboardInterrupt

    command = "train FrozenLake-v1 --agent sarsa --steps 9 --test-episodes 0 --out a"
    fewstep(command)
    monkeypatch.setattr("fewstep.training.run.train_until", pressed)
    assert fewstep(command) == 130
    assert (fs.load("a").steps, fs.load("interrupted-1.fewstep").steps) == (9, 0)


def test_a_tilde_that_the_shell_left_is_the_home_folder(
    fewstep, tmp_path, monkeypatch, interpreted
):
    def pressed(*arguments):
        raise KeyboardInterrupt

    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    command = "train FrozenLake-v1 --agent sarsa --steps 9 --test-episodes 0 --out=~/a"
    fewstep(command)
    assert json.loads(fewstep("export a --out=~/policy.py --json"))["bytes"] > 0
    monkeypatch.setattr("fewstep.training.run.train_until", pressed)
    assert fewstep(command) == 130
    assert fs.load("a").steps == 9


def test_list_names_every_agent_and_environment(fewstep):
    listed = json.loads(fewstep("list --json"))
    assert "rho" in listed["agents"]["ac-rlstd"]["settings"]
    assert all(name in fewstep("list") for name in [*listed["agents"], *listed["environments"]])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train Nope-v0", "Cannot make the environment"),
        ("train Taxi-v4 --set gamma=1.5", "gamma must be"),
        ("train Taxi-v4 --set gamma", "KEY=VALUE"),
        ("train Taxi-v4 --steps -1", "steps must be"),
        ("train Taxi-v4 --out .", "is a folder"),
        ("evaluate absent.fewstep", "Cannot read"),
    ],
)
def test_a_mistake_is_one_plain_message(fewstep, command, message):
    assert message in fewstep(command)


def test_help_imports_nothing_heavy():
    program = "import sys, fewstep.cli.app; print({'numba', 'pandas', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_training_imports_nothing_that_only_other_commands_need():
    heavy = "{'matplotlib', 'pandas', 'scipy.sparse', 'scipy.special'}"
    program = f"import sys, fewstep.training.api; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to a child")
def test_ctrl_c_saves_the_run(tmp_path):
    program = (
        "import signal, sys; from fewstep.cli.app import main\n"
        "from fewstep.training.loop import session\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "add = session.Session.add_episodes\n"
        "session.Session.add_episodes = lambda *a: (add(*a), print(file=sys.stdout, flush=True))\n"
        "main()"
    )
    command = [sys.executable, "-c", program, "train", "fewstep/Grid-v0", "--agent", "q-learning"]
    with subprocess.Popen(
        [*command, "--steps", str(10**12)], cwd=tmp_path, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()  # An episode has finished.
        child.send_signal(signal.SIGINT)
        child.communicate()
    assert child.returncode == 130
    assert fs.load(tmp_path / "interrupted-1.fewstep").steps > 0
