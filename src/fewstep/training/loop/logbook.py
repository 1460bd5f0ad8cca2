"""A run's recording as a table, in the environment's own observations and actions."""

from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces

from fewstep.core.arrays import Floats
from fewstep.core.buffer import EPISODE, STEP, Buffer
from fewstep.core.errors import SettingError
from fewstep.core.task import Countable
from fewstep.training.bridge.spaces import Space, bounds_of, leaves
from fewstep.training.loop.session import Session


def log_of(session: Session) -> pd.DataFrame:
    record = session.trainee.recorder
    if not isinstance(record, Buffer):
        raise SettingError("This run keeps no log. Make it with record=True.")
    (steps, labels, _), seen = record.filled(), session.observations.space
    return pd.DataFrame(
        {
            "episode": labels[:, EPISODE],
            "step": labels[:, STEP],
            **_named("obs", seen, _observed(session, steps.states)),
            **_named("action", session.actions.space, _taken(session, steps.actions)),
            "reward": steps.rewards,
            **_named("next_obs", seen, _observed(session, steps.successors)),
            "terminated": steps.terminated,
            "truncated": steps.truncated,
        }
    )


def _observed(session: Session, states: Floats) -> Floats:
    if not isinstance(session.task.observations, Countable):
        return states[:, : len(session.observations.bounds.low)]
    low, high, _ = session.observations.bounds
    digits = np.unravel_index(states[:, 0].astype(np.int64), (high - low + 1).astype(np.int64))
    return np.asarray(low + np.stack(digits, axis=1))


def _taken(session: Session, actions: Floats) -> Floats:
    """As the environment got them, which is in the precision of its space."""
    numbers = session.task.action_space.numbers(actions)
    types = [leaf.dtype for leaf in leaves(session.actions.space) for _ in bounds_of(leaf).low]
    return np.column_stack([it.astype(to) for it, to in zip(numbers.T, types, strict=True)])


def _named(stem: str, space: Space, numbers: Floats) -> dict[str, Any]:
    single = isinstance(space, spaces.Discrete)
    return {
        stem if single else f"{stem}_{at}": column.astype(np.int64 if whole else float)
        for at, (column, whole) in enumerate(zip(numbers.T, bounds_of(space).whole, strict=True))
    }
