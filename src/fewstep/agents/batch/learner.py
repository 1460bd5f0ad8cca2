"""The learner for continuous observations: it only acts and remembers, between refits."""

import math
from typing import NamedTuple, Protocol, Self

import numpy as np

from fewstep.agents.batch.hidden import log_of
from fewstep.agents.batch.schedule import next_refit
from fewstep.core.actions import Actions, Levels
from fewstep.core.admissible import Admissible, restrict
from fewstep.core.arrays import Action, Floats, Ints, State, check_saved
from fewstep.core.buffer import Buffer, empty_buffer
from fewstep.core.bulk import one_blas_thread
from fewstep.core.choice import any_admissible, any_reaching, highest, sample, softmax
from fewstep.core.formula import Formula
from fewstep.core.jit import part
from fewstep.core.learner import NO_ACTION, Learner
from fewstep.core.log import Log
from fewstep.core.rng import Rng
from fewstep.core.rows import Transitions
from fewstep.core.task import Task, Transition
from fewstep.features.actions import ActionFeatures
from fewstep.features.placed import Basis
from fewstep.models.dataset import Dataset, is_monotonous, tamed, thinned
from fewstep.planning.linear_policy import LinearPolicy, blank_policy, linear_policy

REFIT_AT, EXPLORE_UNTIL, HELD, HELD_FOR, SEED = range(5)

CAPACITY = 2**15  # rows that a refit works on
EXPLORATION_GAMMA = 0.98  # The horizon of exploration does not depend on the task's.
_EXPLORING, _LONGEST_EXPLORING = 0.5, 1000  # the share of the steps between refits, and its cap
_EXPLORING_EPSILON, _LONGEST_HOLD = 0.1, 40
_OFFLINE_REFITS = 6


@part(saved=["best", "behaviour", "exploration"])
class Policies(NamedTuple):
    best: LinearPolicy  # the one to use and to evaluate
    behaviour: LinearPolicy  # the most promising, which may be the best
    exploration: LinearPolicy  # the one that seeks out new states


class Method(Protocol):
    def refit(
        self, data: Dataset, actions: ActionFeatures, policies: Policies, rng: np.random.Generator
    ) -> tuple[Self, Policies]:
        """Python only: itself and the policies, after learning from ``data``."""

    def successor(self, learner: BatchLearner, t: int) -> Learner:
        """Python only: the learner that is to go on, before the first step or after a refit."""


@part(saved=["buffer", "policies", "clock"], saved_as={"method": ""})
class BatchLearner(NamedTuple):
    """After each refit the exploration policy acts for a while, and then the behaviour policy."""

    method: Method
    actions: Actions
    levels: Levels
    admissible: Admissible
    buffer: Buffer
    policies: Policies
    spread: Floats  # from a policy's preferences to a score for each level
    scores_are_values: bool
    epsilon: float
    clock: Ints  # indexed by the names above
    outputs: Floats
    scores: Floats

    def begin(self, state: State, t: int) -> None:
        self.buffer.begin()
        self.clock[HELD_FOR] = 0

    def act(self, state: State, t: int, rng: Rng) -> Action:
        return self.levels.action(self.choose(state, t, rng))

    def action_at(self, state: State, level: int) -> Action:
        return self.levels.action(level)

    def choose(self, state: State, t: int, rng: Rng) -> int:
        levels, clock = self.admissible.actions, self.clock
        if clock[HELD_FOR] > 0 and self.admissible.allows(state, clock[HELD]):
            clock[HELD_FOR] -= 1
            return int(clock[HELD])

        exploring = self.is_exploring(t)
        policy = self.policies.exploration if exploring else self.policies.behaviour
        self.rate(policy, state, self.scores)
        restrict(self.scores, self.admissible, state)
        epsilon = _EXPLORING_EPSILON if exploring else self.epsilon
        if rng.uniform() < epsilon or not policy.fitted():
            clock[HELD] = any_admissible(self.scores, levels, rng.uniform())
            # Jitter goes nowhere, so a random action is held for k steps or more with chance
            # 1 / k (εz-greedy: Dabney, Ostrovski and Barreto, 2021).
            if exploring:
                clock[HELD_FOR] = int(1 / max(rng.uniform(), 1 / _LONGEST_HOLD)) - 1
            return int(clock[HELD])
        if exploring and not self.scores_are_values:
            softmax(self.scores, levels, 1.0)
            return sample(self.scores, levels, rng.uniform())
        return any_reaching(self.scores, levels, highest(self.scores, levels), rng.uniform())

    def is_exploring(self, t: int) -> bool:
        return bool(t < self.clock[EXPLORE_UNTIL])

    def learn(self, step: Transition, t: int, rng: Rng) -> tuple[float, int]:
        self.buffer.add(step, self.admissible, False)
        self.clock[SEED] = rng.below(2**52)
        return 0.0, NO_ACTION

    def backup(self, step: Transition, t: int, rng: Rng) -> None:
        self.buffer.add(step, self.admissible, True)

    def reflect(self, step: Transition, real_action: Action, t: int, rng: Rng) -> None:
        self.backup(step, t, rng)

    def rate(self, policy: LinearPolicy, state: State, scores: Floats) -> None:
        policy.evaluate(state, self.outputs)
        for level in range(self.admissible.actions):
            scores[level] = 0.0
        for probe in range(len(self.spread)):
            for level in range(self.admissible.actions):
                scores[level] += self.outputs[1 + probe] * self.spread[probe, level]

    def score(self, state: State, scores: Floats) -> None:
        self.rate(self.policies.best, state, scores)

    def value(self, state: State, admissible: Admissible) -> float:
        self.score(state, self.scores)
        if not self.scores_are_values:
            return float(self.outputs[0])
        restrict(self.scores, admissible, state)
        return highest(self.scores, self.admissible.actions)

    def ready(self, t: int) -> bool:
        return bool(t < self.clock[REFIT_AT] and self.has_room())

    def has_room(self) -> bool:
        return self.buffer.room() >= self.admissible.actions + 4

    # The rest is for Python only.

    def parameters(self) -> tuple[Floats, ...]:
        # The weights stand still between refits, which must not pass for convergence.
        return self.policies.best.weights, np.array([self.buffer.size()], float)

    def log(self) -> Log:
        return log_of(self.buffer)

    def formula(self) -> Formula:
        return self.policies.best.formula() | {"spread": self.spread}

    def serviced(self, t: int) -> Learner:
        rng = self.generator(t)
        with one_blas_thread():
            learner = self.thinned_to(CAPACITY, rng)
            if self.is_due(t):
                learner = learner.refitted(t, rng)
            elif self.buffer.size():
                return learner.with_room()
        return learner.method.successor(learner.with_room(), t)

    def generator(self, t: int) -> np.random.Generator:
        return np.random.default_rng([t, abs(int(self.clock[SEED]))])

    def is_due(self, t: int) -> bool:
        return bool(t >= self.clock[REFIT_AT])

    def handover(self, t: int) -> tuple[Policies, int]:
        return self.policies, int(self.clock[EXPLORE_UNTIL]) - t

    def adopt(self, handover: tuple[Policies, int], t: int) -> BatchLearner:
        self.clock[EXPLORE_UNTIL] = t + handover[1]
        return self._replace(policies=handover[0])

    def stop_exploring(self) -> None:
        self.clock[EXPLORE_UNTIL] = 0

    def thinned_to(self, capacity: int, rng: np.random.Generator) -> BatchLearner:
        if self.buffer.size() <= capacity:
            return self
        return self._replace(buffer=thinned(tamed(self.buffer), capacity, rng))

    def with_room(self) -> BatchLearner:
        if self.has_room():
            return self
        room = self.admissible.actions + 4 + min(max(self.buffer.size(), 256), CAPACITY // 2)
        return self._replace(buffer=self.buffer.keeping(slice(None), room))

    def holding(self, steps: Transitions, rng: np.random.Generator) -> BatchLearner:
        buffer = self.buffer.keeping(slice(0))
        for first in range(0, len(steps.rewards), CAPACITY):
            buffer = buffer.extended(steps.take(slice(first, first + CAPACITY)))
            buffer = thinned(buffer, CAPACITY, rng)
        return self._replace(buffer=buffer)

    def fitted_to(self, steps: Transitions, rng: np.random.Generator) -> BatchLearner:
        learner = self.holding(steps, rng)
        for _ in range(_OFFLINE_REFITS):
            learner = learner.refitted(0, rng)
        learner.stop_exploring()
        return learner

    def preferences(self) -> tuple[Basis, Floats]:
        return self.policies.best.basis, self.policies.best.weights[:, 1:] @ self.spread

    def following(self, basis: Basis, preferences: Floats, values: Floats) -> BatchLearner:
        if self.scores_are_values:  # The best score must then be about the state's value.
            unit = (np.abs(values).max() or 1.0) / (np.abs(preferences).max() or 1.0)
            preferences = values[:, None] + 1e-5 * unit * preferences
        weights = np.column_stack([values, preferences @ np.linalg.pinv(self.spread)])
        policy = linear_policy(basis, weights, self.policies.best.relevance)
        return self._replace(policies=self.policies._replace(best=policy, behaviour=policy))

    def refitted(self, t: int, rng: np.random.Generator) -> BatchLearner:
        """Learn from everything in the buffer, and plan the steps until the next refit."""
        data, period = Dataset(tamed(self.buffer), rng), next_refit(t) - t
        # Until some step has paid or ended differently from the rest, there is nothing to exploit.
        clueless = is_monotonous(data.rewards, data.terminated)
        exploring = period if clueless else min(math.ceil(_EXPLORING * period), _LONGEST_EXPLORING)
        method, policies = self.method.refit(data, ActionFeatures(self.actions), self.policies, rng)
        clock = self.clock.copy()
        clock[REFIT_AT], clock[EXPLORE_UNTIL] = t + period, t + exploring
        return self._replace(method=method, policies=policies, clock=clock)

    def check(self) -> None:
        check_saved(0 <= self.clock[HELD] < self.admissible.actions, "held action")


def batch_learner(
    task: Task, method: Method, spread: Floats, epsilon: float, *, scores_are_values: bool
) -> BatchLearner:
    return BatchLearner(
        method,
        task.action_space,
        task.action_space.levels,
        task.admissible,
        empty_buffer(task, masks=True),
        Policies(*(blank_policy(task.observations.size, len(spread)) for _ in Policies._fields)),
        spread,
        scores_are_values,
        float(epsilon),
        np.array([next_refit(0), next_refit(0), 0, 0, 0]),
        np.zeros(1 + len(spread)),
        np.zeros(task.actions),
    )
