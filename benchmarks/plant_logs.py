"""Whether the verdicts and intervals of `fs.fit` are true, on a historian's logs of control loops.

    python benchmarks/plant_logs.py {development,held-out} [--seeds 100] [--history auto]
                                    [--plants NAME ...] [--cases NAME ...]
    python benchmarks/plant_logs.py speed

Each log is one long run of a plant under one controller, and is fitted with no options. The truth
is the mean return over 200 steps from 200 moments of that run, under fresh disturbances that are
the same for the logged controller, with its dither, and for the fitted policy. That policy is
exported as C, so a compiler is needed.

The rule: an interval holds if the truth lies in it, and a log that gets none counts as a miss. A
verdict of `better` is wrong if the policy's true return is under the logged controller's. The
marks are 90% of intervals, at most one wrong `better`, and `better` for 80% of the dithered logs of
sluggish controllers. The held-out plants are for measuring only, and nothing is tuned on them.
The gain's interval is checked too, against the true share of the cost that the policy saves.
"""

import argparse
import ctypes
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from control_loops import CASES, DEVELOPMENT, HELD_OUT, MOMENTS, PLANTS, Loops, logged, truth
from pyarrow import csv

import fewstep as fs

EVERY_COPY = """
#include "policy.c"
void act(const double *seen, double *actions) {
    static policy_state states[COPIES];
    for (int i = 0; i < COPIES; i++)
        policy_step(states + i, seen + i * READINGS, NULL, NULL, actions + i * ACTIONS);
}
"""


def deployed(run):
    """A controller for each copy of the loop."""
    with tempfile.TemporaryDirectory() as folder:
        run.export(Path(folder, "policy.c"))
        options = f"-O1 -shared -fPIC -DCOPIES={MOMENTS}"
        command = ["cc", *options.split(), "-o", "policy.so", "-x", "c", "-"]
        subprocess.run(command, input=EVERY_COPY, text=True, cwd=folder, check=True)
        library = ctypes.CDLL(f"{folder}/policy.so")
    shape = MOMENTS, len(run.assessment.columns["action"])

    def policy(readings):
        library.act(np.ascontiguousarray(readings).ctypes, (actions := np.zeros(shape)).ctypes)
        return actions

    return policy


def judged(plant, case, seed, history=0):
    log, moments = logged(plant, case, seed)
    started = time.process_time()
    run = fs.fit(log, seed=seed, history=history)
    seconds, it = time.process_time() - started, run.assessment
    true, old = truth(moments, deployed(run)), truth(moments)
    holds, is_better = it.low <= true <= it.high, it.verdict == "better"
    print(
        f"{plant:12} {case:31} logged {it.logged_return:6.3g} modelled {it.modelled_return:6.3g} "
        f"true {old:6.3g} | policy {it.value:6.3g} ({it.low:6.3g} to {it.high:6.3g}) true "
        f"{true:6.3g}{' !'[not (holds or it.reason)]} {it.reason or it.verdict}"
        f"{', copies' * it.imitates}{', not replayed' * (not it.replayed)}, "
        f"{it.coverage:.0%} covered, {seconds:.1f} s",
        flush=True,
    )
    gains = it.gain_low <= it.logged_return * (true / old - 1) <= it.gain_high
    counts = it.reason is None, holds, gains, is_better, is_better and true < old
    return case, *counts, (it.high - it.low) / abs(true), true / old, seconds


def summarise(rows):
    counts = ["interval", "holds", "gain holds", "better", "yet worse"]
    medians = ["width", "cost ratio", "s"]
    table = pd.DataFrame(rows, columns=["case", *counts, *medians]).assign(logs=1)
    how = dict.fromkeys(["logs", *counts], "sum") | dict.fromkeys(medians, "median")
    both = pd.concat([table, table.assign(case="all")])
    print(both.groupby("case", sort=False).agg(how).round(2).to_string())


def speed(file):
    """From a CSV file with dates. A long log is many runs of the loop, with an outage between."""
    for case in ("sluggish, dither, all faults", "sluggish, dither"):
        loops = Loops(PLANTS["lag"], CASES[case], 0, 100)
        steps = np.array([np.column_stack([loops.readings(), *loops.step()]) for _ in range(10**4)])
        minutes = (np.arange(10**6) + np.arange(10**6) // 10**4).astype("m8[m]")
        log = pd.DataFrame(np.vstack(steps.swapaxes(0, 1)), columns=["PV", "SP", "action", "cost"])
        log = log.round(5).assign(time=np.datetime64("2026-01-01") + minutes)
        for rows in (500, 10**4, 10**6):  # The first only warms the caches.
            csv.write_csv(pa.Table.from_pandas(log[:rows]), file)
            started = time.process_time()
            verdict = fs.fit(file).assessment.verdict
            print(f"{case}, {rows:,} rows: {time.process_time() - started:.1f} s, {verdict}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("set", choices=["development", "held-out", "speed"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[100])
    parser.add_argument("--history", choices=["auto"], default=0)
    parser.add_argument("--plants", nargs="+", choices=PLANTS)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    asked = parser.parse_args()
    if asked.set == "speed":
        with tempfile.TemporaryDirectory() as scratch:
            speed(Path(scratch, "log.csv"))
    else:
        plants = asked.plants or (DEVELOPMENT if asked.set == "development" else HELD_OUT)
        logs = [(p, c, s) for p in plants for c in asked.cases for s in asked.seeds]
        summarise([judged(*log, asked.history) for log in logs])
