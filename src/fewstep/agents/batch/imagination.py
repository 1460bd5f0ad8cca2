"""The refit of ``auto``: fit a model, practise in it, and decide which policy to trust."""

from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.actions import Actions
from fewstep.agents.batch.memory import Experience
from fewstep.agents.batch.model import Model
from fewstep.agents.batch.policy import LinearPolicy, Policies
from fewstep.agents.batch.rehearsal import Rehearsal
from fewstep.agents.batch.trial import judge
from fewstep.core.jit import part

_CENTRES, _ROUNDS = 208, 14
_SCOUT_CENTRES, _SCOUT_ROUNDS, _SCOUT_GAMMA = 96, 5, 0.98
_TRUSTED_FROM = 1000  # rows; a model of fewer is too poor to be worth a trial or much practice


@part
class Imagination(NamedTuple):
    shape: tuple[int, ...]
    continuous: tuple[bool, ...]
    gamma: float
    effort: float
    pupil: LinearPolicy  # the policy that goes on practising, even while an older one is better

    def refit(
        self, data: Experience, policies: Policies, rng: np.random.Generator
    ) -> tuple["Imagination", Policies]:
        """Python only."""
        model = Model(data, Actions(self.shape, self.continuous), rng)
        rounds = max(1, round(self.effort * _ROUNDS * min(1, 0.3 + len(data) / _TRUSTED_FROM)))
        pupil, drafts = Rehearsal(model, self.pupil, self.gamma, _CENTRES, rng, curious=False), []
        for _ in range(rounds):
            pupil.practise()
            drafts.append(pupil.policy())
        champion = challenger = drafts[-1]
        if policies.champion.fitted() and len(data) >= _TRUSTED_FROM:
            tried = [policies.champion, policies.challenger]
            untried = [drafts[-1], drafts[rounds * 2 // 3]]
            champion, challenger = judge(model, tried, untried, self.gamma, rng)

        scout = Rehearsal(model, policies.scout, _SCOUT_GAMMA, _SCOUT_CENTRES, rng, curious=True)
        for _ in range(_SCOUT_ROUNDS):
            scout.practise()
        return self._replace(pupil=drafts[-1]), Policies(champion, challenger, scout.policy())
