"""Stochastic dual dynamic programming (Pereira and Pinto, 1991), for a network that is linear.

It is periodic, with an infinite discounted horizon. Like the learned rule it knows each site's
latest inflow q and running mean u. Its cuts need a model that is linear in those, so the next
inflow is (a + b q + c u) times one training year's errors at all the sites. Every state is solved
under every year's errors, in order of size so that HiGHS can start from its last basis. Only the
cuts that are highest at some visited state are kept (level-1 selection). It needs highspy.
"""

import highspy
import numpy as np
from scipy.optimize import nnls

from fewstep.models.seasonal.context import running_average
from fewstep.reservoir.network.simulator import aiming_at, full, simulate
from fewstep.reservoir.seasons import SEASON_OF_PERIOD
from fewstep.reservoir.simulator import part_of

_PATH = 60


class Sddp:
    """A state is a row (storages, q, u). ``record`` starts in January, and volumes are scaled."""

    def __init__(self, network, record, memory, discount, seed=0):
        self.discount = discount
        self.network, self.memory, self.rng = network, memory, np.random.default_rng(seed)
        self.volume = network.spans.max() / 100
        self.stores, self.sites = len(network.stores), record.shape[1]
        self.size = self.stores + 2 * self.sites
        self.history = self._contexts(record / self.volume)
        self.models = [self._inflow_model(month) for month in range(12)]
        self.cuts, self.visited = ([np.empty((0, self.size + 1))] * 12 for _ in range(2))
        self.stages = [self._stage(month) for month in range(12)]
        self.state = np.append(full(network, 0) / self.volume, self.history[11])

    def iterate(self):
        """Go forwards for five years, then add a cut at each state on the way back."""
        if self.rng.random() < 0.3:
            spans = self.network.spans[: self.stores] / self.volume
            fills = np.clip(self.rng.random() + self.rng.normal(0, 0.15, self.stores), 0, 1)
            self.state = np.append(spans * fills, self.rng.choice(self.history[11::12]))
        path = []
        for month in np.arange(_PATH) % 12:
            opening = self.rng.choice(self._successors(month, self.state))
            self.state = np.append(self._closing(month, opening), opening[self.stores :])
            path.append((month, self.state))
        for month, state in reversed(path):
            cut = self._cut((month + 1) % 12, state)
            self.cuts[month] = np.vstack([self.cuts[month], cut])
            self.visited[month] = np.vstack([self.visited[month], np.append(state, 1)])
            self._add(self.stages[month], cut)
        if len(self.cuts[0]) % 25 == 0:
            self.stages = [self._stage(month) for month in range(12)]

    def follow(self, months, start, stored):
        """Return its run, as the library's simulator carries out its decisions."""
        self.stages = [self._stage(month) for month in range(12)]
        storage, targets, seasons = stored / self.volume, [], SEASON_OF_PERIOD[months.period]
        contexts = self._contexts(months.inflow / self.volume)
        for month, context in zip(seasons[start:], contexts[start:], strict=True):
            targets.append(storage := self._closing(month, np.append(storage, context)))
        curves = aiming_at(self.network, self.volume * np.array(targets))
        return simulate(self.network, part_of(months, start), curves, stored)

    def _contexts(self, inflow):
        means = [running_average(site, self.memory, site[:12].mean()) for site in inflow.T]
        return np.column_stack([inflow, *means])

    def _inflow_model(self, month):
        """Least squares on relative errors, with no negative weight, so no inflow is negative."""
        steps = np.arange(month or 12, len(self.history), 12)
        inflow, before = self.history[steps, : self.sites], self.history[steps - 1]
        weights, errors = np.empty((3, self.sites)), np.empty_like(inflow)
        for site in range(self.sites):
            rows = np.column_stack([np.ones(len(steps)), before[:, site :: self.sites]])
            scale = rows @ nnls(rows, inflow[:, site])[0]
            weights[:, site] = nnls(rows / scale[:, None], inflow[:, site] / scale)[0]
            errors[:, site] = inflow[:, site] / (rows @ weights[:, site])
        return weights, errors[np.argsort(errors @ inflow.mean(axis=0))] / errors.mean(axis=0)

    def _successors(self, month, state):
        (a, b, c), errors = self.models[month]
        storage, last, mean = np.split(state, [self.stores, self.stores + self.sites])
        inflow = errors * (a + b * last + c * mean)
        means = mean + (inflow - mean) / self.memory
        return np.column_stack([np.tile(storage, (len(inflow), 1)), inflow, means])

    def _cut(self, month, state):
        stage, states = self.stages[month], self._successors(month, state)
        value, slopes = 0.0, np.empty_like(states)
        for row in np.arange(len(states))[:: self.rng.choice([1, -1])]:
            slopes[row] = self._solve(stage, states[row]).col_dual[: self.size]
            value += stage.getObjectiveValue() / len(states)
        (_, b, c), errors = self.models[month]
        storage, inflow, mean = np.split(slopes, [self.stores, self.stores + self.sites], axis=1)
        forecast = (inflow + mean / self.memory) * errors
        by_mean = forecast * c + mean * (1 - 1 / self.memory)
        slope = np.hstack([storage, forecast * b, by_mean]).mean(axis=0)
        return np.append(slope, value - slope @ state)

    def _closing(self, month, state):
        solution = self._solve(self.stages[month], state).col_value
        return np.maximum(solution[self.size : self.size + self.stores], 0)

    def _solve(self, stage, state):
        stage.changeColsBounds(self.size, np.arange(self.size, dtype=np.int32), state, state)
        for solver in ("simplex", "ipm"):
            stage.run()
            if stage.getModelStatus() == highspy.HighsModelStatus.kOptimal:
                break
            stage.clearSolver()
            stage.setOptionValue("solver", "ipm" if solver == "simplex" else "simplex")
        else:
            raise RuntimeError(f"HiGHS failed: {stage.getModelStatus()}")
        stage.setOptionValue("solver", "simplex")
        return stage.getSolution()

    def _add(self, stage, cut):
        """The columns are the state, the closing storages, the future's cost, and the flows."""
        closing = self.size + np.arange(self.stores)
        columns = np.array([*closing, *range(self.stores, self.size), closing[-1] + 1], np.int32)
        stage.addRow(cut[-1], np.inf, len(columns), columns, np.append(-cut[:-1], 1))

    def _stage(self, month):
        network, (graph, tails, heads, nodes, _) = self.network, self.network.wiring
        money, lakes = graph.priority / 8e3, np.arange(self.stores)
        arcs = np.r_[graph.outlets : graph.spillways, graph.tranches : len(tails)]
        with np.errstate(invalid="ignore"):
            widths = np.diff(graph.ends[month, arcs], prepend=0) / self.volume
        arc, piece = np.nonzero(widths > 0)
        widths, arc = widths[arc, piece], arcs[arc]
        costs = graph.costs[month, arc, piece]
        forced = costs < -graph.priority
        costs = (costs - graph.priority * np.rint(costs / graph.priority)) / money
        # Deliveries are gains, so adding their sum makes the cost of a month its penalty.
        offset = -costs[costs < 0] @ widths[costs < 0]

        balance = np.zeros((nodes, self.size + self.stores + 1 + len(arc)))
        flows = self.size + self.stores + 1 + np.arange(len(arc))
        balance[tails[arc], flows], balance[heads[arc], flows] = -1, 1
        balance[lakes + 1, lakes], balance[lakes + 1, self.size + lakes] = 1, -1
        balance[1 : 1 + len(network.feeds.T), self.stores : self.stores + self.sites] = (
            network.feeds.T
        )

        stage = highspy.Highs()
        for option, value in {"output_flag": False, "threads": 1, "presolve": "off"}.items():
            stage.setOptionValue(option, value)
        keep = np.full(self.stores, -graph.nudge / money)
        stage.addCols(
            balance.shape[1],
            np.r_[np.zeros(self.size), keep, self.discount, costs],
            np.r_[np.zeros(self.size + self.stores + 1), np.where(forced, widths, 0)],
            np.r_[np.zeros(self.size), network.spans[lakes] / self.volume, np.inf, widths],
            *(0, [], [], []),
        )
        stage.changeObjectiveOffset(offset)
        for row in balance[1:][balance[1:].any(axis=1)]:
            stage.addRow(0, 0, np.count_nonzero(row), row.nonzero()[0], row[row != 0])
        if len(self.cuts[month]):
            best = (self.visited[month] @ self.cuts[month].T).argmax(axis=1)
            for cut in self.cuts[month][np.unique(best)]:
                self._add(stage, cut)
        return stage
