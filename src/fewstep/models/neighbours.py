"""A model of a black box, by nearest-neighbour regression on the latest steps (Lin, 1992).

It answers only where it has evidence: for a discrete pair that has been tried, or a continuous one
whose action has been tried close by.
"""

from typing import Any, NamedTuple

import numpy as np

from fewstep.core import limits
from fewstep.core.actions import Levels
from fewstep.core.arrays import Action, Flags, Floats, Ints, Places, State, check_saved
from fewstep.core.jit import part, replaced
from fewstep.core.rng import Rng
from fewstep.core.rows import empty_rows, read_row, write_row
from fewstep.core.task import Countable, Task, Transition, rounded
from fewstep.features.scaling import Scaler, scaler_for
from fewstep.models.online import Counterfactual, OnlineModel

_KEPT = 16  # recent outcomes for each discrete pair
_NEIGHBOURS = 4  # recent steps for each cell of a continuous space, and each action
_BUCKETS = 16381  # a prime


def neighbour_model(task: Task) -> OnlineModel:
    space, levels = task.observations, task.action_space.levels
    if isinstance(space, Countable):
        pairs = space.size * task.actions
        limits.refuse_past(limits.TABLE_ENTRIES, pairs * _KEPT, "remembered outcomes")
        shape = (space.size, task.actions, _KEPT)
        counts = np.zeros(shape[:2], np.int64)
        outcomes = np.zeros(shape, np.uint32), np.zeros(shape), np.zeros(shape, bool)
        return _Recalled(levels, counts, *outcomes)
    cells = {1: 64, 2: 32, 3: 16, 4: 12}.get(space.size, 6)
    rows = empty_rows(_BUCKETS * _NEIGHBOURS, space.example, 0)
    counts = np.zeros(_BUCKETS, np.int64)
    return _Nearest(levels, float(cells), scaler_for(space), space.low, space.high, counts, rows)


@part(saved=["counts", "successors", "rewards", "terminated"])
class _Recalled(NamedTuple):
    """One of the pair's latest outcomes, drawn evenly, which is right on average."""

    levels: Levels
    counts: Ints
    successors: Places
    rewards: Floats
    terminated: Flags

    def observe(self, step: Transition, disturbance: Any) -> Counterfactual:
        state, level = step.state, self.levels.nearest(step.action)
        at = state, level, self.counts[state, level] % _KEPT
        self.successors[at], self.rewards[at] = step.successor, step.reward
        self.terminated[at] = step.terminated
        self.counts[state, level] += 1
        return self

    def knows(self, state: int, action: Action) -> bool:
        return bool(self.counts[state, self.levels.nearest(action)] > 0)

    def disturbance(self, state: int, rng: Rng) -> float:
        return rng.uniform()

    def outcome(self, state: int, action: Action, disturbance: float) -> tuple[int, float, bool]:
        level = self.levels.nearest(action)
        at = state, level, int(disturbance * min(self.counts[state, level], _KEPT))
        return int(self.successors[at]), self.rewards[at], bool(self.terminated[at])

    def check(self) -> None:
        check_saved(self.successors.max() < len(self.counts), "table of outcomes")


@part(saved=["scaler", "counts", "rows"])
class _Nearest(NamedTuple):
    """The nearest step with that action in the same cell, moved over to start from this state."""

    levels: Levels
    cells: float
    scaler: Scaler
    low: Floats
    high: Floats
    counts: Ints
    rows: Floats

    def observe(self, step: Transition, disturbance: Any) -> Counterfactual:
        self.scaler.notice(step.successor)
        seen = rounded(step, self.levels)
        bucket = self.bucket(seen.state, seen.action)
        write_row(self.rows[bucket * _NEIGHBOURS + self.counts[bucket] % _NEIGHBOURS], seen)
        self.counts[bucket] += 1
        return self

    def knows(self, state: State, action: Action) -> bool:
        return self.nearest(state, action) >= 0

    def disturbance(self, state: State, rng: Rng) -> None:
        """The neighbour's own is part of its step."""

    def outcome(self, state: State, action: Action, disturbance: Any) -> tuple[State, float, bool]:
        seen = read_row(self.rows[self.nearest(state, action)], state, 0)
        successor = state
        for d in range(len(state)):
            moved = state[d] + seen.successor[d] - seen.state[d]
            successor = replaced(successor, d, max(self.low[d], min(moved, self.high[d])))
        return successor, seen.reward, seen.terminated

    def bucket(self, state: State, level: int) -> int:
        bucket = level
        for d in range(len(state)):
            bucket = (bucket * 1021 + int(self.scaler.scaled(state, d) * self.cells)) % _BUCKETS
        return bucket

    def nearest(self, state: State, action: Action) -> int:
        """Its row, or -1. Cells share buckets, so the distance is checked too."""
        level = self.levels.nearest(action)
        bucket, best, least = self.bucket(state, level), -1, 1.0 / self.cells
        for k in range(min(self.counts[bucket], _NEIGHBOURS)):
            seen, distance = read_row(self.rows[bucket * _NEIGHBOURS + k], state, level), 0.0
            for d in range(len(state)):
                gap = self.scaler.scaled(state, d) - self.scaler.scaled(seen.state, d)
                distance = max(distance, abs(gap))
            if seen.action == level and distance < least:
                best, least = bucket * _NEIGHBOURS + k, distance
        return best

    def check(self) -> None:
        """Its counts are only ever taken modulo, or capped at, the room there is."""
