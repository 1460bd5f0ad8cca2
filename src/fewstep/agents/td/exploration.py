"""How a learner of action values chooses while it trains."""

from typing import NamedTuple, Protocol

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.choice import LOWEST, any_reaching, highest, sample, softmax
from fewstep.core.jit import part
from fewstep.core.rng import Rng
from fewstep.core.settings import settings
from fewstep.schedules import Rate, Schedule, rate


class Explorer(Protocol):
    def choose(self, values: Floats, actions: int, t: int, rng: Rng) -> int:
        """An action whose value is above minus infinity. ``values`` is left as it was."""

    def expected(self, values: Floats, actions: int, t: int) -> float:
        """The mean value of what ``choose`` would choose."""


@settings
class EpsilonGreedy:
    """With probability ε any admissible action, and otherwise one of the best."""

    epsilon: Schedule = 0.1

    def __post_init__(self) -> None:
        self.build(1)

    def build(self, actions: int) -> Explorer:
        return _EpsilonGreedy(rate("epsilon", self.epsilon, most=1))


@settings
class Softmax:
    """Each action with a probability in proportion to exp(Q / temperature)."""

    temperature: Schedule = 1.0

    def __post_init__(self) -> None:
        self.build(1)

    def build(self, actions: int) -> Explorer:
        return _Softmax(rate("temperature", self.temperature), np.zeros(actions))


@part
class _EpsilonGreedy(NamedTuple):
    epsilon: Rate

    def choose(self, values: Floats, actions: int, t: int, rng: Rng) -> int:
        draw = rng.uniform()
        bar = min(highest(values, actions), LOWEST if draw < self.epsilon.at(t) else -LOWEST)
        # The draw's leading bits have decided whether to explore, and its last ones pick.
        return any_reaching(values, actions, bar, draw * 2.0**24 - np.floor(draw * 2.0**24))

    def expected(self, values: Floats, actions: int, t: int) -> float:
        best, shortfall, admissible = highest(values, actions), 0.0, 0
        for action in range(actions):
            if values[action] >= LOWEST:
                shortfall += best - values[action]
                admissible += 1
        return best - self.epsilon.at(t) * shortfall / max(admissible, 1)


@part
class _Softmax(NamedTuple):
    temperature: Rate
    probabilities: Floats

    def choose(self, values: Floats, actions: int, t: int, rng: Rng) -> int:
        self.weigh(values, actions, t)
        return sample(self.probabilities, actions, rng.uniform())

    def expected(self, values: Floats, actions: int, t: int) -> float:
        self.weigh(values, actions, t)
        total = 0.0
        for action in range(actions):
            if values[action] >= LOWEST:
                total += self.probabilities[action] * values[action]
        return total

    def weigh(self, values: Floats, actions: int, t: int) -> None:
        for action in range(actions):
            self.probabilities[action] = values[action]
        softmax(self.probabilities, actions, 1.0 / max(self.temperature.at(t), 1e-300))
