"""Critics for a whole batch of steps that are already feature vectors."""

import numpy as np
from numpy.typing import ArrayLike

from fewstep.core.arrays import Array, Flags, Floats
from fewstep.core.errors import DivergenceError, SettingError
from fewstep.core.jit import kernel
from fewstep.core.rng import Rng, seeded
from fewstep.core.settings import fraction
from fewstep.core.vectors import Dense
from fewstep.critics.base import Critic, Estimator, Sample
from fewstep.critics.traces import Trace, trace_for


def estimate(
    critic: Critic,
    features: ArrayLike,
    rewards: ArrayLike,
    next_features: ArrayLike,
    terminated: ArrayLike = False,
    truncated: ArrayLike = False,
    *,
    gamma: float,
    lam: float = 0.0,
    seed: int = 0,
) -> Floats:
    """The weights that ``critic`` has after these consecutive steps, one to a row.

    >>> from fewstep.critics import LSTD
    >>> estimate(LSTD(rho=1e9), [[1.0]], [1.0], [[1.0]], gamma=0.9).round(4)
    array([10.])
    """
    x, x_next, r = (np.array(a, float, order="C") for a in (features, next_features, rewards))
    if x.ndim != 2 or x.shape != x_next.shape or r.shape != x.shape[:1]:
        raise SettingError("features, rewards and next_features need one row for each step.")
    if not all(np.isfinite(array).all() for array in (x, x_next, r)):
        raise SettingError("features, rewards and next_features must be finite.")
    if {np.shape(terminated), np.shape(truncated)} - {(), r.shape}:
        raise SettingError("terminated and truncated need one flag for each step.")
    final, cut = (np.broadcast_to(np.asarray(f, bool), r.shape) for f in (terminated, truncated))
    discounts = np.where(final, 0.0, fraction("gamma", gamma))
    size = x.shape[1]
    estimator, trace = critic.build(size, size), trace_for("accumulating", size, dense=True)
    decay = float(gamma) * fraction("lam", lam)
    _replay(estimator, trace, decay, x, r, discounts, x_next, final | cut, seeded(seed))
    if not np.isfinite(estimator.weights).all():
        raise DivergenceError(f"The weights diverged. {critic.remedy}")
    return estimator.weights


@kernel
def _replay(
    critic: Estimator,
    trace: Trace,
    decay: float,
    features: Floats,
    rewards: Floats,
    discounts: Floats,
    next_features: Floats,
    ended: Flags,
    rng: Rng,
) -> None:
    size = features.shape[1]
    for t in range(len(rewards)):
        x, x_next = Dense(features[t], size), Dense(next_features[t], size)
        trace.fade(decay)
        critic.update(Sample(x, rewards[t], discounts[t], x_next), trace.visit(x), 1.0, t, rng)
        if ended[t]:
            trace.clear()


def lambda_returns(rewards: Array, discounts: Array, values: Array, lam: Array) -> Array:
    """G_t = r_t + γ_t ((1 - λ_t) V_(t+1) + λ_t G_(t+1)), down the first axis, in NumPy or JAX.

    The ``values`` are those of the successors.
    """
    own, carried = rewards + discounts * (1 - lam) * values, discounts * lam
    returns = [values[-1]]
    for t in reversed(range(len(rewards))):
        returns.append(own[t] + carried[t] * returns[-1])
    return rewards.__array_namespace__().stack(returns[:0:-1])
