"""A run's recording as a table, in the environment's own observations and actions."""

from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.core.rows import columns_of
from fewstep.core.task import Countable
from fewstep.training.bridge.spaces import Space, bounds_of, flatten
from fewstep.training.loop.recorder import Record
from fewstep.training.loop.session import Session


def log_of(session: Session) -> pd.DataFrame:
    record = session.trainee.recorder
    if not isinstance(record, Record):
        raise SettingError("This run keeps no log. Make it with record=True.")
    steps, actions = columns_of(record.rows[: record.used[0]]), session.actions
    opening = np.ones(len(steps.actions), bool)
    # An episode can also be abandoned, as when a run is loaded.
    abandoned = (steps.states[1:] != steps.successors[:-1]).any(axis=1)
    opening[1:] = (steps.terminated | steps.truncated)[:-1] | abandoned
    episodes, seen = np.cumsum(opening) - 1, session.observations.space
    points = [flatten(actions.space, actions.decode(a)) for a in range(session.task.actions)]
    return pd.DataFrame(
        {
            "episode": episodes,
            "step": np.arange(len(opening)) - np.flatnonzero(opening)[episodes],
            **_named("obs", seen, _observed(session, steps.states)),
            **_named("action", actions.space, np.array(points, float)[steps.actions]),
            "reward": steps.rewards,
            **_named("next_obs", seen, _observed(session, steps.successors)),
            "terminated": steps.terminated,
            "truncated": steps.truncated,
        }
    )


def _observed(session: Session, states: Floats) -> Floats:
    if not isinstance(session.task.observations, Countable):
        return states
    low, high, _ = session.observations.bounds
    digits = np.unravel_index(states[:, 0].astype(np.int64), (high - low + 1).astype(np.int64))
    return np.asarray(low + np.stack(digits, axis=1))


def _named(stem: str, space: Space, numbers: Floats) -> dict[str, Any]:
    single = isinstance(space, spaces.Discrete)
    return {
        stem if single else f"{stem}_{at}": column.astype(np.int64 if whole else float)
        for at, (column, whole) in enumerate(zip(numbers.T, bounds_of(space).whole, strict=True))
    }
