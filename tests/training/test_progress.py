import sys

import pytest

import fewstep as fs
from fewstep.training import progress


@pytest.mark.parametrize(
    ("terminal", "asked", "wait", "shown"),
    [
        (True, None, 0, True),
        (True, None, 60, False),
        (True, False, 0, False),
        (False, None, 0, False),
        (False, True, 0, True),
        (False, True, 60, False),
    ],
)
def test_only_long_training_shows_its_progress(
    terminal, asked, wait, shown, monkeypatch, capsys, interpreted
):
    monkeypatch.setattr(progress, "_UNASKED_AFTER", wait)
    monkeypatch.setattr(progress, "_LOG_EVERY", wait)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    fs.train(
        "FrozenLake-v1", "sarsa", steps=2, progress=asked, every=2, callback=lambda _: print(1)
    )
    printed = capsys.readouterr()
    assert (printed.out, "Training" in printed.err) == ("1\n", shown)
