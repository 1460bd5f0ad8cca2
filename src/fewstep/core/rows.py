"""Transitions as rows of floats: action, reward, terminated, truncated, state, successor.

Reading one needs an example of a state and of an action, to tell their kinds and lengths.
"""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Action, Flags, Floats, Reals, State
from fewstep.core.jit import as_point, from_row, jitable
from fewstep.core.task import Transition


def empty_rows(count: int, state: State, action: Action) -> Floats:
    return np.zeros((count, len(as_point(action)) + 3 + 2 * len(as_point(state))))


@jitable
def write_point(row: Floats, value: State | Action) -> None:
    point = as_point(value)
    for d in range(len(point)):
        row[d] = point[d]


@jitable
def write_row(row: Floats, step: Transition) -> None:
    write_point(row, step.action)
    rest = row[len(as_point(step.action)) :]
    rest[0], rest[1], rest[2] = step.reward, step.terminated, step.truncated
    write_point(rest[3:], step.state)
    write_point(rest[3 + len(as_point(step.state)) :], step.successor)


@jitable
def read_row(row: Floats, state: State, action: Action) -> Transition:
    rest = row[len(as_point(action)) :]
    start, successor = from_row(state, rest[3:]), from_row(state, rest[3 + len(as_point(state)) :])
    return Transition(start, from_row(action, row), rest[0], successor, rest[1] != 0, rest[2] != 0)


class Transitions(NamedTuple):
    """Many transitions, field by field. A state has a row, as has an action that is a vector."""

    states: Floats
    actions: Reals
    rewards: Floats
    successors: Floats
    terminated: Flags
    truncated: Flags

    def take(self, chosen: Reals | slice) -> Transitions:
        return Transitions._make(column[chosen] for column in self)

    def rows(self) -> Floats:
        states, actions, rewards, successors, *flags = self
        return np.column_stack([actions, rewards, *flags, states, successors]).astype(float)


def transitions_of(rows: Floats, action: Action) -> Transitions:
    actions, rest = np.split(rows, [len(as_point(action))], axis=1)
    states, successors = np.split(rest[:, 3:], 2, axis=1)
    taken = actions if isinstance(action, tuple) else actions[:, 0].astype(np.int64)
    return Transitions(states, taken, rest[:, 0], successors, rest[:, 1] != 0, rest[:, 2] != 0)
