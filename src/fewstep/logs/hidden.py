"""Checking that the observation is the whole state.

The estimate assumes that what happens next depends only on the observation and the action. If
earlier rows predict it much better, there is a delay or something unmeasured, and a model of single
steps can be confidently wrong.
"""

import numpy as np

from fewstep.agents.batch.basis import frame_around, place_features
from fewstep.core.arrays import Floats
from fewstep.logs.log import Log
from fewstep.logs.neighbours import thinned

_EXAMPLES, _CENTRES, _OVERLAP = 5000, 256, 3.0
_CHANGE_LAGS, _ACTION_LAGS = 2, 12
_OF_THE_ERROR, _OF_THE_WHOLE = 0.4, 0.05  # how much variance the past must explain


def depending_on_the_past(log: Log) -> list[str]:
    """The names of the readings, or of the reward, that earlier rows help much to predict."""
    ages = log.ages
    rows = thinned(np.flatnonzero((ages >= _CHANGE_LAGS) & log.usable & ~log.ended), _EXAMPLES)
    width = (1 + _CHANGE_LAGS) * log.observations.shape[1] + _ACTION_LAGS * log.actions.shape[1]
    if len(rows) < 10 * width:
        return []

    frame = frame_around(log.observations[rows])
    points, size = frame.points(log.observations[rows]), log.observations.shape[1]
    count, rng = min(_CENTRES, len(rows) // 10), np.random.default_rng(0)
    features = place_features(frame, points, np.eye(size), count, _OVERLAP, rng)(points)
    actions = _standard(log.actions[rows])
    crossed = actions[:, :, None] * features[:, None, : 1 + size + count // 8]
    present = np.hstack([features, actions**2, crossed.reshape(len(rows), -1)])

    usual = log.actions[rows].mean(axis=0)
    past = [log.observations[rows] - log.observations[rows - 1 - k] for k in range(_CHANGE_LAGS)]
    for lag in range(1, 1 + _ACTION_LAGS):
        past.append(np.where(ages[rows, None] >= lag, log.actions[rows - lag], usual))
    changes = log.successors[rows] - log.observations[rows]
    outcomes = _standard(np.column_stack([changes, log.rewards[rows]]))
    error = _unexplained(present, outcomes)
    gain = error - _unexplained(np.hstack([present, _standard(np.hstack(past))]), outcomes)
    names = [*log.columns["observation"], *log.columns.get("cost", log.columns.get("reward", []))]
    return [
        names[at] for at in np.flatnonzero(gain > np.maximum(_OF_THE_ERROR * error, _OF_THE_WHOLE))
    ]


def _standard(values: Floats) -> Floats:
    spread = values.std(axis=0)
    is_real = spread > 1e-6 * np.abs(values).max(axis=0)  # Less is only rounding.
    return np.asarray((values - values.mean(axis=0)) / np.where(is_real, spread, np.inf))


def _unexplained(design: Floats, targets: Floats) -> Floats:
    """The variance that least squares leaves, allowing for what it would fit by chance."""
    gram = design.T @ design + 1e-6 * np.eye(design.shape[1])
    errors = targets - design @ np.linalg.solve(gram, design.T @ targets)
    return np.asarray(np.square(errors).sum(axis=0) / max(len(design) - design.shape[1], 1))
