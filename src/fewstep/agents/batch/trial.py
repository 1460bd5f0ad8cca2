"""Choosing among policies by playing them in the model, so that a good one is not lost."""

from collections.abc import Sequence

import numpy as np

from fewstep.agents.batch.basis import Features, Frame
from fewstep.agents.batch.bulk import SINGLE, Reals, draw_rows, product
from fewstep.agents.batch.model import Model
from fewstep.agents.batch.policy import LinearPolicy
from fewstep.core.arrays import Floats

_LANES, _LONGEST = 64, 1000
_OVER = 0.002  # A trial ends when no more than this share of its lanes is still playing.
_CLEAR_LEAD = 0.5  # in standard deviations of the return


def judge(
    model: Model,
    tried: Sequence[LinearPolicy],
    untried: Sequence[LinearPolicy],
    gamma: float,
    rng: np.random.Generator,
) -> tuple[LinearPolicy, LinearPolicy]:
    """The champion to recommend, and the challenger to try next.

    The model has seen what the ``tried`` policies really do. An ``untried`` one may owe its score
    to a flaw in the model, so it needs a clear lead to become champion at once.
    """
    tried = list({policy.weights.tobytes(): policy for policy in tried}.values())
    rivals = [*untried, *tried]
    returns = play(model, rivals, gamma, rng)
    means = returns.mean(axis=1)
    best, proven = means.argmax(), len(untried) + means[len(untried) :].argmax()
    clear = means[best] - means[proven] > _CLEAR_LEAD * returns[best].std()
    return rivals[best if clear else proven], rivals[best]


def play(
    model: Model, rivals: Sequence[LinearPolicy], gamma: float, rng: np.random.Generator
) -> Floats:
    """The greedy policies' returns, by policy and lane, from the same starts and disturbances."""
    data, count = model.data, len(rivals)
    starts = rng.choice(data.openings, _LANES)
    # A few lanes start anywhere, since real episodes stray from what the model foresees.
    starts[::4] = rng.choice(data.points, len(starts[::4]))
    players = [_Player(rival, data.frame) for rival in rivals]
    # Playing whole episodes, with little discount, shows failures too slow for the critic to see.
    horizon = 1 / (1.0001 - gamma)
    steps = round(min(max(data.longest_episode, 2 * horizon), 5 * horizon, _LONGEST))
    points = np.asfortranarray(np.tile(starts, (count, 1)))
    alive, returns = np.ones(len(points), SINGLE), np.zeros(len(points))
    # What looks like chance may be the model's own error, so half the lanes go without it.
    stirred = np.arange(_LANES)[:, None] < _LANES // 2
    for _ in range(steps):
        preferences = [
            player(points[k * _LANES : (k + 1) * _LANES]) for k, player in enumerate(players)
        ]
        situation = model.situation(points)
        actions = model.actions.best(np.concatenate(preferences), None, situation.forbidden)
        disturbances = np.concatenate(
            [stirred * draw_rows(model.disturbances, _LANES, rng)] * count
        )
        points, rewards, ending = model.outcome(situation, actions, disturbances)
        returns += alive * rewards
        alive *= gamma**0.25 * (1 - ending)
        if alive.sum() < _OVER * len(alive):
            break
    return returns.reshape(count, -1)


class _Player:
    """A policy's preferences at points of another frame than its own."""

    def __init__(self, policy: LinearPolicy, frame: Frame) -> None:
        own = policy.basis.frame
        self._scale = (own.stretch / np.where(frame.stretch > 0, frame.stretch, np.inf)).astype(
            SINGLE
        )
        self._shift = ((frame.middle - own.middle) * own.stretch).astype(SINGLE)
        self._features, self._actor = Features(policy.basis), policy.weights[:, 1:].astype(SINGLE)

    def __call__(self, points: Reals) -> Reals:
        own = np.minimum(np.maximum(points * self._scale + self._shift, -1), 1)
        return product(self._features(own), self._actor)
