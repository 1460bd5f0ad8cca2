"""Letting a learner that picks among levels take real vectors for actions."""

from typing import NamedTuple, cast

import numpy as np

from fewstep.agents.offline import OfflineLearner
from fewstep.core.actions import Grid
from fewstep.core.admissible import Admissible
from fewstep.core.arrays import Action, Floats, State
from fewstep.core.formula import Formula, formula_of
from fewstep.core.jit import part
from fewstep.core.learner import Learner, Serviceable
from fewstep.core.rng import Rng
from fewstep.core.rows import Transitions
from fewstep.core.task import Task, Transition, rounded


def on_levels(learner: Learner, task: Task) -> Learner:
    actions = task.action_space
    return _OnLevels(learner, task.admissible, actions.grid) if actions.is_vector else learner


def layers_of(learner: Learner) -> list[Learner]:
    """It and every learner that it wraps, from the outside in."""
    inner = getattr(learner, "learner", None)
    return [learner] if inner is None else [learner, *layers_of(inner)]


@part(saved_as={"learner": ""})
class _OnLevels(NamedTuple):
    """The learner is told of the level nearest to the action that was really taken."""

    learner: Learner
    admissible: Admissible
    levels: Grid

    def begin(self, state: State, t: int) -> None:
        self.learner.begin(state, t)

    def act(self, state: State, t: int, rng: Rng) -> Action:
        return self.levels.action(self.learner.act(state, t, rng))

    def action_at(self, state: State, level: int) -> Action:
        return self.levels.action(level)

    def learn(self, step: Transition, t: int, rng: Rng) -> tuple[float, int]:
        return self.learner.learn(rounded(step, self.levels), t, rng)

    def backup(self, step: Transition, t: int, rng: Rng) -> None:
        self.learner.backup(rounded(step, self.levels), t, rng)

    def reflect(self, step: Transition, real_action: Action, t: int, rng: Rng) -> None:
        self.learner.reflect(rounded(step, self.levels), self.levels.nearest(real_action), t, rng)

    def score(self, state: State, scores: Floats) -> None:
        self.learner.score(state, scores)

    def value(self, state: State, admissible: Admissible) -> float:
        return self.learner.value(state, admissible)

    def ready(self, t: int) -> bool:
        return self.learner.ready(t)

    def serviced(self, t: int) -> _OnLevels:
        return self._replace(learner=cast(Learner, cast(Serviceable, self.learner).serviced(t)))

    def fitted_to(self, steps: Transitions, rng: np.random.Generator) -> _OnLevels:
        levelled = steps._replace(actions=self.levels.place(steps.actions.T).astype(np.int64))
        return self._replace(learner=cast(OfflineLearner, self.learner).fitted_to(levelled, rng))

    def parameters(self) -> tuple[Floats, ...]:
        return self.learner.parameters()

    def formula(self) -> Formula:
        return formula_of(self.learner)
