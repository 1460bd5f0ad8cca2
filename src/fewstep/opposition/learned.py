"""Outcomes for a black box, by nearest-neighbour regression on the steps seen so far.

It answers only where it has evidence: for a discrete pair that has been tried, or a continuous one
whose action has been tried close by.
"""

from typing import Any, NamedTuple

import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Flags, Floats, Ints, Places, State, check_saved
from fewstep.core.jit import part, replaced
from fewstep.core.rng import Rng
from fewstep.core.rows import empty_rows, read_row, write_row
from fewstep.core.task import Countable, Task, Transition
from fewstep.features.scaling import Scaler, scaler_for
from fewstep.opposition.schemes import Outcomes

_KEPT = 16  # recent outcomes for each discrete pair
_NEIGHBOURS = 4  # recent steps for each cell of a continuous space, and each action
_BUCKETS = 16381  # a prime


def learned_outcomes(task: Task) -> Outcomes:
    space = task.observations
    if isinstance(space, Countable):
        pairs = space.size * task.actions
        limits.refuse_past(limits.TABLE_ENTRIES, pairs * _KEPT, "remembered outcomes")
        shape = (space.size, task.actions, _KEPT)
        counts = np.zeros(shape[:2], np.int64)
        return _Recalled(counts, np.zeros(shape, np.uint32), np.zeros(shape), np.zeros(shape, bool))
    cells = {1: 64, 2: 32, 3: 16, 4: 12}.get(space.size, 6)
    rows = empty_rows(_BUCKETS * _NEIGHBOURS, space.example)
    counts = np.zeros(_BUCKETS, np.int64)
    return _Nearest(float(cells), scaler_for(space), space.low, space.high, counts, rows)


@part(saved=["counts", "successors", "rewards", "terminated"])
class _Recalled(NamedTuple):
    """One of the pair's latest outcomes, drawn evenly, which is right on average."""

    counts: Ints
    successors: Places
    rewards: Floats
    terminated: Flags

    def observe(self, step: Transition) -> None:
        at = step.state, step.action, self.counts[step.state, step.action] % _KEPT
        self.successors[at], self.rewards[at] = step.successor, step.reward
        self.terminated[at] = step.terminated
        self.counts[step.state, step.action] += 1

    def knows(self, state: int, action: int) -> bool:
        return bool(self.counts[state, action] > 0)

    def predict(self, state: int, action: int, disturbance: Any, rng: Rng) -> Transition:
        at = state, action, rng.below(min(self.counts[state, action], _KEPT))
        successor, terminated = int(self.successors[at]), bool(self.terminated[at])
        return Transition(state, action, self.rewards[at], successor, terminated, False)

    def check(self) -> None:
        check_saved(self.successors.max() < len(self.counts), "table of outcomes")


@part(saved=["scaler", "counts", "rows"])
class _Nearest(NamedTuple):
    """The nearest step with that action in the same cell, moved over to start from this state."""

    cells: float
    scaler: Scaler
    low: Floats
    high: Floats
    counts: Ints
    rows: Floats

    def observe(self, step: Transition) -> None:
        self.scaler.notice(step.successor)
        bucket = self.bucket(step.state, step.action)
        write_row(self.rows[bucket * _NEIGHBOURS + self.counts[bucket] % _NEIGHBOURS], step)
        self.counts[bucket] += 1

    def knows(self, state: State, action: int) -> bool:
        return self.nearest(state, action) >= 0

    def predict(self, state: State, action: int, disturbance: Any, rng: Rng) -> Transition:
        seen = read_row(self.rows[self.nearest(state, action)], state)
        successor = state
        for d in range(len(state)):
            moved = state[d] + seen.successor[d] - seen.state[d]
            successor = replaced(successor, d, max(self.low[d], min(moved, self.high[d])))
        return Transition(state, action, seen.reward, successor, seen.terminated, False)

    def bucket(self, state: State, action: int) -> int:
        bucket = action
        for d in range(len(state)):
            bucket = (bucket * 1021 + int(self.scaler.scaled(state, d) * self.cells)) % _BUCKETS
        return bucket

    def nearest(self, state: State, action: int) -> int:
        """Its row, or -1. Cells share buckets, so the distance is checked too."""
        bucket, best, least = self.bucket(state, action), -1, 1.0 / self.cells
        for k in range(min(self.counts[bucket], _NEIGHBOURS)):
            seen, distance = read_row(self.rows[bucket * _NEIGHBOURS + k], state), 0.0
            for d in range(len(state)):
                gap = self.scaler.scaled(state, d) - self.scaler.scaled(seen.state, d)
                distance = max(distance, abs(gap))
            if seen.action == action and distance < least:
                best, least = bucket * _NEIGHBOURS + k, distance
        return best

    def check(self) -> None:
        """Its counts are only ever taken modulo, or capped at, the room there is."""
