"""What a study of many short runs costs beyond its learning, and what a second core brings.

    python benchmarks/studies.py [--runs 10000] [--steps 1000 20000 200000] [--reproductions]

Each figure comes from a fresh process, start-up included, with the compile cache warm. The study is
Q-learning on the 10x10 grid with ten step sizes, tested at the default ten checkpoints. Two shares
of the time on one core are given: that outside the runs' training and testing, and that outside the
compiled training loop, timed on unbroken runs. Memory is the peak of the process
and its workers together. --reproductions times those instead, from an empty compile cache.
Run it on an idle machine. It takes about two minutes.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil

import fewstep as fs

STUDY = """
steps = {steps}
seeds = {seeds}
environments = "fewstep/Grid-v0"
agents = {{ name = "q-learning", sweep.alpha = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1] }}
"""
IN_PYTHON = """
import sys, fewstep as fs
timings = fs.compare(sys.argv[1], workers=int(sys.argv[2])).timings
print(timings["training"].sum(), timings["testing"].sum())
"""


def timed(*arguments: object, **variables: str) -> tuple[float, float, str]:
    """The seconds, the peak megabytes and the output of a Python process."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | variables,
        text=True,
    )
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            output = process.communicate(timeout=0.25)[0]
            break
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
    if process.returncode:
        raise SystemExit(f"This failed: {arguments}")
    return time.perf_counter() - started, peak / 1e6, output


def in_python(study: Path, workers: int) -> tuple[float, ...]:
    seconds, memory, output = timed("-c", IN_PYTHON, study, workers)
    return seconds, memory, *map(float, output.split())


def on_command_line(study: Path, workers: int) -> tuple[float, ...]:
    with tempfile.TemporaryDirectory() as out:
        command = "-m", "fewstep", "compare", study, "--out", out, "--workers", workers
        seconds, memory, _ = timed(*command)
        return (
            seconds,
            memory,
            *pd.read_csv(Path(out, "timings.csv"))[["training", "testing"]].sum(),
        )


def seconds_a_step(study: Path, steps: int = 200_000) -> float:
    timings = fs.compare(study, steps=steps, seeds=20, checkpoints=1, workers=1).timings
    return float(timings["training"].median()) / steps


def short_runs(folder: Path, runs: int, budgets: list[int]) -> None:
    study = folder / "study.toml"
    study.write_text(STUDY.format(steps=100, seeds=1))
    on_command_line(study, 1)
    step = seconds_a_step(study)
    print(
        "| Steps a run | Through | One core | Outside training and tests "
        "| Outside the training loop | Two cores | Gain | Memory |\n" + "|---" * 8 + "|"
    )
    rows = [(steps, "`fs.compare`", in_python) for steps in budgets]
    middle = sorted(budgets)[len(budgets) // 2]
    for steps, name, run in [*rows, (middle, "The command, with its report", on_command_line)]:
        study.write_text(STUDY.format(steps=steps, seeds=runs // 10))
        (one, _, training, testing), (two, memory, *_) = run(study, 1), run(study, 2)
        shares = f"{1 - (training + testing) / one:.0%} | {1 - runs * steps * step / one:.0%}"
        rest = f"{two:.1f} s | {one / two:.2f}x | {memory:.0f} MB"
        print(f"| {steps:,} | {name} | {one:.1f} s | {shares} | {rest} |", flush=True)


def reproductions(folder: Path) -> None:
    for paper in ("actor-critic", "opposition"):
        command = "-m", "fewstep", "reproduce", paper, "--out", folder / paper, "--workers", 2
        seconds, memory, _ = timed(*command, NUMBA_CACHE_DIR=str(folder / f"{paper}-cache"))
        print(f"reproduce {paper}: {seconds:.0f} s on two cores, {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--steps", type=int, nargs="+", default=[1_000, 20_000, 200_000])
    parser.add_argument("--reproductions", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.reproductions:
            reproductions(Path(scratch))
        else:
            short_runs(Path(scratch), options.runs, options.steps)
