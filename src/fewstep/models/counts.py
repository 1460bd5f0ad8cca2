"""The model of a discrete task: what each action has led to in each state, and how often."""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from fewstep.core.arrays import Flags, Floats, Ints, check_saved
from fewstep.core.jit import kernel, part
from fewstep.core.rows import Transitions, read_row
from fewstep.core.task import Transition

END = -1
SUCCESSOR, TIMES, NEXT = range(3)  # in edges
TRIES, REWARDS, SQUARES = range(3)  # in sums
EDGES, KNOWN = range(2)  # in used
LEAST, MOST, NEW_OUTCOMES, EXPOSURE = range(4)  # in totals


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
            totals[NEW_OUTCOMES] += edge == 0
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

    def states_known(self) -> int:
        return int(self.used[KNOWN])

    def chance_of_new(self, state: int, action: int) -> float:
        """κ / (n + κ), that the next try brings an outcome not seen before (Ferguson, 1973)."""
        kappa = (self.totals[NEW_OUTCOMES] + 0.1) / (self.totals[EXPOSURE] + 1)
        return float(kappa / (self.sums[state, action, TRIES] + kappa))

    def transitions(self) -> Transitions:
        """Python only: the steps counted, in no order, each with its pair's mean reward."""
        pairs, edges = self._pairs_and_edges()
        pairs, successors = (np.repeat(it, edges[:, TIMES]) for it in (pairs, edges[:, SUCCESSOR]))
        places, actions = np.divmod(pairs, self.heads.shape[1])
        states, ended = self.known[places], successors == END
        sums, after = self.sums[states, actions], np.where(ended, states, successors)
        rewards, cut = sums[:, REWARDS] / sums[:, TRIES], np.zeros_like(ended)
        before, after = states[:, None].astype(float), after[:, None].astype(float)
        return Transitions(before, actions, rewards, after, ended, cut)

    def transition_matrix(self) -> Any:
        """Python only: the chances of moving between the known states, with a row for each pair."""

        known, (pairs, edges) = self.known[: self.states_known()], self._pairs_and_edges()
        places, tries = np.full(len(self.known) + 1, -1), self.sums[known, :, TRIES].ravel()
        places[known] = range(len(known))  # The last place is END's.
        successors, chances = places[edges[:, SUCCESSOR]], edges[:, TIMES] / tries[pairs]
        kept = successors >= 0
        return csr_array((chances[kept], (pairs[kept], successors[kept])), (len(tries), len(known)))

    def _pairs_and_edges(self) -> tuple[Ints, Ints]:
        """The edges in use, after each one's place among the pairs of the known states."""
        edge = self.heads[self.known[: self.states_known()]].ravel()
        pairs, owners = np.zeros(len(self.edges), np.int64), np.arange(len(edge))
        while len(edge):
            owners, edge = owners[edge > 0], edge[edge > 0]
            pairs[edge], edge = owners, self.edges[edge, NEXT]
        used = slice(1, self.used[EDGES] + 1)
        return pairs[used], self.edges[used]

    def extended(self, steps: Transitions) -> Counts:
        """Python only: with these steps counted too."""
        counts = self.with_room(len(steps.rewards))
        _count_rows(counts, steps.rows())
        return counts._replace(edges=counts.edges[: counts.used[EDGES] + 1].copy())

    def with_room(self, room: int) -> Counts:
        """Python only."""
        if self.room() >= room:
            return self
        return self._replace(edges=np.pad(self.edges, ((0, room + len(self.edges)), (0, 0))))

    def check(self) -> None:
        states, used, edges = len(self.known), self.used, self.edges
        sound = 0 <= used[EDGES] < len(edges) and 0 <= used[KNOWN] <= states
        for indices, end in (
            (self.heads, len(edges)),
            (self.known, states),
            (edges[:, SUCCESSOR] + 1, states + 1),
            (edges[1:, NEXT], np.arange(1, len(edges))),
        ):
            sound = sound and np.all((indices >= 0) & (indices < end))
        check_saved(sound, "table of transitions")


@part
class CountedModel(NamedTuple):
    """Each successor is as likely as it has been frequent, and each reward is the pair's mean."""

    counts: Counts
    borrows: bool  # whether an untried pair goes as any step from its state did
    idle_reward: float  # for a step that goes nowhere, since nothing is known of it

    def disturbance(self, states: Floats, rng: np.random.Generator) -> Floats:
        return rng.random(len(states))

    def outcome(self, states: Floats, actions: Ints, draws: Floats) -> tuple[Floats, Floats, Flags]:
        successors, rewards = states[:, 0].astype(np.int64), np.full(len(states), self.idle_reward)
        _step_each(self, successors, np.ascontiguousarray(actions), draws, rewards)
        return (
            np.where(successors[:, None] == END, states, successors[:, None]),
            rewards,
            successors == END,
        )


@kernel
def _step_each(
    model: CountedModel, states: Ints, actions: Ints, draws: Floats, rewards: Floats
) -> None:
    counts = model.counts
    for k in range(len(states)):
        sums, first, last = counts.sums[states[k]], actions[k], actions[k] + 1
        if model.borrows and sums[first, TRIES] == 0:
            first, last = 0, len(sums)
        skip = 0.0  # how many of the steps counted come before the one drawn
        for action in range(first, last):
            skip += draws[k] * sums[action, TRIES]
        heads = counts.heads[states[k]]
        for action in range(first, last):
            edge = heads[action]
            while edge and skip >= 0:
                states[k] = counts.edges[edge, SUCCESSOR]
                rewards[k] = sums[action, REWARDS] / sums[action, TRIES]
                skip, edge = skip - counts.edges[edge, TIMES], counts.edges[edge, NEXT]


@kernel
def _count_rows(counts: Counts, rows: Floats) -> None:
    for row in range(len(rows)):
        counts.add(read_row(rows[row], 0, 0))


def empty_counts(states: int, actions: int) -> Counts:
    return Counts(
        sums=np.zeros((states, actions, 3)),
        heads=np.zeros((states, actions), np.int64),
        edges=np.zeros((1, 3), np.int64),
        known=np.zeros(states, np.int64),
        listed=np.zeros(states, bool),
        used=np.zeros(2, np.int64),
        totals=np.zeros(4),
    )
