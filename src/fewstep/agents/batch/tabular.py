"""The learner for discrete observations: certainty equivalence, with optimism for exploring.

With one feature for each state and action, least-squares policy iteration solves the MDP that the
counts of transitions describe. This keeps two sets of values for that MDP:

    Q(s, a)  = mean of r + γ V(s')                                which the policy follows
    Q⁺(s, a) = (n (mean of r + γ V⁺(s') + bonus) + κ U) / (n + κ)     which explores

The bonus is the standard error of the mean (MBIE-EB: Strehl and Littman, 2008). κ / (n + κ) is the
chance that the next try brings an outcome not seen before, and U is an optimistic value for that.
κ is estimated from how often it has happened, so in a deterministic task each pair is tried once.
An untried pair is the worst possible to Q, and the best to Q⁺.

A few states are backed up after each step, and both sets are solved exactly at each refit.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import diags_array, vstack

from fewstep.agents.base import Agent
from fewstep.agents.batch.schedule import next_refit
from fewstep.agents.levels import on_levels
from fewstep.core import limits
from fewstep.core.admissible import Admissible, restrict
from fewstep.core.arrays import Floats, Ints, check_saved
from fewstep.core.choice import any_admissible, any_reaching, highest
from fewstep.core.jit import kernel, part
from fewstep.core.learner import NO_ACTION, Learner
from fewstep.core.rng import Rng
from fewstep.core.rows import Transitions
from fewstep.core.task import Task, Transition
from fewstep.models.counts import (
    END,
    LEAST,
    MOST,
    NEXT,
    REWARDS,
    SQUARES,
    SUCCESSOR,
    TIMES,
    TRIES,
    Counts,
    empty_counts,
)
from fewstep.opposition import as_opposition
from fewstep.planning.mdp import mdp_of
from fewstep.planning.optimum import optimal_values

CURSOR, SOLVE_AT = range(2)
_SWEPT = 48  # states backed up after each real step
_CONFIDENCE = 1.5  # standard errors in the bonus
_OPTIMISM = 3.0  # U is this many times the best value found so far.
_MOST_TOLD = 2**18  # the most transitions taken in between two chances to grow
_MOST_PAIRS = 10_000_000
_LONGEST_SEARCH = 1000.0  # steps that an untried pair is worth going out of the way for
_LARGEST_GAMMA = 1 - 1e-7  # Undiscounted values may be infinite, so this stands in for 1.


@part(saved=["counts", "values", "best_value", "clock"])
class TableLearner(NamedTuple):
    admissible: Admissible
    counts: Counts
    gamma: float
    epsilon: float
    values: Floats  # state: V and V⁺, once it has been acted in
    best_value: Floats
    clock: Ints
    scores: Floats

    def bounds(self) -> tuple[float, float]:
        """The worst value that a state could have, and an optimistic one."""
        totals, horizon = self.counts.totals, 1 / (1 - min(self.gamma, _LARGEST_GAMMA))
        best = (totals[MOST] + self.reward_span()) * min(horizon, _LONGEST_SEARCH)
        return totals[LEAST] * horizon, best

    def reward_span(self) -> float:
        span = float(self.counts.totals[MOST] - self.counts.totals[LEAST])
        return span if span > 0 else 1.0

    def expected(self, state: int, action: int, worst: float, best: float) -> tuple[float, float]:
        """Q, and Q⁺ if the next try brings nothing new."""
        counts = self.counts
        tries = counts.sums[state, action, TRIES]
        if tries == 0:
            return worst, best
        future = squares = optimistic = 0.0
        edge = counts.heads[state, action]
        while edge:
            successor, share = counts.edges[edge, SUCCESSOR], counts.edges[edge, TIMES] / tries
            if successor != END:
                known = counts.listed[successor]
                value = self.values[successor, 0] if known else worst
                future, squares = future + share * value, squares + share * value**2
                optimistic += share * (self.values[successor, 1] if known else best)
            edge = counts.edges[edge, NEXT]
        reward = counts.sums[state, action, REWARDS] / tries
        variance = counts.sums[state, action, SQUARES] / tries - reward**2
        variance += self.gamma**2 * (squares - future**2)
        bonus = _CONFIDENCE * math.sqrt(max(variance, 0.0) / tries)
        return reward + self.gamma * future, reward + self.gamma * optimistic + bonus

    def unseen_value(self) -> float:
        """U"""
        return float(_OPTIMISM * self.best_value[0] + self.reward_span())

    def q_values(self, state: int, action: int, worst: float, best: float) -> tuple[float, float]:
        """Q and Q⁺."""
        q, optimistic = self.expected(state, action, worst, best)
        gain = max(self.unseen_value() - optimistic, 0.0)
        return q, min(optimistic + self.counts.chance_of_new(state, action) * gain, best)

    def back_up(self, state: int) -> None:
        worst, best = self.bounds()
        value = optimistic = worst
        for action in range(self.admissible.actions):
            if self.admissible.allows(state, action):
                q, q_plus = self.q_values(state, action, worst, best)
                value, optimistic = max(value, q), max(optimistic, q_plus)
        self.values[state, 0], self.values[state, 1] = value, optimistic
        self.best_value[0] = max(self.best_value[0], value)

    def begin(self, state: int, t: int) -> None:
        pass

    def act(self, state: int, t: int, rng: Rng) -> int:
        actions, (worst, best) = self.admissible.actions, self.bounds()
        for action in range(actions):
            self.scores[action] = self.q_values(state, action, worst, best)[1]
        restrict(self.scores, self.admissible, state)
        if rng.uniform() < self.epsilon:
            return any_admissible(self.scores, actions, rng.uniform())
        return any_reaching(self.scores, actions, highest(self.scores, actions), rng.uniform())

    def action_at(self, state: int, level: int) -> int:
        return level

    def learn(self, step: Transition, t: int, rng: Rng) -> tuple[float, int]:
        self.backup(step, t, rng)
        clock, known = self.clock, self.counts.states_known()
        for _ in range(min(_SWEPT, known)):
            # Newest first, since values flow backward along the paths that found the states.
            clock[CURSOR] = (clock[CURSOR] if clock[CURSOR] else known) - 1
            self.back_up(self.counts.known[clock[CURSOR]])
        return 0.0, NO_ACTION

    def backup(self, step: Transition, t: int, rng: Rng) -> None:
        self.counts.add(step)
        self.back_up(step.state)

    def reflect(self, step: Transition, real_action: int, t: int, rng: Rng) -> None:
        self.backup(step, t, rng)

    def score(self, state: int, scores: Floats) -> None:
        worst, best = self.bounds()
        for action in range(self.admissible.actions):
            scores[action] = self.expected(state, action, worst, best)[0]

    def value(self, state: int, admissible: Admissible) -> float:
        self.score(state, self.scores)
        restrict(self.scores, admissible, state)
        return highest(self.scores, self.admissible.actions)

    def most_told(self) -> int:
        """Through opposition, one step can tell about every pair."""
        return int(min(self.counts.heads.size, _MOST_TOLD) + 4)

    def ready(self, t: int) -> bool:
        return bool(self.counts.room() >= self.most_told() and t < self.clock[SOLVE_AT])

    def parameters(self) -> tuple[Floats, ...]:
        return (self.values[:, 0],)

    def serviced(self, t: int) -> TableLearner:
        if t >= self.clock[SOLVE_AT]:
            self.solve()
            self.clock[SOLVE_AT] = next_refit(t)
        return self._replace(counts=self.counts.with_room(self.most_told()))

    def fitted_to(self, steps: Transitions, rng: np.random.Generator) -> TableLearner:
        counts, rewards = empty_counts(*self.counts.heads.shape).extended(steps), steps.rewards
        # An untried action is valued at the lowest reward for ever. It must not tie with others.
        counts.totals[LEAST] -= 1e-6 * (np.abs(rewards).max() or 1)
        values, best_value = np.zeros_like(self.values), np.zeros(1)
        learner = self._replace(counts=counts, values=values, best_value=best_value)
        learner.solve()
        return learner

    def solve(self) -> None:
        """Python only. In the MDP for Q⁺, each pair has a twin whose outcome may be new."""

        known, actions = self.counts.known[: self.counts.states_known()], len(self.scores)
        moves, gamma = self.counts.transition_matrix(), min(self.gamma, _LARGEST_GAMMA)
        terms = np.zeros((3, len(known) * actions))

        # A pair's backup, less what comes through known states, is its reward in the MDP.
        _back_up_pairs(self, terms)
        rewards = terms[0] - self.gamma * (moves @ self.values[known, 0])
        self.values[known, 0] = optimal_values(
            mdp_of(moves, rewards, actions), gamma, self.values[known, 0]
        )
        self.best_value[0] = self.values[known, 0].max(initial=self.best_value[0])

        _back_up_pairs(self, terms)
        rewards, new = terms[1] - self.gamma * (moves @ self.values[known, 1]), terms[2]
        both = np.column_stack([rewards, (1 - new) * rewards + new * self.unseen_value()]).ravel()
        order = np.arange(len(both)).reshape(2, -1).T.ravel()
        moves = vstack([moves, diags_array(1 - new) @ moves], format="csr")[order]
        optimistic = optimal_values(mdp_of(moves, both, 2 * actions), gamma)
        self.values[known, 1] = np.minimum(optimistic, self.bounds()[1])

    def check(self) -> None:
        check_saved(0 <= self.clock[CURSOR] <= self.counts.states_known(), "sweep")


@kernel
def _back_up_pairs(learner: TableLearner, terms: Floats) -> None:
    """For each pair of the known states: what is ``expected``, and the chance of something new."""
    worst, best = learner.bounds()
    for pair in range(terms.shape[1]):
        place, action = divmod(pair, learner.admissible.actions)
        state = learner.counts.known[place]
        terms[0, pair] = terms[1, pair] = -math.inf
        if learner.admissible.allows(state, action):
            terms[0, pair], terms[1, pair] = learner.expected(state, action, worst, best)
            if learner.counts.sums[state, action, TRIES] > 0:
                terms[2, pair] = learner.counts.chance_of_new(state, action)


def table_learner(task: Task, gamma: float, epsilon: float) -> Learner:
    states, actions = task.observations.size, task.actions
    limits.refuse_past(_MOST_PAIRS, states * actions, "pairs of a state and an action")
    arrays = np.zeros((states, 2)), np.zeros(1), np.array([0, next_refit(0)]), np.zeros(actions)
    counts = empty_counts(states, actions)
    learner = TableLearner(task.admissible, counts, float(gamma), float(epsilon), *arrays)
    return on_levels(learner, task)


def without_learned_opposition[A: Agent](agent: A, task: Task) -> A:
    """An agent that plans in a learned model already backs up every pair there.

    Steps drawn from another model of the same data would be counted as fresh evidence.
    """
    opposition = as_opposition(agent.opposition)
    if opposition is None or opposition.settled(task, False).outcomes != "learned":
        return agent
    return dataclasses.replace(agent, opposition=None)  # type: ignore[type-var]
