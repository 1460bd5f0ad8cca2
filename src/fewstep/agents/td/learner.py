"""Q-learning, Sarsa and their relatives, as one learner.

With x = φ(s, a) and Q(s, a) = w'x, each step has three parts. The *target* values the successor as
Q̂(s'), the *trace* z ← γλz + x says which weights are eligible, and the *update* moves them. A table
is the case of one-hot features.
"""

from typing import NamedTuple

from fewstep.agents.td.exploration import Explorer
from fewstep.agents.td.targets import Target
from fewstep.agents.td.updates import Backup, Update
from fewstep.core.admissible import Admissible, restrict
from fewstep.core.arrays import Floats, State
from fewstep.core.choice import highest
from fewstep.core.formula import Formula, formula_of
from fewstep.core.jit import part
from fewstep.core.learner import NO_ACTION
from fewstep.core.rng import Rng
from fewstep.core.task import Transition
from fewstep.core.vectors import Paired, Vector, dot
from fewstep.critics.traces import Trace
from fewstep.features.base import SPARE, SPARE_NEXT, Encoder


@part(
    saved=["features", "trace"],
    saved_as={"target": "", "update": "", "weights": "action_values", "values": "pending_values"},
)
class TDLearner(NamedTuple):
    features: Encoder
    admissible: Admissible
    target: Target
    explorer: Explorer
    trace: Trace
    update: Update
    gamma: float
    lam: float
    weights: Floats
    values: Floats  # Q(s, ·) as it was when the pending action was chosen
    spare: Floats

    def begin(self, state: State, t: int) -> None:
        self.trace.clear()
        self.features.encode(state, t & 1)

    def act(self, state: State, t: int, rng: Rng) -> int:
        self.evaluate(self.features.recall(state, t & 1), self.values)
        restrict(self.values, self.admissible, state)
        return self.explorer.choose(self.values, self.admissible.actions, t, rng)

    def action_at(self, state: State, level: int) -> int:
        return level

    def learn(self, step: Transition, t: int, rng: Rng) -> tuple[float, int]:
        self.features.notice(step.successor)
        x = Paired(self.features.recall(step.state, t & 1), step.action, self.admissible.actions)
        x_next = self.features.encode(step.successor, (t + 1) & 1)
        if not self.target.follows(self.values, self.admissible.actions, step.action):
            self.trace.clear()
        self.trace.fade(self.gamma * self.lam)
        z = self.trace.visit(x)
        backup, next_action = self.valued(step, x, x_next, t, rng)
        return self.update.apply(self.weights, backup, z, t, rng), next_action

    def backup(self, step: Transition, t: int, rng: Rng) -> None:
        x = Paired(self.features.encode(step.state, SPARE), step.action, self.admissible.actions)
        x_next = self.features.encode(step.successor, SPARE_NEXT)
        self.update.imagine(self.weights, self.valued(step, x, x_next, t, rng)[0], t, rng)

    def reflect(self, step: Transition, real_action: int, t: int, rng: Rng) -> None:
        self.backup(step, t, rng)

    def valued(
        self, step: Transition, x: Vector, x_next: Vector, t: int, rng: Rng
    ) -> tuple[Backup, int]:
        discount, future, next_action = 0.0, 0.0, NO_ACTION
        if not step.terminated:
            self.evaluate(x_next, self.spare)
            restrict(self.spare, self.admissible, step.successor)
            discount, actions = self.gamma, self.admissible.actions
            future, next_action = self.target.bootstrap(
                x_next, self.spare, actions, self.explorer, t, rng
            )
        backup = Backup(x, step.reward, step.terminated, discount, future, x_next, self.spare)
        return backup, next_action

    def evaluate(self, x: Vector, values: Floats) -> None:
        for action in range(self.admissible.actions):
            values[action] = dot(Paired(x, action, self.admissible.actions), self.weights)

    def score(self, state: State, scores: Floats) -> None:
        self.evaluate(self.features.encode(state, SPARE), scores)

    def value(self, state: State, admissible: Admissible) -> float:
        self.score(state, self.spare)
        restrict(self.spare, admissible, state)
        return highest(self.spare, self.admissible.actions) + self.update.offset()

    def ready(self, t: int) -> bool:
        return True

    def parameters(self) -> tuple[Floats, ...]:
        return self.weights, *self.update.parameters()

    def formula(self) -> Formula:
        weights = self.weights.reshape(self.features.size, -1)
        return formula_of(self.features) | {"weights": weights}
