"""How good and how quick the reservoir study is.

    python benchmarks/reservoir.py DATA [reference] [rivers] [speed]

DATA holds the records that docs/results.md lists. Times are CPU seconds, once warm.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from fewstep.agents import Replay
from fewstep.reservoir import Dam, Objective, Study, read_inflow, synthetic_record, write_example
from fewstep.reservoir.inputs import read_inputs
from fewstep.reservoir.records import open_record
from fewstep.reservoir.rules.base import Training
from fewstep.reservoir.rules.foresight import foresight
from fewstep.reservoir.rules.hedging import fit_hedging
from fewstep.reservoir.rules.sdp import fit_sdp
from fewstep.reservoir.rules.standard import fit_standard
from fewstep.reservoir.simulator import Curves, Simulator
from fewstep.reservoir.works import build_works

# Record, capacity, demand and first test year; then the R package reservoir 1.1.5's penalties with
# SDP and with Markov SDP, which sees the class of the month's inflow.
REFERENCE = [
    ("folsom", 975, 115, 1983, 1.78, 1.20),
    ("folsom", 975, 180, 1983, 35.7604, 28.7291),
    ("feather", 3538, 300, 1986, 14.0005, 11.3787),
    ("lees", 24320, 1200, 1986, 4.68, 2.39),
]
COLORADO_GAUGES = {
    "Taylor": "09109000",
    "Dolores": "09180000",
    "Yampa": "09251000",
    "Duchesne": "09302000",
    "San Juan": "09379500",
    "Little Colorado": "09402000",
    "Virgin": "09415000",
    "Bill Williams": "09426000",
}
# Capacity in years of mean inflow, and the standard policy's mean monthly penalty in training.
DAMS = [(0.4, 0.005), (0.4, 0.025), (1.2, 0.012)]


def penalties(study: Study, inflow_known: bool) -> dict[str, float]:
    """Return each method's held-out penalty, without the rest of a study's evidence."""
    inputs, simulator = read_inputs(study), simulator_of(study.dam)
    training = Training(simulator, inputs.training, inflow_known, Replay())
    rules = {
        "learned": training.solve(training.tuned),
        "sop": fit_standard(training),
        "hedging": fit_hedging(training),
        "sdp": fit_sdp(training),
    }
    full = simulator.works.capacity
    runs = {
        name: training.operate(rule, inputs.months, inputs.start, full)
        for name, rule in rules.items()
    }
    runs["foresight"] = foresight(simulator, inputs.test, full)
    return {name: run["penalty"].sum() for name, run in runs.items()}


def reference(data: Path) -> None:
    """R loses whatever spills, so its figures are matched by dams that do so too."""
    for known in (False, True):
        rows = {}
        for river, capacity, demand, year, *theirs in REFERENCE:
            study = Study(
                inflow=data / f"{river}_monthly_taf.csv",
                unit="taf",
                dam=Dam(capacity=capacity, demand=demand, use_spill=False, smallest_cut=0),
                test_from=year,
            )
            rows[f"{river} {demand}"] = penalties(study, known) | {"R": theirs[known]}
        table = pd.DataFrame(rows).T
        print(f"\nHeld-out penalties, inflow known: {known}\n{table.round(3)}")
        print(
            "Geometric mean over R's:",
            table.div(table["R"], axis=0).apply(gmean).round(3).to_dict(),
        )


def rivers(data: Path) -> None:
    workbook = open_record(data / "NaturalFlows1906-2020_20221215.xlsx", sheet="TotalNaturalFlow")
    records = {
        name: read_inflow(workbook, "af", column=gauge) for name, gauge in COLORADO_GAUGES.items()
    } | {
        "Wildcat Creek": read_inflow(data / "wildcat-creek-usgs.txt", "cfs", until=2014),
        "Powell": read_inflow(
            data / "lake-powell-daily.csv", "cfs", column="Inflow** (cfs)", start=1964, until=2019
        ),
        "Shasta": read_inflow(data / "SHA.csv", "cfs", column="SHA_INFLOW_CFS"),
    }
    for known in (False, True):
        rows = {
            (name, *dam): penalties(Study(inflow=record, dam=sized_dam(record, *dam)), known)
            for name, record in records.items()
            for dam in DAMS
        }
        table = pd.DataFrame(rows).T
        dry = table[table["foresight"] > 0]
        ratios = dry[["sdp", "hedging", "sop"]].rdiv(dry["learned"], axis=0)
        print(f"\nLearned over each rival, inflow known: {known}")
        print(f"{len(dry)} of {len(table)} tests hold a shortage that no rule could avoid.")
        print(ratios.groupby(level=0).agg(gmean).round(3))
        print(ratios.agg([gmean, "min", "max"]).round(3))
        print("Within 3% of SDP or better:", (ratios["sdp"] <= 1.03).sum())


def sized_dam(record, years_of_inflow: float, monthly_penalty: float) -> Dam:
    """Return a dam whose demand is as hard to meet as asked, going by the training years."""
    training = read_inputs(Study(inflow=record, dam=Dam(capacity=1, demand=1))).training
    mean = training.inflow.mean()
    capacity = 12 * years_of_inflow * mean

    def excess(demand: float) -> float:
        simulator = simulator_of(Dam(capacity=capacity, demand=demand))
        run = simulator.run(training, Curves.flat(np.full(len(training.inflow), demand)), capacity)
        return run["penalty"].mean() - monthly_penalty

    return Dam(capacity=capacity, demand=brentq(excess, 0.01 * mean, 3 * mean), smallest_cut=0)


def simulator_of(dam: Dam) -> Simulator:
    return Simulator(build_works(dam, Objective(supply=1), "Mm3", evaporation_is_depth=False))


def speed(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Study.from_file(write_example(folder)).run().write(folder)
        for years, capacity in [(100, 300), (100, 3000), (1000, 300)]:
            study = Study(
                inflow=synthetic_record(years), unit="Mm3", dam=Dam(capacity=capacity, demand=58)
            )
            months = read_inputs(study).months

            def fit(study=study, months=months) -> None:
                training = Training(simulator_of(study.dam), months, False, Replay())
                training.solve(training.tuned)

            whole = best_time(lambda study=study: study.run().write(folder), repeats=1)
            print(f"{years} years, {capacity} Mm3: fit {best_time(fit):.2f} s, all {whole:.1f} s")


def best_time(work, repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reference, rivers, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name in arguments.parts:
            parts[name](arguments.data)
