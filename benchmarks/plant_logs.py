"""Whether the verdicts and intervals of `fs.fit` are true, on a historian's logs of control loops.

    python benchmarks/plant_logs.py [--seeds 100] [--plants NAME ...] [--cases NAME ...]

Each log is one long run of a plant that follows a stepping set point. The truth is the mean return
over 200 steps from 100 moments of that run, for the fitted policy and for the logged controller,
with its dither, under the same disturbances.
"""

import argparse
import copy
import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import fewstep as fs

ROWS, HORIZON, MOMENTS = 4000, 200, 100

# How each plant's state x and load w answer an input u in [-1, 1]. The first state is controlled.
PLANTS = {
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


@dataclass(frozen=True)
class Case:
    gain: float = 0.15
    integral: float = 0.015
    feedforward: float = 0.0
    dither: float = 0.3
    drift: float = 0.0  # the standard deviation of a load that is not logged
    delay: int = 0
    move_cost: float = 0.0
    steps: float = 0.015  # the set point's chance of a step


TIGHT = Case(gain=3.0, integral=0.0, feedforward=0.67, dither=0.0)
CASES = {
    "sluggish PI, dither": Case(),
    "sluggish P, dither": Case(integral=0.0, feedforward=0.4),
    "sluggish P, dither, no steps": Case(integral=0.0, steps=0.0),
    "sluggish PI": Case(dither=0.0),
    "tight P": TIGHT,
    "tight P, dither": replace(TIGHT, dither=0.1),
    "PI, drift": Case(gain=0.6, integral=0.08, dither=0.0, drift=0.3),
    "PI, drift, dither": Case(gain=0.6, integral=0.08, drift=0.3),
    "PI, dead time, dither": Case(delay=3),
    "PI, cost on moves": Case(gain=0.5, integral=0.05, dither=0.0, move_cost=2.0),
}


class Loop:
    def __init__(self, plant, case, seed):
        (size, self.advance), self.case = PLANTS[plant], case
        self.rng, self.x, self.sent = np.random.default_rng(seed), [0.0] * size, [0.0] * 5
        self.target = self.load = self.summed = 0.0

    def reading(self):
        return [*self.x, self.target][: len(self.x) + (self.case.steps > 0)]

    def step(self, policy=None):
        """The action and its cost, under ``policy`` or else the logged controller."""
        case, error = self.case, self.target - self.x[0]
        dither, jump, target, noise, gust = self.rng.uniform(-1, 1, 5).tolist()
        self.summed = min(max(self.summed + case.integral * error, -1), 1)
        u = case.gain * error + self.summed + case.feedforward * self.target + case.dither * dither
        u = min(max(float(policy(self.reading())[0]) if policy else u, -1), 1)
        self.sent = [u, *self.sent[:-1]]
        self.x = self.advance(self.x, self.sent[case.delay], self.load)
        self.x[0] += 0.015 * noise
        self.load += -0.005 * self.load + 0.173 * case.drift * gust
        cost = (self.x[0] - self.target) ** 2 + case.move_cost * (u - self.sent[1]) ** 2
        self.target = 0.5 * target if abs(jump) < case.steps else self.target
        return u, cost


def logged(plant, case, seed, rows=ROWS):
    """The log, and copies of the loop along it."""
    loop, table, moments = Loop(plant, case, seed), [], []
    for row in range(rows):
        if row % (rows // MOMENTS) == 0:
            moments.append(copy.deepcopy(loop))
        table.append((*loop.reading(), *loop.step()))
    names = [f"reading {at}" for at in range(len(loop.reading()))]
    return pd.DataFrame(table, columns=[*names, "action", "cost"]), moments


def truth(moments, policy=None):
    loops = copy.deepcopy(moments)
    for at, loop in enumerate(loops):
        loop.rng = np.random.default_rng([1, at])
    return -np.mean([sum(loop.step(policy)[1] for _ in range(HORIZON)) for loop in loops])


def judged(plant, case, seed):
    log, moments = logged(plant, CASES[case], [seed, len(plant), len(case)])
    started = time.process_time()
    run = fs.fit(log, seed=seed)
    seconds, it = time.process_time() - started, run.assessment
    true, old = truth(moments, run.policy), truth(moments)
    holds = it.low <= true <= it.high
    print(
        f"{plant:8} {case:28} logged {it.logged_return:6.3g} modelled {it.modelled_return:6.3g} "
        f"true {old:6.3g} | policy {it.value:6.3g} ({it.low:6.3g} to {it.high:6.3g}) true "
        f"{true:6.3g}{' !'[not (holds or it.reason)]} {it.reason or it.verdict}"
        f"{', copies' * it.imitates}, {it.coverage:.0%} covered, {seconds:.1f} s",
        flush=True,
    )
    return (
        case,
        it.reason is None,
        holds,
        it.verdict == "better",
        it.verdict == "better" and true < old,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[100])
    parser.add_argument("--plants", nargs="+", choices=PLANTS, default=list(PLANTS))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    asked = parser.parse_args()
    rows = [judged(p, c, s) for p in asked.plants for c in asked.cases for s in asked.seeds]
    table = pd.DataFrame(rows, columns=["case", "interval", "holds", "better", "yet worse"])
    print(table.assign(fits=1).groupby("case", sort=False).sum())
