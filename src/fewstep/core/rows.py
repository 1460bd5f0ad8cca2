"""Transitions as rows of floats: action, reward, terminated, truncated, state, successor."""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints, State
from fewstep.core.jit import as_point, from_row, jitable
from fewstep.core.task import Transition

_STATE = 4


def empty_rows(count: int, like: State) -> Floats:
    return np.zeros((count, _STATE + 2 * len(as_point(like))))


@jitable
def write_state(row: Floats, state: State) -> None:
    point = as_point(state)
    for d in range(len(point)):
        row[d] = point[d]


@jitable
def write_row(row: Floats, step: Transition) -> None:
    row[0], row[1], row[2], row[3] = step.action, step.reward, step.terminated, step.truncated
    write_state(row[_STATE:], step.state)
    write_state(row[_STATE + len(as_point(step.state)) :], step.successor)


@jitable
def read_row(row: Floats, like: State) -> Transition:
    state = from_row(like, row[_STATE:])
    successor = from_row(like, row[_STATE + len(as_point(like)) :])
    return Transition(state, int(row[0]), row[1], successor, row[2] != 0.0, row[3] != 0.0)


class Columns(NamedTuple):
    """Many transitions, field by field. States have one row each, even if they are discrete."""

    states: Floats
    actions: Ints
    rewards: Floats
    successors: Floats
    terminated: Flags
    truncated: Flags


def columns_of(rows: Floats) -> Columns:
    states, successors = np.split(rows[:, _STATE:], 2, axis=1)
    actions = rows[:, 0].astype(np.int64)
    return Columns(states, actions, rows[:, 1], successors, rows[:, 2] != 0, rows[:, 3] != 0)
