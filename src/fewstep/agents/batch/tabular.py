"""The learner for discrete observations.

With one feature for each state and action, least-squares policy iteration solves the MDP that the
counts of transitions describe. This does so directly, twice over:

    Q(s, a)  = mean of r + γ V(s')                                 which the policy follows
    Q⁺(s, a) = (n (mean of r + γ V⁺(s') + bonus) + κ heaven) / (n + κ)     which explores

The bonus is the standard error of the mean. κ / (n + κ) is the chance that the next try brings an
outcome not seen before. κ is estimated from how often that has happened, so in a deterministic
task each pair is tried once. An untried pair is the worst possible to Q, and the best to Q⁺.
"""

import math
from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.counts import (
    BEST,
    CURSOR,
    EDGES,
    END,
    KNOWN,
    LEAST,
    MOST,
    NEXT,
    REWARDS,
    SOLVE_AT,
    SQUARES,
    SUCCESSOR,
    TIMES,
    TRIES,
    Counts,
    count_rows,
    empty_counts,
)
from fewstep.agents.batch.schedule import next_milestone
from fewstep.core.admissible import Admissible, restrict
from fewstep.core.arrays import Floats
from fewstep.core.choice import any_admissible, any_reaching, highest
from fewstep.core.jit import kernel, part
from fewstep.core.learner import NO_ACTION
from fewstep.core.rng import Rng
from fewstep.core.task import Transition

_SWEPT = 48  # states backed up after each real step
_CONFIDENCE = 1.5  # standard errors in the bonus
_AMBITION = 3.0  # Heaven is this many times the best value found so far.
_PIECE = 2**18  # the most transitions taken in between two chances to grow
_LONGEST_HORIZON, _MOST_SWEEPS, _MOST_BACKUPS = 1000.0, 5000, 30_000_000


@part(saved=["counts", "values"])
class TableLearner(NamedTuple):
    admissible: Admissible
    counts: Counts
    gamma: float
    epsilon: float
    values: Floats  # state: V and V⁺, once it has been acted in
    scores: Floats

    def limits(self) -> tuple[float, float]:
        """The worst value that a state could have, and a hope that is worth a long trip."""
        totals = self.counts.totals
        horizon = min(1 / (1 - self.gamma + 1e-12), _LONGEST_HORIZON)
        return totals[LEAST] * horizon, (totals[MOST] + self.reward_span()) * horizon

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
        novelty = counts.novelty()
        heaven = _AMBITION * totals[BEST] + self.reward_span()
        hope = reward + self.gamma * hoped + bonus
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
            count_rows(learner.counts, np.ascontiguousarray(rows[first : first + _PIECE], float))
        _solve(learner)
        return learner

    def _with_room(self, room: int) -> "TableLearner":
        return self._replace(counts=self.counts.with_room(room))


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
    counts = empty_counts(states, admissible.actions)
    counts.used[SOLVE_AT] = next_milestone(0)
    values, scores = np.zeros((states, 2)), np.zeros(admissible.actions)
    return TableLearner(admissible, counts, gamma, epsilon, values, scores)
