"""Choosing real actions while learning. This runs at every step, and needs only NumPy."""

import numpy as np
from scipy.special import log_ndtr

from fewstep.core.arrays import Array
from fewstep.models.ensemble.samples import ActionLayout
from fewstep.planning.gradient.policy import Distribution, Policy

_PERSISTENCE = 0.5  # the correlation of the noise from one step to the next
_FIRST_LOG_DEVIATION = -0.5


def next_noise(noise: Array, rng: np.random.Generator) -> Array:
    """Standard normal noise for each entry of an action. It lasts, since jitter goes nowhere."""
    return _PERSISTENCE * noise + (1 - _PERSISTENCE**2) ** 0.5 * rng.standard_normal(len(noise))


def explore(
    policy: Policy | None, layout: ActionLayout, state: Array, mask: Array, noise: Array
) -> Array:
    """The action that ``noise`` draws from the policy, or from a broad one before there is any."""
    if policy is None:
        zeros = np.zeros(layout.reals)
        distribution = Distribution(zeros, zeros + _FIRST_LOG_DEVIATION, np.where(mask, 0, -np.inf))
    else:
        distribution = policy.distribution(layout, state, mask)
    normal, rest = np.split(noise, [layout.reals])
    return distribution.action(layout, normal, gumbel=-np.log(-log_ndtr(rest)))
