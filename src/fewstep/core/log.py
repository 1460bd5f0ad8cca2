"""A log as transitions in time order."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints

HELD = 0.85
"""The share of the steps through which a set point holds still."""
_BLOCKS = 24


type RewardFormula = Callable[[Floats, Floats, Floats], Floats]
"""From rows of [observation, action] for the step before and for this one, and the successors."""


@dataclass(frozen=True, eq=False)
class Log:
    """One entry for each action taken. Observations and actions are rows of numbers."""

    source: str
    observations: Floats
    actions: Floats
    rewards: Floats
    successors: Floats
    """NaN where the log does not show what the action led to."""
    terminated: Flags
    ended: Flags
    """Whether the episode ends here, for any reason."""
    opening: Flags
    """Whether an episode is known to begin here."""
    cut: Flags
    """Whether the next entry does not follow from this one: at an end, or before a gap."""
    lines: Ints
    columns: dict[str, list[str]]
    notes: tuple[str, ...]
    formula: RewardFormula | None = None
    """How the reward follows from the observations and the actions, if that is known."""

    @classmethod
    def of_steps(
        cls, readings: Floats, actions: Floats, rewards: Floats, successors: Floats, opens: Flags
    ) -> Log:
        """A run's own steps. Each follows the one before it, unless it ``opens`` a stretch."""
        cut, names = np.append(opens[1:], True), [f"reading {it}" for it in range(len(readings.T))]
        flags, lines = (cut & False, cut, opens, cut), np.arange(len(cut))
        columns = {"observation": names, "reward": ["the reward"]}
        return cls("The run", readings, actions, rewards, successors, *flags, lines, columns, ())

    def __len__(self) -> int:
        return len(self.rewards)

    @cached_property
    def usable(self) -> Flags:
        return np.asarray(~np.isnan(self.successors[:, 0]))

    @cached_property
    def stretches(self) -> tuple[Ints, Ints]:
        """Where each unbroken stretch of steps starts, and its length."""
        stops = np.flatnonzero(self.cut) + 1
        lengths = np.diff(stops, prepend=0)
        return stops - lengths, lengths

    @cached_property
    def ages(self) -> Ints:
        """For each entry, how many come before it in its stretch."""
        return np.arange(len(self)) - np.repeat(*self.stretches)

    def ages_among(self, rows: Ints) -> Ints:
        """The same, if only these entries are kept."""
        opens = (np.diff(rows, prepend=-2) > 1) | (self.ages[rows] == 0)
        return np.asarray(np.arange(len(rows)) - np.flatnonzero(opens)[np.cumsum(opens) - 1])

    @cached_property
    def episodes(self) -> tuple[Ints, Ints]:
        """The same, for the stretches that are whole episodes."""
        starts, lengths = self.stretches
        whole = self.opening[starts] & self.ended[starts + lengths - 1]
        return starts[whole], lengths[whole]

    @cached_property
    def blocks(self) -> Ints:
        """What each entry is held out with: its episode, or a part of a long one."""
        lengths, part = self.stretches[1], -(-len(self) // _BLOCKS)
        is_long = np.repeat(lengths > len(self) / 6, lengths)
        opens: Flags = (self.ages == 0) | (is_long & (self.ages % part == 0))
        return np.cumsum(opens, dtype=np.int64) - 1


def even_pieces(count: int, pieces: int, length: int) -> Ints:
    """Of ``count`` rows, at most so many evenly spaced runs, each of this length."""
    if count <= pieces * length:
        return np.arange(count)
    firsts = np.linspace(0, count - length, pieces).astype(np.int64)
    return (firsts[:, None] + np.arange(length)).ravel()


def thinned(rows: Ints, most: int) -> Ints:
    """At most this many of ``rows``, always the same ones."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
