"""Whether the verdicts and intervals of `fs.fit` are true, on a historian's logs of control loops.

    python benchmarks/plant_logs.py {development,held-out} [--seeds 100] [--history auto]
                                    [--plants NAME ...] [--cases NAME ...]

Each log is one long run of a plant under one controller, and is fitted with no options. The truth
is the mean return over 200 steps from 200 moments of that run, under fresh disturbances that are
the same for the fitted policy and for the logged controller, with its dither.

The rule: an interval holds if the truth lies in it, and a log that gets none counts as a miss. A
verdict of `better` is wrong if the policy's true return is under the logged controller's. The
marks are 90% of intervals, at most one wrong `better`, and `better` for 80% of the dithered logs of
sluggish controllers. The held-out plants are for measuring only, and nothing is tuned on them.
"""

import argparse
import copy
import functools
import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import fewstep as fs

ROWS, HORIZON, MOMENTS = 4000, 200, 200

# How each plant's state x and load w answer an input u in [-1, 1]. The first state is controlled.
DEVELOPMENT = {
    "lag": (1, lambda x, u, w: [x[0] + 0.12 * (1.5 * u + w - x[0])]),
    "valve": (1, lambda x, u, w: [x[0] + 0.1 * (np.tanh(1.5 * u) * 1.3 + w - x[0])]),
    "two lags": (
        2,
        lambda x, u, w: [x[0] + 0.2 * (x[1] - x[0]), x[1] + 0.3 * (1.5 * u + w - x[1])],
    ),
    "drain": (1, lambda x, u, w: [x[0] + 0.15 * (u + w + 1.2 - 1.2 * abs(1 + x[0]) ** 0.5)]),
    "spring": (
        2,
        lambda x, u, w: [x[0] + 0.2 * x[1], x[1] + 0.2 * (1.5 * u + w - x[0] - 1.4 * x[1])],
    ),
}
HELD_OUT = {
    "surge tank": (1, lambda x, u, w: [x[0] + 0.08 * (u + w - 0.15 * x[0])]),
    "furnace": (1, lambda x, u, w: [x[0] + 0.07 * (1.6 * u + w + 1 - (1 + x[0] / 4) ** 4)]),
    "boiler drum": (  # It first goes the wrong way.
        2,
        lambda x, u, w: [
            x[0] + 0.15 * (2.1 * x[1] - 0.6 * u + w - x[0]),
            x[1] + 0.25 * (u - x[1]),
        ],
    ),
    "titration": (  # The gain falls fivefold away from the middle.
        2,
        lambda x, u, w: [
            x[0] + 0.4 * (0.4 * np.arcsinh(4 * x[1]) - x[0]),
            x[1] + 0.15 * (1.2 * u + w - x[1]),
        ],
    ),
    "exchanger": (  # Three lags, behind an equal-percentage valve.
        3,
        lambda x, u, w: [
            x[0] + 0.3 * (x[1] - x[0]),
            x[1] + 0.3 * (x[2] - x[1]),
            x[2] + 0.3 * (1.8 * (2.2**u - 1) + w - x[2]),
        ],
    ),
}
PLANTS = DEVELOPMENT | HELD_OUT


@dataclass(frozen=True)
class Case:
    gain: float = 0.15
    integral: float = 0.015
    feedforward: float = 0.0
    damping: float = 0.0  # on the last state
    optimal: bool = False  # The gains are then the best that a search finds.
    dither: float = 0.2
    drift: float = 0.0  # the standard deviation of a load that is not logged
    delay: int = 0
    sensor: float = 0.0  # With this noise, only the first state is logged.
    move_cost: float = 0.0
    power: int = 2  # of the error, in the cost
    steps: float = 0.015  # the set point's chance of a step


CASES = {
    "sluggish, dither": Case(),
    "sluggish, dither, no steps": Case(integral=0.0, steps=0.0),
    "sluggish, dither, drift": Case(drift=0.2, power=1),
    "sluggish, dither, dead time": Case(delay=3),
    "sluggish, dither, cost on moves": Case(move_cost=0.5, dither=0.1),
    "sluggish, dither, all faults": Case(drift=0.15, delay=2, sensor=0.02, move_cost=0.1),
    "sluggish": Case(dither=0.0),
    "moderate, drift": Case(gain=0.6, integral=0.05, dither=0.0, drift=0.2, move_cost=1.0),
    "optimal": Case(optimal=True, dither=0.0),
    "optimal, dither, drift": Case(optimal=True, dither=0.05, drift=0.2, move_cost=0.1),
}


class Loops:
    """Any number of copies of a loop, side by side."""

    def __init__(self, plant, case, seed, count=1):
        (size, self.advance), self.case = PLANTS[plant], case
        self.rng, self.state = np.random.default_rng(seed), np.zeros((size + 9, count))

    def readings(self):
        *x, target, _, _, noise = self.state[:-5]
        seen = [x[0] + noise, *x[1:]][: 1 if self.case.sensor else None]
        return np.array([*seen, target][: len(seen) + (self.case.steps > 0)]).T

    def step(self, policy=None):
        """The actions and their costs, under ``policy`` or else the logged controller."""
        (*x, target, load, summed, noise), sent = self.state[:-5], self.state[-5:]
        case, error = self.case, target - x[0] - noise
        dither, jump, drawn, jolt, gust = self.rng.uniform(-1, 1, (5, len(target)))
        summed = np.clip(summed + case.integral * error, -1, 1)
        u = case.gain * error + summed + case.feedforward * target - case.damping * x[-1]
        u = np.clip(policy(self.readings()) if policy else u + case.dither * dither, -1, 1)
        sent = [u, *sent[:-1]]
        x = self.advance(x, sent[case.delay], load)
        x[0] = x[0] + 0.015 * jolt
        cost = abs(x[0] - target) ** case.power + case.move_cost * (u - sent[1]) ** 2
        load = 0.995 * load + 0.173 * case.drift * gust
        target = np.where(abs(jump) < case.steps, 0.5 * drawn, target)
        noise = self.rng.normal(0, case.sensor, len(target))
        self.state = np.array([*x, target, load, summed, noise, *sent])
        return u, cost


@functools.cache
def settled(plant, case):
    def with_gains(gains):
        return replace(
            case, **dict(zip(("gain", "integral", "feedforward", "damping"), gains, strict=True))
        )

    def cost(gains):
        loops = Loops(plant, with_gains(gains), 0, 40)
        return np.mean([loops.step()[1] for _ in range(150)])

    if not case.optimal:
        return case
    first = np.array([2.0, 0.05, 0.6, 0.1]) + np.vstack(
        [np.zeros(4), np.diag([2, -0.04, 0.4, 0.4])]
    )
    options = {"initial_simplex": first, "maxfev": 60}
    return with_gains(minimize(cost, first[0], method="Nelder-Mead", options=options).x)


def logged(plant, case, seed, rows=ROWS):
    """The log, and copies of the loop along it."""
    loop, table, states = Loops(plant, settled(plant, case), seed), [], []
    for row in range(rows):
        if row % (rows // MOMENTS) == 0:
            states.append(loop.state)
        table.append(np.hstack([loop.readings()[0], *loop.step()]))
    names = [f"reading {at}" for at in range(len(table[0]) - 2)]
    loop.state = np.hstack(states)
    return pd.DataFrame(table, columns=[*names, "action", "cost"]), loop


def truth(moments, policy=None):
    loops = copy.deepcopy(moments)
    return -sum(loops.step(policy)[1].mean() for _ in range(HORIZON))


def deployed(run):
    controls = [run.controller() for _ in range(MOMENTS)]
    return lambda readings: [own(it)[0] for own, it in zip(controls, readings, strict=True)]


def judged(plant, case, seed, history=0):
    log, moments = logged(plant, CASES[case], [seed, *plant.encode(), *case.encode()])
    started = time.process_time()
    run = fs.fit(log, seed=seed, history=history)
    seconds, it = time.process_time() - started, run.assessment
    true, old = truth(moments, deployed(run)), truth(moments)
    holds, is_better = it.low <= true <= it.high, it.verdict == "better"
    print(
        f"{plant:11} {case:31} logged {it.logged_return:6.3g} modelled {it.modelled_return:6.3g} "
        f"true {old:6.3g} | policy {it.value:6.3g} ({it.low:6.3g} to {it.high:6.3g}) true "
        f"{true:6.3g}{' !'[not (holds or it.reason)]} {it.reason or it.verdict}"
        f"{', copies' * it.imitates}{', not replayed' * (not it.replayed)}, "
        f"{it.coverage:.0%} covered, {seconds:.1f} s",
        flush=True,
    )
    counts = it.reason is None, holds, is_better, is_better and true < old
    return case, *counts, (it.high - it.low) / abs(true), true / old, seconds


def summarise(rows):
    counts, medians = ["interval", "holds", "better", "yet worse"], ["width", "cost ratio", "s"]
    table = pd.DataFrame(rows, columns=["case", *counts, *medians]).assign(logs=1)
    how = dict.fromkeys(["logs", *counts], "sum") | dict.fromkeys(medians, "median")
    both = pd.concat([table, table.assign(case="all")])
    print(both.groupby("case", sort=False).agg(how).round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("set", choices=["development", "held-out"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[100])
    parser.add_argument("--history", choices=["auto"], default=0)
    parser.add_argument("--plants", nargs="+", choices=PLANTS)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    asked = parser.parse_args()
    plants = asked.plants or (DEVELOPMENT if asked.set == "development" else HELD_OUT)
    logs = [(p, c, s) for p in plants for c in asked.cases for s in asked.seeds]
    summarise([judged(*log, asked.history) for log in logs])
