"""The settings of Q-learning, Sarsa and their relatives."""

import dataclasses
from typing import ClassVar, Self

import numpy as np

from fewstep.agents.levels import on_levels
from fewstep.agents.td.exploration import EpsilonGreedy, Softmax
from fewstep.agents.td.learner import TDLearner
from fewstep.agents.td.targets import Expected, Greedy, OnPolicy, Target
from fewstep.agents.td.updates import (
    Differential,
    Double,
    SemiGradient,
    Shifted,
    TrueOnline,
    Update,
)
from fewstep.core import limits
from fewstep.core.errors import SettingError
from fewstep.core.learner import Learner
from fewstep.core.settings import fraction, number, one_of, settings
from fewstep.core.task import Task
from fewstep.critics.traces import TRACE_KINDS, NoTrace, trace_for
from fewstep.features import Features, Fourier, OneHot, RadialBasis, Tiles, choose_features
from fewstep.features.defaults import check_features
from fewstep.opposition import Opposition, as_opposition
from fewstep.schedules import Schedule, rate

_TARGETS: dict[str, Target] = {
    "greedy": Greedy(),
    "on-policy": OnPolicy(),
    "expected": Expected(),
    "double": Greedy(),  # Its update holds the second estimate, and values the successor anew.
}


@settings
class TDControl:
    """Learn action values by temporal differences.

    ``target`` is ``"greedy"`` for Q-learning, ``"on-policy"`` for Sarsa, ``"expected"`` or
    ``"double"``. ``lam=None`` keeps no trace. ``alpha`` is the share of its error that a one-step
    update removes, whatever the features. ``trace`` is by default replacing for sparse features and
    accumulating for dense ones; ``"dutch"`` makes the learner true online. ``initial`` is every
    value before learning. ``beta`` is the step size of an average reward, which is then subtracted.
    """

    target: str = "greedy"
    gamma: float = 0.99
    lam: float | None = None
    alpha: Schedule = 0.2
    exploration: EpsilonGreedy | Softmax = EpsilonGreedy()
    trace: str | None = None
    initial: float = 0.0
    features: Features | str | None = None
    opposition: Opposition | str | None = None
    beta: Schedule | None = None

    learns_state_values: ClassVar[bool] = False
    interpolates_actions: ClassVar[bool] = False
    remedy: ClassVar[str] = "Lower alpha, or lam if there is a trace."

    def __post_init__(self) -> None:
        one_of("target", self.target, _TARGETS)
        fraction("gamma", self.gamma)
        fraction("lam", 0 if self.lam is None else self.lam)
        rate("alpha", self.alpha)
        one_of("trace", self.trace or TRACE_KINDS[0], (*TRACE_KINDS, "dutch"))
        rate("beta", 0.0 if self.beta is None else self.beta, most=1)
        if self.target == "double" and self.lam is not None:
            raise SettingError("Double Q-learning keeps no trace, so it takes no lam.")
        number("initial", self.initial)
        check_features(self.features)
        as_opposition(self.opposition)

    @property
    def name(self) -> str:
        if self.target in ("expected", "double"):
            name = "expected-sarsa" if self.target == "expected" else "double-q"
        elif self.target == "greedy":
            name = "q-learning" if self.lam is None else "q-lambda"
        elif self.lam is None:
            name = "sarsa"
        else:
            name = "true-online-sarsa" if self.trace == "dutch" else "sarsa-lambda"
        return name if self.beta is None else f"differential-{name}"

    def settled(self, task: Task) -> Self:
        features = choose_features(self.features, task.observations, dense=False)
        return dataclasses.replace(self, features=features)

    def build_target(self) -> Target:
        return _TARGETS[self.target]

    def build_update(self, size: int, actions: int) -> Update:
        alpha = rate("alpha", self.alpha)
        update: Update = SemiGradient(alpha)
        if self.target == "double":
            update = Double(alpha, np.zeros(size), actions)
        elif self.trace == "dutch" and self.lam is not None:
            update = TrueOnline(alpha, np.zeros(1))
        if self.beta is None:
            return update
        beta = rate("beta", self.beta)
        return Differential(update, beta, float(self.gamma), np.zeros(1), np.zeros(1, bool))

    def build(self, task: Task) -> Learner:
        features = choose_features(self.features, task.observations, dense=False)
        encoder = features.build(task.observations)
        size = encoder.size * task.actions
        limits.refuse_past(limits.TABLE_ENTRIES, size, "weights (features x actions)")
        dense = encoder.active == encoder.size
        kind = self.trace or ("accumulating" if dense else "replacing")
        kind = "accumulating" if kind == "dutch" else kind  # The update makes it dutch.

        weights, update = np.zeros(size), self.build_update(size, task.actions)
        if self.initial and isinstance(features, OneHot | Tiles):
            weights[:] = self.initial / encoder.active
        elif self.initial and isinstance(features, Fourier | RadialBasis):
            weights[: task.actions] = self.initial  # Their first feature is the constant one.
        elif self.initial:
            update = Shifted(update, np.array([self.initial], float))
        learner = TDLearner(
            encoder,
            task.admissible,
            self.build_target(),
            self.exploration.build(task.actions),
            NoTrace() if self.lam is None else trace_for(kind, size, dense=False),
            update,
            float(self.gamma),
            float(self.lam or 0.0),
            weights,
            np.zeros(task.actions),
            np.zeros(task.actions),
        )
        return on_levels(learner, task)
