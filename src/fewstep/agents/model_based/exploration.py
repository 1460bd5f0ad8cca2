"""Choosing real actions while learning. This runs at every step, and needs only NumPy."""

import numpy as np
from scipy.special import log_ndtr

from fewstep.core.arrays import Array
from fewstep.models.ensemble.samples import ActionLayout
from fewstep.planning.gradient.policy import Distribution, Policy

_PERSISTENCE = 0.5  # the correlation of the noise from one step to the next
_FIRST_LOG_DEVIATION = -0.5
_HOLDING, _LONGEST_HOLD = 0.03, 40


def next_noise(noise: Array, layout: ActionLayout, rng: np.random.Generator) -> Array:
    """Standard normal noise for each entry of an action. It lasts, since jitter goes nowhere.

    One more entry counts the steps for which the discrete parts are held, whatever the policy says.
    """
    new = _PERSISTENCE * noise + (1 - _PERSISTENCE**2) ** 0.5 * rng.standard_normal(len(noise))
    if noise[-1] > 1:
        new[layout.reals :] = *noise[layout.reals : -1], noise[-1] - 1
    else:
        # A random choice is held for k steps or more with chance 1 / k (Dabney et al., 2021).
        new[-1] = int(1 / max(rng.random(), 1 / _LONGEST_HOLD)) * (rng.random() < _HOLDING)
    return new


def explore(
    policy: Policy | None, layout: ActionLayout, state: Array, mask: Array, noise: Array
) -> Array:
    """The action that ``noise`` draws from the policy, or from a broad one before there is any."""
    normal, rest, held = np.split(noise, [layout.reals, -1])
    zeros = np.zeros(layout.reals)
    broad = Distribution(zeros, zeros + _FIRST_LOG_DEVIATION, np.where(mask, 0, -np.inf))
    distribution = policy.distribution(layout, state, mask) if policy else broad
    if held:
        distribution = distribution._replace(logits=broad.logits)
    return distribution.action(layout, normal, gumbel=-np.log(-log_ndtr(rest)))
