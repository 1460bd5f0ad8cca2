"""The least-cost flow, against HiGHS."""

import numpy as np
import pytest

from fewstep.planning.flows import Arcs, flows_over, solve, solve_by_highs

NODES, PLENTY = 7, 1e3


def cost(arcs, flow):
    return np.sum(np.diff(np.minimum(arcs.ends, flow[:, None]), prepend=0) * arcs.costs)


def redraw(flows, rng):
    """Whole numbers make many ties. The last arcs let every node trade with the outside."""
    arcs, trade = flows.arcs, 2 * (NODES - 1)
    arcs.ends[:] = rng.integers(0, 4, arcs.ends.shape).cumsum(axis=1)
    arcs.costs[:] = np.sort(rng.integers(-6, 7, arcs.costs.shape))
    arcs.ends[-trade:], arcs.costs[-trade:] = PLENTY, 20
    flows.supply[1:] = rng.integers(-5, 9, NODES - 1)


@pytest.mark.parametrize("seed", range(4))
def test_flows_and_prices_are_optimal_from_any_earlier_solution(seed):
    rng, inner = np.random.default_rng(seed), np.arange(1, NODES)
    tails = rng.integers(NODES, size=18)
    heads = (tails + rng.integers(1, NODES, size=18)) % NODES
    tails, heads = np.r_[tails, inner, 0 * inner], np.r_[heads, 0 * inner, inner]
    arcs = Arcs(tails, heads, np.full(30, 3), np.zeros((30, 3)), np.zeros((30, 3)))
    flows = flows_over(arcs, np.zeros(NODES))
    for node in inner:
        redraw(flows, rng)
        solve(flows, PLENTY)
        leaving = np.bincount(tails, flows.flow) - np.bincount(heads, flows.flow)
        assert leaving[1:] == pytest.approx(flows.supply[1:])
        least = cost(arcs, solve_by_highs(arcs, flows.supply))
        assert cost(arcs, flows.flow) == pytest.approx(least)
        richer = cost(arcs, solve_by_highs(arcs, flows.supply + 0.5 * np.eye(NODES)[node]))
        assert flows.price[node] == pytest.approx((least - richer) / 0.5, abs=1e-7)
