"""What the actor pays for going where the model cannot be trusted."""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Array
from fewstep.models.ensemble.samples import RECENT, Samples, Scale

_RARE = 0.001  # the share of a reading's values, at each end, that is too thin to rely on
_UNTRAINED = 200  # the first steps, whose rewards show what is earned without skill
_OVERSHOOT_COST, _STRAYING_COST = 40.0, 2.5
_FIRST_STATES = 50
_NEAR, _FAR = 2.0, 40.0  # in deviations of the first states


class Risk(NamedTuple):
    known: Scale
    """The bounds of the states that have often been seen. Past them a plant may tip over."""
    stake: Array
    """What a step would then lose."""
    home: Scale
    """Of the first states of the run."""
    caution: Array
    """The cost of straying from there."""

    @classmethod
    def of(cls, data: Samples, rewards: Scale, daring: float) -> Risk:
        ends = np.quantile(data.successors, [_RARE, 1 - _RARE], axis=0)
        return cls(
            Scale.of(data.successors.clip(*ends)),
            # Where episodes terminate, the model knows of the danger already.
            np.float32(0 if data.terminated.any() else _stake(data.rewards)),
            Scale.of(data.states[:_FIRST_STATES]),
            np.float32((1 - daring**2) * rewards.spread),
        )

    def __call__(self, moved: Array, successors: Array) -> Array:
        """``moved`` are the ``successors`` before they were held to the range seen."""
        distances = abs(self.home.standardise(successors)).clip(_NEAR, _FAR) - _NEAR
        straying = _STRAYING_COST * self.caution * distances.mean(axis=-1)
        return _OVERSHOOT_COST * self.stake * self.known.overshoot(moved) + straying


def _stake(rewards: Array) -> float:
    """The lead of the recent rewards over the first, times its share of the best one's lead.

    A policy with little to lose and much to gain is then free to roam.
    """
    untrained, best = rewards[:_UNTRAINED].mean(), rewards.max()
    lead = min(rewards[-RECENT:].mean(), best) - untrained  # A mean can round above the best.
    return float(lead**2 / (best - untrained)) if lead > 0 else 0.0
