"""The refit of ``auto``: fit a model, practise in it, and keep whichever policy does best there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.actions import Actions
from fewstep.agents.batch.basis import SINGLE, Features
from fewstep.agents.batch.memory import Experience
from fewstep.agents.batch.model import Model
from fewstep.agents.batch.policy import LinearPolicy
from fewstep.agents.batch.rehearsal import Rehearsal
from fewstep.core.arrays import Floats
from fewstep.core.jit import part

_CENTRES, _SCOUT_CENTRES = 256, 128
_ROUNDS, _SCOUT_ROUNDS = 14, 5
_SCOUT_GAMMA = 0.98
_TRIAL_LANES, _LONGEST_TRIAL, _TRIALS_FROM = 64, 1000, 1000


@part
class Imagination(NamedTuple):
    shape: tuple[int, ...]
    continuous: tuple[bool, ...]
    gamma: float
    effort: float
    pupil: LinearPolicy  # the policy that goes on practising, even while an older one is better

    def refit(
        self,
        data: Experience,
        champion: LinearPolicy,
        scout: LinearPolicy,
        rng: np.random.Generator,
    ) -> tuple["Imagination", LinearPolicy, LinearPolicy]:
        """Python only: itself, the new champion and the new scout."""
        model = Model(data, Actions(self.shape, self.continuous), rng)
        rounds = max(1, round(self.effort * _ROUNDS * min(1, 0.3 + len(data) / 1000)))
        rehearsal = Rehearsal(model, self.pupil, self.gamma, _CENTRES, rng, curious=False)
        drafts = []
        for _ in range(rounds):
            rehearsal.practise()
            drafts.append(rehearsal.policy())
        rivals = [drafts[-1], drafts[len(drafts) * 2 // 3], champion]
        if champion.fitted() and len(data) >= _TRIALS_FROM:
            champion = rivals[np.argmax(trial(model, rivals, self.gamma, rng))]
        else:
            champion = drafts[-1]

        rehearsal = Rehearsal(model, scout, _SCOUT_GAMMA, _SCOUT_CENTRES, rng, curious=True)
        for _ in range(_SCOUT_ROUNDS):
            rehearsal.practise()
        return self._replace(pupil=drafts[-1]), champion, rehearsal.policy()


def trial(
    model: Model, rivals: Sequence[LinearPolicy], gamma: float, rng: np.random.Generator
) -> Floats:
    """Each greedy policy's mean return in the model, from the same starts and disturbances."""
    data, count = model.data, len(rivals)
    starts = rng.choice(data.openings, _TRIAL_LANES)
    starts[::4] = rng.choice(data.points, len(starts[::4]))
    readers = [(r.basis.frame, Features(r.basis), r.weights[:, 1:].astype(SINGLE)) for r in rivals]
    points = np.tile(starts, (count, 1))
    alive, returns = np.ones(len(points)), np.zeros(len(points))
    # Discounting at half the rate sees slow failures that the critic's horizon would hide.
    for _ in range(min(_LONGEST_TRIAL, round(2 / (1.0001 - gamma)))):
        states = data.frame.states(points).reshape(count, _TRIAL_LANES, -1)
        preferences = [
            features(frame.points(own)) @ weights
            for (frame, features, weights), own in zip(readers, states, strict=True)
        ]
        situation = model.situation(points)
        actions = model.actions.best(np.concatenate(preferences), None, situation.forbidden)
        disturbances = np.tile(rng.choice(model.disturbances, _TRIAL_LANES), (count, 1))
        points, rewards, ending = model.outcome(situation, actions, disturbances)
        returns += alive * rewards
        alive *= gamma**0.5 * (1 - ending)
        if alive.max() < 1e-3:
            break
    return np.asarray(returns.reshape(count, -1).mean(axis=1))
