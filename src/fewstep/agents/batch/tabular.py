"""The learner for discrete observations.

With one feature for each state and action, least-squares policy iteration solves the MDP that the
counts of transitions describe. This keeps those counts and solves that MDP directly, twice over:

    Q(s, a)  = mean of r + γ V(s')                                 which the policy follows
    Q⁺(s, a) = (n (mean of r + γ V⁺(s') + bonus) + κ heaven) / (n + κ)     which explores

The bonus is the standard error of the mean. κ / (n + κ) is the chance that the next try brings an
outcome not seen before. κ is estimated from how often that has happened, so in a deterministic
task each pair is tried once. An untried pair is the worst possible to Q, and the best to Q⁺.
"""

import math
from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.schedule import next_milestone
from fewstep.core.admissible import Admissible, restrict
from fewstep.core.arrays import Flags, Floats, Ints, check_saved
from fewstep.core.choice import any_admissible, any_reaching, highest
from fewstep.core.jit import kernel, part
from fewstep.core.learner import NO_ACTION
from fewstep.core.rng import Rng
from fewstep.core.rows import read_row
from fewstep.core.task import Transition

END = -1
SUCCESSOR, TIMES, NEXT = range(3)
TRIES, REWARDS, SQUARES = range(3)
EDGES, KNOWN, CURSOR, SOLVE_AT = range(4)
LEAST, MOST, SURPRISES, EXPOSURE, BEST = range(5)

_SWEPT = 48  # states backed up after each real step
_CONFIDENCE = 1.5
_PIECE = 2**18  # the most transitions taken in between two chances to grow
_LONGEST_HORIZON, _MOST_SWEEPS, _MOST_BACKUPS = 1000.0, 5000, 30_000_000


@part(grows=["edges"])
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


@part(rebuilt=["scores"])
class TableLearner(NamedTuple):
    admissible: Admissible
    counts: Counts
    gamma: float
    epsilon: float
    values: Floats  # state: V and V⁺, once it has been acted in
    scores: Floats

    def limits(self) -> tuple[float, float]:
        """The worst value that a state could have, and more than the best."""
        totals = self.counts.totals
        horizon = min(1 / (1 - self.gamma + 1e-12), _LONGEST_HORIZON)
        return totals[LEAST] * horizon, totals[MOST] * horizon + self.reward_span()

    def reward_span(self) -> float:
        span = float(self.counts.totals[MOST] - self.counts.totals[LEAST])
        return span if span > 0 else 1.0

    def worth(self, state: int, action: int, worst: float, best: float) -> tuple[float, float]:
        """Q and Q⁺."""
        counts, totals = self.counts, self.counts.totals
        tries = counts.sums[state, action, TRIES]
        if tries == 0:
            return worst, best
        future = squares = hoped = 0.0
        edge = counts.heads[state, action]
        while edge:
            successor, share = counts.edges[edge, SUCCESSOR], counts.edges[edge, TIMES] / tries
            if successor != END:
                known = counts.listed[successor]
                value = self.values[successor, 0] if known else worst
                future, squares = future + share * value, squares + share * value**2
                hoped += share * (self.values[successor, 1] if known else best)
            edge = counts.edges[edge, NEXT]
        reward = counts.sums[state, action, REWARDS] / tries
        variance = counts.sums[state, action, SQUARES] / tries - reward**2
        variance += self.gamma**2 * (squares - future**2)
        bonus = _CONFIDENCE * math.sqrt(max(variance, 0.0) / tries)
        novelty = (totals[SURPRISES] + 0.1) / (totals[EXPOSURE] + 1)
        heaven, hope = 3 * totals[BEST] + self.reward_span(), reward + self.gamma * hoped + bonus
        hope += novelty / (tries + novelty) * max(heaven - hope, 0.0)
        return reward + self.gamma * future, min(hope, best)

    def back_up(self, state: int) -> float:
        """Update both values of ``state``, and return how far they moved."""
        worst, best = self.limits()
        value, hope = worst, worst
        for action in range(self.admissible.actions):
            if self.admissible.allows(state, action):
                plain, hopeful = self.worth(state, action, worst, best)
                value, hope = max(value, plain), max(hope, hopeful)
        moved = abs(value - self.values[state, 0]) + abs(hope - self.values[state, 1])
        self.values[state, 0], self.values[state, 1] = value, hope
        self.counts.totals[BEST] = max(self.counts.totals[BEST], value)
        return float(moved)

    def begin(self, state: int, t: int) -> None:
        pass

    def act(self, state: int, t: int, rng: Rng) -> int:
        actions, (worst, best) = self.admissible.actions, self.limits()
        for action in range(actions):
            self.scores[action] = self.worth(state, action, worst, best)[1]
        restrict(self.scores, self.admissible, state)
        if rng.uniform() < self.epsilon:
            return any_admissible(self.scores, actions, rng.uniform())
        return any_reaching(self.scores, actions, highest(self.scores, actions), rng.uniform())

    def learn(self, step: Transition, t: int, rng: Rng) -> tuple[float, int]:
        self.backup(step, t, rng)
        used = self.counts.used
        for _ in range(min(_SWEPT, used[KNOWN])):
            # Newest first, since values flow backward along the paths that found the states.
            used[CURSOR] = (used[CURSOR] if used[CURSOR] else used[KNOWN]) - 1
            self.back_up(self.counts.known[used[CURSOR]])
        return 0.0, NO_ACTION

    def backup(self, step: Transition, t: int, rng: Rng) -> None:
        self.counts.add(step)
        self.back_up(step.state)

    def reflect(self, step: Transition, real_action: int, t: int, rng: Rng) -> None:
        self.backup(step, t, rng)

    def score(self, state: int, scores: Floats) -> None:
        worst, best = self.limits()
        for action in range(self.admissible.actions):
            scores[action] = self.worth(state, action, worst, best)[0]

    def value(self, state: int, admissible: Admissible) -> float:
        self.score(state, self.scores)
        restrict(self.scores, admissible, state)
        return highest(self.scores, self.admissible.actions)

    def most_told(self) -> int:
        """Through opposition, one step can tell about every pair."""
        return int(min(self.counts.heads.size, _PIECE) + 4)

    def ready(self, t: int) -> bool:
        return bool(self.counts.room() >= self.most_told() and t < self.counts.used[SOLVE_AT])

    def parameters(self) -> tuple[Floats, ...]:
        return (self.values[:, 0],)

    def serviced(self, t: int) -> "TableLearner":
        if t >= self.counts.used[SOLVE_AT]:
            _solve(self)
            self.counts.used[SOLVE_AT] = next_milestone(t)
        return self._with_room(self.most_told())

    def taught(self, rows: Floats, t: int, seed: int) -> "TableLearner":
        """Python only: itself after learning from logged transitions, laid out by ``core.rows``."""
        learner = self
        for first in range(0, len(rows), _PIECE):
            learner = learner._with_room(min(len(rows), _PIECE))
            _count(learner.counts, np.ascontiguousarray(rows[first : first + _PIECE], float))
        _solve(learner)
        return learner

    def _with_room(self, room: int) -> "TableLearner":
        if self.counts.room() >= room:
            return self
        edges = np.pad(self.counts.edges, ((0, room + len(self.counts.edges)), (0, 0)))
        return self._replace(counts=self.counts._replace(edges=edges))


@kernel
def _count(counts: Counts, rows: Floats) -> None:
    for row in range(len(rows)):
        counts.add(read_row(rows[row], 0))


@kernel
def _solve(learner: TableLearner) -> None:
    """Value iteration, until the values settle or a fixed amount of work is spent."""
    known, used = learner.counts.known, learner.counts.used
    for _ in range(min(_MOST_SWEEPS, 1 + _MOST_BACKUPS // (1 + used[EDGES]))):
        moved = 0.0
        for k in range(used[KNOWN] - 1, -1, -1):
            moved = max(moved, learner.back_up(known[k]))
        if moved <= 1e-9 * learner.reward_span():
            break


def table_learner(
    admissible: Admissible, states: int, gamma: float, epsilon: float
) -> TableLearner:
    shape = states, admissible.actions
    counts = Counts(
        np.zeros((*shape, 3)),
        np.zeros(shape, np.int64),
        np.zeros((1, 3), np.int64),
        np.zeros(states, np.int64),
        np.zeros(states, bool),
        np.array([0, 0, 0, next_milestone(0)]),
        np.zeros(5),
    )
    values, scores = np.zeros((states, 2)), np.zeros(admissible.actions)
    return TableLearner(admissible, counts, gamma, epsilon, values, scores)
