"""The features that have no rival to race, at their usual size and at ten times that.

    python benchmarks/features.py

Each figure is wall seconds, once compiled; the command's includes starting Python.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fewstep as fs


def seconds(work):
    times = []
    while len(times) < 3 and sum(times[1:]) < 3:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def command(*words):
    line = [sys.executable, "-m", "fewstep", *map(str, words)]
    return lambda: subprocess.run(line, check=True, capture_output=True)


def jobs(folder, scale):
    """For each feature: its size at scale 1, the call from Python, and the command."""
    grid = fs.envs.Grid(round(300 * scale**0.5), slip=0.1)
    run, saved = fs.train(grid, "q-learning", steps=5_000_000 * scale), folder / "run.fewstep"
    run.save(saved)
    resave = command("train", saved, "--resume", "--steps", 0, "--test-episodes", 0, "--out", saved)
    yield "Load and save a table of 360,000 values", lambda: fs.load(saved).save(saved), resave

    car = fs.train("fewstep/MountainCar-v0", "sarsa-lambda", steps=200_000 * scale)
    car.save(saved)
    episodes = 1_000 * scale
    test = command("evaluate", saved, "--episodes", episodes)
    yield "Evaluate 1,000 episodes of the mountain car", lambda: car.evaluate(episodes), test
    yield "Plot a run of 200,000 steps", lambda: car.plot().savefig(folder / "run.png"), None

    days = pd.date_range("1700-01-01", periods=round(365.25 * 32) * scale, unit="s")
    flows, record = np.random.default_rng(0).gamma(2, 9, len(days)).round(2), folder / "river.csv"
    pd.Series(flows, days.strftime("%d/%m/%Y").rename("date"), name="flow").to_csv(record)
    until = f"{days[-40]:%Y-%m}"
    read = command("reservoir", "inflow", record, "--unit", "m3/s", "--until", until)
    yield (
        "Read 32 years of daily inflow",
        lambda: fs.reservoir.read_inflow(record, "m3/s", until=until),
        read,
    )

    env, trials = "fewstep/Grid-v0", 40 * scale
    tune = command("tune", env, "--agent", "sarsa", "--trials", trials)
    yield "Tune Sarsa on a grid, 40 trials", lambda: fs.tune(env, "sarsa", trials=trials), tune


if __name__ == "__main__":
    print("| Work | Python | Ten times | Command | Ten times |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as large:
        for (work, *small), (_, *big) in zip(
            jobs(Path(usual), 1), jobs(Path(large), 10), strict=True
        ):
            ways = small[0], big[0], small[1], big[1]
            cells = [f"{seconds(way):.2f}" if way else "" for way in ways]
            print(f"| {work} | {' | '.join(cells)} |", flush=True)
