"""The settings of ``auto`` and ``lspi``."""

from typing import ClassVar, Self

import numpy as np

from fewstep.agents.batch.actions import Actions, probe_count
from fewstep.agents.batch.imagination import Imagination
from fewstep.agents.batch.learner import BatchLearner, Method
from fewstep.agents.batch.lspi import PolicyIteration
from fewstep.agents.batch.memory import empty_memory
from fewstep.agents.batch.policy import Policies, blank_policy
from fewstep.agents.batch.schedule import next_milestone
from fewstep.agents.batch.tabular import table_learner
from fewstep.core import limits
from fewstep.core.arrays import Floats
from fewstep.core.learner import Learner
from fewstep.core.settings import fraction, number, settings, whole
from fewstep.core.task import Countable, Task
from fewstep.opposition import Opposition, as_opposition

_MOST_PROBES, _MOST_BLOCKS, _MOST_PAIRS = 256, 125, 10_000_000


@settings
class Auto:
    """The default agent: fit a model by least squares, and practise in it.

    ``effort`` multiplies the practice after each refit. ``epsilon`` is the chance of a random
    action on top of its purposeful exploration. With discrete observations it solves the MDP that
    its counts describe.
    """

    gamma: float = 0.99
    effort: float = 1.0
    epsilon: float = 0.01
    opposition: Opposition | str | None = None

    name: ClassVar[str] = "auto"
    learns_state_values: ClassVar[bool] = False
    remedy: ClassVar[str] = "Lower gamma."
    fine_actions: ClassVar[bool] = True

    def __post_init__(self) -> None:
        _check(self)
        number("effort", self.effort, above=0, most=100)

    def settled(self, task: Task) -> Self:
        return self

    def build(self, task: Task) -> Learner:
        if isinstance(task.observations, Countable):
            return _tabular(self, task)
        shape, continuous = task.action_shape, task.continuous_actions
        probes = probe_count(shape, continuous)
        limits.refuse_past(_MOST_PROBES, probes, "action levels", "Use a Box for a fine scale.")
        pupil = blank_policy(task.observations.size, probes)
        method = Imagination(shape, continuous, float(self.gamma), float(self.effort), pupil)
        return _batch(self, task, method, Actions(shape, continuous).spread)


@settings
class LSPI:
    """Least-squares policy iteration on all the steps so far, with no model.

    ``iterations`` caps the policy improvements in one refit. With discrete observations it is the
    same as :class:`Auto`.
    """

    gamma: float = 0.98
    iterations: int = 12
    epsilon: float = 0.05
    opposition: Opposition | str | None = None

    name: ClassVar[str] = "lspi"
    learns_state_values: ClassVar[bool] = False
    remedy: ClassVar[str] = "Lower gamma."

    def __post_init__(self) -> None:
        _check(self)
        whole("iterations", self.iterations, most=1000)

    def settled(self, task: Task) -> Self:
        return self

    def build(self, task: Task) -> Learner:
        if isinstance(task.observations, Countable):
            return _tabular(self, task)
        remedy = "The agent auto takes each action dimension by itself."
        limits.refuse_past(_MOST_BLOCKS, task.actions, "actions", remedy)
        weights = task.actions * (1 + task.observations.size)
        limits.refuse_past(limits.MATRIX_SIDE, weights, "weights (features x actions)", remedy)
        method = PolicyIteration(int(task.actions), float(self.gamma), int(self.iterations))
        return _batch(self, task, method, np.eye(task.actions))


def _check(agent: Auto | LSPI) -> None:
    fraction("gamma", agent.gamma)
    fraction("epsilon", agent.epsilon)
    as_opposition(agent.opposition)


def _tabular(agent: Auto | LSPI, task: Task) -> Learner:
    states = task.observations.size
    limits.refuse_past(_MOST_PAIRS, states * task.actions, "pairs of a state and an action")
    return table_learner(task.admissible, states, float(agent.gamma), float(agent.epsilon))


def _batch(agent: Auto | LSPI, task: Task, method: Method, spread: Floats) -> Learner:
    size = task.observations.size
    return BatchLearner(
        method,
        task.admissible,
        empty_memory(task.observations.example, task.actions),
        Policies(*(blank_policy(size, len(spread)) for _ in Policies._fields)),
        spread,
        isinstance(agent, LSPI),
        float(agent.epsilon),
        np.array([next_milestone(0), next_milestone(0), 0, 0, 0, 0]),
        np.zeros(1 + len(spread)),
        np.zeros(task.actions),
    )
