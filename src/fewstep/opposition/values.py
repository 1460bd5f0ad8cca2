"""Where type-2 opposition reads its values: the learner itself, or a smooth fit to it."""

from typing import NamedTuple, Protocol

import numpy as np

from fewstep.core.admissible import restrict
from fewstep.core.arrays import Floats, State
from fewstep.core.choice import highest
from fewstep.core.jit import part
from fewstep.core.learner import Learner
from fewstep.core.task import Task
from fewstep.core.vectors import add, dot, squared_length
from fewstep.features import Encoder, choose_features
from fewstep.features.scaling import dimensions_of

_FITTING_RATE = 0.2


class Values(Protocol):
    def notice(self, learner: Learner, state: State, action: int) -> None: ...

    def of_state(self, learner: Learner, state: State) -> float: ...

    def of_actions(self, learner: Learner, state: State, values: Floats) -> None: ...


@part
class OwnValues(NamedTuple):
    def notice(self, learner: Learner, state: State, action: int) -> None:
        pass

    def of_state(self, learner: Learner, state: State) -> float:
        return learner.value(state, learner.admissible)

    def of_actions(self, learner: Learner, state: State, values: Floats) -> None:
        learner.score(state, values)


@part(saved=["features", "weights"])
class FittedValues(NamedTuple):
    """A linear fit to the learner's values where it has been, which covers where it has not."""

    features: Encoder
    weights: Floats
    scratch: Floats

    def notice(self, learner: Learner, state: State, action: int) -> None:
        self.features.notice(state)
        x, weights = self.features.encode(state, 0), self.weights[action]
        learner.score(state, self.scratch)
        error = self.scratch[action] - dot(x, weights)
        add(weights, _FITTING_RATE * error / squared_length(x), x)

    def of_state(self, learner: Learner, state: State) -> float:
        self.of_actions(learner, state, self.scratch)
        restrict(self.scratch, learner.admissible, state)
        return highest(self.scratch, len(self.scratch))

    def of_actions(self, learner: Learner, state: State, values: Floats) -> None:
        x = self.features.encode(state, 0)
        for action in range(len(values)):
            values[action] = dot(x, self.weights[action])


def fitted_values(task: Task) -> FittedValues:
    few = dimensions_of(task.observations) <= 4
    features = choose_features("radial" if few else "fourier", task.observations, dense=True)
    encoder = features.build(task.observations)
    return FittedValues(encoder, np.zeros((task.actions, encoder.size)), np.zeros(task.actions))
