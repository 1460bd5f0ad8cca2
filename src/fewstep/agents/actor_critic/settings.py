"""The settings of an actor-critic, and those that the paper used."""

import dataclasses
import math
from typing import ClassVar, Self

import numpy as np

from fewstep.agents.actor_critic.actors import FixedPolicy, Gibbs
from fewstep.agents.actor_critic.curiosity import CountBonus, Incurious
from fewstep.agents.actor_critic.learner import ActorCriticLearner
from fewstep.agents.levels import on_levels
from fewstep.core.errors import SettingError
from fewstep.core.learner import Learner
from fewstep.core.settings import fraction, number, one_of, settings, whole
from fewstep.core.task import Continuous, Task
from fewstep.critics import ILSTD, LSTD, RLSTD, TD, Critic
from fewstep.critics.traces import TRACE_KINDS, NoTrace, trace_for
from fewstep.features import Features, OneHot, RadialBasis, choose_features
from fewstep.features.defaults import check_features
from fewstep.opposition import Opposition, as_opposition
from fewstep.schedules import Harmonic

_CURIOSITY = 4.0
_PAPER_CENTRES = ((-math.pi / 4, 0.0, math.pi / 4), (-1.0, 0.0, 1.0))
_PAPER_ALPHA = Harmonic(0.1, scale=1.0, power=2 / 3)
_PAPER_CRITICS: dict[str, Critic] = {
    "td": TD(_PAPER_ALPHA, normalised=False),
    "lstd": LSTD(rho=500.0),
    "rlstd": RLSTD(rho=500.0),
    "ilstd": ILSTD(_PAPER_ALPHA, m=1),
}


@settings
class ActorCritic:
    """A critic that estimates the policy's value, and an actor that improves the policy.

    A least-squares critic weighs step t by (1 + t/1000) to the power ``recency``, so that it keeps
    up with the actor. With ``actor=FixedPolicy(...)`` the critic works alone, for policy
    evaluation, and all steps weigh the same. ``curiosity`` draws the actor toward seldom-seen
    states, and by default only a table has it.
    """

    critic: Critic = RLSTD()
    actor: Gibbs | FixedPolicy = Gibbs()
    gamma: float = 0.97
    lam: float = 0.3
    recency: int = 3
    trace: str = "accumulating"
    features: Features | str | None = None
    opposition: Opposition | str | None = None
    curiosity: float | None = None

    learns_state_values: ClassVar[bool] = True
    interpolates_actions: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not isinstance(self.critic, Critic):
            raise SettingError(f"critic must be one such as RLSTD(), not {self.critic!r}.")
        fraction("gamma", self.gamma)
        fraction("lam", self.lam)
        whole("recency", self.recency, least=0, most=4)
        number("curiosity", 0.0 if self.curiosity is None else self.curiosity, least=0)
        one_of("trace", self.trace, TRACE_KINDS)
        check_features(None if self.features == "paper" else self.features)
        as_opposition(self.opposition)

    @property
    def name(self) -> str:
        return self.critic.name if isinstance(self.actor, FixedPolicy) else f"ac-{self.critic.name}"

    @property
    def remedy(self) -> str:
        return self.critic.remedy

    def settled(self, task: Task) -> Self:
        features = self._features(task)
        size = features.build(task.observations).size
        actor, curiosity = self.actor.settled(size, task), self.curiosity
        if curiosity is None:  # Only a table counts its visits exactly.
            curiosity = _CURIOSITY if isinstance(features, OneHot) and actor.normalised else 0.0
        return dataclasses.replace(self, features=features, actor=actor, curiosity=curiosity)

    def build(self, task: Task) -> Learner:
        encoder = self._features(task).build(task.observations)
        size, dense = encoder.size, encoder.active == encoder.size
        remembers = not isinstance(self.critic, TD)
        learner = ActorCriticLearner(
            encoder,
            task.admissible,
            self.critic.build(size, encoder.active),
            self.actor.build(size, task),
            CountBonus(float(self.curiosity), np.zeros(size), np.zeros(1))
            if self.curiosity
            else Incurious(),
            trace_for(self.trace, size, dense),
            trace_for(self.trace, size, dense) if as_opposition(self.opposition) else NoTrace(),
            float(self.gamma),
            float(self.lam),
            int(self.recency) if remembers and isinstance(self.actor, Gibbs) else 0,
            bool(self.actor.normalised),
            np.zeros(1, bool),
            np.zeros(2),
            np.zeros(task.actions),
            np.zeros(task.actions),
        )
        return on_levels(learner, task)

    def _features(self, task: Task) -> Features:
        if self.features == "paper" and _holds_paper_centres(task):
            return RadialBasis(_PAPER_CENTRES, width=1.0)
        given = None if self.features == "paper" else self.features
        return choose_features(given, task.observations, dense=True)


def paper_preset(critic: str) -> ActorCritic:
    """The settings of Yang (2014), who tries several λ; 0.8 is one of them.

    Its nine Gaussians are used on any plane that holds their centres, and the default elsewhere.
    """
    actor = Gibbs(Harmonic(0.01, scale=1e6), "plain", normalised=False, entropy=0.0)
    return ActorCritic(
        _PAPER_CRITICS[critic], actor, gamma=0.95, lam=0.8, recency=0, features="paper"
    )


def _holds_paper_centres(task: Task) -> bool:
    box, reach = task.observations, np.max(_PAPER_CENTRES, axis=1)
    return (
        isinstance(box, Continuous)
        and box.size == 2
        and bool(np.all((box.low <= -reach) & (reach <= box.high)))
    )
