"""Models that follow a run step by step, inside the compiled loop."""

from typing import Any, Protocol

from fewstep.core.arrays import Action, State
from fewstep.core.jit import jitable
from fewstep.core.model import Model
from fewstep.core.rng import Rng
from fewstep.core.task import Transition


class Counterfactual(Model, Protocol):
    """A model of what else might have happened in one real step.

    Where it can tell that step's disturbance, it draws no other (Buesing et al., 2019).
    """

    def knows(self, state: State, action: Action) -> bool:
        """Whether it has any evidence about this pair."""


class OnlineModel(Protocol):
    def observe(self, step: Transition, disturbance: Any) -> Counterfactual:
        """See a real step, to learn from it or to be checked against it."""


@jitable
def imagined(model: Model, state: State, action: Action, rng: Rng) -> Transition:
    successor, reward, terminated = model.outcome(state, action, model.disturbance(state, rng))
    return Transition(state, action, reward, successor, terminated, False)
