"""The settings of ``auto``."""

from typing import ClassVar, Self

from fewstep.agents.batch.learner import batch_learner
from fewstep.agents.batch.tabular import table_learner, without_learned_opposition
from fewstep.agents.model_based.dyna import Dyna
from fewstep.core import limits
from fewstep.core.learner import Learner
from fewstep.core.settings import fraction, number, settings
from fewstep.core.task import Countable, Task
from fewstep.features.actions import ActionFeatures, probe_count
from fewstep.opposition import Opposition, as_opposition
from fewstep.planning.linear_policy import blank_policy

_MOST_PROBES = 256


@settings
class Auto:
    """The default agent: fit a model by least squares, and improve the policy in it.

    ``effort`` multiplies the rollouts at each refit. ``epsilon`` is the chance of a random
    action on top of its purposeful exploration. With discrete observations it solves the MDP that
    its counts describe.
    """

    gamma: float = 0.99
    effort: float = 1.0
    epsilon: float = 0.01
    opposition: Opposition | str | None = None

    name: ClassVar[str] = "auto"
    learns_state_values: ClassVar[bool] = False
    interpolates_actions: ClassVar[bool] = True
    remedy: ClassVar[str] = "Lower gamma."

    def __post_init__(self) -> None:
        fraction("gamma", self.gamma)
        fraction("epsilon", self.epsilon)
        number("effort", self.effort, above=0, most=100)
        as_opposition(self.opposition)

    def settled(self, task: Task) -> Self:
        return without_learned_opposition(self, task)

    def build(self, task: Task) -> Learner:
        if isinstance(task.observations, Countable):
            return table_learner(task, self.gamma, self.epsilon)
        probes = probe_count(task.action_space)
        limits.refuse_past(_MOST_PROBES, probes, "action levels", "Use a Box for a fine scale.")
        blank = blank_policy(task.observations.size, probes)
        method = Dyna(float(self.gamma), float(self.effort), blank)
        spread = ActionFeatures(task.action_space).spread
        return batch_learner(task, method, spread, self.epsilon, scores_are_values=False)
