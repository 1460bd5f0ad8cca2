"""Actors: the policy half of an actor-critic.

A Gibbs actor has π(a | s) ∝ exp θ'φ(s, a), with one block of features for each action.
"""

import dataclasses
import math
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fewstep.agents.actor_critic.gradients import Gradient, PlainGradient, Score, natural_gradient
from fewstep.core import limits
from fewstep.core.arrays import Floats, State
from fewstep.core.choice import highest
from fewstep.core.errors import SettingError
from fewstep.core.jit import part
from fewstep.core.policies import policy_table
from fewstep.core.settings import number, one_of, settings
from fewstep.core.task import Countable, Task
from fewstep.core.vectors import Vector, dot, fill
from fewstep.schedules import Rate, Schedule, rate

_NATURAL_UP_TO = 512  # A natural step costs the square of the number of policy weights.
_DEFAULTS = {"natural": (7.0, 0.09), "plain": (0.2, 1.0)}  # beta and bound


class Actor(Protocol):
    @property
    def theta(self) -> Floats: ...

    def prefer(self, x: Vector, state: State, preferences: Floats) -> None:
        """Write each action's log-probability, up to a constant."""

    def improve(self, score: Score, error: float, share: float, t: int) -> None:
        """Learn from an action's TD ``error``, counting it as ``share`` of a real step."""


@settings
class Gibbs:
    """θ += β δ ψ, or with the ``"natural"`` gradient θ += β δ G ψ, where G = (kI + Σψψ')⁻¹.

    By default the gradient is natural for up to 512 weights. If ``normalised``, δ is measured in
    units of its own root mean square, a plain step is divided by x'x, and no step changes the
    log-probability of the action taken by more than about ``bound``. ``damping`` is k. ``entropy``
    adds that much times log(max π / π(a)) to δ, which keeps other actions from dying out.
    """

    beta: Schedule | None = None
    gradient: str | None = None
    normalised: bool = True
    bound: float | None = None
    damping: float = 0.1
    entropy: float = 0.1

    def __post_init__(self) -> None:
        rate("beta", 0.0 if self.beta is None else self.beta)
        one_of("gradient", self.gradient or "plain", _DEFAULTS)
        number("entropy", self.entropy, least=0)
        number("bound", 1.0 if self.bound is None else self.bound, above=0)
        number("damping", self.damping, above=0)

    def settled(self, size: int, task: Task) -> Gibbs:
        few = size * task.actions <= _NATURAL_UP_TO
        gradient = self.gradient or ("natural" if few else "plain")
        beta, bound = _DEFAULTS[gradient]
        beta_given = beta if self.beta is None else self.beta
        return dataclasses.replace(
            self, gradient=gradient, beta=beta_given, bound=self.bound or bound
        )

    def build(self, size: int, task: Task) -> Actor:
        weights, beta = size * task.actions, rate("beta", self.beta or 0.0)
        limits.refuse_past(limits.TABLE_ENTRIES, weights, "weights (features x actions)")
        bound = float(self.bound or math.inf) if self.normalised else math.inf
        gradient: Gradient = PlainGradient(bool(self.normalised), bound)
        if self.gradient == "natural":
            gradient = natural_gradient(int(size), int(task.actions), self.damping, bound)
        return _Gibbs(np.zeros(weights), size, task.actions, beta, float(self.entropy), gradient)


@settings
class FixedPolicy:
    """A policy that does not learn, which leaves the critic to evaluate it.

    ``table`` gives each discrete state an action's number or a row of probabilities. Without it,
    every admissible action is equally likely.
    """

    table: ArrayLike | None = None

    normalised = False

    def settled(self, size: int, task: Task) -> FixedPolicy:
        return self

    def build(self, size: int, task: Task) -> Actor:
        if self.table is None:
            return _Uniform(np.zeros(0))
        if not isinstance(task.observations, Countable):
            raise SettingError("A policy table needs discrete observations.")
        forbidden = getattr(task.admissible, "forbidden", False)
        table = policy_table(self.table, (task.observations.size, task.actions), forbidden)
        # A finite floor keeps the choice defined if a mask turns up later and forbids the rest.
        return _Tabled(np.zeros(0), np.log(table, where=table > 0, out=np.full(table.shape, -1e9)))


@part(saved_as={"theta": "weights", "gradient": ""})
class _Gibbs(NamedTuple):
    theta: Floats  # action by action
    features: int
    actions: int
    beta: Rate
    entropy: float
    gradient: Gradient

    def prefer(self, x: Vector, state: State, preferences: Floats) -> None:
        for action in range(self.actions):
            preferences[action] = dot(x, self.theta[np.uintp(action * self.features) :])

    def improve(self, score: Score, error: float, share: float, t: int) -> None:
        if self.entropy > 0.0:
            taken = max(score.policy[score.action], 1e-9)
            error += self.entropy * math.log(highest(score.policy, self.actions) / taken)
        self.gradient.climb(self.theta, score, self.beta.at(t) * error, share)


@part
class _Uniform(NamedTuple):
    theta: Floats

    def prefer(self, x: Vector, state: State, preferences: Floats) -> None:
        fill(preferences, len(preferences), 0.0)

    def improve(self, score: Score, error: float, share: float, t: int) -> None:
        pass


@part
class _Tabled(NamedTuple):
    theta: Floats
    log_policy: Floats

    def prefer(self, x: Vector, state: State, preferences: Floats) -> None:
        for action in range(len(preferences)):
            preferences[action] = self.log_policy[state, action]

    def improve(self, score: Score, error: float, share: float, t: int) -> None:
        pass
