"""Choosing among policies by their rollouts in a model, so that a good one is not lost."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Floats, Reals
from fewstep.models.ridge.dynamics import Outcome, RidgeModel
from fewstep.models.rollout import returns, rollout
from fewstep.planning.linear_policy import LinearPolicy

_PARTICLES, _LONGEST = 64, 1000
_CLEAR_LEAD = 0.5  # in standard deviations of the return


def select(
    model: RidgeModel,
    tried: Sequence[LinearPolicy],
    untried: Sequence[LinearPolicy],
    gamma: float,
    rng: np.random.Generator,
) -> tuple[LinearPolicy, LinearPolicy]:
    """The best policy to recommend, and the one to try next.

    The model has seen what the ``tried`` policies really do. An ``untried`` one may owe its score
    to a flaw in the model, so it needs a clear lead to be recommended at once.
    """
    tried = list({policy.weights.tobytes(): policy for policy in tried}.values())
    rivals = [*untried, *tried]
    earned = _returns(model, rivals, gamma, rng)
    means = earned.mean(axis=1)
    best, proven = means.argmax(), len(untried) + means[len(untried) :].argmax()
    clear = means[best] - means[proven] > _CLEAR_LEAD * earned[best].std()
    return rivals[best if clear else proven], rivals[best]


def _returns(
    model: RidgeModel, rivals: Sequence[LinearPolicy], gamma: float, rng: np.random.Generator
) -> Floats:
    """The greedy policies' returns, by policy and particle."""
    data, count = model.data, len(rivals)
    starts = rng.choice(data.starts, _PARTICLES)
    # A few particles start anywhere, since real episodes stray from what the model foresees.
    starts[::4] = rng.choice(data.points, len(starts[::4]))
    actors = [rival.preferences_in(data.frame) for rival in rivals]

    def greedy(points: Reals) -> Reals:
        preferences = [
            actor(points[k * _PARTICLES :][:_PARTICLES]) for k, actor in enumerate(actors)
        ]
        return model.actions.best(np.concatenate(preferences), None, model.forbidden(points))

    # Playing whole episodes, with little discount, shows failures too slow for the critic to see.
    horizon = 1 / (1.0001 - gamma)
    steps = round(min(max(data.longest_episode, 2 * horizon), 5 * horizon, _LONGEST))
    points = np.asfortranarray(np.tile(starts, (count, 1)))
    earned = returns(rollout(_CommonLuck(model), greedy, points, steps, rng), gamma**0.25)
    return earned.reshape(count, -1)


class _CommonLuck(NamedTuple):
    """Common random numbers: every policy's particles meet the same disturbances."""

    model: RidgeModel

    def disturbance(self, points: Reals, rng: np.random.Generator) -> Reals:
        drawn = self.model.disturbance(points[:_PARTICLES], rng)
        drawn[_PARTICLES // 2 :] = 0  # What looks like chance may be the model's own error.
        return np.concatenate([drawn] * (len(points) // _PARTICLES))

    def outcome(self, points: Reals, actions: Reals, disturbances: Reals) -> Outcome:
        return self.model.outcome(points, actions, disturbances)
