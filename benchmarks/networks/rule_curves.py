"""A parametric rule for a cascade, tuned by simulation: a rule curve for each reservoir.

A plant runs while its lake is above a target, which follows a sine wave round the year and shifts
with the latest inflow and the recent mean.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import differential_evolution

from fewstep.reservoir.network.accounts import totals
from fewstep.reservoir.network.month import Curves
from fewstep.reservoir.network.operator import Operator
from fewstep.reservoir.network.simulator import IF_IT_PAYS, full, simulate
from fewstep.reservoir.simulator import part_of

_BOUNDS = [(0, 1.3), (-0.6, 0.6), (-0.6, 0.6), (-0.3, 0.1), (-0.3, 0.1)]


@dataclass(frozen=True)
class RuleCurves:
    operator: Operator
    parameters: np.ndarray

    def curves(self, states):
        return self.from_signals(signals(self.operator, states))

    def from_signals(self, signals):
        network, lakes = self.operator.network, len(self.operator.network.works)
        targets = np.clip(signals @ self.parameters.reshape(lakes, -1).T, 0, 1)
        ends = np.full((len(signals), len(network.spans), 2), np.inf)
        ends[:, :lakes, 0] = targets * network.spans[:lakes]
        values = np.zeros((1, *ends.shape[1:]))
        values[0, :lakes, 0] = network.graph.priority * (1 + network.depths)
        values[0, :lakes, 1] = network.graph.nudge * (1 + network.depths)
        return Curves(ends, values, IF_IT_PAYS)


def signals(operator, states):
    angle = 2 * np.pi * operator.seasons(states) / 12
    wetness = operator.inflows.scores(states).mean(axis=1)
    return np.column_stack([1 + 0 * angle, np.cos(angle), np.sin(angle), wetness[:, :2]])


def fit_rule_curves(operator, training):
    network, months = operator.network, part_of(training, 1)
    seen, stored = signals(operator, operator.known(training, 1)), full(network, months.period[0])

    def penalty(parameters):
        run = simulate(network, months, RuleCurves(operator, parameters).from_signals(seen), stored)
        return totals(network, months, run)["penalty"].sum()

    bounds = _BOUNDS * len(network.works)
    found = differential_evolution(
        penalty, bounds, popsize=3, maxiter=60, tol=0, polish=False, rng=0
    )
    return RuleCurves(operator, found.x)
