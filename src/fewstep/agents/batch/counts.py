"""What each action has led to in each discrete state, and how often."""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints, check_saved
from fewstep.core.jit import kernel, part
from fewstep.core.rows import read_row
from fewstep.core.task import Transition

END = -1
SUCCESSOR, TIMES, NEXT = range(3)  # in edges
TRIES, REWARDS, SQUARES = range(3)  # in sums
EDGES, KNOWN, CURSOR, SOLVE_AT = range(4)  # in used; the last two are the learner's
LEAST, MOST, SURPRISES, EXPOSURE, BEST = range(5)  # in totals; the last is the learner's


@part(saved=["sums", "heads", "edges", "known", "listed", "used", "totals"], grows=["edges"])
class Counts(NamedTuple):
    """The outcomes seen of each pair, as a linked list, so that memory follows what was seen."""

    sums: Floats  # state, action: tries, and the sums of the reward and of its square
    heads: Ints  # state, action: its latest edge, or 0 for none
    edges: Ints  # the successor or END, how many times, and the pair's previous edge
    known: Ints  # the states acted in, in order of discovery
    listed: Flags
    used: Ints
    totals: Floats

    def add(self, step: Transition) -> None:
        state, action, totals = step.state, step.action, self.totals
        successor, sums = END if step.terminated else step.successor, self.sums[state, action]
        edge = self.heads[state, action]
        while edge and self.edges[edge, SUCCESSOR] != successor:
            edge = self.edges[edge, NEXT]
        if not edge and self.room() == 0:
            return
        if sums[TRIES] > 0:
            totals[SURPRISES] += edge == 0
            totals[EXPOSURE] += 1 / sums[TRIES]
        if not edge:
            edge = self.used[EDGES] = self.used[EDGES] + 1
            self.edges[edge, SUCCESSOR], self.edges[edge, NEXT] = (
                successor,
                self.heads[state, action],
            )
            self.heads[state, action] = edge
        self.edges[edge, TIMES] += 1
        sums[TRIES] += 1
        sums[REWARDS] += step.reward
        sums[SQUARES] += step.reward**2
        totals[LEAST], totals[MOST] = (
            min(totals[LEAST], step.reward),
            max(totals[MOST], step.reward),
        )
        if not self.listed[state] and self.used[KNOWN] < len(self.known):
            self.listed[state], self.known[self.used[KNOWN]] = True, state
            self.used[KNOWN] += 1

    def room(self) -> int:
        return int(len(self.edges) - 1 - self.used[EDGES])

    def novelty(self) -> float:
        """κ, such that the try after n brings a new outcome about κ / n of the time."""
        return float((self.totals[SURPRISES] + 0.1) / (self.totals[EXPOSURE] + 1))

    def with_room(self, room: int) -> "Counts":
        """Python only."""
        if self.room() >= room:
            return self
        return self._replace(edges=np.pad(self.edges, ((0, room + len(self.edges)), (0, 0))))

    def check(self) -> None:
        states, used, edges = len(self.known), self.used, self.edges
        sound = 0 <= used[EDGES] < len(edges) and 0 <= used[CURSOR] <= used[KNOWN] <= states
        for indices, end in (
            (self.heads, len(edges)),
            (self.known, states),
            (edges[:, SUCCESSOR] + 1, states + 1),
            (edges[1:, NEXT], np.arange(1, len(edges))),
        ):
            sound = sound and np.all((indices >= 0) & (indices < end))
        check_saved(sound, "table of transitions")


@kernel
def count_rows(counts: Counts, rows: Floats) -> None:
    for row in range(len(rows)):
        counts.add(read_row(rows[row], 0))


def empty_counts(states: int, actions: int) -> Counts:
    return Counts(
        sums=np.zeros((states, actions, 3)),
        heads=np.zeros((states, actions), np.int64),
        edges=np.zeros((1, 3), np.int64),
        known=np.zeros(states, np.int64),
        listed=np.zeros(states, bool),
        used=np.zeros(4, np.int64),
        totals=np.zeros(5),
    )
