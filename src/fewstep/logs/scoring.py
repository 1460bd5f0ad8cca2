"""Scoring a policy by its rollouts in a model of the log, from the starts that the log shows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.log import Log, thinned
from fewstep.core.model import Model
from fewstep.core.rows import Transitions
from fewstep.models.rollout import rollout

Figure = Any
"""A number, or an array with one for each candidate."""


class Split(NamedTuple):
    """Some of a log's steps."""

    steps: Transitions
    blocks: Ints
    starts: Floats
    entries: Ints
    """Where the starts stand in the log."""


class Candidate(NamedTuple):
    """A policy, and what the split that it came from covers. Both functions take many states."""

    act: Callable[[Floats], Ints]
    covers: Callable[[Floats, Ints], Flags | bool] = lambda states, actions: True
    copies: bool = True
    """Whether it just takes the log's usual action."""
    policy: Any = None
    """What its method needs in order to adopt it."""


class OfflineMethod(Protocol):
    splits: int
    """How many ways of holding out part of the log it can afford."""
    halves: int
    """How many models of half the log it can afford."""
    paired: bool
    """Whether it can afford to play the logged behaviour in each of those too."""
    particles: int
    """How many episodes it can afford to play in a model."""
    checks: int
    """About how many steps of an episode it can afford to check for coverage."""
    varied: bool
    """Whether the latest split shows different actions in like states."""

    def candidates(self, split: Split) -> list[Candidate]:
        """The same kinds of policy for any split, from the most cautious to the boldest."""

    def model(self, split: Split, spare: Split) -> Model:
        """A model of ``split``, which may turn to ``spare`` for what that lacks."""

    def behaviour(self, log: Log, steps: Transitions, whole: Split) -> Behaviour:
        """What made the log, whose every entry is in ``steps``."""

    def adopt(self, candidate: Candidate, split: Split) -> None:
        """Give the run one of the latest candidates."""


class Score(NamedTuple):
    """Mean returns, under four views of the share of an episode that the log does not cover."""

    modelled: Figure  # It earns what the model says.
    likely: Figure  # It earns that, but no more than the logged behaviour did.
    worst: Figure  # It earns the log's lowest rewards.
    best: Figure  # It earns the log's highest rewards.
    covered: Figure
    error: Figure  # the standard error that comes of playing only so many episodes


@dataclass(frozen=True)
class Scorer:
    """``least``, ``logged`` and ``most`` are returns over the ``horizon``."""

    horizon: int
    least: float
    logged: float
    most: float
    particles: int
    checks: int
    rng: np.random.Generator

    def __call__(self, policy: Candidate, model: Model, starts: Floats) -> Score:
        returns, covered = self._play(policy, model, starts)
        poor, usual = np.minimum(returns, self.least), np.minimum(returns, self.logged)
        worst, likely, best = (
            covered * returns + (1 - covered) * elsewhere
            for elsewhere in (poor, usual, np.maximum(returns, self.most))
        )
        error = likely.std() / np.sqrt(len(likely))
        figures = returns, likely, worst, best, covered, error
        return Score(*(float(np.mean(figure)) for figure in figures))

    def _play(self, policy: Candidate, model: Model, starts: Floats) -> tuple[Floats, Floats]:
        """Each episode's return, and the share of its steps that are covered."""
        starts = starts[thinned(np.arange(len(starts)), self.particles)]
        states = np.tile(starts, (self.particles // len(starts), 1))
        returns, covered, lengths = np.zeros((3, len(states)))
        for t, step in enumerate(rollout(model, policy.act, states, self.horizon, self.rng)):
            if t % (1 + min(t // 4, self.horizon // self.checks)) == 0:
                known = policy.covers(step.states, step.actions)
            returns += step.survival * step.rewards
            covered += step.survival * known
            lengths += step.survival
        return returns, covered / lengths


Behaviour = Callable[[Scorer, Model, Split], Score]
"""Plays the logged behaviour in a model, from a split's starts."""
