"""The learner for continuous observations: it only acts and remembers, between refits."""

import math
from typing import NamedTuple, Protocol, Self

import numpy as np

from fewstep.agents.batch.bulk import one_blas_thread
from fewstep.agents.batch.experience import Experience, is_monotonous
from fewstep.agents.batch.memory import KEPT, Memory
from fewstep.agents.batch.policy import LinearPolicy, Policies
from fewstep.agents.batch.schedule import next_milestone
from fewstep.core.admissible import Admissible, restrict
from fewstep.core.arrays import Floats, Ints, State, check_saved
from fewstep.core.choice import any_admissible, any_reaching, highest, sample, softmax
from fewstep.core.jit import part
from fewstep.core.learner import NO_ACTION
from fewstep.core.rng import Rng
from fewstep.core.task import Transition

REFIT_AT, SCOUT_UNTIL, OPENING, HELD, HELD_FOR, ENTROPY = range(6)

_SCOUTING, _LONGEST_SCOUTING = 0.5, 1000  # the share of the steps between refits, and its cap
_SCOUT_WHIMS, _LONGEST_HOLD = 0.1, 40  # a scout's chance of a random action, and its longest hold
_REFITS_OF_A_LOG = 6


class Method(Protocol):
    def refit(
        self, data: Experience, policies: Policies, rng: np.random.Generator
    ) -> tuple[Self, Policies]:
        """Python only: itself and the policies, after learning from ``data``."""


@part(saved=["policies", "clock"], saved_as={"method": "", "memory": "buffer"})
class BatchLearner(NamedTuple):
    """After each refit the scout explores for a while, and then the challenger takes over."""

    method: Method
    admissible: Admissible
    memory: Memory
    policies: Policies
    spread: Floats  # from a policy's preferences to a score for each action
    scores_are_values: bool
    epsilon: float
    clock: Ints  # indexed by the names above
    outputs: Floats
    scores: Floats

    @property
    def champion(self) -> LinearPolicy:
        return self.policies.champion

    def begin(self, state: State, t: int) -> None:
        self.clock[OPENING], self.clock[HELD_FOR] = 1, 0

    def act(self, state: State, t: int, rng: Rng) -> int:
        actions, clock = self.admissible.actions, self.clock
        if clock[HELD_FOR] > 0 and self.admissible.allows(state, clock[HELD]):
            clock[HELD_FOR] -= 1
            return int(clock[HELD])

        scouting = t < clock[SCOUT_UNTIL]
        policy = self.policies.scout if scouting else self.policies.challenger
        self.rate(policy, state, self.scores)
        restrict(self.scores, self.admissible, state)
        if rng.uniform() < (_SCOUT_WHIMS if scouting else self.epsilon) or not policy.fitted():
            # Jitter goes nowhere, so a scout holds a whim for k steps or more with chance 1 / k.
            clock[HELD] = any_admissible(self.scores, actions, rng.uniform())
            if scouting:
                clock[HELD_FOR] = int(1 / max(rng.uniform(), 1 / _LONGEST_HOLD)) - 1
            return int(clock[HELD])
        if scouting and not self.scores_are_values:
            softmax(self.scores, actions, 1.0)
            return sample(self.scores, actions, rng.uniform())
        return any_reaching(self.scores, actions, highest(self.scores, actions), rng.uniform())

    def learn(self, step: Transition, t: int, rng: Rng) -> tuple[float, int]:
        self.memory.add(step, self.clock[OPENING] == 1, self.admissible)
        self.clock[OPENING] = 0
        self.clock[ENTROPY] = rng.below(2**52)
        return 0.0, NO_ACTION

    def backup(self, step: Transition, t: int, rng: Rng) -> None:
        self.memory.add(step, False, self.admissible)

    def reflect(self, step: Transition, real_action: int, t: int, rng: Rng) -> None:
        self.backup(step, t, rng)

    def rate(self, policy: LinearPolicy, state: State, scores: Floats) -> None:
        policy.evaluate(state, self.outputs)
        for action in range(self.admissible.actions):
            scores[action] = 0.0
        for probe in range(len(self.spread)):
            for action in range(self.admissible.actions):
                scores[action] += self.outputs[1 + probe] * self.spread[probe, action]

    def score(self, state: State, scores: Floats) -> None:
        self.rate(self.policies.champion, state, scores)

    def value(self, state: State, admissible: Admissible) -> float:
        self.score(state, self.scores)
        if not self.scores_are_values:
            return float(self.outputs[0])
        restrict(self.scores, admissible, state)
        return highest(self.scores, self.admissible.actions)

    def ready(self, t: int) -> bool:
        return bool(t < self.clock[REFIT_AT] and self.memory.room() >= self.admissible.actions + 4)

    def parameters(self) -> tuple[Floats, ...]:
        # The weights stand still between refits, which must not pass for convergence.
        return self.policies.champion.weights, self.memory.used.astype(float)

    def serviced(self, t: int) -> "BatchLearner":
        rng = np.random.default_rng([t, abs(int(self.clock[ENTROPY]))])
        with one_blas_thread():
            learner = self._replace(memory=self.memory.thinned(rng))
            if t >= self.clock[REFIT_AT]:
                learner = learner._refitted(t, rng)
        return learner._with_room()

    def taught(self, rows: Floats, t: int, seed: int) -> "BatchLearner":
        """Python only: itself after learning from logged transitions, laid out by ``core.rows``."""
        rng, learner = np.random.default_rng([t, seed, len(rows)]), self
        with one_blas_thread():
            learner = learner._replace(memory=learner.memory.with_log(rows, rng))
            for _ in range(_REFITS_OF_A_LOG):
                learner = learner._refitted(t, rng)
        learner.clock[SCOUT_UNTIL] = t
        return learner._with_room()

    def _with_room(self) -> "BatchLearner":
        room = self.admissible.actions + 4 + min(max(int(self.memory.used[0]), 256), KEPT // 2)
        return self._replace(memory=self.memory.keeping(slice(None), room))

    def _refitted(self, t: int, rng: np.random.Generator) -> "BatchLearner":
        """Learn from everything in memory, and plan the steps until the next refit."""
        data, period = Experience(self.memory, rng), next_milestone(t) - t
        # Until some step has paid or ended differently from the rest, there is nothing to exploit.
        clueless = is_monotonous(data.rewards, data.terminated)
        scouting = period if clueless else min(math.ceil(_SCOUTING * period), _LONGEST_SCOUTING)
        method, policies = self.method.refit(data, self.policies, rng)
        clock = self.clock.copy()
        clock[REFIT_AT], clock[SCOUT_UNTIL] = t + period, t + scouting
        return self._replace(method=method, policies=policies, clock=clock)

    def check(self) -> None:
        check_saved(0 <= self.clock[HELD] < self.admissible.actions, "held action")
