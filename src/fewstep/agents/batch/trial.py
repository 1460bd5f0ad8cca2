"""Choosing among policies by playing them in the model, so that a good one is not lost."""

from collections.abc import Sequence

import numpy as np

from fewstep.agents.batch.basis import SINGLE, Features
from fewstep.agents.batch.model import Model
from fewstep.agents.batch.policy import LinearPolicy
from fewstep.core.arrays import Floats

_LANES, _LONGEST = 48, 1000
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
    starts[::4] = rng.choice(data.points, len(starts[::4]))
    readers = [(r.basis.frame, Features(r.basis), r.weights[:, 1:].astype(SINGLE)) for r in rivals]
    # Playing whole episodes, with little discount, shows failures too slow for the critic to see.
    horizon = 1 / (1.0001 - gamma)
    steps = round(min(max(data.longest_episode, 2 * horizon), 5 * horizon, _LONGEST))
    points = np.tile(starts, (count, 1))
    alive, returns = np.ones(len(points)), np.zeros(len(points))
    for disturbances in rng.choice(model.disturbances, (steps, _LANES)):
        states = data.frame.states(points).reshape(count, _LANES, -1)
        preferences = [
            features(frame.points(own)) @ weights
            for (frame, features, weights), own in zip(readers, states, strict=True)
        ]
        situation = model.situation(points)
        actions = model.actions.best(np.concatenate(preferences), None, situation.forbidden)
        points, rewards, ending = model.outcome(
            situation, actions, np.tile(disturbances, (count, 1))
        )
        returns += alive * rewards
        alive *= gamma**0.25 * (1 - ending)
        if alive.max() < 1e-2:
            break
    return returns.reshape(count, -1)
