"""Widening the model's disturbances to the size of its errors on steps that it has not seen.

A policy that is trained under them keeps a margin for those errors.
"""

import jax.numpy as jnp
import numpy as np

from fewstep.core.arrays import Array
from fewstep.models.ensemble.compiling import compiled
from fewstep.models.ensemble.dynamics import Ensemble
from fewstep.models.ensemble.samples import Samples

_ROWS = 128  # for each member
_MEMORY, _MOST = 0.7, 1.5


def overconfidence(model: Ensemble, unseen: Samples, rng: np.random.Generator) -> Array:
    """The model's own factor for each reading, moved toward the one that these steps show."""
    rows = rng.integers(len(unseen.states), size=(model.members, _ROWS))
    measured = np.asarray(_error_ratios(model, unseen.rows(rows))).clip(1, _MOST)
    return _MEMORY * model.baseline.overconfidence + (1 - _MEMORY) * measured


@compiled()
def _error_ratios(model: Ensemble, data: Samples) -> Array:
    baseline = model.baseline
    means, logs = model.networks.change_distribution(baseline.causes(data.states, data.actions))
    errors = baseline.changes.standardise(data.successors - data.states) - means
    return jnp.sqrt((errors**2).mean(axis=(0, 1)) / jnp.exp(2 * logs).mean(axis=(0, 1)))
