"""How good and how quick the learned rule is on networks of reservoirs.

    python benchmarks/reservoir_networks.py NETWORKS DATA [held_out] [synthetic] [sddp] ...

NETWORKS and DATA hold the records that docs/results.md lists. Times are CPU seconds, once warm.
``sddp`` takes 13 minutes and needs highspy. ``pywr`` needs Pywr 1, here or in the Python that
the variable PYWR_PYTHON names.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from networks import systems
from networks.priorities import CITY, LAKES, RIVER
from networks.rule_curves import fit_rule_curves
from reservoir import REFERENCE, simulator_of
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from fewstep.agents import Replay
from fewstep.reservoir import Objective, Study, read_inflow
from fewstep.reservoir.inputs import read_inputs
from fewstep.reservoir.network import rules
from fewstep.reservoir.network.accounts import totals
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.layout import Layout
from fewstep.reservoir.network.operator import Operator
from fewstep.reservoir.network.plans import foresight
from fewstep.reservoir.network.simulator import aiming_at, full, months_of, simulate, valued
from fewstep.reservoir.network_study import learner_of, opening_storage
from fewstep.reservoir.physics import Months
from fewstep.reservoir.rules.base import Training
from fewstep.reservoir.simulator import part_of

# The median held-out penalty of an SDDP with AR(1) inflows, over its checkpoints past 10 seconds.
SDDP = dict(zip(systems.CASES, (1050, 0.91, 17.0), strict=True))
DISCOUNT = 0.9906
CASCADES = {"Gunnison": ["124700", "127800", "152500"], "Green": ["211200", "217000", "234500"]}


class Trial:
    """A study's methods and their penalties, without the rest of its evidence."""

    def __init__(self, keys: dict) -> None:
        study = Study(**keys)
        self.inputs = inputs = read_inputs(study)
        self.network = Network(study, study.objective, inputs.unit)
        self.stored = opening_storage(self.network, inputs.test.period[0])
        self.learner = learner_of(study)
        inflows = self.learner.model(inputs.training.inflow, inputs.dates[0].month - 1, 12)
        self.operator = Operator(self.network, inflows, study.inflow_known)
        self.sop = rules.fit_priorities(self.operator, inputs.training)
        self.held_out(self.sop)

    def learn(self, seed: int = 0):
        """Return the rule, and the time that it took."""
        start = time.process_time()
        rule = rules.fit_learned(self.operator, self.learner, seed)
        return rule, time.process_time() - start

    def held_out(self, rule):
        return rules.follow(rule, self.inputs.months, self.inputs.start, self.stored)

    def rivals(self, *runs) -> dict:
        found = {"sop": self.held_out(self.sop)}
        months, start = self.inputs.months, self.inputs.start
        found["rolling"] = rules.follow_forecast(self.operator, months, start, self.stored)
        return found | {
            "foresight": foresight(self.network, self.inputs.test, [*found.values(), *runs])
        }

    def total(self, run, column: str = "penalty") -> float:
        return totals(self.network, self.inputs.test, run)[column].sum()

    def synthetic(self, follow) -> dict[str, float]:
        """Return the penalty a year of ``follow(months, start, stored)``, from each generator."""
        found = {}
        for generator in (systems.fragments, systems.two_time_scales):
            inflow = generator(self.inputs.training.inflow, 2001, 7)
            months = months_of(self.network, np.arange(len(inflow)) % 12, inflow)
            run = follow(months, 12, self.stored)
            penalty = totals(self.network, part_of(months, 12), run)["penalty"]
            found[generator.__name__] = round(12 * float(penalty.mean()), 4)
        return found


def validation(networks: Path, data: Path) -> None:
    """The trials that defaults are chosen on. Each half of a record is tested after the other."""
    brazil = systems.case(networks, "brazil")
    cases = systems.trials(data) | {"Brazil": brazil | {"inflow": brazil["inflow"][:"1982-12"]}}
    for name, keys in cases.items():
        trials = map(Trial, systems.folds(keys))
        print(f"{name}: {sum(it.total(it.held_out(it.learn()[0])) for it in trials):.4g}")


def held_out(networks: Path, data: Path) -> None:
    rows = {}
    for name in systems.CASES:
        trial = Trial(systems.case(networks, name))
        learned, times = zip(*map(trial.learn, range(5)), strict=True)
        scores = [trial.total(trial.held_out(rule)) for rule in learned]
        rows[name] = {method: trial.total(run) for method, run in trial.rivals().items()}
        rows[name] |= {"learned": np.mean(scores), "least": min(scores), "most": max(scores)}
        rows[name] |= {"seconds": np.mean(times), "over SDDP": np.mean(scores) / SDDP[name]}
    table = pd.DataFrame(rows).T
    print(f"{table.round(4)}\nGeometric mean over SDDP's median: {gmean(table['over SDDP']):.3f}")


def synthetic(networks: Path, data: Path) -> None:
    for name in systems.CASES[:2]:
        trial = Trial(systems.case(networks, name))
        rule, seconds = trial.learn()
        print(f"{name}, learned in {seconds:.1f} s: {trial.synthetic(partial(rules.follow, rule))}")


def sddp(networks: Path, data: Path) -> None:
    from networks.sddp import Sddp

    for name in systems.CASES[:2]:
        trial = Trial(systems.case(networks, name))
        inflows, spent = trial.operator.inflows, 0.0
        rival = Sddp(trial.network, inflows.record, inflows.memory, DISCOUNT)
        for seconds in (30, 300):
            while spent < seconds:
                start = time.process_time()
                rival.iterate()
                spent += time.process_time() - start
            real = trial.total(rival.follow(trial.inputs.months, trial.inputs.start, trial.stored))
            costs = trial.synthetic(rival.follow)
            print(f"{name}, SDDP after {seconds} s: {costs}, held out {real:.4g}")


def study(networks: Path, data: Path) -> None:
    keys = systems.case(networks, "brazil")
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        Study(**keys).run().write(folder)
        print(f"Brazil's whole study, with its report: {time.process_time() - start:.1f} s")


def cascade(networks: Path, data: Path) -> None:
    flows, rows = systems.colorado_flows(data), {}
    for river, gauges in CASCADES.items():
        trial = Trial(systems.cascade(flows, gauges))
        runs = {"learned": trial.held_out(trial.learn()[0])}
        runs["rule curves"] = trial.held_out(fit_rule_curves(trial.operator, trial.inputs.training))
        # This plan is made on heads that are fixed, and is then scored on the true ones.
        fixed = Trial(systems.cascade(flows, gauges, fixed_head=0.75))
        curves = aiming_at(trial.network, fixed.rivals()["rolling"].closing)
        runs["fixed heads"] = simulate(trial.network, trial.inputs.test, curves, trial.stored)
        runs |= trial.rivals(*runs.values())
        years = len(trial.inputs.test.period) / 12
        rows[river] = {name: trial.total(run, "energy_gwh") / years for name, run in runs.items()}
        print(
            river,
            "final storage:",
            {name: round(run.closing[-1].sum()) for name, run in runs.items()},
        )
    print(f"\nGWh a year in the held-out years\n{pd.DataFrame(rows).round(1)}")


def thirty(networks: Path, data: Path) -> None:
    trial = Trial(systems.thirty(systems.colorado_flows(data)))
    rule, seconds = trial.learn()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Thirty reservoirs: learned in {seconds:.0f} s and {megabytes:.0f} MB")
    ours, theirs = (trial.total(trial.held_out(it)) for it in (rule, trial.sop))
    print(f"Held-out penalty {ours:.4g}, and the standard policy's {theirs:.4g}")


def by_priorities(inflow):
    """Return each month's closing storages, and the months simulated in a second."""
    layout = Layout(
        reservoirs={
            name: {"inflow": name, "capacity": lake[0], "to": "gauge"}
            for name, lake in LAKES.items()
        },
        junctions={"gauge": {"inflow": "lateral", "to": "sea"}, "city": {}},
        links=[{"from": name, "to": "city", "max_flow": lake[1]} for name, lake in LAKES.items()],
        demands={
            "city": {"at": "city", "demand": CITY[0], "shortage_cost": CITY[1]},
            "river": {
                "at": "gauge",
                "demand": RIVER[0],
                "shortage_cost": RIVER[1],
                "in_stream": True,
            },
        },
    )
    network = Network(layout, Objective(supply=1), "Mm3")
    months = months_of(network, np.arange(len(inflow)) % 12, inflow)
    values = np.array([[*(lake[2] for lake in LAKES.values()), 0]])[:, :, None]
    curves = valued(network, np.array([0.0, 1.0]), values)
    simulate(network, months, curves, full(network, 0))
    start = time.process_time()
    run = simulate(network, months, curves, full(network, 0))
    return run.closing, len(inflow) / (time.process_time() - start)


def pywr(networks: Path, data: Path) -> None:
    record = np.tile(systems.case(networks, "delaware")["inflow"].to_numpy(), (2, 1))
    storages, speed = by_priorities(np.tile(record, (10, 1)))
    print(f"fewstep: {speed:,.0f} steps a second")
    script = Path(__file__).parent / "networks/pywr_peer.py"
    peer = [os.environ.get("PYWR_PYTHON", sys.executable), script]
    with tempfile.TemporaryDirectory() as folder:
        np.save(file := Path(folder, "inflow.npy"), record)
        for solver, scenarios in product(("glpk", "glpk-edge"), ("1", "50")):
            found, speed = json.loads(subprocess.check_output([*peer, file, solver, scenarios]))
            gap = np.abs(found - storages[: len(found)]).max() / storages.max()
            print(f"Pywr, {solver}, {scenarios} scenarios: {speed:,.0f}; storages differ {gap:.0e}")


def one_dam(networks: Path, data: Path) -> None:
    """A network of one beside a single dam, each with its own learner and cuts of any size."""
    for river, capacity, demand, year, *_ in REFERENCE:
        flows = read_inflow(data / f"{river}_monthly_taf.csv", "taf").volumes.rename("river")
        keys = {"inflow": flows, "unit": "taf", "test_from": year}
        lake, town = {"inflow": "river", "capacity": capacity}, {"at": "lake", "demand": demand}
        trial = Trial(keys | {"reservoirs": {"lake": lake}, "demands": {"town": town}})
        rule, seconds = trial.learn()

        study = Study(**keys, dam={"capacity": capacity, "demand": demand, "smallest_cut": 0})
        inputs, start = read_inputs(study), time.process_time()
        training = Training(simulator_of(study.dam), inputs.training, False, Replay())
        table, spent = training.solve(training.tuned), time.process_time() - start
        run = training.operate(table, inputs.months, inputs.start, capacity)
        long = systems.fragments(trial.inputs.training.inflow, 1000, 1)
        months = months_of(trial.network, np.arange(len(long)) % 12, long)
        alone = Months(months.period, long[:, 0], months.evaporation[:, 0])
        ours = rules.follow(rule, months, 12, trial.stored)
        ratio = totals(trial.network, part_of(months, 12), ours)["penalty"].sum()
        ratio /= training.operate(table, alone, 12, capacity)["penalty"].sum()
        print(
            f"{river} {demand}: replay {run['penalty'].sum():.3f} in {spent:.1f} s, "
            f"water values {trial.total(trial.held_out(rule)):.3f} in {seconds:.1f} s, "
            f"and {ratio:.2f} times replay's on fragments"
        )


if __name__ == "__main__":
    quick = (held_out, synthetic, study, cascade, one_dam)
    parts = {part.__name__: part for part in (*quick, validation, thirty, sddp, pywr)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=[part.__name__ for part in quick])
    arguments = parser.parse_args()
    pd.set_option("display.width", 120, "display.max_columns", None)
    with threadpool_limits(1):
        for name in arguments.parts:
            parts[name](arguments.networks, arguments.data)
