"""Whether some columns of a log explain another by more than chance would."""

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.least_squares import Ridge

CHANCE = 4  # standard deviations
_ROUNDING_LEVELS = 16  # the most values that rounding makes of a constant


def fitted(design: Floats, targets: Floats) -> Floats:
    return np.asarray(design @ Ridge(design, 1e-9 * len(design)).fit(targets))


def explains(design: Floats, errors: Floats, of_errors: float, of_whole: float) -> bool:
    """It must also explain these shares of the ``errors``' variance, and of a variance of 1."""
    explained = fitted(design, errors)
    # Where the errors are heavy-tailed, the fit rests on few rows and chance explains more.
    squares = np.square(explained)
    noise = squares @ np.square(errors - explained) / (squares.sum() + 1e-30)
    by_chance = (np.sqrt(design.shape[1]) + CHANCE) ** 2 * noise
    least = max(of_errors * np.square(errors).sum(), of_whole * len(errors), by_chance)
    return bool(squares.sum() > least)


def standard(values: Floats) -> Floats:
    if not len(values):
        return values
    spread, size = values.std(axis=0), np.abs(values).max(axis=0)
    is_real = spread > 1e-6 * size
    # Less may be single precision's rounding, or a fine reading with a large offset.
    if (doubtful := ~is_real & (spread > 1e-12 * size)).any():
        levels = 1 + np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0), axis=0)
        is_real |= doubtful & (levels > _ROUNDING_LEVELS)
    return np.asarray((values - values.mean(axis=0)) / np.where(is_real, spread, np.inf))
