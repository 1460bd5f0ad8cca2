"""What the actor pays for going where the model cannot be trusted."""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Array
from fewstep.models.ensemble.samples import Samples, Scale

_RARE = 0.001  # the share of a reading's values, at each end, that is too thin to rely on
_RECENT, _POOR = 1000, 0.05  # the steps that give the usual reward, and a poor one's quantile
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
    """The lead of the usual reward over a poor one, times its share of the best one's lead.

    A policy with little to lose and much to gain is then free to roam.
    """
    poor, best = np.quantile(rewards, [_POOR, 1])
    lead = np.median(rewards[-_RECENT:]) - poor
    return float(lead**2 / (best - poor)) if lead > 0 else 0.0
