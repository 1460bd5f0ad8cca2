"""The RLSTD(λ) update as three BLAS calls on F, in place. Arguments: numbers of features.

It needs only SciPy, so it runs in fewstep's own environment, on the same BLAS.
"""

import json
import sys
from functools import partial

import numpy as np
from scipy.linalg.blas import daxpy, ddot, dgemv, dger, dscal

GAMMA, LAMBDA, RHO = 0.95, 0.8, 10.0


def trajectory(size):
    """Dense features, rewards and next features for some tenths of a second of updates."""
    steps = min(max(1_000_000_000 // size**2, 250), 20_000)
    rng = np.random.default_rng(size)
    x = rng.normal(size=(steps + 1, size)) / np.sqrt(size)
    return x[:-1], rng.normal(size=steps), x[1:]


def rlstd(features, rewards, next_features):
    size = features.shape[1]
    f, w, z = np.asfortranarray(RHO * np.eye(size)), np.zeros(size), np.zeros(size)
    for x, reward, d in zip(
        features, rewards.tolist(), features - GAMMA * next_features, strict=True
    ):
        daxpy(x, dscal(GAMMA * LAMBDA, z))
        fz, df = dgemv(1.0, f, z), dgemv(1.0, f, d, trans=1)
        scale = 1.0 / (1.0 + ddot(d, fz))
        daxpy(fz, w, a=scale * (reward - ddot(d, w)))
        dger(-scale, fz, df, a=f, overwrite_a=True)
    return w


if __name__ == "__main__":
    from timing import best_of

    data = {size: trajectory(int(size)) for size in sys.argv[1:]}
    rates = {size: len(d[1]) / best_of(3, partial(rlstd, *d))[0] for size, d in data.items()}
    print(json.dumps(rates))
