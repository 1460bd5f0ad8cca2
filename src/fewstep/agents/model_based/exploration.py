"""Choosing real actions while learning. This runs at every step, and needs only NumPy."""

import numpy as np
from scipy.special import log_ndtr

from fewstep.core.arrays import Array
from fewstep.models.ensemble.samples import ActionLayout
from fewstep.planning.gradient.policy import Distribution, Policy

_PERSISTENCE = 0.5  # the greatest correlation of the noise from one step to the next
_FIRST_LOG_DEVIATION = -1.0


def next_noise(noise: Array, daring: float, rng: np.random.Generator) -> Array:
    """Standard normal noise for each entry of an action. With ``daring``, it lasts."""
    kept = daring * _PERSISTENCE
    return kept * noise + (1 - kept**2) ** 0.5 * rng.standard_normal(len(noise))


def explore(
    policy: Policy | None, layout: ActionLayout, state: Array, mask: Array, noise: Array
) -> Array:
    """The action that ``noise`` draws from the policy, or from a broad one before there is any."""
    normal, rest = np.split(noise, [layout.reals])
    zeros = np.zeros(layout.reals)
    broad = Distribution(zeros, zeros + _FIRST_LOG_DEVIATION, np.where(mask, 0, -np.inf))
    distribution = policy.distribution(layout, state, mask) if policy else broad
    return distribution.action(layout, normal, gumbel=-np.log(-log_ndtr(rest)))
