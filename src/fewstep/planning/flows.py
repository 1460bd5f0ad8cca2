"""Least-cost flow through a network whose arcs have convex, piecewise-linear costs.

The method is successive shortest paths (Ahuja, Magnanti and Orlin, 1993, chapters 9 and 14). Every
node has a *price*, the worth of one more unit there, and a flow is the cheapest if no arc could
gain by carrying more or less between those prices. Each solve starts from the last one's prices, so
a problem like the last takes microseconds.

Node 0 is the outside world, which gives and takes any amount at a price of zero. *Move* 2a sends
more along arc a, and move 2a + 1 sends less.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import linprog
lazy from scipy.sparse import coo_array

from fewstep.core.arrays import Floats, Ints
from fewstep.core.errors import TaskError
from fewstep.core.jit import kernel, part

OUTSIDE = 0
_ROUNDING = 1e-13


class Arcs(NamedTuple):
    """Arc a carries from 0 to the last of its ``ends``, at ``costs[a, k]`` a unit along piece k."""

    tails: Ints
    heads: Ints
    pieces: Ints
    ends: Floats
    costs: Floats


@part
class Flows(NamedTuple):
    """A problem, which is ``arcs`` and ``supply``, and its solution, ``flow`` and ``price``."""

    arcs: Arcs
    supply: Floats
    flow: Floats
    price: Floats
    excess: Floats
    first_move: Ints
    moves: Ints
    """Those that leave each node, from its ``first_move`` on."""
    leads_to: Ints
    move_cost: Floats
    room: Floats
    """How far each move can go at its ``move_cost``."""
    distance: Floats
    reached_by: Ints
    queue: Ints

    def solve(self, plenty: float) -> None:
        """Find the cheapest flow. ``plenty`` is more than any arc could usefully carry."""
        least = _ROUNDING * plenty
        for node in range(len(self.supply)):
            self.excess[node] = self.supply[node]
        for arc in range(len(self.flow)):
            self._follow_prices(arc, plenty)
            self._set_moves(arc, least)
        for origin in range(len(self.supply) - 1, -1, -1):
            while origin == OUTSIDE or abs(self.excess[origin]) > least:
                backward = int(origin == OUTSIDE or self.excess[origin] < 0)
                end = self._search(origin, backward, least)
                if end < 0:
                    break
                self._send(origin, end, backward, least)
        # The last search, from the outside, made each price that of one more unit and no less.
        for node in range(len(self.supply) - 1, -1, -1):
            self.price[node] -= self.price[OUTSIDE]

    def hold(self, arc: int, amount: float, below: float, above: float) -> None:
        """Charge for each unit that ``arc`` carries below or above ``amount``. It adds a piece."""
        ends, costs, count = self.arcs.ends[arc], self.arcs.costs[arc], self.arcs.pieces[arc]
        split = count - 1
        while split > 0 and ends[split - 1] >= amount:
            split -= 1
        for piece in range(count, split, -1):
            ends[piece], costs[piece] = ends[piece - 1], costs[piece - 1] + above
        ends[split] = min(amount, ends[split])
        for piece in range(split + 1):
            costs[piece] -= below
        self.arcs.pieces[arc] = count + 1

    def _follow_prices(self, arc: int, plenty: float) -> None:
        """Fill the pieces that gain at the present prices, and empty those that lose."""
        tail, head = self.arcs.tails[arc], self.arcs.heads[arc]
        gain = self.price[head] - self.price[tail]
        tie = _ROUNDING * (abs(self.price[head]) + abs(self.price[tail]))
        low = high = 0.0
        for piece in range(self.arcs.pieces[arc]):
            end = self.arcs.ends[arc, piece] = min(self.arcs.ends[arc, piece], plenty)
            low = end if self.arcs.costs[arc, piece] < gain - tie else low
            high = end if self.arcs.costs[arc, piece] <= gain + tie else high
        flow = self.flow[arc] = min(max(self.flow[arc], low), high)
        self.excess[tail] -= flow
        self.excess[head] += flow

    def _set_moves(self, arc: int, least: float) -> None:
        flow, start = self.flow[arc], 0.0
        self.room[2 * arc] = self.room[2 * arc + 1] = 0.0
        for piece in range(self.arcs.pieces[arc]):
            end, cost = self.arcs.ends[arc, piece], self.arcs.costs[arc, piece]
            if start < flow - least:
                self.room[2 * arc + 1], self.move_cost[2 * arc + 1] = flow - start, -cost
            if end > flow + least:
                self.room[2 * arc], self.move_cost[2 * arc] = end - flow, cost
                break
            start = end

    def _search(self, origin: int, backward: int, least: float) -> int:
        """Return the nearest node that can take the origin's excess, or make up its lack, or -1.

        This is Dijkstra's search, on costs net of prices. Prices then shift to make the path free.
        """
        distance, queue, price = self.distance, self.queue, self.price
        sign, settled, queued, end, far = 1.0 - 2 * backward, 0, 1, -1, 0.0
        queue[0], distance[origin] = origin, 0.0
        while settled < queued:
            nearest = settled
            for place in range(settled + 1, queued):
                if distance[queue[nearest]] <= far:
                    break  # None can be nearer than the last one settled.
                if distance[queue[place]] < distance[queue[nearest]]:
                    nearest = place
            node = queue[nearest]
            queue[nearest], queue[settled] = queue[settled], node
            settled, far = settled + 1, distance[node]
            if origin != OUTSIDE and (node == OUTSIDE or sign * self.excess[node] < -least):
                end = node
                break
            for place in range(self.first_move[node], self.first_move[node + 1]):
                move, other = self.moves[place] ^ backward, self.leads_to[self.moves[place]]
                if self.room[move] > 0:
                    net = max(self.move_cost[move] + sign * (price[node] - price[other]), 0.0)
                    if far + net < distance[other]:
                        if distance[other] == np.inf:
                            queue[queued] = other
                            queued += 1
                        distance[other], self.reached_by[other] = far + net, move
        for place in range(queued):
            node = queue[place]
            price[node] -= sign * max(far - distance[node], 0.0)
            distance[node] = np.inf
        return end

    def _send(self, origin: int, end: int, backward: int, least: float) -> None:
        """Move as much as the path takes before some arc's cost changes."""
        amount, node = abs(self.excess[origin]), end
        if end != OUTSIDE:
            amount = min(amount, abs(self.excess[end]))
        while node != origin:
            amount = min(amount, self.room[self.reached_by[node]])
            node = self.leads_to[self.reached_by[node] ^ backward ^ 1]
        self.excess[origin] -= (1 - 2 * backward) * amount
        self.excess[end] += (1 - 2 * backward) * amount
        while end != origin:
            move = self.reached_by[end]
            self.flow[move >> 1] += (1 - 2 * (move & 1)) * amount
            self._set_moves(move >> 1, least)
            end = self.leads_to[move ^ backward ^ 1]


def flows_over(arcs: Arcs, supply: Floats) -> Flows:
    """Return the problem of sending ``supply`` from each node to the outside, not yet solved.

    Here 5 units choose between an arc that pays 2 for each of the first 3, and one that pays 1:

    >>> ends, costs = np.array([[3.0], [np.inf]]), np.array([[-2.0], [-1.0]])
    >>> arcs = Arcs(np.array([1, 1]), np.array([0, 0]), np.array([1, 1]), ends, costs)
    >>> flows = flows_over(arcs, supply=np.array([0.0, 5.0]))
    >>> flows.solve(plenty=10.0)
    >>> flows.flow, flows.price
    (array([3., 2.]), array([0., 1.]))
    """
    nodes, count = len(supply), len(arcs.tails)
    leaves = np.column_stack([arcs.tails, arcs.heads]).ravel()
    moves = np.argsort(leaves, kind="stable")
    return Flows(
        arcs,
        supply,
        flow=np.zeros(count),
        price=np.zeros(nodes),
        excess=np.zeros(nodes),
        first_move=np.searchsorted(leaves[moves], np.arange(nodes + 1)),
        moves=moves,
        leads_to=np.column_stack([arcs.heads, arcs.tails]).ravel(),
        move_cost=np.zeros(2 * count),
        room=np.zeros(2 * count),
        distance=np.full(nodes, np.inf),
        reached_by=np.zeros(nodes, np.int64),
        queue=np.zeros(nodes, np.int64),
    )


@kernel
def solve(flows: Flows, plenty: float) -> None:
    flows.solve(plenty)


def solve_by_highs(arcs: Arcs, supply: Floats) -> Floats:
    """Return each arc's flow, from a linear programme with a variable for each piece."""
    volume = np.abs(supply).mean() or 1.0
    with np.errstate(invalid="ignore"):
        widths = np.diff(arcs.ends, prepend=0) / volume
    arc, piece = np.nonzero((np.arange(widths.shape[1]) < arcs.pieces[:, None]) & (widths > 0))
    costs, columns = arcs.costs[arc, piece], np.arange(len(arc))
    places = np.append(arcs.tails[arc], arcs.heads[arc]), np.tile(columns, 2)
    leaving = coo_array((np.repeat([1.0, -1.0], len(arc)), places), (len(supply), len(arc)))
    found = linprog(
        costs,
        A_eq=leaving.tocsr()[1:],
        b_eq=supply[1:] / volume,
        bounds=np.column_stack([np.zeros(len(arc)), widths[arc, piece]]),
    )
    if found.x is None:
        raise TaskError(f"HiGHS could not solve a flow problem: {found.message}")
    return volume * np.bincount(arc, found.x, len(arcs.tails))
