"""The settings of Q-learning, Sarsa, Watkins's Q(λ) and Sarsa(λ)."""

import dataclasses
from typing import ClassVar, Self

import numpy as np

from fewstep.agents.levels import on_levels
from fewstep.agents.td.exploration import EpsilonGreedy, Softmax
from fewstep.agents.td.learner import TDLearner
from fewstep.agents.td.targets import Greedy, OnPolicy, Target
from fewstep.agents.td.updates import SemiGradient, Shifted, Update
from fewstep.core import limits
from fewstep.core.learner import Learner
from fewstep.core.settings import fraction, number, one_of, settings
from fewstep.core.task import Task
from fewstep.critics.traces import TRACE_KINDS, NoTrace, trace_for
from fewstep.features import Features, Fourier, OneHot, RadialBasis, Tiles, choose_features
from fewstep.features.defaults import check_features
from fewstep.opposition import Opposition, as_opposition
from fewstep.schedules import Schedule, rate


@settings
class TDControl:
    """Learn action values by temporal differences.

    ``target`` is ``"greedy"`` for Q-learning or ``"on-policy"`` for Sarsa. ``lam=None`` keeps no
    trace. ``alpha`` is the share of its error that a one-step update removes, whatever the
    features. ``trace`` is by default replacing for sparse features, accumulating for dense ones.
    ``initial`` is every value before learning.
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

    learns_state_values: ClassVar[bool] = False
    interpolates_actions: ClassVar[bool] = False
    remedy: ClassVar[str] = "Lower alpha, or lam if there is a trace."

    def __post_init__(self) -> None:
        one_of("target", self.target, ("greedy", "on-policy"))
        fraction("gamma", self.gamma)
        fraction("lam", 0 if self.lam is None else self.lam)
        rate("alpha", self.alpha)
        one_of("trace", self.trace or TRACE_KINDS[0], TRACE_KINDS)
        number("initial", self.initial)
        check_features(self.features)
        as_opposition(self.opposition)

    @property
    def name(self) -> str:
        if self.target == "greedy":
            return "q-learning" if self.lam is None else "q-lambda"
        return "sarsa" if self.lam is None else "sarsa-lambda"

    def settled(self, task: Task) -> Self:
        features = choose_features(self.features, task.observations, dense=False)
        return dataclasses.replace(self, features=features)

    def build_target(self) -> Target:
        return Greedy() if self.target == "greedy" else OnPolicy()

    def build_update(self) -> Update:
        return SemiGradient(rate("alpha", self.alpha))

    def build(self, task: Task) -> Learner:
        features = choose_features(self.features, task.observations, dense=False)
        encoder = features.build(task.observations)
        size = encoder.size * task.actions
        limits.refuse_past(limits.TABLE_ENTRIES, size, "weights (features x actions)")
        dense = encoder.active == encoder.size
        kind = self.trace or ("accumulating" if dense else "replacing")

        weights, update = np.zeros(size), self.build_update()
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
