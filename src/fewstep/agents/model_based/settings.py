"""The settings of ``auto``."""

from collections.abc import Collection
from typing import ClassVar, Self

import numpy as np

from fewstep.agents.batch.learner import BatchLearner, batch_learner
from fewstep.agents.batch.tabular import TableLearner, table_learner, without_learned_opposition
from fewstep.agents.levels import layers_of, on_levels
from fewstep.agents.model_based.dyna import Dyna
from fewstep.agents.model_based.measurements import (
    are_measurements,
    as_points,
    may_be_measured,
    on_points,
    task_of_points,
)
from fewstep.core import limits
from fewstep.core.errors import SettingError
from fewstep.core.learner import Learner
from fewstep.core.settings import fraction, number, settings, whole
from fewstep.core.task import Countable, Task
from fewstep.features.actions import ActionFeatures, probe_count
from fewstep.opposition import Opposition, as_opposition
from fewstep.planning.linear_policy import blank_policy

_MOST_PROBES = 256
_JUDGED_AT = 200, 500, 1000  # the refits at which a table may give way


def checked_history(history: int | str) -> int | str:
    if isinstance(history, str) and history == "auto":
        return history
    return whole('history, unless it is "auto",', history, least=0, most=limits.LONGEST_HISTORY)


@settings
class Auto:
    """The default agent: learn a model, and improve the policy in it.

    It begins with ridge regression. Neural ``networks`` take over for most continuous actions and
    hard tasks; ``False`` forbids them, and ``True`` uses them from the start.
    They ``lengthen`` their horizon as the steps go by, which by default they do unless ``gamma``
    has been changed. ``effort`` multiplies the work at each refit. ``epsilon`` is the chance of a
    random action while a linear policy acts. With discrete observations it solves the MDP that its
    counts describe. With a ``history`` of so many steps, or "auto", its policy has a memory.
    """

    gamma: float = 0.99
    effort: float = 1.0
    epsilon: float = 0.01
    opposition: Opposition | str | None = None
    networks: bool | None = None
    lengthen: bool | None = None
    history: int | str = 0

    name: ClassVar[str] = "auto"
    learns_state_values: ClassVar[bool] = False
    interpolates_actions: ClassVar[bool] = True
    remedy: ClassVar[str] = "Lower gamma."

    def __post_init__(self) -> None:
        fraction("gamma", self.gamma)
        fraction("epsilon", self.epsilon)
        number("effort", self.effort, above=0, most=100)
        as_opposition(self.opposition)
        object.__setattr__(self, "history", checked_history(self.history))
        for name in ("networks", "lengthen"):
            if not isinstance(given := getattr(self, name), bool | None):
                raise SettingError(f"{name} must be true or false, not {given!r}.")

    def settled(self, task: Task) -> Self:
        return without_learned_opposition(self, task)

    def build(self, task: Task) -> Learner:
        if isinstance(task.observations, Countable):
            return table_learner(task, self.gamma, self.epsilon)
        if self.networks or not task.action_space.is_cut:
            return self._with_networks(task)
        return self._linear(task)[1]

    def build_for(self, task: Task, saved: Collection[str]) -> Learner:
        if not isinstance(task.observations, Countable):
            return self._with_networks(task) if "contest" in saved else self._linear(task)[1]
        if "buffer.rows" not in saved:
            return self.build(task)
        return on_levels(on_points(self.build_for(task_of_points(task), saved), task), task)

    def successor(self, task: Task, learner: Learner, t: int) -> Learner:
        """A table gives way if its readings prove to be measurements."""
        table = layers_of(learner)[-1]
        if not (isinstance(table, TableLearner) and t in _JUDGED_AT and may_be_measured(task)):
            return learner
        steps, points = as_points(table.counts.transitions(), task), task_of_points(task)
        if not are_measurements(steps) or probe_count(points.action_space) > _MOST_PROBES:
            return learner
        linear = self._linear(points)[1].holding(steps, np.random.default_rng(t))
        return on_levels(on_points(linear.serviced(t), task), task)

    def _with_networks(self, task: Task) -> Learner:
        if self.networks is False:
            raise SettingError("So many continuous actions need networks. Leave networks unset.")
        method, linear = self._linear(task)
        return method.with_networks(linear, alone=True)

    def _linear(self, task: Task) -> tuple[Dyna, BatchLearner]:
        actions = task.action_space
        probes = probe_count(actions)
        limits.refuse_past(_MOST_PROBES, probes, "action levels", "Use a Box for a fine scale.")
        lengthens = self.gamma == Auto.gamma if self.lengthen is None else self.lengthen
        flags = lengthens, self.networks is None, False, np.zeros(1, bool)
        blank = blank_policy(task.observations.size, probes)
        method = Dyna(float(self.gamma), float(self.effort), *flags, blank)
        spread = ActionFeatures(actions).spread
        return method, batch_learner(task, method, spread, self.epsilon, scores_are_values=False)
