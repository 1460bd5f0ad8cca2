"""Estimates with 95% intervals. Seeds lie along the last axis. Resampling is seeded."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import stats

from fewstep.core.arrays import Floats

FEWEST_SEEDS = 5
"""With fewer, a bootstrap interval is far too narrow, so none is given."""

_RESAMPLES = 2_000
_FEWEST_RESAMPLES = 200
_MANY_SEEDS = 200  # Past this, the intervals are narrow enough for fewer resamples.
_IN_MEMORY = 4_000_000


class Estimate(NamedTuple):
    value: Floats
    low: Floats
    high: Floats


def interquartile_mean(samples: Floats, resamples: int = _RESAMPLES) -> Estimate:
    """The mean of the middle half, as Agarwal et al. (2021) advise for few runs.

    >>> float(interquartile_mean(np.array([-1000.0, 1, 2, 3, 4, 5, 6, 7])).value)
    3.5
    """
    middle_half = functools.partial(stats.trim_mean, proportiontocut=0.25)
    return _bootstrapped(middle_half, samples, resamples)


def pooled_interquartile_mean(samples: Floats, resamples: int = _RESAMPLES) -> Estimate:
    """Of all the runs of each agent, given by agent, environment and seed (Agarwal et al., 2021).

    The bootstrap is stratified: every environment keeps its number of runs. They share one draw of
    seeds, since a seed that is lucky on one environment may well be so on its variants.
    Percentiles would cover only 89% on five seeds, so the interval is Student's.
    """

    def middle_half(drawn: Floats, axis: int) -> Any:
        runs = np.moveaxis(drawn, 1, -2)
        return stats.trim_mean(runs.reshape(*runs.shape[:-2], -1), 0.25, axis=-1)

    return _bootstrapped(middle_half, samples, resamples, student=True)


def mean(samples: Floats, resamples: int = _RESAMPLES) -> Estimate:
    return _bootstrapped(np.mean, samples, resamples)


def geometric_mean(samples: Floats) -> Estimate:
    return Estimate(*map(np.exp, mean(np.log(samples))))


def median(samples: Floats) -> Estimate:
    """With the exact interval from order statistics, so that a sample may be infinite.

    >>> [float(bound) for bound in median(np.array([1, 2, 3, 4, 5, np.inf, np.inf]))]
    [4.0, 1.0, inf]
    """
    ordered, count = np.sort(samples), samples.shape[-1]
    rank = int(stats.binom.ppf(0.025, count, 0.5))
    middle = np.asarray(np.median(ordered, axis=-1))
    if rank == 0:
        return Estimate(middle, *np.full((2, *middle.shape), np.nan))
    return Estimate(middle, ordered[..., rank - 1], ordered[..., count - rank])


def adjusted_p_values(differences: Floats) -> Floats:
    """Of a paired t-test on each row, adjusted by Benjamini and Hochberg for their number."""
    if differences.shape[-1] < FEWEST_SEEDS or differences.size == 0:
        return np.full(len(differences), np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Rows may be constant.
        chances = stats.ttest_1samp(differences, 0.0, axis=-1).pvalue
    return np.asarray(stats.false_discovery_control(np.nan_to_num(chances, nan=1.0)))


def _bootstrapped(
    statistic: Callable[..., Any], samples: Floats, resamples: int, student: bool = False
) -> Estimate:
    """With ``student``, the interval is Student's t times the bootstrap's standard error."""
    value, count = np.asarray(statistic(samples, axis=-1)), samples.shape[-1]
    if count < FEWEST_SEEDS or samples.size == 0:
        return Estimate(value, *np.full((2, *value.shape), np.nan))
    # Percentiles alone cover too little on few seeds, so they are widened as Student's t is.
    reach = np.sqrt(count / (count - 1)) * stats.t.ppf(0.975, count - 1)
    with warnings.catch_warnings(action="ignore", category=stats.DegenerateDataWarning):
        found = stats.bootstrap(
            (samples,),
            statistic,
            n_resamples=int(
                np.clip(resamples * _MANY_SEEDS // count, _FEWEST_RESAMPLES, resamples)
            ),
            batch=max(1, _IN_MEMORY // samples.size),
            vectorized=True,
            axis=-1,
            confidence_level=2 * stats.norm.cdf(reach) - 1,
            method="percentile",
            rng=np.random.default_rng(0),
        )
    if student:
        return Estimate(value, *(value + side * reach * found.standard_error for side in (-1, 1)))
    return Estimate(value, *map(np.asarray, found.confidence_interval))
