"""What a study of many short runs costs beyond its learning, and what a second core brings.

    python benchmarks/studies.py [--runs 10000] [--steps 1000 20000 100000] [--reproductions]

Each figure comes from a fresh process, start-up included, with the compile cache warm. The study is
Q-learning on the 10x10 grid with ten step sizes, tested at the default ten checkpoints. On one core
it gives the CPU seconds, and the share of the time outside training. That share is also given for a
second call in the same process, which has no start-up. The gain from two cores is in wall time, so
it needs an idle machine with two. Memory is the process's peak.
--reproductions times those instead, from an empty compile cache. It takes about a minute.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import fewstep as fs

STUDY = """
steps = {steps}
seeds = {seeds}
environments = "fewstep/Grid-v0"
agents = {{ name = "q-learning", sweep.alpha = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1] }}
"""
# With this clock, the runs are timed and cut into batches as on a core of their own.
CPU_CLOCK = "import sys, time; time.perf_counter = time.thread_time"
IN_PYTHON = f"""{CPU_CLOCK}
import fewstep as fs
for _ in range(2):
    print(fs.compare(sys.argv[1], workers=1).timings["training"].sum(), time.process_time())
"""
COMMAND = f"{CPU_CLOCK}; import runpy; runpy.run_module('fewstep', run_name='__main__')"
WITH_WORKERS = "import sys, fewstep as fs; fs.compare(sys.argv[1], workers=int(sys.argv[2])).runs"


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


def in_python(study: Path) -> tuple[float, str, float]:
    """On one core: the CPU seconds, the shares outside training, and the megabytes."""
    _, memory, output = timed("-c", IN_PYTHON, study)
    (training, cpu), (again, both) = np.loadtxt(output.splitlines())
    return cpu, f"{1 - training / cpu:.0%} | {1 - again / (both - cpu):.0%}", memory


def on_command_line(study: Path) -> tuple[float, str, float]:
    with tempfile.TemporaryDirectory() as out:
        before = os.times()
        memory = timed("-c", COMMAND, "compare", study, "--out", out, "--workers", 1)[1]
        cpu = sum(os.times()[2:4]) - sum(before[2:4])
        training = pd.read_csv(Path(out, "timings.csv"))["training"].sum()
    return cpu, f"{1 - training / cpu:.0%} | ", memory


def short_runs(folder: Path, runs: int, budgets: list[int]) -> None:
    study = folder / "study.toml"
    study.write_text(STUDY.format(steps=100, seeds=runs // 10))
    fs.compare(study, workers=1)  # compiles
    print(
        "| Steps a run | Through | CPU | Outside training | In a second call | Memory "
        "| Gain from two cores |\n" + "|---" * 7 + "|"
    )
    rows = [(steps, "`fs.compare`", in_python) for steps in budgets]
    middle = sorted(budgets)[len(budgets) // 2]
    for steps, name, run in [*rows, (middle, "The command, with its report", on_command_line)]:
        study.write_text(STUDY.format(steps=steps, seeds=runs // 10))
        (cpu, shares, memory), gain = run(study), ""
        if run is in_python and os.process_cpu_count() > 1:
            one, two = (timed("-c", WITH_WORKERS, study, workers)[0] for workers in (1, 2))
            gain = f"{one / two:.2f}x"
        print(
            f"| {steps:,} | {name} | {cpu:.1f} s | {shares} | {memory:.0f} MB | {gain} |",
            flush=True,
        )


def reproductions(folder: Path) -> None:
    for paper in ("actor-critic", "opposition"):
        command = "-m", "fewstep", "reproduce", paper, "--out", folder / paper, "--workers", 2
        seconds, memory, _ = timed(*command, NUMBA_CACHE_DIR=str(folder / f"{paper}-cache"))
        print(f"reproduce {paper}: {seconds:.0f} s on two cores, {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--steps", type=int, nargs="+", default=[1_000, 20_000, 100_000])
    parser.add_argument("--reproductions", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.reproductions:
            reproductions(Path(scratch))
        else:
            short_runs(Path(scratch), options.runs, options.steps)
