"""Actors: the policy half of an actor-critic.

A Gibbs actor has π(a | s) ∝ exp θ'φ(s, a), with one block of features for each action. Its score
function is ψ = ∇ log π(a | s) = Σ_b (1[b = a] - π(b | s)) φ(s, b).
"""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fewstep.core import limits
from fewstep.core.arrays import Floats, State
from fewstep.core.elementary import clip
from fewstep.core.errors import SettingError
from fewstep.core.jit import fixed_if_small, jitable, part
from fewstep.core.policies import policy_table
from fewstep.core.settings import number, one_of, settings
from fewstep.core.task import Countable, Task
from fewstep.core.vectors import Dense, Paired, Vector, add, dot, fill, squared_length
from fewstep.critics.linear_algebra import Inverse, inverse_from
from fewstep.schedules import Rate, Schedule, rate

_NATURAL_UP_TO = 512  # A natural step costs the square of the number of policy weights.
_DEFAULT_BETA = {"natural": 10.0, "plain": 0.3}


class Actor(Protocol):
    @property
    def theta(self) -> Floats: ...

    def prefer(self, x: Vector, state: State, preferences: Floats) -> None:
        """Write each action's log-probability, up to a constant."""

    def improve(self, x: Vector, action: int, policy: Floats, error: float, t: int) -> None:
        """Learn from the TD ``error`` of an ``action`` drawn with the probabilities ``policy``."""


@settings
class Gibbs:
    """θ += β δ ψ, or with the ``"natural"`` gradient θ += β δ G ψ, where G = (kI + Σψψ')⁻¹.

    By default the gradient is natural for up to 512 weights. If ``normalised``, δ is measured in
    units of the largest reward seen, a plain step is divided by x'x, and no step changes the
    log-probability of the action taken by more than about ``bound``.
    """

    beta: Schedule | None = None
    gradient: str | None = None
    normalised: bool = True
    bound: float = 1.0
    damping: float = 0.1

    def __post_init__(self) -> None:
        rate("beta", 0.0 if self.beta is None else self.beta)
        one_of("gradient", self.gradient or "plain", _DEFAULT_BETA)
        number("bound", self.bound, above=0)
        number("damping", self.damping, above=0)

    def settled(self, size: int, task: Task) -> "Gibbs":
        gradient = self.gradient or (
            "natural" if size * task.actions <= _NATURAL_UP_TO else "plain"
        )
        beta = _DEFAULT_BETA[gradient] if self.beta is None else self.beta
        return Gibbs(beta, gradient, self.normalised, self.bound, self.damping)

    def build(self, size: int, task: Task) -> Actor:
        weights, beta = size * task.actions, rate("beta", self.beta or 0.0)
        limits.refuse_past(limits.TABLE_ENTRIES, weights, "weights (features x actions)")
        direction: _Direction = _PlainGradient(bool(self.normalised), float(self.bound))
        if self.gradient == "natural":
            fisher = inverse_from(
                fixed_if_small(weights), 1 / self.damping, "Use a plain gradient."
            )
            bound = float(self.bound) if self.normalised else np.inf
            direction = _NaturalGradient(fisher, bound, np.zeros(weights))
        return _Gibbs(np.zeros(weights), task.actions, beta, direction)


@settings
class FixedPolicy:
    """A policy that does not learn, which leaves the critic to evaluate it.

    ``table`` gives each discrete state an action's number or a row of probabilities. Without it,
    every admissible action is equally likely.
    """

    table: ArrayLike | None = None

    normalised = False

    def settled(self, size: int, task: Task) -> "FixedPolicy":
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


class _Direction(Protocol):
    def climb(
        self, theta: Floats, x: Vector, action: int, policy: Floats, actions: int, step: float
    ) -> None: ...


@jitable
def _add_score(
    into: Floats, scale: float, x: Vector, action: int, policy: Floats, actions: int
) -> None:
    """into += scale ψ"""
    for other in range(actions):
        add(into, scale * (1.0 * (other == action) - policy[other]), Paired(x, other, actions))


@part
class _PlainGradient(NamedTuple):
    normalised: bool
    bound: float

    def climb(
        self, theta: Floats, x: Vector, action: int, policy: Floats, actions: int, step: float
    ) -> None:
        if self.normalised:
            step = clip(step, self.bound) / squared_length(x)
        _add_score(theta, step, x, action, policy, actions)


@part
class _NaturalGradient(NamedTuple):
    fisher: Inverse
    bound: float
    score: Floats

    def climb(
        self, theta: Floats, x: Vector, action: int, policy: Floats, actions: int, step: float
    ) -> None:
        fill(self.score, self.fisher.size, 0.0)
        _add_score(self.score, 1.0, x, action, policy, actions)
        natural = self.fisher.include(Dense(self.score, self.fisher.size), self.score, 1.0, 1.0)
        change = abs(step * dot(natural, self.score))
        add(theta, step * (self.bound / change if change > self.bound else 1.0), natural)


@part
class _Gibbs(NamedTuple):
    theta: Floats
    actions: int
    beta: Rate
    direction: _Direction

    def prefer(self, x: Vector, state: State, preferences: Floats) -> None:
        for action in range(self.actions):
            preferences[action] = dot(Paired(x, action, self.actions), self.theta)

    def improve(self, x: Vector, action: int, policy: Floats, error: float, t: int) -> None:
        self.direction.climb(self.theta, x, action, policy, self.actions, self.beta.at(t) * error)


@part
class _Uniform(NamedTuple):
    theta: Floats

    def prefer(self, x: Vector, state: State, preferences: Floats) -> None:
        fill(preferences, len(preferences), 0.0)

    def improve(self, x: Vector, action: int, policy: Floats, error: float, t: int) -> None:
        pass


@part(rebuilt=["log_policy"])
class _Tabled(NamedTuple):
    theta: Floats
    log_policy: Floats

    def prefer(self, x: Vector, state: State, preferences: Floats) -> None:
        for action in range(len(preferences)):
            preferences[action] = self.log_policy[state, action]

    def improve(self, x: Vector, action: int, policy: Floats, error: float, t: int) -> None:
        pass
