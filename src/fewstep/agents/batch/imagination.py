"""The refit of ``auto``: fit a model, practise in it, and decide which policy to trust."""

import math
from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.actions import Actions
from fewstep.agents.batch.experience import Experience
from fewstep.agents.batch.model import Model
from fewstep.agents.batch.policy import SCOUT_GAMMA, LinearPolicy, Policies
from fewstep.agents.batch.rehearsal import GRADED_PUPIL, PUPIL, SCOUT, Rehearsal
from fewstep.agents.batch.trial import judge
from fewstep.core.jit import part

_DRAFTS, _ROUNDS = 2, 5  # the policies put up for trial, and the rounds of practice for each
_SCOUT_ROUNDS = 3
_TRUSTED_FROM = 1000  # rows; a model of fewer is too poor to be worth a trial or much practice


@part(saved_as={"pupil": "policies.learning"})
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
        rounds = math.ceil(self.effort * _ROUNDS * min(1, 0.2 + len(data) / _TRUSTED_FROM))
        pupil = Rehearsal(
            model, GRADED_PUPIL if model.graded else PUPIL, self.pupil, self.gamma, rng
        )
        drafts = [pupil.practise(rounds) for _ in range(_DRAFTS)]
        champion = challenger = drafts[-1]
        if policies.champion.fitted() and len(data) >= _TRUSTED_FROM:
            tried = policies.champion, policies.challenger
            champion, challenger = judge(model, tried, drafts[::-1], self.gamma, rng)
        scout = Rehearsal(model, SCOUT, policies.scout, SCOUT_GAMMA, rng).practise(_SCOUT_ROUNDS)
        return self._replace(pupil=drafts[-1]), Policies(champion, challenger, scout)
