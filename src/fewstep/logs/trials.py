"""Trying a policy in a model of the log, from the starts that the log shows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.logs.log import Log
from fewstep.logs.neighbours import thinned


class Lesson(NamedTuple):
    """Some of a log's rows, in the layout of ``core.rows``."""

    rows: Floats
    blocks: Ints
    starts: Floats
    entries: Ints
    """Where the starts stand in the log."""


class Candidate(NamedTuple):
    """A policy, and what the lesson that it came from covers. Both functions take many states."""

    policy: Any
    """What its teacher needs in order to adopt it."""
    act: Callable[[Floats], Ints]
    covers: Callable[[Floats, Ints], Flags]
    copies: bool
    """Whether it just takes the log's usual action."""


class World(Protocol):
    lanes: int
    """How many episodes to play side by side."""
    checks: int
    """About how many steps of an episode to check for coverage."""

    def step(self, states: Floats, actions: Ints) -> tuple[Floats, Floats, Flags]:
        """The successors, the rewards and the terminations."""


class Teacher(Protocol):
    splits: int
    """How many ways of holding out part of the log it can afford."""
    halves: int
    """How many models of half the log it can afford."""
    paired: bool
    """Whether it can afford to play the logged behaviour in each of those too."""
    varied: bool
    """Whether the latest lesson shows different actions in like states."""

    def candidates(self, lesson: Lesson) -> list[Candidate]:
        """The same kinds of policy for any lesson, from the most cautious to the boldest."""

    def world(self, lesson: Lesson, spare: Lesson) -> World:
        """A model of ``lesson``, which may turn to ``spare`` for what that lacks."""

    def behaviour(self, log: Log, rows: Floats, whole: Lesson) -> "Behaviour":
        """What made the log, whose every entry is in ``rows``."""

    def adopt(self, candidate: Candidate, lesson: Lesson) -> None:
        """Give the run one of the latest candidates."""


class Score(NamedTuple):
    """Mean returns, under four views of the share of an episode that the log does not cover."""

    modelled: float  # It earns what the model says.
    likely: float  # It earns that, but no more than the logged behaviour did.
    worst: float  # It earns the log's lowest rewards.
    best: float  # It earns the log's highest rewards.
    covered: float
    error: float  # the standard error that comes of playing only so many episodes


@dataclass(frozen=True)
class Trial:
    """``least``, ``logged`` and ``most`` are returns over the ``horizon``."""

    horizon: int
    least: float
    logged: float
    most: float

    def __call__(self, policy: Candidate, world: World, starts: Floats) -> Score:
        returns, covered = self._play(policy, world, starts)
        poor, usual = np.minimum(returns, self.least), np.minimum(returns, self.logged)
        worst, likely, best = (
            covered * returns + (1 - covered) * elsewhere
            for elsewhere in (poor, usual, np.maximum(returns, self.most))
        )
        error = likely.std() / np.sqrt(len(likely))
        figures = returns, likely, worst, best, covered, error
        return Score(*(float(np.mean(figure)) for figure in figures))

    def _play(self, policy: Candidate, world: World, starts: Floats) -> tuple[Floats, Floats]:
        """Each episode's return, and the share of its steps that are covered."""
        starts = starts[thinned(np.arange(len(starts)), world.lanes)]
        states = np.tile(starts, (world.lanes // len(starts), 1))
        playing, known = np.arange(len(states)), np.ones(len(states), bool)
        returns, covered, lengths = np.zeros((3, len(states)))
        for t in range(self.horizon):
            actions = policy.act(states)
            if t % (1 + min(t // 4, self.horizon // world.checks)) == 0:
                known = policy.covers(states, actions)
            states, rewards, ended = world.step(states, actions)
            returns[playing] += rewards
            covered[playing] += known
            lengths[playing] += 1
            states, playing, known = states[~ended], playing[~ended], known[~ended]
            if len(playing) == 0:
                break
        return returns, covered / lengths


Behaviour = Callable[[Trial, World, Lesson], Score]
"""Plays the logged behaviour in a model, from a lesson's starts."""
