"""Whole-numbered observations that turn out to be measurements, such as a stock of goods.

A table learns each state by itself. That is right for the cells of a maze, which a step leaves for
a neighbour. A reading that moves by many different amounts is a quantity, and its neighbouring
values behave alike, so ``auto`` then goes on as if it were continuous.
"""

import dataclasses
from typing import NamedTuple, cast

import numpy as np

from fewstep.core.actions import Actions
from fewstep.core.admissible import Admissible, OneMask
from fewstep.core.arrays import Flags, Floats, State
from fewstep.core.jit import part, replaced
from fewstep.core.learner import Learner, Serviceable
from fewstep.core.rng import Rng
from fewstep.core.rows import Transitions
from fewstep.core.task import Continuous, Countable, Task, Transition

_SMALL_TABLE = 2000  # pairs; a few thousand steps fill it anyway
_VARIETY = 1.5  # nats; a reading that moves by at most one has no more than 1.1


def may_be_measured(task: Task) -> bool:
    space = task.observations
    return (
        isinstance(space, Countable) and space.ordered and space.size * task.actions > _SMALL_TABLE
    )


def as_points(steps: Transitions, task: Task) -> Transitions:
    shape = cast(Countable, task.observations).shape
    states, successors = (
        np.column_stack(np.unravel_index(numbers[:, 0].astype(np.int64), shape)).astype(float)
        for numbers in (steps.states, steps.successors)
    )
    return steps._replace(states=states, successors=successors)


def are_measurements(points: Transitions) -> bool:
    """Whether the changes of some reading have a high entropy."""
    changes = (points.successors - points.states)[~points.terminated]
    shares = (np.unique(own, return_counts=True)[1] / max(len(own), 1) for own in changes.T)
    return any(-(own * np.log(own)).sum() > _VARIETY for own in shares)


def task_of_points(task: Task) -> Task:
    """The same task with a point for each state, and a whole number for each level of an action."""
    sizes, levels = np.array(cast(Countable, task.observations).shape), task.action_space.shape
    last = np.array(levels) - 1.0
    return dataclasses.replace(
        task,
        observations=Continuous(np.zeros(len(sizes)), sizes - 1.0),
        admissible=OneMask(task.actions, np.zeros(task.actions, bool)),
        action_space=Actions(0 * last, last, np.ones(len(levels), bool), levels),
    )


def on_points(learner: Learner, task: Task) -> Learner:
    """``learner`` was built for ``task_of_points(task)``."""
    shape, mask = cast(Countable, task.observations).shape, cast(OneMask, learner.admissible)
    return _OnPoints(learner, task.admissible, mask.forbidden, shape, (0.0,) * len(shape))


@part(saved_as={"learner": ""})
class _OnPoints(NamedTuple):
    learner: Learner
    admissible: Admissible
    forbidden: Flags  # the inner learner's mask
    shape: tuple[int, ...]
    example: State

    def point(self, state: int) -> State:
        """The state's readings. The inner learner is also given its mask."""
        for level in range(self.admissible.actions):
            self.forbidden[level] = not self.admissible.allows(state, level)
        point, rest = self.example, state
        for d in range(len(self.shape) - 1, -1, -1):
            point, rest = replaced(point, d, rest % self.shape[d]), rest // self.shape[d]
        return point

    def seen(self, step: Transition) -> Transition:
        state, action, reward, successor, terminated, truncated = step
        return Transition(
            self.point(state), action, reward, self.point(successor), terminated, truncated
        )

    def begin(self, state: int, t: int) -> None:
        self.learner.begin(self.point(state), t)

    def act(self, state: int, t: int, rng: Rng) -> int:
        return int(self.learner.act(self.point(state), t, rng))

    def action_at(self, state: int, level: int) -> int:
        return level

    def learn(self, step: Transition, t: int, rng: Rng) -> tuple[float, int]:
        return self.learner.learn(self.seen(step), t, rng)

    def backup(self, step: Transition, t: int, rng: Rng) -> None:
        self.learner.backup(self.seen(step), t, rng)

    def reflect(self, step: Transition, real_action: int, t: int, rng: Rng) -> None:
        self.backup(step, t, rng)

    def score(self, state: int, scores: Floats) -> None:
        self.learner.score(self.point(state), scores)

    def value(self, state: int, admissible: Admissible) -> float:
        return self.learner.value(self.point(state), self.learner.admissible)

    def ready(self, t: int) -> bool:
        return self.learner.ready(t)

    def serviced(self, t: int) -> _OnPoints:
        return self._replace(learner=cast(Learner, cast(Serviceable, self.learner).serviced(t)))

    def parameters(self) -> tuple[Floats, ...]:
        return self.learner.parameters()
