"""Trying a policy in a model of the log, from the starts that the log shows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fewstep.agents.batch.actions import Actions
from fewstep.agents.batch.memory import Experience, empty_memory
from fewstep.agents.batch.model import Model
from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.rows import columns_of
from fewstep.core.task import Task
from fewstep.logs.neighbours import thinned

_MODELLED, _CHECKS = 12_000, 24


class Candidate(NamedTuple):
    """A policy, and what the rows that it was learned from cover. Both take many states."""

    act: Callable[[Floats], Ints]
    covers: Callable[[Floats, Ints], Flags]


class World(Protocol):
    lanes: int
    """How many episodes to play side by side."""
    checks: int
    """How many steps of an episode to check for coverage."""

    def step(self, states: Floats, actions: Ints) -> tuple[Floats, Floats, Flags]:
        """The successors, the rewards and the terminations."""


class Regressed:
    """Continuous observations: the model that ``auto`` plans in, fitted afresh to these rows."""

    lanes, checks = 128, _CHECKS

    def __init__(self, rows: Floats, task: Task, rng: np.random.Generator) -> None:
        memory = empty_memory(task.observations.example, task.actions).with_log(rows, rng)
        memory = memory.keeping(np.sort(Experience(memory, rng).evenly(_MODELLED, rng)))
        self._data, self._rng = Experience(memory, rng), rng
        smooth = task.continuous_actions or (False,) * len(task.action_shape)
        self._model = Model(self._data, Actions(task.action_shape, smooth), rng)

    def step(self, states: Floats, actions: Ints) -> tuple[Floats, Floats, Flags]:
        frame, model, rng = self._data.frame, self._model, self._rng
        points = np.clip((states - frame.middle) * frame.stretch, -1.1, 1.1).astype(np.float32)
        chance = rng.choice(model.disturbances, len(states))
        successors, rewards, ending = model.outcome(model.situation(points), actions, chance)
        ended = rng.random(len(states)) < ending
        return frame.states(successors), rewards * self._data.reward_unit, ended


class Replayed:
    """Discrete observations: each step is drawn from the logged steps with its state and action.

    A pair that ``rows`` lack is drawn from ``spare``. One that both lack goes nowhere.
    """

    lanes, checks = 2048, 10**9

    def __init__(self, rows: Floats, spare: Floats, task: Task, rng: np.random.Generator) -> None:
        self._actions, self._rng = task.actions, rng
        lacking = ~np.isin(pairs_of(spare, task), pairs_of(rows, task))
        rows = np.vstack([rows, spare[lacking]])
        pairs = pairs_of(rows, task)
        order = np.argsort(pairs, kind="stable")
        self._pairs, self._steps = pairs[order], columns_of(rows[order])

    def step(self, states: Floats, actions: Ints) -> tuple[Floats, Floats, Flags]:
        pairs, steps = states[:, 0].astype(np.int64) * self._actions + actions, self._steps
        first, last = (np.searchsorted(self._pairs, pairs, side) for side in ("left", "right"))  # type: ignore[call-overload]
        known = last > first
        drawn = (first + self._rng.integers(np.maximum(last - first, 1))) * known
        successors = np.where(known[:, None], steps.successors[drawn], states)
        return successors, steps.rewards[drawn] * known, steps.terminated[drawn] & known


def pairs_of(rows: Floats, task: Task) -> Ints:
    steps = columns_of(rows)
    return steps.states[:, 0].astype(np.int64) * int(task.actions) + steps.actions


class Score(NamedTuple):
    """Mean returns, under three views of the steps that the log does not cover."""

    worst: float  # They earn the log's lowest reward.
    likely: float  # They earn no more than its mean.
    best: float  # The model is right about them.
    covered: float
    error: float  # the standard error that comes of playing only so many episodes


@dataclass(frozen=True)
class Trial:
    horizon: int
    lowest: float
    mean: float
    rng: np.random.Generator

    def __call__(self, policy: Candidate, world: World, starts: Floats) -> Score:
        starts = starts[thinned(np.arange(len(starts)), world.lanes)]
        states = np.tile(starts, (world.lanes // len(starts), 1))
        playing, (covered, lengths) = np.arange(len(states)), np.zeros((2, len(states)))
        returns, known = np.zeros((3, len(states))), np.ones(len(states), bool)
        # Beyond what is known, an episode may also just end, and so earn nothing.
        ceilings = np.array([[min(self.lowest, 0)], [min(self.mean, 0)], [np.inf]])
        for t in range(self.horizon):
            actions = policy.act(states)
            if t % (1 + min(t // 4, self.horizon // world.checks)) == 0:
                known = policy.covers(states, actions)
            states, rewards, ended = world.step(states, actions)
            returns[:, playing] += np.where(known, rewards, np.minimum(rewards, ceilings))
            covered[playing] += known
            lengths[playing] += 1
            states, playing, known = states[~ended], playing[~ended], known[~ended]
            if len(playing) == 0:
                break
        error = returns[1].std() / np.sqrt(len(lengths))
        return Score(*map(float, (*returns.mean(axis=1), (covered / lengths).mean(), error)))
