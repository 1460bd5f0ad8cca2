"""Incremental actor-critic (Cheng, Feng and Wang, 2013; Yang, 2014).

The critic learns from each step first. The actor then climbs along the TD error that is left
under the critic's new weights.
"""

import math
from typing import NamedTuple, cast

import numpy as np

from fewstep.agents.actor_critic.actors import Actor
from fewstep.agents.actor_critic.curiosity import Curiosity
from fewstep.agents.actor_critic.gradients import Score
from fewstep.core.admissible import Admissible, restrict
from fewstep.core.arrays import Flags, Floats, State
from fewstep.core.choice import sample, softmax
from fewstep.core.formula import Formula, formula_of
from fewstep.core.jit import part
from fewstep.core.learner import NO_ACTION, Serviceable
from fewstep.core.rng import Rng
from fewstep.core.task import Transition
from fewstep.core.vectors import Vector, dot
from fewstep.critics.base import Estimator, Sample
from fewstep.critics.traces import Trace
from fewstep.features.base import SPARE, SPARE_NEXT, Encoder

_LARGEST_RATIO = 2.0
_RECENCY_SCALE = 1000.0


@part(
    saved=["features", "critic", "actor", "curiosity", "trace", "mirror_trace"],
    saved_as={"scaled": "features_scaled", "errors": "error_moments", "policy": "pending_policy"},
)
class ActorCriticLearner(NamedTuple):
    features: Encoder
    admissible: Admissible
    critic: Estimator
    actor: Actor
    curiosity: Curiosity
    trace: Trace
    mirror_trace: Trace
    gamma: float
    lam: float
    recency: int
    normalised: bool
    scaled: Flags  # whether the features have found their scale
    errors: Floats  # their count and their sum of squares
    policy: Floats  # π(· | s) as it was when the pending action was drawn
    spare: Floats

    def begin(self, state: State, t: int) -> None:
        self.trace.clear()
        self.mirror_trace.clear()
        self.features.encode(state, t & 1)

    def act(self, state: State, t: int, rng: Rng) -> int:
        self.probabilities(self.features.recall(state, t & 1), state, self.policy)
        return sample(self.policy, self.admissible.actions, rng.uniform())

    def action_at(self, state: State, level: int) -> int:
        return level

    def learn(self, step: Transition, t: int, rng: Rng) -> tuple[float, int]:
        self.scaled[0] = self.features.notice(step.successor)
        x = self.features.recall(step.state, t & 1)
        x_next = self.features.encode(step.successor, (t + 1) & 1)
        self.curiosity.notice(x, step.terminated)
        self.trace.fade(self.gamma * self.lam)
        error = self.update(step, x, x_next, self.trace.visit(x), self.policy, 1.0, t, rng)
        return error, NO_ACTION

    def backup(self, step: Transition, t: int, rng: Rng) -> None:
        """Every action of the state is backed up, so weighing each by π keeps this on-policy."""
        x = self.features.encode(step.state, SPARE)
        x_next = self.features.encode(step.successor, SPARE_NEXT)
        self.probabilities(x, step.state, self.spare)
        self.update(step, x, x_next, x, self.spare, self.spare[int(step.action)], t, rng)

    def reflect(self, step: Transition, real_action: int, t: int, rng: Rng) -> None:
        """The mirrored action was drawn with the real one's probability: a ratio corrects that."""
        x = self.features.encode(step.state, SPARE)
        x_next = self.features.encode(step.successor, SPARE_NEXT)
        self.probabilities(x, step.state, self.spare)
        chance: float = self.spare[int(step.action)]
        ratio = min(chance / max(self.policy[real_action], 1e-300), _LARGEST_RATIO)
        self.mirror_trace.fade(self.gamma * self.lam)
        self.update(step, x, x_next, self.mirror_trace.visit(x), self.spare, ratio, t, rng)
        self.mirror_trace.fade(min(ratio, 1.0))

    def update(
        self,
        step: Transition,
        x: Vector,
        x_next: Vector,
        z: Vector,
        policy: Floats,
        share: float,
        t: int,
        rng: Rng,
    ) -> float:
        if not self.scaled[0]:
            return 0.0  # Least squares would never forget features that then changed.
        sample = Sample(x, step.reward, 0.0 if step.terminated else self.gamma, x_next)
        self.critic.update(sample, z, share * self.emphasis(t), t, rng)
        error = sample.error(self.critic.weights)
        score = Score(x, step.action, policy, self.admissible.actions, self.features.size)
        bonus = 0.0 if step.terminated else self.curiosity.gain(x, x_next)
        self.actor.improve(score, error / self.unit(error, share) + bonus, share, t)
        return error

    def emphasis(self, t: int) -> float:
        """Later steps count for more, since earlier ones followed a policy that has changed."""
        weight = 1.0
        for _ in range(self.recency):
            weight *= 1.0 + t / _RECENCY_SCALE
        return weight

    def unit(self, error: float, share: float) -> float:
        """The root mean square of the TD errors so far, which frees the actor of their scale."""
        if not self.normalised:
            return 1.0
        self.errors[0] += share
        self.errors[1] += share * error * error
        return math.sqrt(self.errors[1] / self.errors[0]) if self.errors[1] > 0.0 else 1.0

    def probabilities(self, x: Vector, state: State, policy: Floats) -> None:
        self.actor.prefer(x, state, policy)
        restrict(policy, self.admissible, state)
        softmax(policy, self.admissible.actions, 1.0)

    def score(self, state: State, scores: Floats) -> None:
        self.actor.prefer(self.features.encode(state, SPARE), state, scores)

    def value(self, state: State, admissible: Admissible) -> float:
        return dot(self.features.encode(state, SPARE), self.critic.weights)

    def ready(self, t: int) -> bool:
        return self.critic.ready()

    def serviced(self, t: int) -> ActorCriticLearner:
        return self._replace(critic=cast(Estimator, cast(Serviceable, self.critic).serviced(t)))

    def parameters(self) -> tuple[Floats, ...]:
        return self.critic.weights, self.actor.theta

    def formula(self) -> Formula:
        """A fixed policy has no weights, and scores all actions alike."""
        weights = np.resize(self.actor.theta, (self.admissible.actions, self.features.size))
        return formula_of(self.features) | {"weights": weights.T}
