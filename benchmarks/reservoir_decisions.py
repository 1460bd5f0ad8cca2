"""Stages, cuts, short steps, outlooks and forecasts, on real rivers.

    python benchmarks/reservoir_decisions.py DATA [rules] [steps] [hindcasts] [forecasts]

DATA holds the records that docs/results.md lists. Times are CPU seconds, once warm.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from reservoir import COLORADO_GAUGES, REFERENCE, best_time, simulator_of, sized_dam
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from fewstep.agents import Replay
from fewstep.reservoir import Dam, Study, read_inflow
from fewstep.reservoir.inputs import read_inputs
from fewstep.reservoir.records import open_record
from fewstep.reservoir.rules.base import Training
from fewstep.reservoir.rules.foresight import foresight
from fewstep.reservoir.rules.learned import fit_informed

USELESS_FORECASTS = 10


def reference_studies(data: Path):
    for river, capacity, demand, year, *_ in REFERENCE:
        record = read_inflow(data / f"{river}_monthly_taf.csv", "taf")
        dam = {"capacity": capacity, "demand": demand}
        yield f"{river} {demand}", {"inflow": record, "dam": dam, "test_from": year}


def by_hand(inflows, capacity: float, demand: float) -> float:
    """The penalty of cutting 15% below half full and 40% below a quarter, using any spill."""
    storage, penalty = capacity, 0.0
    for inflow in inflows:
        share = 0.6 if storage < capacity / 4 else 0.85 if storage < capacity / 2 else 1
        water = storage + inflow
        release = min(max(share * demand, water - capacity), demand, water)
        storage, penalty = min(water - release, capacity), penalty + (1 - release / demand) ** 2
    return penalty


def rules(data: Path) -> None:
    rows, stages = {}, [{"below": "50%", "deliver": 0.85}, {"below": "25%", "deliver": 0.6}]
    for name, settings in reference_studies(data):
        results = Study(**settings, rules={"board": {"stages": stages}}).run()
        row = results.methods["penalty"][["board", "stages", "learned"]].to_dict()
        row["by hand"] = by_hand(results.inputs.test.inflow, **settings["dam"])
        row["months cut"] = results.methods["failing_months"]["learned"]
        for cut in (0, 0.05):
            dam = simulator_of(Dam(**settings["dam"], smallest_cut=cut))
            run = held_out(results.inputs, dam)
            row |= {
                f"at {cut}": run["penalty"].sum(),
                f"months at {cut}": sum(run["deficit"] > 1e-5),
            }
        rows[name] = row
    table = pd.DataFrame(rows).T
    print(table.round(3).to_string(), table.agg(["sum", gmean]).round(3).to_string(), sep="\n")
    print("Largest error of the user's stages:", (table["board"] - table["by hand"]).abs().max())


def held_out(inputs, simulator, signals=None):
    known = None if signals is None else signals[: inputs.start]
    training = Training(simulator, inputs.training, False, Replay(), known)
    rule = fit_informed(training, inputs.months.inflow, signals)
    if rule is None and signals is not None:
        return None
    rule = rule or training.solve(training.tuned)
    return training.operate(rule, inputs.months, inputs.start, simulator.works.capacity)


def forecasts(data: Path) -> None:
    """The perfect forecast is the next twelve months' inflow. A useless one is another year's."""
    rows, rng = {}, np.random.default_rng(0)
    for name, settings in reference_studies(data):
        inputs, dam = read_inputs(Study(**settings)), simulator_of(Dam(**settings["dam"]))
        inflow = inputs.months.inflow
        perfect = np.convolve(np.append(inflow, np.full(11, inflow.mean())), np.ones(12), "valid")
        plain = held_out(inputs, dam)
        shuffled = (rng.permutation(perfect.reshape(-1, 12)) for _ in range(USELESS_FORECASTS))
        useless = [held_out(inputs, dam, it.ravel()) for it in shuffled]
        rows[name] = {
            "none": plain["penalty"].sum(),
            "perfect": held_out(inputs, dam, perfect)["penalty"].sum(),
            "foresight": foresight(dam, inputs.test, dam.works.capacity)["penalty"].sum(),
            "useless": np.mean([(it or plain)["penalty"].sum() for it in useless]),
            "heeded": sum(it is not None for it in useless),
        }
    table = pd.DataFrame(rows).T
    table.loc["together"] = table.sum()
    table["closed"] = (table["none"] - table["perfect"]) / (table["none"] - table["foresight"])
    print(table.round(3))


def steps(data: Path) -> None:
    demand = [86.5, 70.8, 77.1, 74.2, 112.3, 157.9, 202.7, 152.3, 119.5, 122.3, 101.0, 101.8]
    inflow = {"file": data / "folsom-daily-w2016.csv", "unit": "taf", "column": "inflow"}
    cases = [(it, {}) for it in ("month", "month", "10 days", "week", "day")]
    with tempfile.TemporaryDirectory() as folder:
        for step, span in [*cases, ("day", {"from": "2005-08"})]:
            test_from = None if span else "1983-01"
            dam = {"capacity": 975, "demand": demand}
            study, found = Study(inflow=inflow | span, dam=dam, step=step, test_from=test_from), []

            def work(study=study, found=found) -> None:
                found.append(study.run())
                found[0].write(folder)

            seconds, inputs = best_time(work, repeats=1), found[0].inputs
            penalties = found[0].methods["penalty"] * 12 / inputs.calendar.per_year
            print(f"{len(inputs.dates)} x {step}: {seconds:.1f} s", penalties.round(2).to_dict())


def hindcasts(data: Path) -> None:
    """An outlook starts in every fifth held-out month, from the rule that never saw them."""
    workbook = open_record(data / "NaturalFlows1906-2020_20221215.xlsx", sheet="TotalNaturalFlow")
    studies = dict(reference_studies(data))
    del studies["folsom 115"]
    for name in ("Yampa", "San Juan", "Dolores", "Virgin"):
        record = read_inflow(workbook, "af", column=COLORADO_GAUGES[name])
        sized = sized_dam(record, 1.2, 0.012)
        studies[name] = {
            "inflow": record,
            "dam": {"capacity": sized.capacity, "demand": sized.demand},
        }

    rows = {}
    for name, settings in studies.items():
        results = Study(**settings, rule="learned").run()
        run, inputs = results.totals.query("method == 'learned'"), results.inputs
        inflow, found = inputs.months.inflow, []
        for t in range(0, len(run) - 11, 5):
            year, now = run.iloc[t : t + 12], inputs.start + t
            state = year["date"].iloc[0].month, year["storage"].iloc[0], inflow[now - 1]
            outlook = results.tested_rule.outlook(
                *state, earlier_inflows=inflow[now - 25 : now - 1]
            )
            months, total = outlook.months, year["inflow"].sum()
            low, high = (months[f"storage_p{it}"].to_numpy() for it in (10, 90))
            found.append(
                {
                    "storage": year["end_storage"].between(low - 1e-6, high + 1e-6).mean(),
                    "monthly inflow": months["inflow_p10"].le(year["inflow"].to_numpy()).mean()
                    - months["inflow_p90"].lt(year["inflow"].to_numpy()).mean(),
                    "year's inflow": outlook.inflow["p10"] <= total <= outlook.inflow["p90"],
                    "chance of severe shortage": outlook.chances["severe_shortage"],
                    "came": year["deficit"].max() > 0.25 + 1e-5,
                }
            )
        rows[name] = pd.DataFrame(found).mean()
    table = pd.DataFrame(rows).T
    print(table.round(3).to_string(), table.mean().round(3), sep="\n")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rules, steps, hindcasts, forecasts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name in arguments.parts:
            parts[name](arguments.data)
